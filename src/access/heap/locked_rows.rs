//! The heap tuples that a transaction sees while it has an exclusive lock on their table.

use crate::{
    access::table_method::LockedRowsReader,
    base::types::{Tid, XidStatus},
    cluster::{ForkFiles, RowState, heap_row_state, heap_updater},
    format::{heap::TupleHeader, tuples_in},
};

/// Under the lock, every change that is still open is the transaction's own.
pub(super) fn reader<'a>(fork: &'a ForkFiles<'a>) -> LockedRowsReader<'a> {
    let mut statuses = fork.relation.statuses();
    Box::new(move |block, page, seen| {
        let mut is_whole = true;
        for (lp, header) in
            tuples_in(*page).filter_map(|(lp, tuple)| Some((lp, TupleHeader::of(tuple)?)))
        {
            let is_seen = match heap_row_state(&header, Tid { block, lp }, &mut statuses) {
                RowState::Inserting if header.is_changed() => heap_updater(&header, &mut statuses)
                    .is_some_and(|xid| statuses.status(xid) == XidStatus::Aborted),
                state => {
                    is_whole &= state != RowState::Unknown;
                    matches!(state, RowState::Live | RowState::Inserting)
                }
            };
            seen.extend(is_seen.then_some(lp));
        }
        is_whole
    })
}
