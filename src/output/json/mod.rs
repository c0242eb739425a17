//! JSON Lines: one object on each line, with its `type` first.
//!
//! Everything is serialized into a `Vec<u8>`. A second type of writer would have every `Serialize`
//! impl compiled a second time.

mod change;
mod heap_item;
mod item_values;
mod object;
pub mod page;
mod record;
pub mod row;
#[cfg(test)]
mod schema;
mod values;
pub mod wal_record;

use std::io::{self, Write};

pub use change::JsonChanges;
pub use record::{JsonRecord, PageItem};

/// Enough for most records, so that the buffer for a line seldom has to grow.
const LINE_CAPACITY: usize = 1024;

/// Writes each record as one line.
pub fn write<'a>(
    out: &mut dyn Write,
    records: impl IntoIterator<Item = JsonRecord<'a>>,
) -> io::Result<()> {
    for record in records {
        write_line(out, &record)?;
    }
    Ok(())
}

fn write_line(out: &mut dyn Write, record: &JsonRecord) -> io::Result<()> {
    let mut line = Vec::with_capacity(LINE_CAPACITY);
    serde_json::to_writer(&mut line, record)?;
    line.push(b'\n');
    out.write_all(&line)
}
