//! Removing later changes from a heap page.
//!
//! A record never changes the columns of a tuple. So a later page still has every tuple of an earlier
//! moment, unless pruning has removed it.

use std::collections::{BTreeMap, BTreeSet};

use super::view::{PastView, RewindDoubt};
use crate::{
    base::{
        finding::Defect,
        types::{BlockNumber, OffsetNumber, Tid, Xid, XidStatus},
    },
    format::{
        heap::{Infomask, Infomask2, TupleHeader},
        page::{
            HEADER_LEN, LinePointer, LpState, PageBytes, PageFlags,
            edit::{ItemOrder, PageEditor},
        },
        wal::{
            data::{RecordData, prune::removal_horizon},
            kind::{RecordKind, XlogOp},
            record::{BlockRef, WalRecord},
        },
    },
    recovery::{
        loose_tuples::{LooseTuples, added_and_ended},
        redo::edit_header,
    },
};

/// What the records of one heap page did to its tuples, before and after a moment.
pub struct TupleEdits<'a> {
    view: &'a PastView,
    block: BlockNumber,
    /// The tuples that were written before the moment, and are not known to be dead at it.
    written: LooseTuples,
    /// The line pointers that got a tuple before the moment, even if its record has only a part of it.
    filled: BTreeSet<OffsetNumber>,
    /// The tuples that a transaction was deleting or updating at the moment.
    being_deleted: BTreeMap<OffsetNumber, Xid>,
    /// The line pointers that got a tuple after the moment.
    added: BTreeSet<OffsetNumber>,
    /// The tuples of the moment that were deleted or updated after it.
    changed: BTreeSet<OffsetNumber>,
    /// The tuples of the moment that were locked after it.
    locked: BTreeSet<OffsetNumber>,
    doubts: Vec<RewindDoubt>,
}

impl<'a> TupleEdits<'a> {
    /// No edits yet.
    pub fn new(view: &'a PastView, block: BlockNumber) -> Self {
        let (written, filled, being_deleted, added, changed, locked, doubts) = Default::default();
        Self { view, block, written, filled, being_deleted, added, changed, locked, doubts }
    }

    /// Adds the page's next record.
    pub fn add(&mut self, record: &WalRecord, block: &BlockRef) {
        let (added, ended) = added_and_ended(record, block);
        if record.start >= self.view.at {
            self.changed.extend(ended.filter(|lp| !self.added.contains(lp)));
            self.added.extend(added);
            return self.add_other_later(record, block);
        }
        self.written.apply(record, block);
        self.being_deleted.retain(|lp, _| !added.contains(lp));
        self.filled.extend(added);
        let xid = record.header.xl_xid;
        match ended.map(|lp| (lp, self.view.transactions.status_of(xid))) {
            Some((lp, Some(XidStatus::InProgress))) => self.being_deleted.extend([(lp, xid)]),
            Some((lp, Some(XidStatus::Committed))) => self.written.remove(lp),
            _ => {}
        }
    }

    fn add_other_later(&mut self, record: &WalRecord, block: &BlockRef) {
        let doubt = match (RecordData::of(record), removal_horizon(record)) {
            (_, Some(horizon)) if self.view.may_have_lost_to(horizon) => {
                RewindDoubt::RowsRemoved(self.block)
            }
            (Ok(RecordData::HeapLock(lock) | RecordData::HeapLockUpdated(lock)), _) => {
                return self.locked.extend([lock.offnum]);
            }
            (Ok(RecordData::HeapInplace(_)), _) => RewindDoubt::Overwritten(self.block),
            (
                Ok(RecordData::HeapClean(_) | RecordData::HeapPrune(_) | RecordData::HeapVacuum(_)),
                _,
            ) => RewindDoubt::Space,
            // pg_surgery logs its changes in this way. VACUUM does so only for an empty page.
            _ if record.record_type.kind == RecordKind::Xlog(XlogOp::Fpi) && has_items(block) => {
                RewindDoubt::RowsRemoved(self.block)
            }
            _ => return,
        };
        self.doubts.push(doubt);
        self.doubts.dedup_by_key(|doubt| std::mem::discriminant(doubt));
    }

    /// Whether no record is about a tuple that may have been visible at the moment.
    pub fn is_untouched(&self) -> bool {
        self.written.iter().next().is_none()
            && self.changed.is_empty()
            && self.being_deleted.is_empty()
    }

    /// Turns `bytes`, the page after the last record, into the page at the moment. Returns the ways
    /// in which the result may differ from that.
    pub fn take_back(mut self, bytes: &mut PageBytes) -> Result<Vec<RewindDoubt>, Defect> {
        let page = &mut PageEditor::open(bytes)?;
        for lp in 1..=page.count() {
            let pointer = page.pointer(lp)?;
            let leads_to_added =
                pointer.state() == LpState::Redirect && self.added.contains(&pointer.lp_off());
            if self.added.contains(&lp) || leads_to_added {
                page.set_pointer(lp, LinePointer::new(LpState::Unused, 0, 0))?;
            } else if pointer.state() == LpState::Normal {
                edit_header(page, lp, |header| self.restore_header(header, lp))?;
            }
        }
        if !self.added.is_empty() {
            page.compact(ItemOrder::AsStored)?;
            page.drop_unused_pointers(0);
        }
        page.set_flag(PageFlags::PD_ALL_VISIBLE, false);
        self.put_back_pruned(page);
        let is_gone = |&lp: &OffsetNumber| page.item(lp).is_err();
        if self.changed.iter().chain(self.being_deleted.keys()).any(is_gone) {
            self.doubts.push(RewindDoubt::RowsRemoved(self.block));
        }
        Ok(self.doubts)
    }

    fn restore_header(&mut self, header: &mut TupleHeader, lp: OffsetNumber) {
        let was_locked = self.locked.contains(&lp) && header.xmax_only_locks();
        if self.changed.contains(&lp) || was_locked {
            set_deleter(header, None, Tid { block: self.block, lp });
        }
        // VACUUM may have frozen the row of a transaction that was still open at the moment.
        let (view, xmin) = (self.view, header.t_xmin);
        let next_xid = view.transactions.moment.next_xid;
        let was_open = || {
            xmin.is_normal()
                && xmin.precedes(next_xid.xid())
                && view.transactions.status_of(xmin) == Some(XidStatus::InProgress)
        };
        let is_written = self.filled.contains(&lp);
        if header.is_frozen() && (is_written || view.past.may_predate_wal(xmin)) && was_open() {
            header.t_infomask -= Infomask::HEAP_XMIN_COMMITTED | Infomask::HEAP_XMIN_INVALID;
            // After a wraparound, it may be an old row that only has the same xmin.
            if !is_written && next_xid.epoch() > 0 {
                self.doubts.push(RewindDoubt::RowsRemoved(self.block));
            }
        }
    }

    /// Adds the tuples that the page no longer has, but whose records are in the WAL.
    fn put_back_pruned(&self, page: &mut PageEditor) {
        let was_aborted = |tuple: &[u8]| {
            let xmin = TupleHeader::of(tuple).map(|header| header.t_xmin);
            xmin.and_then(|xmin| self.view.transactions.status_of(xmin)) == Some(XidStatus::Aborted)
        };
        for (lp, tuple) in self.written.iter().filter(|(_, tuple)| !was_aborted(tuple)) {
            // A tuple for which the page has no room stays lost.
            if page.item(lp).is_err() && page.replace_pointer(lp, tuple).is_ok() {
                let (deleter, own) = (self.being_deleted.get(&lp), Tid { block: self.block, lp });
                let _ = edit_header(page, lp, |header| {
                    header.t_infomask2 -= Infomask2::HEAP_ONLY_TUPLE;
                    set_deleter(header, deleter.copied(), own)
                });
            }
        }
    }
}

fn has_items(block: &BlockRef) -> bool {
    block.image.is_some_and(|image| usize::from(image.hole_offset) > HEADER_LEN)
}

/// Makes a tuple one that only `deleter` has touched since it was written.
fn set_deleter(header: &mut TupleHeader, deleter: Option<Xid>, own: Tid) {
    (header.t_xmax, header.t_ctid) = (deleter.unwrap_or_default(), own);
    header.t_infomask -= Infomask::HEAP_XMAX_COMMITTED
        | Infomask::HEAP_XMAX_IS_MULTI
        | Infomask::HEAP_XMAX_LOCK_ONLY
        | Infomask::HEAP_XMAX_EXCL_LOCK
        | Infomask::HEAP_XMAX_KEYSHR_LOCK;
    header.t_infomask.set(Infomask::HEAP_XMAX_INVALID, deleter.is_none());
    header.t_infomask2 -= Infomask2::HEAP_HOT_UPDATED | Infomask2::HEAP_KEYS_UPDATED;
}
