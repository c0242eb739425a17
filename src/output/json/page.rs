//! A page as JSON. The items of a table's page are written one at a time, by code that is faster
//! than `Serialize` and needs less memory. The output is the same as that of `Serialize`.

use std::mem;

use memchr::memmem;

use super::{heap_item::HeapItemWriter, item_values, object::push, record::JsonRecord};
use crate::{
    access::{
        shared::{item_views::ToastPointerView, rows::RowValues},
        view::{PageBody, PageView},
    },
    analysis::inspect::PageSink,
};

/// The start of a page's `items`. No name can contain this text, because quotes inside a string are
/// escaped.
const ITEMS: &[u8] = b",\"items\":[";

/// Writes `view` as a `page` record. `view` must have no column values yet: `values` reads them.
pub fn write(view: &mut PageView, values: Option<&mut RowValues>, sink: &mut PageSink) {
    let page = view.page;
    match (&mut view.body, values) {
        (PageBody::Heap(body), Some(values)) => {
            let (items, mut writer) =
                (mem::take(&mut body.items), HeapItemWriter::new(page, values));
            write_with_items(view, items, sink, |item, sink| {
                writer.write(item, sink);
            });
        }
        (PageBody::Zheap(body), Some(values)) => {
            let items = mem::take(&mut body.items);
            write_with_items(view, items, sink, |item, sink| match item.columns(&page) {
                Some(columns) => {
                    item.toast_pointers = ToastPointerView::all(columns, values.schema);
                    item_values::write(item, &item.toast_pointers, columns, None, values, sink);
                }
                None => push(item, sink.bytes()),
            });
        }
        (_, values) => {
            view.add_values(values);
            push(JsonRecord::Page(view), sink.bytes());
        }
    }
    sink.bytes().push(b'\n');
}

/// Writes `view`, from which `items` were taken out, and has `write_item` put each item in its
/// place.
#[inline(always)]
fn write_with_items<T>(
    view: &PageView,
    mut items: Vec<T>,
    sink: &mut PageSink,
    mut write_item: impl FnMut(&mut T, &mut PageSink),
) {
    let out = sink.bytes();
    let start = out.len();
    push(JsonRecord::Page(view), out);
    let list = start + memmem::find(&out[start..], ITEMS).expect("a page has items") + ITEMS.len();
    let rest = out.split_off(list);
    for (nth, item) in items.iter_mut().enumerate() {
        sink.bytes().extend((nth > 0).then_some(b','));
        write_item(item, sink);
    }
    sink.bytes().extend(rest);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        analysis::inspect::ForkInspector,
        output::test_pages::{FIXTURES, for_each_table},
    };

    fn serialize(view: &mut PageView, values: Option<&mut RowValues>, sink: &mut PageSink) {
        view.add_values(values);
        push(JsonRecord::Page(view), sink.bytes());
        sink.bytes().push(b'\n');
    }

    #[test]
    fn a_page_is_written_as_serialize_would() {
        for (fixture, min_pages) in FIXTURES.into_iter().zip([100, 100, 10]) {
            let mut pages = 0;
            for_each_table(fixture, &mut |target, schema| {
                let [mut by_hand, mut derived] = [Vec::new(), Vec::new()];
                let inspector = ForkInspector::new(target, Some(&schema), false);
                inspector.stream(write, &mut by_hand).unwrap();
                inspector.stream(serialize, &mut derived).unwrap();
                assert!(by_hand == derived, "{}", target.files.relation.label());
                pages += memchr::memchr_iter(b'\n', &derived).count();
            });
            assert!(pages >= min_pages, "{fixture} has {pages}");
        }
    }
}
