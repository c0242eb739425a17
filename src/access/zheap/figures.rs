//! What is counted in a zheap table besides space: transaction slots, TPD pages and unfinished
//! work.

use super::slots::TransactionSlot;
use crate::base::types::{XidStatus, counters};

counters! {
    /// Transaction slots, by the status of the transaction that holds them.
    SlotUse {
        /// Held by no transaction.
        free: u64,
        /// Held by a committed transaction. Such a slot is cleared only when another transaction
        /// needs it.
        committed: u64,
        /// Held by an open or a prepared transaction.
        open: u64,
        /// Held by an aborted transaction, whose rollback may not have been applied yet.
        aborted: u64,
        unknown: u64,
    }
}

impl From<&TransactionSlot> for SlotUse {
    fn from(slot: &TransactionSlot) -> Self {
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
    /// The figures that only a zheap table has.
    ZheapFigures {
        data_pages: u64,
        pages_with_holes: u64,
        /// The bytes of holes and dead tuples that pruning and compaction would make usable now.
        compaction_gain: u64,
        /// Tuples that an open or a prepared transaction inserted. They count as live bytes, but
        /// not as rows.
        uncommitted_tuple_count: u64,
        uncommitted_tuple_len: u64,
        /// Rows whose visible version has been overwritten by a transaction that has not committed.
        rows_in_undo: u64,
        /// The bytes of tuples that aborted transactions wrote, and that have not been rolled back
        /// yet.
        aborted_len: u64,
        deleted_line_pointers: u64,
        pending_line_pointers: u64,
        /// The transaction slots on data pages.
        page_slots: SlotUse,
        /// The extra transaction slots in TPD entries.
        tpd_slots: SlotUse,
        /// Data pages on which open or prepared transactions hold every slot.
        pages_out_of_slots: u64,
        pages_with_tpd_entry: u64,
        stale_tpd_pointers: u64,
        tpd_pages: u64,
        tpd_entries: u64,
        deleted_tpd_entries: u64,
    }
}
