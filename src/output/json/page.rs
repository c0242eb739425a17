//! A page in JSON. A large table has millions of items, so those of a heap page are written by hand.
//! A test holds the result against that of `Serialize`.

use std::{mem, ops::Range};

use memchr::memmem;

use super::{
    Record,
    object::{push, push_text},
};
use crate::{
    analysis::inspect::{Body, Bytea, HeapItem, PageView},
    datum::integer,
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

    #[inline(always)]
    fn write(&mut self, item: &mut HeapItem, out: &mut Vec<u8>) {
        let start = out.len();
        let has_values = item.read_values(&self.page, self.values);
        if has_values && !self.values.has_unread && write_columns(item, out) {
            self.write_flag_names(item, out);
            if self.write_values(item, out) {
                return;
            }
        }
        out.truncate(start);
        self.flag_names.retain(|(_, place)| place.end <= start);
        if has_values {
            item.values = OwnedValues::from(&*self.values);
        }
        push(item, out);
    }

    /// Gives up on a value that is not text.
    #[inline(never)]
    fn write_values(&self, item: &HeapItem, out: &mut Vec<u8>) -> bool {
        out.extend_from_slice(item.state.map_or("", |state| state.name()).as_bytes());
        out.extend_from_slice(b"\",\"values\":{");
        for (key, value) in self.keys.iter().zip(self.values.iter()) {
            out.extend_from_slice(key);
            match value {
                Value::Null => out.extend_from_slice(b"null"),
                Value::Text(text) => push_text(text, out),
                Value::Bytes(_) | Value::Unread => return false,
            }
        }
        out.extend_from_slice(b"}}");
        true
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
        push(item.combined_flags, out);
        out.extend_from_slice(b",\"state\":\"");
        self.flag_names.push((flags, start..out.len()));
    }
}

/// Those of `heap_page_items()`. It gives up on all but a whole tuple without a multixact.
#[inline(never)]
fn write_columns(item: &HeapItem, out: &mut Vec<u8>) -> bool {
    // In one step, since the optimiser takes whatever follows many early returns to be cold.
    let HeapItem {
        pointer,
        t_xmin: Some(t_xmin),
        t_xmax: Some(t_xmax),
        t_field3: Some(t_field3),
        t_ctid: Some(t_ctid),
        t_infomask2: Some(t_infomask2),
        t_infomask: Some(t_infomask),
        t_hoff: Some(t_hoff),
        t_data: Some(Bytea(t_data)),
        xmax_members: None,
        ..
    } = *item
    else {
        std::hint::cold_path();
        return false;
    };
    member(b"{\"lp\":", pointer.lp, out);
    member(b",\"lp_off\":", pointer.lp_off, out);
    member(b",\"lp_flags\":1,\"lp_len\":", pointer.lp_len, out);
    member(b",\"lp_state\":\"normal\",\"t_xmin\":", t_xmin.0, out);
    member(b",\"t_xmax\":", t_xmax.0, out);
    member(b",\"t_field3\":", t_field3, out);
    member(b",\"t_ctid\":\"(", t_ctid.block, out);
    member(b",", t_ctid.lp, out);
    member(b")\",\"t_infomask2\":", t_infomask2.bits(), out);
    member(b",\"t_infomask\":", t_infomask.bits(), out);
    member(b",\"t_hoff\":", t_hoff, out);
    out.extend_from_slice(b",\"t_bits\":");
    match item.t_bits {
        None => out.extend_from_slice(b"null"),
        Some(bits) => {
            out.push(b'"');
            bits.digits().for_each(|digits| out.extend_from_slice(&digits));
            out.push(b'"');
        }
    }
    out.extend_from_slice(b",\"t_oid\":");
    match item.t_oid {
        None => out.extend_from_slice(b"null"),
        Some(oid) => push(oid, out),
    }
    out.extend_from_slice(b",\"t_data\":\"\\\\x");
    let start = out.len();
    out.resize(start + 2 * t_data.len(), 0);
    const_hex::encode_to_slice(t_data, &mut out[start..]).is_ok()
}

#[inline(always)]
fn member<const N: usize>(
    before: &[u8; N],
    number: impl itoa::Integer + TryInto<u64>,
    out: &mut Vec<u8>,
) {
    out.extend_from_slice(before);
    integer(number, out);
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
