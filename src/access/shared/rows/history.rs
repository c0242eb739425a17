//! What an access method tells of one row's versions.

use crate::base::types::{Tid, Xid, XidStatus, named};

/// No more are followed, both ways together.
pub const MOST_VERSIONS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowChange {
    Insert,
    Update,
    Delete,
    /// The row leaves its place. On zheap, the next entry has its new one.
    Move,
}

named!(RowChange { Insert => "insert", Update => "update", Delete => "delete", Move => "move" });

/// Why the trail goes no further back, or on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HistoryEnd {
    Inserted,
    Current,
    Deleted,
    /// Its writer aborted.
    RolledBack,
    OtherPartition,
    Pruned,
    UndoDiscarded,
    Unreadable,
    /// No row is at the place asked for.
    Empty,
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
    pub xid: Option<Xid>,
    pub state: XidStatus,
    pub change: Option<RowChange>,
    pub tuple: Option<Vec<u8>>,
    pub moved_to: Option<Tid>,
}

/// A row's versions, oldest first, and why there are no more at either end.
pub struct RowTrail {
    pub starts: HistoryEnd,
    pub events: Vec<RowEvent>,
    pub ends: HistoryEnd,
    /// Whether the version before the first must have been on the same page.
    pub starts_on_same_page: bool,
}
