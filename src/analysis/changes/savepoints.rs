//! The changes that a zheap transaction took back before it committed.
//!
//! zheap logs every change under the top-level xid. Only the rollback of each page shows that a savepoint was
//! rolled back: the transaction's slot then points to older undo again.

use foldhash::HashMap;

use super::tuple_change::TupleChange;
use crate::base::types::{BlockNumber, Locator, Lsn, Tid, UndoPtr};

/// What one open transaction has taken back.
pub struct TakenBack {
    /// The undo log that it writes to.
    undo_log: u32,
    /// Its last speculative insertion.
    pub speculative: Option<(Locator, Tid, UndoPtr)>,
    /// For each page, when it was rolled back and the last offset in undo that was kept. Both rise.
    pages: HashMap<(Locator, BlockNumber), Vec<(Lsn, u64)>>,
}

impl TakenBack {
    /// Nothing is taken back yet.
    pub fn new(undo_log: u32) -> Self {
        Self { undo_log, speculative: None, pages: HashMap::default() }
    }

    /// Takes back the last speculative insertion, if it was that of this row. The record that says that it failed
    /// does not say whose it was.
    pub fn fail_speculation(&mut self, row: (Locator, Tid), lsn: Lsn) {
        if let Some((file, tid, pointer)) =
            self.speculative.take_if(|(file, tid, _)| (*file, *tid) == row)
        {
            self.add((file, tid.block), lsn, UndoPtr(pointer.0.saturating_sub(1)));
        }
    }

    /// Notes that at `lsn` the transaction's slot on a page pointed to `kept`.
    pub fn add(&mut self, page: (Locator, BlockNumber), lsn: Lsn, kept: UndoPtr) {
        // Any other log has the undo of an earlier holder of the slot.
        let kept = if kept.log() == self.undo_log { kept.offset() } else { 0 };
        let rollbacks = self.pages.entry(page).or_default();
        rollbacks.truncate(rollbacks.partition_point(|&(_, earlier)| earlier < kept));
        rollbacks.push((lsn, kept));
    }

    /// Whether a later rollback took the change back.
    #[inline]
    pub fn has(&self, change: &TupleChange) -> bool {
        let is_undone = || {
            let rollbacks = self.pages.get(&(change.file, change.old.or(change.new)?.block))?;
            let (_, kept) =
                rollbacks.get(rollbacks.partition_point(|&(lsn, _)| lsn < change.lsn))?;
            Some(change.zheap_undo?.offset() > *kept)
        };
        !self.pages.is_empty() && is_undone() == Some(true)
    }
}
