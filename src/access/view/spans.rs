//! Where each of a tuple's columns lies.

use std::ops::Range;

use super::page::{PageBody, PageView};
use crate::{
    access::shared::rows::{Schema, TupleLayout},
    base::types::OffsetNumber,
    datum::{Columns, ToastPointer, Varlena},
    format::{index::btree, page::LpState},
};

pub struct ColumnSpan {
    /// Empty for a NULL, and for a column that is newer than the tuple.
    pub bytes: Range<usize>,
    pub toast: Option<ToastPointer>,
}

impl ColumnSpan {
    /// As offsets in `whole`, which holds the tuple. They end at the first that is malformed.
    pub fn all(mut columns: Columns, schema: &Schema, whole: &[u8]) -> Vec<Self> {
        let spans = schema.attributes.iter().map_while(|attribute| {
            let toast = match { columns }.value(attribute.storage).ok()? {
                Some(Varlena::External(pointer)) => Some(pointer),
                _ => None,
            };
            let stored = columns.raw(attribute.storage).ok()?.unwrap_or_default();
            let start = stored.first().and_then(|first| whole.element_offset(first)).unwrap_or(0);
            Some(Self { bytes: start..start + stored.len(), toast })
        });
        spans.collect()
    }
}

impl PageView<'_> {
    pub fn column_spans(&self, lp: OffsetNumber, schema: &Schema) -> Option<Vec<ColumnSpan>> {
        let (page, pointer) = (&self.page, self.page.line_pointer(lp)?);
        let tuple =
            || page.bytes.get(pointer.range()).filter(|_| pointer.state() == LpState::Normal);
        let columns = match &self.body {
            PageBody::Heap(_) => TupleLayout::Heap.columns(tuple()?).ok()?,
            PageBody::Zheap(_) => TupleLayout::Zheap.columns(tuple()?).ok()?,
            PageBody::Btree(_) => {
                let tuple = btree::BtreeTuple::at(page, pointer).ok()?;
                Columns::of_key(tuple.key(), tuple.pivot_columns().unwrap_or(usize::MAX))
            }
            _ => return None,
        };
        Some(ColumnSpan::all(columns, schema, page.bytes))
    }
}
