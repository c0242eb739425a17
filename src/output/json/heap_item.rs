//! A fast writer for the JSON of a heap page's items, of which a large table has millions.
//!
//! The `Serialize` derived for [`HeapItem`] defines that JSON, and the schema and the browser use
//! it too. This file writes the same bytes by hand for the common items, and leaves the others to
//! `Serialize`. A property test holds the two equal.

use std::ops::Range;

use super::{item_values, object::push, values::JsonFields};
use crate::{
    access::{
        heap::inspect::HeapItem,
        shared::{
            item_views::{Bytea, ToastPointerView},
            rows::{DirectWriter, RowValues},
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

/// Writes the items of one heap page.
pub struct HeapItemWriter<'a, 'v> {
    page: Page<'a>,
    values: &'a mut RowValues<'v>,
    direct: Option<DirectWriter<'v>>,
    fields: JsonFields,
    shared: SharedText,
}

/// The parts of an item's JSON that its neighbours often share. They refer to the sink's buffer, so
/// they must be reset whenever that is flushed or cut.
#[derive(Default)]
struct SharedText {
    /// From `lp_flags` to the block of `t_ctid`.
    header: TextCache<(u16, Xid, Xid, i32, BlockNumber)>,
    /// From `t_infomask2` to `t_hoff`.
    masks: TextCache<(Infomask, Infomask2, u8)>,
    /// `raw_flags` and `combined_flags`.
    flag_names: TextCache<(Infomask, Infomask2)>,
    /// All that follows `lp_off`, for a line pointer that has no tuple.
    without_tuple: TextCache<(LpState, u16)>,
}

impl<'a, 'v> HeapItemWriter<'a, 'v> {
    /// A writer for the items of `page`. `values` reads their columns.
    pub fn new(page: Page<'a>, values: &'a mut RowValues<'v>) -> Self {
        let (schema, fields) = (values.schema, JsonFields::of(values.schema));
        Self {
            page,
            values,
            direct: DirectWriter::new(schema),
            fields,
            shared: SharedText::default(),
        }
    }

    /// Writes `item` with its column values. Returns true if it has a tuple that was written by
    /// hand.
    #[inline(always)]
    pub fn write(&mut self, item: &mut HeapItem, sink: &mut PageSink) -> bool {
        // Common items make a page's output this long only through the defaults of added columns.
        if sink.bytes().len() >= 2 * BATCH_LEN {
            sink.flush_if_full();
            self.shared = SharedText::default();
        }
        let out = sink.bytes();
        let start = out.len();
        push_number(b"{\"lp\":", item.pointer.lp, out);
        push_number(b",\"lp_off\":", item.pointer.lp_off, out);
        if item.pointer.lp_state != LpState::Normal {
            self.write_without_tuple(item, start, out);
            return false;
        }
        if !(self.write_tuple(item, out) && self.write_values(item, out)) {
            out.truncate(start);
            self.write_with_serialize(item, sink);
            return false;
        }
        true
    }

    #[inline(never)]
    fn write_with_serialize(&mut self, item: &mut HeapItem, sink: &mut PageSink) {
        self.shared = SharedText::default();
        let Some(columns) = item.columns(&self.page) else { return push(item, sink.bytes()) };
        item.toast_pointers = ToastPointerView::all(columns, self.values.schema);
        item_values::write(item, &item.toast_pointers, columns, item.state, self.values, sink);
    }

    /// Finishes an item that has no tuple. The item begins at `start`, and has been written up to
    /// its `lp_off`. `Serialize` begins with the same bytes.
    #[inline(never)]
    fn write_without_tuple(&mut self, item: &HeapItem, start: usize, out: &mut Vec<u8>) {
        let key = (item.pointer.lp_state, item.pointer.lp_len);
        self.shared.without_tuple.write(key, out, |out| {
            out.truncate(start);
            push(item, out);
        });
    }

    /// Writes the members after `lp_off`, up to the opening of `values`. Returns false if the tuple
    /// is malformed, has an OID, or has a multixact's members.
    #[inline(never)]
    fn write_tuple(&mut self, item: &HeapItem, out: &mut Vec<u8>) -> bool {
        // One pattern tests all the fields. After many early returns, the optimizer would take the
        // rest of the function to be cold.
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
        let SharedText { header, masks, flag_names, .. } = &mut self.shared;
        header.write((pointer.lp_len, t_xmin, t_xmax, t_field3, t_ctid.block), out, |out| {
            push_number(b",\"lp_flags\":1,\"lp_len\":", pointer.lp_len, out);
            push_number(b",\"lp_state\":\"normal\",\"t_xmin\":", t_xmin.0, out);
            push_number(b",\"t_xmax\":", t_xmax.0, out);
            push_number(b",\"t_field3\":", t_field3, out);
            push_number(b",\"t_ctid\":\"(", t_ctid.block, out);
        });
        push_number(b",", t_ctid.lp, out);
        masks.write((t_infomask, t_infomask2, t_hoff), out, |out| {
            push_number(b")\",\"t_infomask2\":", t_infomask2.bits(), out);
            push_number(b",\"t_infomask\":", t_infomask.bits(), out);
            push_number(b",\"t_hoff\":", t_hoff, out);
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

    /// Writes the values, and closes the item. Returns false if they need the slower `RowValues`.
    #[inline(never)]
    fn write_values(&mut self, item: &HeapItem, out: &mut Vec<u8>) -> bool {
        let (Some(direct), Some(columns)) = (&mut self.direct, item.columns(&self.page)) else {
            std::hint::cold_path();
            return false;
        };
        let is_written = direct.write(columns, &self.fields, out);
        // Remove the comma after the last value.
        out.pop();
        out.extend_from_slice(b"}}");
        is_written
    }
}

/// Appends `before`, and then `number`.
#[inline(always)]
fn push_number<const N: usize>(
    before: &[u8; N],
    number: impl itoa::Integer + TryInto<u64>,
    out: &mut Vec<u8>,
) {
    out.extend_from_slice(before);
    print_integer(number, out);
}

/// For each key, where in the output buffer its text was written.
struct TextCache<K>(Vec<(K, Range<usize>)>);

impl<K> Default for TextCache<K> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: PartialEq> TextCache<K> {
    /// Only this many of the latest keys are searched.
    const MAX_SEARCHED: usize = 4;

    /// Copies the text that was written for `key` before, or else lets `write` append it.
    #[inline(always)]
    fn write(&mut self, key: K, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
        match self.0.iter().rev().take(Self::MAX_SEARCHED).find(|(known, _)| *known == key) {
            Some((_, place)) => out.extend_from_within(place.clone()),
            None => {
                let start = out.len();
                write(out);
                self.0.push((key, start..out.len()));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;
    use crate::{
        access::{
            HEAP,
            shared::page_kind::{ForkFormat, PageKind},
            view::{InspectedPage, PageBody, PageView},
        },
        analysis::inspect::ForkInspector,
        cluster::{Faults, ForkFiles},
        output::test_pages::{FIXTURES, PAGES_PER_TABLE, SEEDS, changed_page, for_each_table},
    };

    /// How many items were written in each way.
    #[derive(Debug, Default)]
    struct ItemPathCounts {
        by_hand: AtomicUsize,
        with_serialize: AtomicUsize,
        without_tuple: AtomicUsize,
    }

    /// The view of `page`, as if it were in the place of the page of `original`.
    fn view_of<'a>(page: Page<'a>, original: &PageView<'a>, fork: &ForkFiles) -> PageView<'a> {
        let PageView { kind, block, .. } = *original;
        let inspected = InspectedPage { kind, block, page, recorder: None };
        let body = HEAP.inspector(fork, &ForkFormat::of(fork))(inspected, &mut Faults::new(fork));
        let (path, header) = (String::new(), page.header.into());
        PageView { page, body: body.unwrap(), path, header, fields: None, ..*original }
    }

    fn items_of(view: PageView) -> Vec<HeapItem> {
        let PageBody::Heap(body) = view.body else { panic!("it is a heap page") };
        body.items
    }

    /// Writes two lines for each item: that of `HeapItemWriter`, and that of `Serialize`.
    fn write_both_ways(
        [bare, mut with_values]: [PageView; 2],
        values: &mut RowValues,
        sink: &mut PageSink,
        counts: &ItemPathCounts,
    ) {
        with_values.add_values(Some(values));
        let mut writer = HeapItemWriter::new(bare.page, values);
        for (mut item, expected) in items_of(bare).into_iter().zip(items_of(with_values)) {
            let count = match (writer.write(&mut item, sink), item.pointer.lp_state) {
                (true, _) => &counts.by_hand,
                (false, LpState::Normal) => &counts.with_serialize,
                (false, _) => &counts.without_tuple,
            };
            count.fetch_add(1, Relaxed);
            sink.bytes().push(b'\n');
            push(expected, sink.bytes());
            sink.bytes().push(b'\n');
        }
    }

    #[test]
    fn the_items_of_changed_pages_are_written_as_serialize_would() {
        let counts = ItemPathCounts::default();
        for fixture in FIXTURES {
            for_each_table(fixture, &mut |target, schema| {
                let render =
                    |view: &mut PageView, values: Option<&mut RowValues>, sink: &mut PageSink| {
                        if view.kind != PageKind::Heap || view.block >= PAGES_PER_TABLE {
                            return;
                        }
                        let values = values.unwrap();
                        for seed in SEEDS {
                            let bytes = changed_page(&view.page, seed);
                            let views =
                                [(); 2].map(|()| view_of(Page::new(&bytes), view, &target.files));
                            write_both_ways(views, values, sink, &counts);
                        }
                    };
                let mut out = Vec::new();
                ForkInspector::new(target, Some(&schema), false).stream(render, &mut out).unwrap();
                let lines: Vec<_> = str::from_utf8(&out).unwrap().lines().collect();
                for [by_hand, derived] in lines.as_chunks().0 {
                    assert_eq!(by_hand, derived, "{fixture}: {}", target.files.relation.label());
                }
            });
        }
        let each = [&counts.by_hand, &counts.with_serialize, &counts.without_tuple]
            .map(|n| n.load(Relaxed));
        let total: usize = each.iter().sum();
        assert!(total > 10_000 && each.iter().all(|&count| count > total / 10), "{counts:?}");
    }
}
