//! What one thread finds in its piece of the WAL: changes to tuples, and the ends of transactions.

use std::{
    mem,
    ops::{ControlFlow, Range},
};

use crate::{
    base::types::{Locator, Lsn, Oid, Tid, TimestampTz, Xid},
    format::{
        decode::{join_fields, leaf_at},
        wal::{
            data::{
                BlockData, RecordData,
                heap::{HeapDeleteFlags, HeapInsertFlags, HeapUpdatedTuple, LoggedTuple},
                transaction::{Ending, end_time},
            },
            kind::{Heap2Op, HeapOp, RecordKind, StorageOp},
            record::WalRecord,
        },
    },
    wal::RecordVisitor,
};

/// The length of a packed [`TupleChange`], without the body of its tuple.
const HEAD_LEN: usize = 44;

/// Where the tuples of one change are. Without either tuple, the change emptied the file in place.
pub struct TupleChange<'a> {
    pub lsn: Lsn,
    pub file: Locator,
    pub old: Option<Tid>,
    pub new: Option<Tid>,
    /// What the record has of the new tuple. `None` if it has only an image of the page.
    pub logged: Option<HeapUpdatedTuple<'a>>,
}

impl<'a> TupleChange<'a> {
    /// Appends the change as bytes.
    #[inline]
    pub(super) fn pack(&self, out: &mut Vec<u8>) {
        let (Locator { reltablespace, reldatabase, relfilenode }, none) =
            (self.file, Tid { block: 0, lp: 0 });
        let tuple = self.logged.as_ref().and_then(|logged| logged.tuple);
        let body = tuple.map_or(&[][..], |tuple| tuple.body);
        let shared = |len: Option<u16>| len.unwrap_or(0).to_le_bytes();
        out.extend_from_slice(&join_fields::<HEAD_LEN>(&[
            &self.lsn.0.to_le_bytes(),
            &reltablespace.0.to_le_bytes(),
            &reldatabase.0.to_le_bytes(),
            &relfilenode.0.to_le_bytes(),
            &self.old.unwrap_or(none).to_bytes(),
            &self.new.unwrap_or(none).to_bytes(),
            &(body.len() as u16).to_le_bytes(),
            &shared(self.logged.as_ref().and_then(|logged| logged.prefixlen)),
            &shared(self.logged.as_ref().and_then(|logged| logged.suffixlen)),
            &tuple.map_or(0, |tuple| tuple.t_infomask2.bits()).to_le_bytes(),
            &tuple.map_or(0, |tuple| tuple.t_infomask.bits()).to_le_bytes(),
            &[tuple.map_or(0, |tuple| tuple.t_hoff), tuple.is_some().into()],
        ]));
        out.extend_from_slice(body);
    }

    /// Takes the first change from packed changes. `None` if there are no more.
    #[inline]
    pub(super) fn unpack(bytes: &mut &'a [u8]) -> Option<Self> {
        let head: &[u8; HEAD_LEN] = bytes.split_off(..HEAD_LEN)?.try_into().ok()?;
        let body = bytes.split_off(..leaf_at::<u16>(head, 32).into())?;
        let oid = |at| leaf_at::<Oid>(head, at);
        let tid = |at| Some(leaf_at::<Tid>(head, at)).filter(|tid| tid.lp != 0);
        let shared = |at| Some(leaf_at::<u16>(head, at)).filter(|&len| len != 0);
        let tuple = LoggedTuple {
            t_infomask2: leaf_at(head, 38),
            t_infomask: leaf_at(head, 40),
            t_hoff: head[42],
            body,
        };
        let logged =
            HeapUpdatedTuple { prefixlen: shared(34), suffixlen: shared(36), tuple: Some(tuple) };
        Some(Self {
            lsn: leaf_at(head, 0),
            file: Locator { reltablespace: oid(8), reldatabase: oid(12), relfilenode: oid(16) },
            old: tid(20),
            new: tid(26),
            logged: (head[43] == 1).then_some(logged),
        })
    }
}

/// The findings of one thread, in the order of the WAL.
#[derive(Default)]
pub struct LoggedChanges {
    /// Whether the changes keep what their records have of the new tuples.
    keeps_tuples: bool,
    /// Packed [`TupleChange`]s.
    pub changes: Vec<u8>,
    pub events: Vec<LoggedEvent>,
    pub ended_xids: Vec<Xid>,
}

/// One thing that [`LoggedChanges`] has found.
pub enum LoggedEvent {
    /// A transaction or subtransaction made the changes in this many of the next bytes of `changes`.
    Changes(Xid, usize),
    /// These of `ended_xids` committed with the record at this LSN. The last is the transaction itself.
    Commit(Range<usize>, Lsn, TimestampTz),
    Abort(Range<usize>),
    /// A file or a folder was created. It may have the number of an earlier one.
    NewFile,
}

impl LoggedChanges {
    /// Nothing is found yet.
    pub fn new(keeps_tuples: bool) -> Self {
        Self { keeps_tuples, ..Self::default() }
    }

    #[inline]
    fn add(&mut self, xid: Xid, change: TupleChange) {
        let start = self.changes.len();
        change.pack(&mut self.changes);
        let len = self.changes.len() - start;
        match self.events.last_mut() {
            Some(LoggedEvent::Changes(last, total)) if *last == xid => *total += len,
            _ => self.events.push(LoggedEvent::Changes(xid, len)),
        }
    }

    fn add_rows(&mut self, record: &WalRecord) -> Option<()> {
        let (main, lsn, xid) = (RecordData::of(record).ok()?, record.start, record.header.xl_xid);
        if let RecordData::StorageTruncate(truncate) = main {
            let change =
                TupleChange { lsn, file: truncate.rlocator, old: None, new: None, logged: None };
            return (truncate.blkno == 0 && xid.is_normal()).then(|| self.add(xid, change));
        }
        let (file, block) = record.block(0).map(|first| (first.locator, first.block))?;
        let at = |lp| Some(Tid { block, lp });
        let whole =
            |tuple| HeapUpdatedTuple { prefixlen: None, suffixlen: None, tuple: Some(tuple) };
        let data = self.keeps_tuples.then(|| BlockData::of(record, &main, 0).ok()).flatten();
        let (logged, mut several) = match data {
            Some(BlockData::HeapTuple(tuple)) => (Some(whole(tuple)), None),
            Some(BlockData::HeapUpdatedTuple(tuple)) => (Some(tuple), None),
            Some(BlockData::HeapTuples(tuples)) => (None, Some(tuples)),
            _ => (None, None),
        };
        let mut add = |old, new, logged| self.add(xid, TupleChange { lsn, file, old, new, logged });
        match main {
            // A speculative insertion counts only when it is confirmed.
            RecordData::HeapInsert(insert)
                if !insert.flags.contains(HeapInsertFlags::IS_SPECULATIVE) =>
            {
                add(None, at(insert.offnum), logged)
            }
            RecordData::HeapConfirm(confirm) => add(None, at(confirm.offnum), None),
            RecordData::HeapMultiInsert(insert) => {
                for lp in insert.line_pointers() {
                    let tuple = several.as_mut().and_then(|tuples| tuples.next()?.ok());
                    add(None, at(lp), tuple.map(whole))
                }
            }
            RecordData::HeapDelete(delete) if !delete.flags.contains(HeapDeleteFlags::IS_SUPER) => {
                add(at(delete.offnum), None, None)
            }
            RecordData::HeapUpdate(update) => {
                let block = record.block(1).map_or(block, |old| old.block);
                add(Some(Tid { block, lp: update.old_offnum }), at(update.new_offnum), logged)
            }
            _ => {}
        }
        Some(())
    }

    fn add_ending(&mut self, record: &WalRecord) -> Option<()> {
        let (ending, time, first) = (Ending::of(record)?, end_time(record)?, self.ended_xids.len());
        self.ended_xids.extend(ending.xids());
        let xids = first..self.ended_xids.len();
        self.events.push(match ending.is_commit {
            true => LoggedEvent::Commit(xids, record.start, time),
            false => LoggedEvent::Abort(xids),
        });
        Some(())
    }
}

impl RecordVisitor for LoggedChanges {
    type Batch = Self;

    #[inline]
    fn visit(&mut self, record: &WalRecord) -> ControlFlow<()> {
        use HeapOp::{Confirm, Delete, HotUpdate, Insert, Update};
        match record.record_type.kind {
            RecordKind::Heap(Insert | Delete | Update | HotUpdate | Confirm)
            | RecordKind::Heap2(Heap2Op::MultiInsert)
            | RecordKind::Storage(StorageOp::Truncate) => drop(self.add_rows(record)),
            RecordKind::Storage(_) | RecordKind::Database(_) => {
                self.events.push(LoggedEvent::NewFile)
            }
            RecordKind::Transaction(_) => drop(self.add_ending(record)),
            _ => {}
        }
        Self::until_full(self.changes.len())
    }

    fn take(&mut self) -> Self {
        let mut next = Self::new(self.keeps_tuples);
        next.changes.reserve(self.changes.len());
        mem::replace(self, next)
    }
}
