//! Where each of a tuple's columns lies.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Body, PageView};
use crate::{
    base::types::{OffsetNumber, Oid},
    cluster::Engine,
    datum::{Columns, ToastPointer, VARLENA_HEADER_LEN, Varlena},
    format::{index::btree, page::LpState},
    table::{Schema, columns_of},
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

/// A column's `varatt_external`.
#[derive(Serialize, JsonSchema)]
pub struct ToastPointerView {
    pub column: String,
    pub attnum: usize,
    /// The `chunk_id` of the value's chunks.
    pub va_valueid: Oid,
    pub va_toastrelid: Oid,
    /// The value's size, with a header of four bytes.
    pub va_rawsize: usize,
    /// The size of all its chunks, which is smaller if the value is compressed.
    pub va_extsize: usize,
}

impl ToastPointerView {
    /// Those of the columns that are shown, up to the first column that is malformed.
    pub fn all(mut columns: Columns, schema: &Schema) -> Vec<Self> {
        let values =
            schema.attributes.iter().map_while(|column| columns.value(column.storage).ok());
        let view = |(nth, value): (usize, _)| match value {
            Some(Varlena::External(pointer)) if schema.shown.contains(&nth) => Some(Self {
                column: schema.attributes[nth].name.clone(),
                attnum: nth + 1,
                va_valueid: pointer.va_valueid,
                va_toastrelid: pointer.va_toastrelid,
                va_rawsize: pointer.raw_len() + VARLENA_HEADER_LEN,
                va_extsize: pointer.stored_len(),
            }),
            _ => None,
        };
        values.enumerate().filter_map(view).collect()
    }
}

impl PageView<'_> {
    pub fn column_spans(&self, lp: OffsetNumber, schema: &Schema) -> Option<Vec<ColumnSpan>> {
        let (page, pointer) = (&self.page, self.page.line_pointer(lp)?);
        let tuple =
            || page.bytes.get(pointer.range()).filter(|_| pointer.state() == LpState::Normal);
        let columns = match &self.body {
            Body::Heap(_) => columns_of(Engine::Heap, tuple()?).ok()?,
            Body::Zheap(_) => columns_of(Engine::Zheap, tuple()?).ok()?,
            Body::Btree(_) => {
                let tuple = btree::Tuple::at(page, pointer).ok()?;
                Columns::of_key(tuple.key(), tuple.pivot_columns().unwrap_or(usize::MAX))
            }
            _ => return None,
        };
        Some(ColumnSpan::all(columns, schema, page.bytes))
    }
}
