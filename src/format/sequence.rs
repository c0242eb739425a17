//! A sequence: one heap tuple on a page with a magic number in its special space.

use serde::Serialize;

use super::{
    decode::{Reader, Recorder, Trace},
    heap::{self, HeapTuple},
    page::{MAXALIGN, Page},
};
use crate::base::finding::Defect;

const MAGIC: u32 = 0x1717;

/// The special space of a sequence's page.
pub const SPECIAL: [u8; MAXALIGN] = (MAGIC as u64).to_le_bytes();

/// The columns of a sequence's only tuple.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Sequence {
    pub last_value: i64,
    /// How many more values can be handed out before the next WAL record.
    pub log_cnt: i64,
    pub is_called: bool,
}

impl Sequence {
    /// Reads the columns. The reader must be at the tuple's data, after its header.
    pub fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        Ok(Self {
            last_value: r.field("last_value")?,
            log_cnt: r.field("log_cnt")?,
            is_called: r.field("is_called")?,
        })
    }
}

fn read_special(r: &mut Reader<impl Trace>) -> Result<u32, Defect> {
    let magic = r.field("magic")?;
    r.align(MAXALIGN)?;
    Ok(magic)
}

/// Whether the page's special space holds a sequence's magic number.
pub fn is_sequence_page(page: &Page) -> bool {
    page.special().len() == MAXALIGN
        && read_special(&mut Reader::new(&page.bytes[page.special()])) == Ok(MAGIC)
}

/// Records the fields of a sequence's page after its header, for the hex view.
pub fn annotate(page: &Page, recorder: &Recorder) {
    page.annotate_items(recorder, "tuple", heap::ITEM_RULES, |_, item| {
        let t_hoff = HeapTuple::read(&mut Reader::new(item.remaining()))?.header.t_hoff.into();
        HeapTuple::read(&mut item.window(0..t_hoff))?;
        Sequence::read(&mut item.window(t_hoff..usize::MAX)).map(drop)
    });
    let mut special = Reader::traced(page.bytes, recorder.group("special")).window(page.special());
    read_special(&mut special).ok();
}
