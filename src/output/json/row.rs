//! A table's rows as JSON Lines.

use super::{
    object::push,
    record::{JsonRecord, RowHead},
    values::{unread_columns, write_values},
};
use crate::analysis::rows::{OutputRow, RowFormat, RowSink};

/// Writes each row as a `row` record.
pub struct JsonRows;

impl RowFormat for JsonRows {
    fn row(&self, &OutputRow { relation, version, values }: &OutputRow, sink: &mut RowSink) {
        let head = RowHead {
            relation,
            ctid: version.ctid,
            state: version.state,
            xmin: version.xmin,
            xmax: version.xmax,
            source: version.origin,
            unread: unread_columns(values),
        };
        push(JsonRecord::Row(&head), sink.bytes());
        // Reopen the object for the values, which may be too large to go through `Serialize`.
        sink.bytes().pop();
        sink.bytes().extend(b",\"values\":");
        write_values(values, sink);
        sink.bytes().extend(b"}\n");
    }
}
