//! An item whose values may be large. They go to the sink in parts, and are never copied whole.

use memchr::memmem;
use serde::Serialize;

use crate::{
    access::shared::{
        item_views::ToastPointerView,
        rows::{RowValues, Value},
    },
    analysis::inspect::PageSink,
    base::pipeline::BATCH_LEN,
    cluster::RowState,
    datum::Columns,
    output::json::object::push,
};

/// What `Serialize` writes for an item that has no values yet. No name or text comes before it.
const NO_VALUES: &[u8] = b"\"values\":null";

/// How much of a value is escaped at a time.
const PART_LEN: usize = 1 << 15;

/// Writes `item`, which is without its values, with those of `columns`. `pointers` are its own.
pub fn write(
    item: &impl Serialize,
    pointers: &[ToastPointerView],
    columns: Columns,
    state: Option<RowState>,
    values: &mut RowValues,
    sink: &mut PageSink,
) {
    // Only the thread whose output is being written fetches much, so one such row is in memory.
    if pointers.iter().map(|pointer| pointer.va_rawsize).sum::<usize>() >= BATCH_LEN {
        sink.wait_until_written();
    }
    if !sink.is_open() {
        return;
    }
    values.read_version(columns, state, &mut || false);

    let out = sink.bytes();
    let start = out.len();
    push(item, out);
    let place = start + memmem::find(&out[start..], NO_VALUES).expect("an item has values");
    let rest = out.split_off(place + NO_VALUES.len());
    out.truncate(out.len() - b"null".len());
    write_values(values, sink);
    sink.bytes().extend(rest);
    sink.flush_if_full();
}

/// As `Serialize` writes `OwnedValues`.
fn write_values(values: &RowValues, sink: &mut PageSink) {
    let mut unread = Vec::new();
    sink.bytes().push(b'{');
    for (nth, (attribute, value)) in values.schema.shown().zip(values.iter()).enumerate() {
        sink.bytes().extend((nth > 0).then_some(b','));
        push(&attribute.name, sink.bytes());
        sink.bytes().push(b':');
        match value {
            Value::Null | Value::Unread => sink.bytes().extend(b"null"),
            Value::Text(text) => write_text(&String::from_utf8_lossy(text), sink),
            Value::Bytes(bytes) => write_hex(bytes, sink),
        }
        unread.extend(matches!(value, Value::Unread).then_some(&attribute.name));
    }
    sink.bytes().push(b'}');
    if !unread.is_empty() {
        sink.bytes().extend(b",\"unread\":");
        push(unread, sink.bytes());
    }
}

fn write_text(text: &str, sink: &mut PageSink) {
    let (first, mut rest) = text.split_at(text.floor_char_boundary(PART_LEN));
    push(first, sink.bytes());
    while !rest.is_empty() {
        let part;
        (part, rest) = rest.split_at(rest.floor_char_boundary(PART_LEN));
        // The quotes between two parts go.
        sink.bytes().pop();
        sink.flush_if_full();
        let start = sink.bytes().len();
        push(part, sink.bytes());
        sink.bytes().remove(start);
    }
}

fn write_hex(bytes: &[u8], sink: &mut PageSink) {
    sink.bytes().extend(b"\"\\\\x");
    for part in bytes.chunks(PART_LEN) {
        sink.bytes().extend(const_hex::encode(part).as_bytes());
        sink.flush_if_full();
    }
    sink.bytes().push(b'"');
}
