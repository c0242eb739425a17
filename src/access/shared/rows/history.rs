//! The history of one row, as an access method reports it.

use crate::base::types::{Tid, Xid, XidStatus, named};

/// The limit on the versions that are followed, backwards and forwards together.
pub const MAX_VERSIONS: usize = 100_000;

/// What a transaction did to a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowChange {
    Insert,
    Update,
    Delete,
    /// An UPDATE moved the row away from its ctid. On zheap, the next event has the new ctid.
    Move,
}

named!(RowChange { Insert => "insert", Update => "update", Delete => "delete", Move => "move" });

/// Why a row's history cannot be followed further backwards, or further forwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HistoryEnd {
    /// The oldest version is the one that was inserted.
    Inserted,
    /// The row still exists.
    Current,
    Deleted,
    /// The transaction that wrote the version aborted.
    RolledBack,
    /// An UPDATE moved the row to another partition, and its new ctid is not recorded.
    OtherPartition,
    Pruned,
    UndoDiscarded,
    /// A page or an undo record is damaged or missing.
    Unreadable,
    /// The ctid has no row.
    Empty,
    /// [`MAX_VERSIONS`] was reached.
    TooLong,
}

named!(HistoryEnd {
    Inserted => "inserted",
    Current => "current",
    Deleted => "deleted",
    RolledBack => "rolled_back",
    OtherPartition => "other_partition",
    Pruned => "pruned",
    UndoDiscarded => "undo_discarded",
    Unreadable => "unreadable",
    Empty => "empty",
    TooLong => "too_long",
});

/// What one transaction did to the row.
pub struct RowEvent {
    pub ctid: Tid,
    /// `None` if the xid is no longer recorded.
    pub xid: Option<Xid>,
    pub state: XidStatus,
    /// `None` if undo no longer shows whether the version was inserted or updated.
    pub change: Option<RowChange>,
    /// The version that the transaction wrote. `None` for a delete or a move.
    pub tuple: Option<Vec<u8>>,
    /// For a move, the new ctid if it is known.
    pub moved_to: Option<Tid>,
}

/// The changes to one row, oldest first, with the reason why the list stops at each end.
pub struct RowEvents {
    pub starts: HistoryEnd,
    pub events: Vec<RowEvent>,
    pub ends: HistoryEnd,
    /// Whether the version before the oldest event must have been on the same page, as for a
    /// heap-only tuple.
    pub starts_on_same_page: bool,
}
