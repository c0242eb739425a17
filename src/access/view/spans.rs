//! Finds the byte range of each column of a tuple.

use std::ops::Range;

use super::{
    page::{PageBody, PageView},
    values::columns_at,
};
use crate::{
    access::shared::rows::{Schema, TupleLayout},
    base::types::OffsetNumber,
    datum::{Columns, ToastPointer, Varlena},
    format::index::btree,
};

/// Where one column of a tuple is stored.
pub struct ColumnSpan {
    /// Empty for a NULL, and for a column that is newer than the tuple.
    pub bytes: Range<usize>,
    /// The TOAST pointer, if the column holds one.
    pub toast: Option<ToastPointer>,
}

impl ColumnSpan {
    /// The span of each column, as offsets into `buffer`, which must contain the tuple. Stops at
    /// the first malformed column.
    pub fn all(mut columns: Columns, schema: &Schema, buffer: &[u8]) -> Vec<Self> {
        let spans = schema.attributes.iter().map_while(|attribute| {
            // The braces make a copy, so that `raw` reads the same column again.
            let toast = match { columns }.value(attribute.storage).ok()? {
                Some(Varlena::External(pointer)) => Some(pointer),
                _ => None,
            };
            let stored = columns.raw(attribute.storage).ok()?.unwrap_or_default();
            let start = stored.first().and_then(|first| buffer.element_offset(first)).unwrap_or(0);
            Some(Self { bytes: start..start + stored.len(), toast })
        });
        spans.collect()
    }
}

impl PageView<'_> {
    /// The spans of the columns of item `lp`, as offsets into the page. `None` unless the item is a
    /// readable heap, zheap or btree tuple.
    pub fn column_spans(&self, lp: OffsetNumber, schema: &Schema) -> Option<Vec<ColumnSpan>> {
        let page = &self.page;
        let columns = match &self.body {
            PageBody::Heap(_) => columns_at(TupleLayout::Heap, page, lp)?,
            PageBody::Zheap(_) => columns_at(TupleLayout::Zheap, page, lp)?,
            PageBody::Btree(_) => {
                let tuple = btree::BtreeTuple::at(page, page.line_pointer(lp)?).ok()?;
                Columns::of_key(tuple.key(), tuple.pivot_columns().unwrap_or(usize::MAX))
            }
            _ => return None,
        };
        Some(ColumnSpan::all(columns, schema, page.bytes))
    }
}
