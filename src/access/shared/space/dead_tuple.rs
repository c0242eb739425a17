//! The row versions on a page that no later snapshot will see.

use crate::base::types::{OffsetNumber, Xid};

/// A row version that no later snapshot will see.
#[derive(Clone, Copy, Debug)]
pub struct DeadTuple {
    pub lp: OffsetNumber,
    /// Zero where only its line pointer is left.
    pub len: u16,
    /// Older snapshots than this may still see it. `None` if none can.
    pub xmax: Option<Xid>,
    pub departure: DeathCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeathCause {
    /// By an update that was not HOT, to another page or on its own.
    LeftPage,
    ChangedKey,
    HotUpdate,
    Other,
}
