//! What one thread finds in its piece of the WAL: changes to tuples, and the ends of transactions.

use std::{
    mem,
    ops::{ControlFlow, Range},
};

use super::{
    page_tuples::PageTuples,
    tuple_change::{LoggedVersion, TupleChange, UNLOGGED_LEN},
};
use crate::{
    base::types::{BlockNumber, Fork, Locator, Lsn, OffsetNumber, Tid, TimestampTz, UndoPtr, Xid},
    format::{
        decode::Reader,
        heap,
        page::{Page, PageBytes},
        tuples_in,
        wal::{
            data::{
                BlockData, RecordData,
                heap::{HeapDeleteFlags, HeapInsertFlags},
                transaction::{Ending, end_time},
            },
            image::restore_image,
            kind::{Heap2Op, HeapOp, RecordKind, StorageOp},
            record::{BlockRef, WalRecord},
        },
        zheap::tuple::{ZheapInfomask, ZheapTupleHeader},
    },
    recovery::EndedTuples,
    wal::RecordVisitor,
};

/// The processor's cache keeps this many old tuples until their commits.
pub const EXPECTED_AT_A_TIME: usize = 32;

/// The findings of one thread, in the order of the WAL.
#[derive(Default)]
pub struct LoggedChanges {
    /// Packed [`TupleChange`]s and [`PageTuples`].
    pub changes: Vec<u8>,
    pub events: Vec<LoggedEvent>,
    pub ended_xids: Vec<Xid>,
    /// The old tuples of the changes, less those on a page that an earlier change was on. Only for speed.
    pub old_tuples: Vec<(Locator, Tid)>,
}

/// One thing that [`LoggedChanges`] has found.
pub enum LoggedEvent {
    /// A transaction or subtransaction made the changes in this many of the next bytes of `changes`.
    Changes(Xid, usize),
    /// This many of the next bytes of `changes` are tuples from an image of this block.
    Image(Locator, BlockNumber, u32),
    /// The next changes need the [`EXPECTED_AT_A_TIME`] of `old_tuples` from this one on.
    Expect(usize),
    /// These of `ended_xids` committed with the record at these LSNs. The last is the transaction itself.
    Commit(Range<usize>, Range<Lsn>, TimestampTz),
    Abort(Range<usize>),
    /// A file or a folder was created. It may have the number of an earlier one.
    NewFile,
    /// On zheap: after a rollback of this page, the transaction's slot pointed here.
    Rollback(Xid, Box<(Locator, BlockNumber, Lsn, UndoPtr)>),
    /// On zheap: the transaction's last change was an insertion that may yet fail.
    Speculation(Xid, Box<(Locator, Tid, UndoPtr)>),
    SpeculationFailed(Lsn, Box<(Locator, Tid)>),
    /// On zheap: the subtransaction that created this file aborted.
    FileAborted(Lsn, Locator),
}

/// Fills [`LoggedChanges`].
pub struct ChangeCollector<'a> {
    pub(super) found: LoggedChanges,
    /// `None` if the changes are only counted, and so need no tuples.
    ended: Option<&'a EndedTuples>,
    /// The blocks that were changed last, by the low bits of their numbers and their files' numbers.
    recent_blocks: [u32; 256],
}

impl<'a> ChangeCollector<'a> {
    /// A collector for one thread.
    pub fn new(ended: Option<&'a EndedTuples>) -> Self {
        Self { found: LoggedChanges::default(), ended, recent_blocks: [0; _] }
    }

    /// Adds the tuples of the record's images. Returns the image of block 0, if there is one.
    #[inline]
    pub(super) fn add_images(&mut self, record: &WalRecord) -> Option<Box<PageBytes>> {
        let (ended, mut first) = (self.ended?, None);
        let has_image = |block: &&BlockRef| {
            block.image.is_some() && block.fork == Fork::Main && !block.locator.is_undo()
        };
        for block in record.blocks().iter().filter(has_image) {
            let image = self.found.add_image(record, block, ended);
            first = first.or(image.filter(|_| block.id == 0));
        }
        first
    }

    /// Adds a change to a row.
    #[inline(always)]
    pub(super) fn add_change(&mut self, xid: Xid, change: TupleChange) {
        if let Some(tid) = change.old.filter(|_| self.ended.is_some()) {
            let page = tid.block.wrapping_add(change.file.relfilenode.0.wrapping_mul(61));
            if mem::replace(&mut self.recent_blocks[page as u8 as usize], page) != page {
                self.found.add_old_tuple(change.file, tid);
            }
        }
        self.found.add(xid, change)
    }

    /// Adds a short tuple that is the last committed version at its place.
    pub(super) fn add_committed_tuple(&mut self, file: Locator, tid: Tid, tuple: &[u8]) {
        if self.ended.is_some() {
            self.found.add_tuples(file, tid.block, [(tid.lp, tuple)].into_iter());
        }
    }

    fn add_rows(&mut self, record: &WalRecord) -> Option<()> {
        let (lsn, xid, image) = (record.start, record.header.xl_xid, self.add_images(record));
        let (file, block) = record.block(0).map(|first| (first.locator, first.block))?;
        let main = RecordData::of(record).ok()?;
        let data = self.ended.and_then(|_| BlockData::of(record, &main, 0).ok());
        let mut add = |old: Option<Tid>, new: Option<Tid>, logged: Option<LoggedVersion>| {
            let logged = logged.or_else(|| {
                let page = Page::new(image.as_ref()?);
                let tuple = page.normal_item(page.line_pointer(new?.lp)?, heap::ITEM_RULES)?;
                LoggedVersion::of_short(&tuple[UNLOGGED_LEN..])
            });
            self.add_change(xid, TupleChange { lsn, file, old, new, logged, zheap_undo: None })
        };
        let (at, whole) =
            (|lp| Some(Tid { block, lp }), |tuple| LoggedVersion::of_heap(tuple, [None; 2]));
        match (main, data) {
            // A speculative insertion counts only when it is confirmed.
            (RecordData::HeapInsert(insert), data)
                if !insert.flags.contains(HeapInsertFlags::IS_SPECULATIVE) =>
            {
                let logged = match data {
                    Some(BlockData::HeapTuple(tuple)) => Some(whole(tuple)),
                    _ => None,
                };
                add(None, at(insert.offnum), logged)
            }
            (RecordData::HeapConfirm(confirm), _) => add(None, at(confirm.offnum), None),
            (RecordData::HeapMultiInsert(insert), mut data) => {
                for lp in insert.line_pointers() {
                    let tuple = match &mut data {
                        Some(BlockData::HeapTuples(tuples)) => tuples.next().and_then(Result::ok),
                        _ => None,
                    };
                    add(None, at(lp), tuple.map(whole))
                }
            }
            (RecordData::HeapDelete(delete), _)
                if !delete.flags.contains(HeapDeleteFlags::IS_SUPER) =>
            {
                add(at(delete.offnum), None, None)
            }
            (RecordData::HeapUpdate(update), data) => {
                let logged = match data {
                    Some(BlockData::HeapUpdatedTuple(new)) => new
                        .tuple
                        .map(|tuple| LoggedVersion::of_heap(tuple, [new.prefixlen, new.suffixlen])),
                    _ => None,
                };
                let block = record.block(1).map_or(block, |old| old.block);
                add(Some(Tid { block, lp: update.old_offnum }), at(update.new_offnum), logged)
            }
            _ => {}
        }
        Some(())
    }
}

impl LoggedChanges {
    #[inline(always)]
    fn add(&mut self, xid: Xid, change: TupleChange) {
        let start = self.changes.len();
        change.pack(&mut self.changes);
        let len = self.changes.len() - start;
        match self.events.last_mut() {
            Some(LoggedEvent::Changes(last, total)) if *last == xid => *total += len,
            _ => self.events.push(LoggedEvent::Changes(xid, len)),
        }
    }

    fn add_old_tuple(&mut self, file: Locator, tid: Tid) {
        if self.old_tuples.len().is_multiple_of(EXPECTED_AT_A_TIME) {
            self.events.push(LoggedEvent::Expect(self.old_tuples.len()));
        }
        self.old_tuples.push((file, tid));
    }

    /// Returns the image, unless it is damaged.
    #[cold]
    fn add_image(
        &mut self,
        record: &WalRecord,
        block: &BlockRef,
        ended: &EndedTuples,
    ) -> Option<Box<PageBytes>> {
        let image = Box::new(restore_image(record, block)?.ok()?);
        let page = Page::new(&image);
        let is_heap = page.special().is_empty();
        let tuples = tuples_in(page).filter(|&(lp, tuple)| {
            ended.may_have(block.locator, Tid { block: block.block, lp })
                && (is_heap || has_settled_columns(tuple))
        });
        let short =
            tuples.map(|(lp, tuple)| (lp, if is_heap { &tuple[UNLOGGED_LEN..] } else { tuple }));
        self.add_tuples(block.locator, block.block, short);
        Some(image)
    }

    fn add_tuples<'t>(
        &mut self,
        file: Locator,
        block: BlockNumber,
        tuples: impl Iterator<Item = (OffsetNumber, &'t [u8])>,
    ) {
        let start = self.changes.len();
        tuples.for_each(|(lp, short)| PageTuples::pack(&mut self.changes, lp, short));
        let len = (self.changes.len() - start) as u32;
        self.events.extend((len > 0).then_some(LoggedEvent::Image(file, block, len)));
    }

    fn add_truncation(&mut self, record: &WalRecord) {
        let (lsn, xid) = (record.start, record.header.xl_xid);
        if let Ok(RecordData::StorageTruncate(truncate)) = RecordData::of(record)
            && truncate.blkno == 0
            && xid.is_normal()
        {
            let file = truncate.rlocator;
            self.add(
                xid,
                TupleChange { lsn, file, old: None, new: None, logged: None, zheap_undo: None },
            );
        }
    }

    fn add_ending(&mut self, record: &WalRecord) -> Option<()> {
        let (ending, time, first) = (Ending::of(record)?, end_time(record)?, self.ended_xids.len());
        self.ended_xids.extend(ending.xids());
        let xids = first..self.ended_xids.len();
        if !ending.is_commit && record.dialect.is_zheap() {
            self.events.extend(
                ending.dropped.iter().map(|file| LoggedEvent::FileAborted(record.start, file)),
            );
        }
        self.events.push(match ending.is_commit {
            true => LoggedEvent::Commit(xids, record.start..record.end, time),
            false => LoggedEvent::Abort(xids),
        });
        Some(())
    }
}

/// Whether no open transaction can have overwritten the columns of a zheap tuple.
fn has_settled_columns(tuple: &[u8]) -> bool {
    let of_columns = ZheapInfomask::ZHEAP_HASNULL
        | ZheapInfomask::ZHEAP_HASVARWIDTH
        | ZheapInfomask::ZHEAP_HASEXTERNAL;
    ZheapTupleHeader::read(&mut Reader::new(tuple)).is_ok_and(|header| {
        header.slot() == 0 || header.is_slot_reused() || of_columns.contains(header.t_infomask)
    })
}

impl RecordVisitor for ChangeCollector<'_> {
    type Batch = LoggedChanges;

    #[inline]
    fn visit(&mut self, record: &WalRecord) -> ControlFlow<()> {
        use HeapOp::{Confirm, Delete, HotUpdate, Insert, Update};
        match record.record_type.kind {
            RecordKind::Heap(Insert | Delete | Update | HotUpdate | Confirm)
            | RecordKind::Heap2(Heap2Op::MultiInsert) => drop(self.add_rows(record)),
            RecordKind::Heap(_) | RecordKind::Heap2(_) | RecordKind::Xlog(_) => {
                drop(self.add_images(record))
            }
            RecordKind::Zheap(_)
            | RecordKind::Zheap2(_)
            | RecordKind::ZUndo(_)
            | RecordKind::Tpd(_) => drop(self.add_zheap(record)),
            RecordKind::Storage(StorageOp::Truncate) => self.found.add_truncation(record),
            RecordKind::Storage(_) | RecordKind::Database(_) => {
                self.found.events.push(LoggedEvent::NewFile)
            }
            RecordKind::Transaction(_) => drop(self.found.add_ending(record)),
            _ => {}
        }
        Self::until_full(self.found.changes.len())
    }

    fn take(&mut self) -> LoggedChanges {
        let LoggedChanges { changes, events, ended_xids, old_tuples } = &self.found;
        let next = LoggedChanges {
            changes: Vec::with_capacity(changes.len() / 8 * 9),
            events: Vec::with_capacity(events.len() / 8 * 9),
            old_tuples: Vec::with_capacity(old_tuples.len() / 8 * 9),
            ended_xids: Vec::with_capacity(ended_xids.len() / 8 * 9),
        };
        mem::replace(&mut self.found, next)
    }
}
