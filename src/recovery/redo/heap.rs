//! Redo for the records that write, delete, update and lock heap tuples.

use std::borrow::Cow;

use super::{
    change::{BlockChange, edit_header, unexpected_block},
    prune,
};
use crate::{
    base::{
        finding::Defect,
        types::{INVALID_BLOCK, OffsetNumber, Tid, Xid},
    },
    format::{
        heap::{Infomask, Infomask2, TUPLE_HEADER_LEN, TupleHeader},
        page::{PageBytes, PageFlags, edit::PageEditor},
        wal::{
            data::{
                BlockData, RecordData,
                heap::{
                    HeapDeleteFlags, HeapInsertFlags, HeapUpdateFlags, HeapUpdatedTuple, Infobits,
                    LoggedTuple, XlHeapDelete, XlHeapInsert, XlHeapMultiInsert, XlHeapUpdate,
                },
            },
            kind::{HeapOp, RecordKind},
            record::WalRecord,
        },
    },
};

/// The `t_ctid` of a row that an UPDATE moved to another partition.
const MOVED_PARTITIONS: Tid = Tid { block: INVALID_BLOCK, lp: 0xFFFD };

/// The bits of `t_infomask` that `Infobits` stand for.
const XMAX_BITS: [(Infobits, Infomask); 4] = [
    (Infobits::IS_MULTI, Infomask::HEAP_XMAX_IS_MULTI),
    (Infobits::LOCK_ONLY, Infomask::HEAP_XMAX_LOCK_ONLY),
    (Infobits::EXCL_LOCK, Infomask::HEAP_XMAX_EXCL_LOCK),
    (Infobits::KEYSHR_LOCK, Infomask::HEAP_XMAX_KEYSHR_LOCK),
];

/// Applies a Heap or Heap2 record to a heap page.
pub(super) fn redo(change: BlockChange, bytes: &mut PageBytes) -> Result<(), Defect> {
    let BlockChange { record, block, main, data } = change;
    let page = &mut match block.will_init {
        true => PageEditor::init(bytes, &[]),
        false => PageEditor::open(bytes)?,
    };
    let (xid, tid) = (record.header.xl_xid, |lp| Tid { block: block.block, lp });
    match (main, data) {
        (
            main @ (RecordData::HeapInsert(XlHeapInsert { flags, .. })
            | RecordData::HeapMultiInsert(XlHeapMultiInsert { flags, .. })),
            data,
        ) => {
            note_insertion(page, flags);
            place_new_tuples(page, BlockChange { record, block, main, data })
        }
        (RecordData::HeapDelete(delete), _) => {
            page.mark_prunable(xid);
            clear_all_visible(page, delete.flags.contains(HeapDeleteFlags::ALL_VISIBLE_CLEARED));
            edit_header(page, delete.offnum, |header| {
                mark_deleted(header, &delete, tid(delete.offnum))
            })
        }
        (RecordData::HeapUpdate(update), data) => {
            if block.id == 1 || record.block(1).is_none() {
                mark_updated(page, &update, record)?;
            }
            if block.id == 1 {
                return Ok(());
            }
            clear_all_visible(
                page,
                update.flags.contains(HeapUpdateFlags::NEW_ALL_VISIBLE_CLEARED),
            );
            place_new_tuples(
                page,
                BlockChange { record, block, main: RecordData::HeapUpdate(update), data },
            )
        }
        (RecordData::HeapLock(lock), _) => edit_header(page, lock.offnum, |header| {
            set_xmax(header, lock.xmax, lock.infobits_set);
            // An update that aborted may have left a link to its new version.
            if header.xmax_only_locks() {
                header.t_infomask2.remove(Infomask2::HEAP_HOT_UPDATED);
                header.t_ctid = tid(lock.offnum);
            }
        }),
        (RecordData::HeapLockUpdated(lock), _) => {
            edit_header(page, lock.offnum, |header| set_xmax(header, lock.xmax, lock.infobits_set))
        }
        (RecordData::HeapConfirm(confirm), _) => {
            edit_header(page, confirm.offnum, |header| header.t_ctid = tid(confirm.offnum))
        }
        (RecordData::HeapInplace(inplace), BlockData::HeapColumns(columns)) => {
            let tuple = page.item_mut(inplace.offnum)?;
            let t_hoff = TupleHeader::of(tuple).map_or(usize::MAX, |header| header.t_hoff.into());
            let old = tuple.get_mut(t_hoff..).filter(|old| old.len() == columns.len());
            old.ok_or_else(|| unexpected_block(block))?.copy_from_slice(columns);
            Ok(())
        }
        (RecordData::HeapVisible(_), _) => {
            page.set_flag(PageFlags::PD_ALL_VISIBLE, true);
            Ok(())
        }
        (main, data) => prune::redo(BlockChange { record, block, main, data }, page),
    }
}

/// The header of a tuple that a record writes. Command ids are not logged, and stay zero.
pub fn new_header(logged: LoggedTuple, t_xmin: Xid, t_ctid: Tid) -> TupleHeader {
    let LoggedTuple { t_infomask2, t_infomask, t_hoff, .. } = logged;
    let (t_xmax, t_field3) = (Xid::INVALID, 0);
    TupleHeader { t_xmin, t_xmax, t_field3, t_ctid, t_infomask2, t_infomask, t_hoff }
}

/// An updated tuple from its null bitmap on, with the bytes that it shares with the `old` tuple put
/// back. `None` if the old tuple is needed, and is unknown or too short.
fn whole_body<'a>(new: &HeapUpdatedTuple<'a>, old: Option<&[u8]>) -> Option<Cow<'a, [u8]>> {
    let logged = new.tuple?;
    if new.prefixlen.is_none() && new.suffixlen.is_none() {
        return Some(logged.body.into());
    }
    let bitmap_len = usize::from(logged.t_hoff).checked_sub(TUPLE_HEADER_LEN)?;
    let old_columns = old?.get(TupleHeader::of(old?)?.t_hoff.into()..)?;
    let shared = [new.prefixlen, new.suffixlen];
    with_shared_columns(logged.body.split_at_checked(bitmap_len)?, old_columns, shared)
        .map(Cow::from)
}

/// Joins a tuple's `head`, a prefix of `old_columns`, the `changed` bytes, and a suffix of
/// `old_columns`. `None` if `old_columns` is too short.
pub fn with_shared_columns(
    (head, changed): (&[u8], &[u8]),
    old_columns: &[u8],
    shared_lens: [Option<u16>; 2],
) -> Option<Vec<u8>> {
    let [prefix_len, suffix_len] = shared_lens.map(|len| len.map_or(0, usize::from));
    let suffix = &old_columns[old_columns.len().checked_sub(suffix_len)?..];
    // `concat` would make a call for each part, which is not inlined.
    let mut whole = Vec::with_capacity(head.len() + prefix_len + changed.len() + suffix_len);
    for part in [head, old_columns.get(..prefix_len)?, changed, suffix] {
        whole.extend_from_slice(part);
    }
    Some(whole)
}

/// A tuple that a record writes.
pub struct NewTuple<'a> {
    /// Its `t_ctid` is the tuple's own place.
    pub header: TupleHeader,
    /// The rest of the tuple. `None` if it shares bytes with an old tuple that is unknown.
    pub body: Option<Cow<'a, [u8]>>,
}

/// The tuples that an INSERT, a MULTI_INSERT or an update writes to its block 0. `old_tuple` gives
/// the tuple at a line pointer of that page. `None` for another record, or if its data is cut short.
pub fn new_tuples<'a, 'p>(
    change: BlockChange<'a>,
    old_tuple: impl FnOnce(OffsetNumber) -> Option<&'p [u8]>,
) -> Option<Vec<NewTuple<'a>>> {
    let BlockChange { record, block, main, data } = change;
    let whole = |logged: LoggedTuple<'a>, lp| NewTuple {
        header: new_header(logged, record.header.xl_xid, Tid { block: block.block, lp }),
        body: Some(logged.body.into()),
    };
    match (main, data) {
        (RecordData::HeapInsert(insert), BlockData::HeapTuple(logged)) => {
            Some(vec![whole(logged, insert.offnum)])
        }
        (RecordData::HeapMultiInsert(insert), BlockData::HeapTuples(mut tuples)) => {
            insert.line_pointers().map(|lp| Some(whole(tuples.next()?.ok()?, lp))).collect()
        }
        (RecordData::HeapUpdate(update), BlockData::HeapUpdatedTuple(new)) => {
            let header = whole(new.tuple?, update.new_offnum).header;
            let header = TupleHeader { t_xmax: update.new_xmax, ..header };
            Some(vec![NewTuple { header, body: whole_body(&new, old_tuple(update.old_offnum)) }])
        }
        _ => None,
    }
}

fn place_new_tuples(page: &mut PageEditor, change: BlockChange) -> Result<(), Defect> {
    let block = change.block;
    let tuples = new_tuples(change, |lp| page.item(lp).ok());
    tuples.ok_or_else(|| unexpected_block(block))?.into_iter().try_for_each(|tuple| {
        let body = tuple.body.ok_or_else(|| unexpected_block(block))?;
        page.place(tuple.header.t_ctid.lp, &[&tuple.header.to_bytes(), &body])
    })
}

fn note_insertion(page: &mut PageEditor, flags: HeapInsertFlags) {
    clear_all_visible(page, flags.contains(HeapInsertFlags::ALL_VISIBLE_CLEARED));
    if flags.contains(HeapInsertFlags::ALL_FROZEN_SET) {
        page.set_flag(PageFlags::PD_ALL_VISIBLE, true);
    }
}

fn clear_all_visible(page: &mut PageEditor, is_cleared: bool) {
    if is_cleared {
        page.set_flag(PageFlags::PD_ALL_VISIBLE, false);
    }
}

/// Gives a tuple a new `t_xmax`, and replaces every bit that described the old one.
fn set_xmax(header: &mut TupleHeader, xmax: Xid, bits: Infobits) {
    header.t_xmax = xmax;
    header.t_infomask.remove(
        Infomask::HEAP_XMAX_COMMITTED
            | Infomask::HEAP_XMAX_INVALID
            | Infomask::HEAP_MOVED_OFF
            | Infomask::HEAP_MOVED_IN,
    );
    for (logged, stored) in XMAX_BITS {
        header.t_infomask.set(stored, bits.contains(logged));
    }
    header.t_infomask2.set(Infomask2::HEAP_KEYS_UPDATED, bits.contains(Infobits::KEYS_UPDATED));
}

fn mark_deleted(header: &mut TupleHeader, delete: &XlHeapDelete, own: Tid) {
    // A speculative insertion is taken back by making its xmin invalid.
    let is_taken_back = delete.flags.contains(HeapDeleteFlags::IS_SUPER);
    set_xmax(header, if is_taken_back { header.t_xmax } else { delete.xmax }, delete.infobits_set);
    if is_taken_back {
        header.t_xmin = Xid::INVALID;
    }
    header.t_infomask2.remove(Infomask2::HEAP_HOT_UPDATED);
    let is_moved = delete.flags.contains(HeapDeleteFlags::IS_PARTITION_MOVE);
    header.t_ctid = if is_moved { MOVED_PARTITIONS } else { own };
}

/// Links the old version of an updated row to the new version.
fn mark_updated(
    page: &mut PageEditor,
    update: &XlHeapUpdate,
    record: &WalRecord,
) -> Result<(), Defect> {
    let block = record.block(0).map_or(INVALID_BLOCK, |new| new.block);
    let is_hot = record.record_type.kind == RecordKind::Heap(HeapOp::HotUpdate);
    page.mark_prunable(record.header.xl_xid);
    clear_all_visible(page, update.flags.contains(HeapUpdateFlags::OLD_ALL_VISIBLE_CLEARED));
    edit_header(page, update.old_offnum, |header| {
        set_xmax(header, update.old_xmax, update.old_infobits_set);
        header.t_infomask2.set(Infomask2::HEAP_HOT_UPDATED, is_hot);
        header.t_ctid = Tid { block, lp: update.new_offnum };
    })
}
