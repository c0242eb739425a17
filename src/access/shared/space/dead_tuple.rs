//! The dead tuples of a page, as the predictions of VACUUM need them.

use crate::base::types::{OffsetNumber, Xid};

/// A row version that no new snapshot can see.
#[derive(Clone, Copy, Debug)]
pub struct DeadTuple {
    pub lp: OffsetNumber,
    /// Zero if only the line pointer is left.
    pub len: u16,
    /// The transaction that deleted or updated the tuple. Snapshots older than that may still see
    /// the tuple. `None` if no snapshot can.
    pub xmax: Option<Xid>,
    pub cause: DeathCause,
}

/// Why a tuple is dead. This shows why a table's updates are not HOT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeathCause {
    /// An update put the new version on another page.
    MovedToOtherPage,
    /// An update put the new version on the same page but was not HOT, so it changed an indexed
    /// column.
    ChangedKey,
    HotUpdate,
    /// A delete, an aborted insert, or any change on zheap.
    Other,
}
