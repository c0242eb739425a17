//! What is counted of a zheap table beside its space: slots, TPD pages and pending work.

use super::slots::Slot;
use crate::base::types::{XidStatus, counters};

counters! {
    /// Slots by what holds them.
    SlotUse {
        /// By no transaction.
        free: u64,
        /// By one that committed. Such a slot is cleared only when it is needed.
        committed: u64,
        /// By one that is open or prepared.
        open: u64,
        /// By one that aborted. Its rollback may have yet to be applied.
        aborted: u64,
        unknown: u64,
    }
}

impl From<&Slot> for SlotUse {
    fn from(slot: &Slot) -> Self {
        let mut counts = Self::default();
        *match slot.status {
            None => &mut counts.free,
            Some(XidStatus::Committed) => &mut counts.committed,
            Some(XidStatus::InProgress | XidStatus::Prepared) => &mut counts.open,
            Some(XidStatus::Aborted) => &mut counts.aborted,
            Some(XidStatus::Unknown) => &mut counts.unknown,
        } += 1;
        counts
    }
}

counters! {
    ZheapFigures {
        data_pages: u64,
        pages_with_holes: u64,
        /// The holes and the dead tuples that pruning and compaction would join to the gap now.
        compaction_gain: u64,
        /// Inserted by an open or prepared transaction: live bytes, but not yet rows.
        uncommitted_tuple_count: u64,
        uncommitted_tuple_len: u64,
        /// Rows whose visible version has been overwritten by a transaction that has not committed.
        rows_in_undo: u64,
        /// The tuples that an aborted transaction wrote, and no rollback has yet taken back.
        aborted_len: u64,
        deleted_line_pointers: u64,
        pending_line_pointers: u64,
        page_slots: SlotUse,
        tpd_slots: SlotUse,
        /// Those where no slot of their own could be taken now.
        pages_out_of_slots: u64,
        pages_with_tpd_entry: u64,
        stale_tpd_pointers: u64,
        tpd_pages: u64,
        tpd_entries: u64,
        deleted_tpd_entries: u64,
    }
}
