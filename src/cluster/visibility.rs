//! The state of a heap tuple, from its hint bits and the status of its transactions.

use super::StatusReader;
use crate::{
    base::types::{MultiXactId, Tid, Xid, XidStatus, named},
    format::heap::{Infomask, TupleHeader},
};

/// The state of one row version, as a snapshot taken now would see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowState {
    Live,
    /// Written by a transaction that is open or prepared.
    Inserting,
    /// Deleted or updated by a transaction that is open or prepared.
    Deleting,
    /// Replaced by a committed UPDATE.
    Updated,
    /// Removed by a committed DELETE.
    Deleted,
    /// Written by a transaction that rolled back.
    Aborted,
    /// The outcome of the transaction that wrote or deleted it is unknown.
    Unknown,
}

named!(RowState {
    Live => "live",
    Inserting => "inserting",
    Deleting => "deleting",
    Updated => "updated",
    Deleted => "deleted",
    Aborted => "aborted",
    Unknown => "unknown",
});

impl RowState {
    /// Whether the version is invisible to every snapshot taken from now on.
    #[inline]
    pub fn is_dead(self) -> bool {
        matches!(self, Self::Updated | Self::Deleted | Self::Aborted)
    }
}

/// The state of the heap tuple at `tid`. Like `HeapTupleSatisfiesVacuum`, but with no xmin horizon:
/// a dead tuple may still be needed by an old snapshot.
#[inline(always)]
pub fn heap_row_state(header: &TupleHeader, tid: Tid, statuses: &mut StatusReader) -> RowState {
    use XidStatus::{Aborted, Committed, InProgress, Prepared, Unknown};
    if header.is_hinted_live() {
        return RowState::Live;
    }
    let inserter = inserter_status(header, statuses);
    match inserter {
        Aborted => return RowState::Aborted,
        InProgress | Prepared => return RowState::Inserting,
        Committed | Unknown => {}
    }
    match (inserter, deleter_status(header, statuses)) {
        (_, Committed) if header.t_ctid == tid => RowState::Deleted,
        (_, Committed) => RowState::Updated,
        (Unknown, _) | (_, Unknown) => RowState::Unknown,
        (_, InProgress | Prepared) => RowState::Deleting,
        (_, Aborted) => RowState::Live,
    }
}

/// The status of the transaction that wrote a tuple: from the hint bits, or else from `statuses`.
#[inline(always)]
pub fn inserter_status(header: &TupleHeader, statuses: &mut StatusReader) -> XidStatus {
    let has = |flags| header.t_infomask.intersects(flags);
    if has(Infomask::HEAP_XMIN_COMMITTED) {
        XidStatus::Committed
    } else if has(Infomask::HEAP_XMIN_INVALID) {
        XidStatus::Aborted
    } else if has(Infomask::HEAP_MOVED_OFF | Infomask::HEAP_MOVED_IN) {
        // Left by a VACUUM FULL from before 9.0, and carried along by pg_upgrade.
        match statuses.status(Xid(header.t_field3)) {
            XidStatus::Committed if has(Infomask::HEAP_MOVED_OFF) => XidStatus::Aborted,
            XidStatus::Aborted if has(Infomask::HEAP_MOVED_OFF) => XidStatus::Committed,
            status => status,
        }
    } else {
        statuses.status(header.t_xmin)
    }
}

/// The status of the transaction that deleted or updated a tuple. `Aborted` if there is none.
#[inline(always)]
fn deleter_status(header: &TupleHeader, statuses: &mut StatusReader) -> XidStatus {
    let has = |flag| header.t_infomask.contains(flag);
    if !header.is_changed() {
        XidStatus::Aborted
    } else if has(Infomask::HEAP_XMAX_COMMITTED) {
        XidStatus::Committed
    } else {
        heap_updater(header, statuses).map_or(XidStatus::Unknown, |xid| statuses.status(xid))
    }
}

/// The transaction that deleted or updated a tuple, as in `HeapTupleHeaderGetUpdateXid`. `xmax`
/// must be more than a lock. `None` if `xmax` is a multixact whose members cannot be read.
#[inline]
pub fn heap_updater(header: &TupleHeader, statuses: &mut StatusReader) -> Option<Xid> {
    if header.t_infomask.contains(Infomask::HEAP_XMAX_IS_MULTI) {
        statuses.updater(MultiXactId(header.t_xmax.0))
    } else {
        Some(header.t_xmax)
    }
}
