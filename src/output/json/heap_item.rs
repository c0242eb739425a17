//! The usual items of a heap page, written by hand. Any other goes through `Serialize`.

use std::ops::Range;

use super::{
    object::{needs_escaping, push},
    page::item_values,
};
use crate::{
    access::{
        heap::inspect::HeapItem,
        shared::{
            item_views::{Bytea, ToastPointerView},
            rows::{Direct, Fields, RowValues},
        },
    },
    analysis::inspect::PageSink,
    base::{
        pipeline::BATCH_LEN,
        types::{BlockNumber, Xid},
    },
    datum::print_integer,
    format::{
        heap::{Infomask, Infomask2},
        page::{LpState, Page},
    },
};

/// For the items of one page.
pub struct ItemWriter<'a, 'v> {
    page: Page<'a>,
    values: &'a mut RowValues<'v>,
    direct: Option<Direct<'v>>,
    members: Members,
    phrases: Phrases,
}

/// Neighbours have most of their text in common.
#[derive(Default)]
struct Phrases {
    origins: Repeats<(u16, Xid, Xid, i32, BlockNumber)>,
    masks: Repeats<(Infomask, Infomask2, u8)>,
    flag_names: Repeats<(Infomask, Infomask2)>,
    without_tuple: Repeats<(LpState, u16)>,
}

impl<'a, 'v> ItemWriter<'a, 'v> {
    pub fn new(page: Page<'a>, values: &'a mut RowValues<'v>) -> Self {
        let start = |name: &String| {
            let mut start = Vec::new();
            push(name, &mut start);
            start.extend_from_slice(b":\"");
            start
        };
        let schema = values.schema;
        let members = Members(schema.attributes.iter().map(|column| start(&column.name)).collect());
        Self { page, values, direct: Direct::new(schema), members, phrases: Phrases::default() }
    }

    #[inline(always)]
    pub fn write(&mut self, item: &mut HeapItem, sink: &mut PageSink) {
        // Only the defaults of added columns can make a page of usual items this long.
        if sink.bytes().len() >= 2 * BATCH_LEN {
            sink.flush_if_full();
            self.phrases = Phrases::default();
        }
        let out = sink.bytes();
        let start = out.len();
        member(b"{\"lp\":", item.pointer.lp, out);
        member(b",\"lp_off\":", item.pointer.lp_off, out);
        if item.pointer.lp_state != LpState::Normal {
            return self.write_without_tuple(item, start, out);
        }
        if !(self.write_tuple(item, out) && self.write_values(item, out)) {
            out.truncate(start);
            self.write_unusual(item, sink);
        }
    }

    #[inline(never)]
    fn write_unusual(&mut self, item: &mut HeapItem, sink: &mut PageSink) {
        self.phrases = Phrases::default();
        let Some(columns) = item.columns(&self.page) else { return push(item, sink.bytes()) };
        item.toast_pointers = ToastPointerView::all(columns, self.values.schema);
        item_values::write(item, &item.toast_pointers, columns, item.state, self.values, sink);
    }

    /// It has been written from `start` as far as its `lp_off`, which is also how `Serialize` begins.
    #[inline(never)]
    fn write_without_tuple(&mut self, item: &HeapItem, start: usize, out: &mut Vec<u8>) {
        let key = (item.pointer.lp_state, item.pointer.lp_len);
        self.phrases.without_tuple.write(key, out, |out| {
            out.truncate(start);
            push(item, out);
        });
    }

    /// Up to its values. It gives up on all but a whole tuple without a multixact.
    #[inline(never)]
    fn write_tuple(&mut self, item: &HeapItem, out: &mut Vec<u8>) -> bool {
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
            t_oid: None,
            t_data: Some(Bytea(t_data)),
            state: Some(state),
            xmax_members: None,
            ..
        } = *item
        else {
            std::hint::cold_path();
            return false;
        };
        let Phrases { origins, masks, flag_names, .. } = &mut self.phrases;
        origins.write((pointer.lp_len, t_xmin, t_xmax, t_field3, t_ctid.block), out, |out| {
            member(b",\"lp_flags\":1,\"lp_len\":", pointer.lp_len, out);
            member(b",\"lp_state\":\"normal\",\"t_xmin\":", t_xmin.0, out);
            member(b",\"t_xmax\":", t_xmax.0, out);
            member(b",\"t_field3\":", t_field3, out);
            member(b",\"t_ctid\":\"(", t_ctid.block, out);
        });
        member(b",", t_ctid.lp, out);
        masks.write((t_infomask, t_infomask2, t_hoff), out, |out| {
            member(b")\",\"t_infomask2\":", t_infomask2.bits(), out);
            member(b",\"t_infomask\":", t_infomask.bits(), out);
            member(b",\"t_hoff\":", t_hoff, out);
        });
        match item.t_bits {
            None => out.extend_from_slice(b",\"t_bits\":null"),
            Some(bits) => {
                out.extend_from_slice(b",\"t_bits\":\"");
                bits.digits().for_each(|digits| out.extend_from_slice(&digits));
                out.push(b'"');
            }
        }
        out.extend_from_slice(b",\"t_oid\":null,\"t_data\":\"\\\\x");
        let start = out.len();
        out.resize(start + 2 * t_data.len(), 0);
        const_hex::encode_to_slice(t_data, &mut out[start..]).expect("there is room");
        flag_names.write((t_infomask, t_infomask2), out, |out| {
            out.extend_from_slice(b"\",\"raw_flags\":");
            push(item.raw_flags, out);
            out.extend_from_slice(b",\"combined_flags\":");
            push(item.combined_flags, out);
            out.extend_from_slice(b",\"state\":\"");
        });
        out.extend_from_slice(state.name().as_bytes());
        out.extend_from_slice(b"\",\"values\":{");
        true
    }

    #[inline(never)]
    fn write_values(&mut self, item: &HeapItem, out: &mut Vec<u8>) -> bool {
        let (Some(direct), Some(columns)) = (&mut self.direct, item.columns(&self.page)) else {
            std::hint::cold_path();
            return false;
        };
        let is_written = direct.write(columns, &self.members, out);
        out.pop();
        out.extend_from_slice(b"}}");
        is_written
    }
}

#[inline(always)]
fn member<const N: usize>(
    before: &[u8; N],
    number: impl itoa::Integer + TryInto<u64>,
    out: &mut Vec<u8>,
) {
    out.extend_from_slice(before);
    print_integer(number, out);
}

/// Where the text for each of the last few keys is in the buffer.
struct Repeats<K>(Vec<(K, Range<usize>)>);

impl<K> Default for Repeats<K> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: PartialEq> Repeats<K> {
    const MOST_SEARCHED: usize = 4;

    #[inline(always)]
    fn write(&mut self, key: K, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
        match self.0.iter().rev().take(Self::MOST_SEARCHED).find(|(known, _)| *known == key) {
            Some((_, place)) => out.extend_from_within(place.clone()),
            None => {
                let start = out.len();
                write(out);
                self.0.push((key, start..out.len()));
            }
        }
    }
}

/// For each attribute its key, and the quote that opens its value.
struct Members(Vec<Vec<u8>>);

impl Fields for Members {
    #[inline(always)]
    fn delimiter(&self) -> u8 {
        b','
    }

    #[inline(always)]
    fn null(&self, out: &mut Vec<u8>) {
        out.pop();
        out.extend_from_slice(b"null");
    }

    /// In place of the opening quote, and without the closing one.
    fn quote(&self, text: &[u8], out: &mut Vec<u8>) {
        out.pop();
        push(String::from_utf8_lossy(text), out);
        out.pop();
    }

    #[inline(always)]
    fn needs_quoting(&self, text: &[u8]) -> bool {
        needs_escaping(text)
    }

    #[inline(always)]
    fn begin(&self, attribute: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0[attribute]);
    }

    #[inline(always)]
    fn end(&self, out: &mut Vec<u8>) {
        out.push(b'"');
    }
}
