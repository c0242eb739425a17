//! The column values of a page's tuples, and the keys of its index entries.

use super::Body;
use crate::{
    cluster::Engine,
    datum::Columns,
    format::{
        index::btree,
        page::{LpState, Page},
    },
    table::{OwnedValues, Values, columns_of},
};

impl Body<'_> {
    /// A value of 1 MB or more is not fetched. Damage in a value is shown, and left to `rows` to report.
    pub(super) fn add_values(&mut self, page: &Page, values: &mut Values) {
        let mut of_tuple = |engine, lp| {
            let pointer =
                page.line_pointer(lp).filter(|pointer| pointer.state() == LpState::Normal)?;
            values.read(columns_of(engine, page.bytes.get(pointer.range())?).ok()?, &mut || false);
            Some(OwnedValues::from(&*values))
        };
        match self {
            Self::Heap(body) => {
                for item in body.items.iter_mut().filter(|item| item.t_data.is_some()) {
                    item.values = of_tuple(Engine::Heap, item.pointer.lp).unwrap_or_default();
                }
            }
            Self::Zheap(body) => {
                for item in body.items.iter_mut().filter(|item| item.tuple.t_data.is_some()) {
                    item.values = of_tuple(Engine::Zheap, item.lp).unwrap_or_default();
                }
            }
            Self::Btree(body) => {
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
