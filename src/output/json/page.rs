//! A page in JSON. A large table has millions of items, so those of a heap page are written by hand.
//! A test holds the result against that of `Serialize`.

use std::mem;

use memchr::memmem;

use super::{Record, heap_item::ItemWriter, object::push};
use crate::{
    analysis::inspect::{Body, PageView},
    table::Values,
};

/// Within a string its quotes would be escaped, so no name can look like it.
const ITEMS: &[u8] = b",\"items\":[";

/// `view` must be without its values.
pub fn write(view: &mut PageView, values: Option<&mut Values>, out: &mut Vec<u8>) {
    match (&mut view.body, values) {
        (Body::Heap(body), Some(values)) => {
            let (mut items, start) = (mem::take(&mut body.items), out.len());
            push(Record::Page(view), out);
            let list =
                start + memmem::find(&out[start..], ITEMS).expect("a page has items") + ITEMS.len();
            let rest = out.split_off(list);
            let mut writer = ItemWriter::new(view.page, values);
            for (nth, item) in items.iter_mut().enumerate() {
                out.extend((nth > 0).then_some(b','));
                writer.write(item, out);
            }
            out.extend(rest);
        }
        (_, values) => {
            view.add_values(values);
            push(Record::Page(view), out);
        }
    }
    out.push(b'\n');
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
        for (fixture, least_pages) in [("heap-12", 100), ("values-18", 100)] {
            let archive =
                Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/{fixture}.tar.zst"));
            let selection =
                Input { pgdata: Some(archive), ..Input::default() }.select(&[]).unwrap();
            let is_table = |engine, has_files| engine == Some(Engine::Heap) && has_files;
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
                    |view: &mut PageView, values: Option<&mut Values>, out: &mut Vec<u8>| {
                        view.add_values(values);
                        super::super::write(out, [Record::Page(view)]).unwrap();
                    };
                inspector.render(write, |bytes| keep(bytes, &mut by_hand)).unwrap();
                inspector.render(serialize, |bytes| keep(bytes, &mut derived)).unwrap();
                assert!(by_hand == derived, "{}", table.relation.label());
                pages +=
                    memchr::memchr_iter(b'\n', &derived).count() * usize::from(schema.is_some());
            }
            assert!(pages >= least_pages, "{fixture} has {pages}");
        }
    }
}
