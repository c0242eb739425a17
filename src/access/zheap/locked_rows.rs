//! The zheap tuples that a transaction sees while it has an exclusive lock on their table.

use super::row_states::RowStateReader;
use crate::{
    access::table_method::LockedRowsReader,
    cluster::{Faults, ForkFiles, RowState},
    format::zheap::{self, ZheapLinePointer, ZheapLpState, tuple::ZheapTupleHeader},
};

/// Under the lock, every change that is still open is the transaction's own. A row whose aborted update is still
/// to be rolled back is only in undo, and counts as missing.
pub(super) fn reader<'a>(fork: &'a ForkFiles<'a>) -> LockedRowsReader<'a> {
    let (mut rows, mut faults) = (RowStateReader::new(fork), Faults::new(fork));
    Box::new(move |block, page, seen| {
        if zheap::slots_of(page).is_none() {
            return true;
        }
        rows.load(block, page);
        let mut is_whole = true;
        for (lp, pointer) in page
            .line_pointers()
            .filter(|&(_, pointer)| ZheapLinePointer(pointer).state() == ZheapLpState::Normal)
        {
            let row = ZheapTupleHeader::at(page, pointer)
                .and_then(|header| Ok((rows.row(lp, header.into(), &mut faults)?, header)));
            match row.map(|(row, header)| (row.state, row.is_in_undo, header.t_infomask.is_gone()))
            {
                Ok((RowState::Live, ..) | (RowState::Inserting, _, false)) => seen.push(lp),
                Ok((RowState::Aborted, true, _) | (RowState::Unknown, ..)) | Err(_) => {
                    is_whole = false
                }
                Ok(_) => {}
            }
        }
        is_whole
    })
}
