//! Writing an item of a table page with its column values, which may be large.

use memchr::memmem;
use serde::Serialize;

use super::{
    object::push,
    values::{unread_columns, write_values},
};
use crate::{
    access::shared::{item_views::ToastPointerView, rows::RowValues},
    analysis::inspect::PageSink,
    base::pipeline::BATCH_LEN,
    cluster::RowState,
    datum::Columns,
};

/// What `Serialize` writes for an item that has no values yet. No column name or value comes before
/// it in the item, so the first match is the right one.
const NO_VALUES: &[u8] = b"\"values\":null";

/// Writes what `Serialize` would write for `item` if it held the values of `columns`. `item` must
/// have no values yet, and `pointers` are its TOAST pointers.
pub fn write(
    item: &impl Serialize,
    pointers: &[ToastPointerView],
    columns: Columns,
    state: Option<RowState>,
    values: &mut RowValues,
    sink: &mut PageSink,
) {
    // Wait for this thread's turn before fetching much, so that only one large row is in memory.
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
    let unread = unread_columns(values);
    if !unread.is_empty() {
        sink.bytes().extend(b",\"unread\":");
        push(unread, sink.bytes());
    }
    sink.bytes().extend(rest);
    sink.flush_if_full();
}
