//! The tuples that WAL puts on a table's page, and those that it deletes.
//!
//! Redo needs the whole page. Old WAL may have no image of a page, and still have some of its tuples.
//! So this keeps only the tuples that redo would write.

use std::collections::BTreeMap;

use super::redo::{
    BlockChange,
    heap::{NewTuple, new_header, new_tuples, with_shared_columns},
};
use crate::{
    base::types::{OffsetNumber, Tid, Xid},
    format,
    format::{
        heap::TUPLE_HEADER_LEN,
        page::Page,
        wal::{
            data::{
                BlockData, RecordData,
                heap::{HeapDeleteFlags, LoggedTuple},
                zheap::ZheapDeleteFlags,
            },
            image::restore_image,
            kind::{HeapOp, RecordKind, ZheapOp},
            record::{BlockRef, WalRecord},
        },
        zheap,
    },
};

/// Whole tuples, by line pointer.
pub type ReplayedTuples = BTreeMap<OffsetNumber, Vec<u8>>;

/// The tuples that the records applied so far have put on one page.
#[derive(Default)]
pub struct TuplesInWal {
    pub tuples: ReplayedTuples,
}

impl TuplesInWal {
    /// Applies a record to a block of a table's main fork. Returns the line pointers of the tuples
    /// that the record writes, or has in an image.
    pub fn apply(&mut self, record: &WalRecord, block: &BlockRef) -> Vec<OffsetNumber> {
        let written = match restore_image(record, block) {
            Some(Ok(bytes)) => tuples_of(&Page::new(&bytes)),
            None if block.id == 0 => self.written(record, block).unwrap_or_default(),
            _ => ReplayedTuples::new(),
        };
        if block.image.is_some() || block.will_init {
            self.tuples.clear();
        }
        let (rebuilt, lost): (ReplayedTuples, ReplayedTuples) =
            written.into_iter().partition(|(_, tuple)| !tuple.is_empty());
        // An earlier tuple must not stand in for one that cannot be rebuilt.
        self.tuples.retain(|lp, _| !lost.contains_key(lp));
        let lps = rebuilt.keys().copied().collect();
        self.tuples.extend(rebuilt);
        lps
    }

    /// The tuples in the data of a record's first block. A tuple that cannot be rebuilt is empty.
    /// `None` if the record writes no tuple, or is cut short.
    fn written(&self, record: &WalRecord, block: &BlockRef) -> Option<ReplayedTuples> {
        let change = BlockChange::of(record, block).ok()?;
        let (lp, tuple) = match (&change.main, change.data) {
            (RecordData::HeapInplace(inplace), BlockData::HeapColumns(columns)) => {
                let (header, _) = split(self.tuples.get(&inplace.offnum)?, TUPLE_HEADER_LEN)?;
                (inplace.offnum, [header, columns].concat())
            }
            (RecordData::ZheapInsert(insert), BlockData::ZheapTuple(tuple)) => {
                (insert.offnum, tuple.to_vec())
            }
            (RecordData::ZheapMultiInsert(insert), BlockData::ZheapTuples(mut tuples)) => {
                let next = |lp| Some((lp, tuples.next()?.ok()?.tuple.to_vec()));
                return insert.line_pointers().map(next).collect();
            }
            (RecordData::ZheapUpdate(update), BlockData::ZheapUpdatedTuple(new)) => {
                let (tuple, shared) = (new.tuple.to_vec(), [new.prefixlen, new.suffixlen]);
                let tuple = self.complete_zheap(tuple, update.old_offnum, shared);
                (update.new_offnum, tuple.unwrap_or_default())
            }
            (_, data) => {
                let old_tuple = |lp| self.tuples.get(&lp).map(Vec::as_slice);
                let whole = |NewTuple { header, body }: NewTuple| {
                    let tuple = body.map(|body| [&header.to_bytes()[..], &body].concat());
                    (header.t_ctid.lp, tuple.unwrap_or_default())
                };
                let tuples = new_tuples(BlockChange { data, ..change }, old_tuple)?;
                return Some(tuples.into_iter().map(whole).collect());
            }
        };
        Some([(lp, tuple)].into())
    }

    /// Puts back the prefix and the suffix that an update shares with the old tuple. `None` if the
    /// old tuple is unknown or too short.
    fn complete_zheap(
        &self,
        tuple: Vec<u8>,
        old_lp: OffsetNumber,
        shared_lens: [Option<u16>; 2],
    ) -> Option<Vec<u8>> {
        if shared_lens == [None; 2] {
            return Some(tuple);
        }
        let header_len = zheap::tuple::HEADER_LEN;
        let (_, old_columns) = split(self.tuples.get(&old_lp)?, header_len)?;
        with_shared_columns(split(&tuple, header_len)?, old_columns, shared_lens)
    }
}

/// Splits a tuple at `t_hoff`, which in both heap and zheap is the last byte of the fixed header.
fn split(tuple: &[u8], header_len: usize) -> Option<(&[u8], &[u8])> {
    tuple.split_at_checked((*tuple.get(header_len - 1)?).into())
}

fn tuples_of(page: &Page) -> ReplayedTuples {
    format::tuples_in(page).map(|(lp, tuple)| (lp, tuple.to_vec())).collect()
}

fn heap_tuple(logged: LoggedTuple, t_xmin: Xid, t_ctid: Tid) -> Vec<u8> {
    [&new_header(logged, t_xmin, t_ctid).to_bytes()[..], logged.body].concat()
}

/// The row that a record deletes, with its tuple if the record has that. A move to another
/// partition and a failed speculative insertion are logged as deletions too, but delete no row.
pub fn deleted_by(record: &WalRecord) -> Option<(Tid, Option<Vec<u8>>)> {
    if !matches!(
        record.record_type.kind,
        RecordKind::Heap(HeapOp::Delete) | RecordKind::Zheap(ZheapOp::Delete)
    ) {
        return None;
    }
    let block = record.block(0)?.block;
    let keeps_row = HeapDeleteFlags::IS_SUPER | HeapDeleteFlags::IS_PARTITION_MOVE;
    match RecordData::of(record).ok()? {
        RecordData::HeapDelete(delete) if !delete.flags.intersects(keeps_row) => {
            let tid = Tid { block, lp: delete.offnum };
            let is_whole = delete.flags.contains(HeapDeleteFlags::CONTAINS_OLD_TUPLE);
            let logged = delete.old_tuple.filter(|_| is_whole);
            Some((tid, logged.map(|logged| heap_tuple(logged, Xid::INVALID, tid))))
        }
        RecordData::ZheapDelete(delete)
            if !delete.flags.contains(ZheapDeleteFlags::IS_PARTITION_MOVE) =>
        {
            Some((Tid { block, lp: delete.offnum }, delete.old_tuple.map(Vec::from)))
        }
        _ => None,
    }
}
