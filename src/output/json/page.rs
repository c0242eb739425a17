//! A page in JSON. A large table has millions of items, so those of a heap page are written by hand.
//! A test holds the result against that of `Serialize`.

use std::{mem, ops::Range};

use memchr::memmem;

use super::{
    Record,
    object::{push, push_text},
};
use crate::{
    analysis::inspect::{Body, HeapItem, PageView},
    format::{
        heap::{Infomask, Infomask2},
        page::Page,
    },
    table::{OwnedValues, Value, Values},
};

/// Within a string its quotes would be escaped, so no name can look like it.
const ITEMS: &[u8] = b",\"items\":[";

/// `view` must be without its values.
pub fn write(view: &mut PageView, values: Option<&mut Values>, out: &mut Vec<u8>) {
    match (&mut view.body, values) {
        (Body::Heap(body), Some(values)) => {
            let (items, start) = (mem::take(&mut body.items), out.len());
            push(Record::Page(view), out);
            let list =
                start + memmem::find(&out[start..], ITEMS).expect("a page has items") + ITEMS.len();
            let rest = out.split_off(list);
            let mut writer = ItemWriter::new(view.page, values);
            for (nth, item) in items.into_iter().enumerate() {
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

type Flags = (Option<Infomask>, Option<Infomask2>);

/// For the items of one page, into one buffer.
struct ItemWriter<'a, 'v> {
    page: Page<'a>,
    values: &'a mut Values<'v>,
    /// For each column, all that comes before its value.
    keys: Vec<Vec<u8>>,
    /// Where the names of these flags have been written already.
    flag_names: Vec<(Flags, Range<usize>)>,
}

impl<'a, 'v> ItemWriter<'a, 'v> {
    fn new(page: Page<'a>, values: &'a mut Values<'v>) -> Self {
        let key = |(nth, name): (usize, &String)| {
            let mut key = Vec::from_iter((nth > 0).then_some(b','));
            push(name, &mut key);
            key.push(b':');
            key
        };
        let keys =
            values.schema.shown().map(|attribute| &attribute.name).enumerate().map(key).collect();
        Self { page, values, keys, flag_names: Vec::new() }
    }

    fn write(&mut self, mut item: HeapItem, out: &mut Vec<u8>) {
        let start = out.len();
        let has_values = item.read_values(&self.page, self.values);
        if !has_values || self.values.has_unread || self.write_usual(&item, out).is_none() {
            out.truncate(start);
            self.flag_names.retain(|(_, place)| place.end <= start);
            item.values =
                if has_values { OwnedValues::from(&*self.values) } else { OwnedValues::default() };
            push(item, out);
        }
    }

    /// Gives up on all but a whole tuple.
    #[inline(always)]
    fn write_usual(&mut self, item: &HeapItem, out: &mut Vec<u8>) -> Option<()> {
        let (pointer, t_ctid, t_data) = (item.pointer, item.t_ctid?, item.t_data?.0);
        member(b"{\"lp\":", pointer.lp, out);
        member(b",\"lp_off\":", pointer.lp_off, out);
        member(b",\"lp_flags\":1,\"lp_len\":", pointer.lp_len, out);
        member(b",\"lp_state\":\"normal\",\"t_xmin\":", item.t_xmin?.0, out);
        member(b",\"t_xmax\":", item.t_xmax?.0, out);
        member(b",\"t_field3\":", item.t_field3?, out);
        member(b",\"t_ctid\":\"(", t_ctid.block, out);
        member(b",", t_ctid.lp, out);
        member(b")\",\"t_infomask2\":", item.t_infomask2?.bits(), out);
        member(b",\"t_infomask\":", item.t_infomask?.bits(), out);
        member(b",\"t_hoff\":", item.t_hoff?, out);
        out.extend_from_slice(b",\"t_bits\":");
        push(item.t_bits, out);
        out.extend_from_slice(b",\"t_oid\":");
        push(item.t_oid, out);
        out.extend_from_slice(b",\"t_data\":\"\\\\x");
        let start = out.len();
        out.resize(start + 2 * t_data.len(), 0);
        const_hex::encode_to_slice(t_data, &mut out[start..]).ok()?;
        self.write_flag_names(item, out);
        out.extend_from_slice(item.state?.name().as_bytes());
        out.extend_from_slice(b"\",\"values\":{");
        for (key, value) in self.keys.iter().zip(self.values.iter()) {
            out.extend_from_slice(key);
            match value {
                Value::Null => out.extend_from_slice(b"null"),
                Value::Text(text) => push_text(text, out),
                Value::Bytes(_) | Value::Unread => return None,
            }
        }
        out.extend_from_slice(b"}}");
        item.xmax_members.is_none().then_some(())
    }

    #[inline(always)]
    fn write_flag_names(&mut self, item: &HeapItem, out: &mut Vec<u8>) {
        let (flags, start) = ((item.t_infomask, item.t_infomask2), out.len());
        if let Some((_, place)) = self.flag_names.iter().find(|(known, _)| *known == flags) {
            return out.extend_from_within(place.clone());
        }
        out.extend_from_slice(b"\",\"raw_flags\":");
        push(item.raw_flags, out);
        out.extend_from_slice(b",\"combined_flags\":");
        push(&item.combined_flags, out);
        out.extend_from_slice(b",\"state\":\"");
        self.flag_names.push((flags, start..out.len()));
    }
}

#[inline(always)]
fn member<const N: usize>(before: &[u8; N], number: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(before);
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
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
                let serialize =
                    |view: &mut PageView, values: Option<&mut Values>, out: &mut Vec<u8>| {
                        view.add_values(values);
                        super::super::write(out, [Record::Page(view)]).unwrap();
                    };
                inspector
                    .render(write, |bytes| std::io::Write::write_all(&mut by_hand, &bytes))
                    .unwrap();
                inspector
                    .render(serialize, |bytes| std::io::Write::write_all(&mut derived, &bytes))
                    .unwrap();
                assert!(by_hand == derived, "{}", table.relation.label());
                pages +=
                    memchr::memchr_iter(b'\n', &derived).count() * usize::from(schema.is_some());
            }
            assert!(pages >= least_pages, "{fixture} has {pages}");
        }
    }
}
