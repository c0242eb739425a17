//! A page in JSON. A large table has millions of items, so those of a heap page are written by hand.
//! A test holds the result against that of `Serialize`.

pub(super) mod item_values;

use std::mem;

use memchr::memmem;

use super::{Record, heap_item::ItemWriter, object::push};
use crate::{
    access::{
        shared::{item_views::ToastPointerView, rows::RowValues},
        view::{PageBody, PageView},
    },
    analysis::inspect::PageSink,
};

/// Within a string its quotes would be escaped, so no name can look like it.
const ITEMS: &[u8] = b",\"items\":[";

/// `view` must be without its values.
pub fn write(view: &mut PageView, values: Option<&mut RowValues>, sink: &mut PageSink) {
    let page = view.page;
    match (&mut view.body, values) {
        (PageBody::Heap(body), Some(values)) => {
            let (items, mut writer) = (mem::take(&mut body.items), ItemWriter::new(page, values));
            write_around(view, items, sink, |item, sink| writer.write(item, sink));
        }
        (PageBody::Zheap(body), Some(values)) => {
            let items = mem::take(&mut body.items);
            write_around(view, items, sink, |item, sink| match item.columns(&page) {
                Some(columns) => {
                    item.toast_pointers = ToastPointerView::all(columns, values.schema);
                    item_values::write(item, &item.toast_pointers, columns, None, values, sink);
                }
                None => push(item, sink.bytes()),
            });
        }
        (_, values) => {
            view.add_values(values);
            push(Record::Page(view), sink.bytes());
        }
    }
    sink.bytes().push(b'\n');
}

/// Writes a view whose items were taken out, with each item in its place.
#[inline(always)]
fn write_around<T>(
    view: &PageView,
    mut items: Vec<T>,
    sink: &mut PageSink,
    mut write_item: impl FnMut(&mut T, &mut PageSink),
) {
    let out = sink.bytes();
    let start = out.len();
    push(Record::Page(view), out);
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
    use std::path::Path;

    use super::*;
    use crate::{
        analysis::{
            inspect::{Inspector, Target},
            schemas::{Overrides, Schemas},
        },
        cluster::{Engine, Input},
    };

    #[test]
    fn it_writes_what_serialize_would() {
        for (fixture, least_pages) in [("heap-12", 100), ("values-18", 100), ("z12-basics", 10)] {
            let archive =
                Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/{fixture}.tar.zst"));
            let selection =
                Input { pgdata: Some(archive), ..Input::default() }.select(&[]).unwrap();
            let is_table = |engine, has_files| {
                matches!(engine, Some(Engine::Heap | Engine::Zheap)) && has_files
            };
            let tables: Vec<_> = selection
                .relations
                .iter()
                .filter(|one| is_table(one.relation.engine, !one.relation.files.is_empty()))
                .collect();
            let overrides = Overrides::default();
            let schemas =
                Schemas::read(&selection, tables.iter().map(|one| &*one.relation), &overrides);
            let mut pages = 0;
            for table in tables {
                let (target, schema) =
                    (Target::of(table, None, None).unwrap(), schemas.of(&table.relation).ok());
                let [mut by_hand, mut derived] = [Vec::new(), Vec::new()];
                let inspector = Inspector::new(&target, schema.as_ref(), false);
                let keep = |bytes: &mut Vec<u8>, all: &mut Vec<u8>| {
                    all.append(bytes);
                    Ok::<_, ()>(())
                };
                let serialize =
                    |view: &mut PageView, values: Option<&mut RowValues>, out: &mut Vec<u8>| {
                        view.add_values(values);
                        super::super::write(out, [Record::Page(view)]).unwrap();
                    };
                inspector.stream(write, &mut by_hand).unwrap();
                inspector.render(serialize, |bytes| keep(bytes, &mut derived)).unwrap();
                assert!(by_hand == derived, "{}", table.relation.label());
                pages +=
                    memchr::memchr_iter(b'\n', &derived).count() * usize::from(schema.is_some());
            }
            assert!(pages >= least_pages, "{fixture} has {pages}");
        }
    }
}
