//! The column values of a page's tuples, and the keys of its index entries.

use super::page::{PageBody, PageView};
use crate::{
    access::{
        heap::inspect::HeapItem,
        shared::{
            item_views::ToastPointerView,
            rows::{OwnedValues, RowValues, TupleLayout},
        },
        zheap::inspect::ZheapItem,
    },
    base::types::OffsetNumber,
    cluster::RowState,
    datum::Columns,
    format::{
        index::btree,
        page::{LpState, Page},
    },
};

#[inline(always)]
fn columns_at<'a>(layout: TupleLayout, page: &Page<'a>, lp: OffsetNumber) -> Option<Columns<'a>> {
    let pointer = page.line_pointer(lp).filter(|pointer| pointer.state() == LpState::Normal)?;
    layout.columns(page.bytes.get(pointer.range())?).ok()
}

/// A value of 1 MB or more is not fetched.
fn read(
    columns: Option<Columns>,
    state: Option<RowState>,
    values: &mut RowValues,
    most_characters: Option<usize>,
) -> (OwnedValues, Vec<ToastPointerView>) {
    let Some(columns) = columns else { return Default::default() };
    values.read_version(columns, state, &mut || false);
    let whole = OwnedValues::from(&*values);
    let abridged = most_characters.map(|most| whole.abridged(most));
    (abridged.unwrap_or(whole), ToastPointerView::all(columns, values.schema))
}

impl HeapItem<'_> {
    #[inline(always)]
    pub fn columns<'a>(&self, page: &Page<'a>) -> Option<Columns<'a>> {
        self.t_data?;
        columns_at(TupleLayout::Heap, page, self.pointer.lp)
    }
}

impl ZheapItem<'_> {
    pub fn columns<'a>(&self, page: &Page<'a>) -> Option<Columns<'a>> {
        self.tuple.t_data?;
        columns_at(TupleLayout::Zheap, page, self.lp)
    }
}

impl PageView<'_> {
    /// Damage in a value is shown, and left to `rows` to report.
    pub fn add_values(&mut self, values: Option<&mut RowValues>) {
        self.add_abridged_values(values, None);
    }

    /// The same with only the start of each of a row's values. Whole, those of a page can pass 100 MB.
    pub fn add_abridged_values(
        &mut self,
        values: Option<&mut RowValues>,
        most_characters: Option<usize>,
    ) {
        let (Some(values), page) = (values, &self.page) else { return };
        match &mut self.body {
            PageBody::Heap(body) => {
                for item in &mut body.items {
                    (item.values, item.toast_pointers) =
                        read(item.columns(page), item.state, values, most_characters);
                }
            }
            PageBody::Zheap(body) => {
                for item in &mut body.items {
                    (item.values, item.toast_pointers) =
                        read(item.columns(page), None, values, most_characters);
                }
            }
            PageBody::Btree(body) => {
                for item in &mut body.items {
                    let Some(Ok(tuple)) = page
                        .line_pointer(item.itemoffset)
                        .map(|pointer| btree::BtreeTuple::at(page, pointer))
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
