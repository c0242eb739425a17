//! The column values of a page's tuples, and the keys of its index entries.

use super::{Body, HeapItem, PageView};
use crate::{
    cluster::Engine,
    datum::Columns,
    format::{
        index::btree,
        page::{LpState, Page},
    },
    table::{OwnedValues, Values, columns_of},
    types::OffsetNumber,
};

#[inline(always)]
fn columns_at<'a>(engine: Engine, page: &Page<'a>, lp: OffsetNumber) -> Option<Columns<'a>> {
    let pointer = page.line_pointer(lp).filter(|pointer| pointer.state() == LpState::Normal)?;
    columns_of(engine, page.bytes.get(pointer.range())?).ok()
}

/// A value of 1 MB or more is not fetched.
fn read(columns: Option<Columns>, values: &mut Values) -> OwnedValues {
    columns.map_or_else(OwnedValues::default, |columns| {
        values.read(columns, &mut || false);
        OwnedValues::from(&*values)
    })
}

impl HeapItem<'_> {
    #[inline(always)]
    pub fn columns<'a>(&self, page: &Page<'a>) -> Option<Columns<'a>> {
        self.t_data?;
        columns_at(Engine::Heap, page, self.pointer.lp)
    }

    pub fn add_values(&mut self, page: &Page, values: &mut Values) {
        self.values = read(self.columns(page), values);
    }
}

impl PageView<'_> {
    /// Damage in a value is shown, and left to `rows` to report.
    pub fn add_values(&mut self, values: Option<&mut Values>) {
        let (Some(values), page) = (values, &self.page) else { return };
        match &mut self.body {
            Body::Heap(body) => {
                body.items.iter_mut().for_each(|item| item.add_values(page, values))
            }
            Body::Zheap(body) => {
                for item in body.items.iter_mut().filter(|item| item.tuple.t_data.is_some()) {
                    item.values = read(columns_at(Engine::Zheap, page, item.lp), values);
                }
            }
            Body::Btree(body) => {
                for item in &mut body.items {
                    let Some(Ok(tuple)) = page
                        .line_pointer(item.itemoffset)
                        .map(|pointer| btree::Tuple::at(page, pointer))
                    else {
                        continue;
                    };
                    // A pivot has only the columns that suffix truncation left it. One from before that
                    // has no count, and the first on an upper page has no key.
                    let all = if tuple.key().bytes.is_empty() {
                        0
                    } else {
                        values.schema.attributes.len()
                    };
                    let natts = item.natts.map_or(all, usize::from);
                    values.read_leading(&mut Columns::of_key(tuple.key(), natts), &mut || false);
                    item.values = OwnedValues::from(&*values);
                    item.values.values.iter_mut().for_each(|key| key.truncate(natts));
                }
            }
            _ => {}
        }
    }
}
