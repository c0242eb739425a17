//! Row versions of either engine, and which of them are wanted.

use crate::{
    base::types::{Snapshot, Tid, Xid, named},
    cluster::{RowState, StatusReader, heap_row_state, heap_updater},
    format::heap::TupleHeader,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Page,
    Undo,
    Carved,
    Wal,
}

named!(Origin { Page => "page", Undo => "undo", Carved => "carved", Wal => "wal" });

/// All about a version but its values.
#[derive(Clone, Copy, Debug)]
pub struct Version {
    /// `None` for a carved one that no longer says where it was.
    pub ctid: Option<Tid>,
    pub state: RowState,
    /// `None` where undo no longer tells.
    pub xmin: Option<Xid>,
    /// Whoever deleted or updated it, or tried to.
    pub xmax: Option<Xid>,
    /// Whether every snapshot that was still held when the page was written sees its writer.
    pub is_frozen: bool,
    pub origin: Origin,
}

impl Version {
    /// Without `ctid`, one that was not updated is taken to be where it says.
    #[inline(always)]
    pub fn of_heap(
        header: &TupleHeader,
        ctid: Option<Tid>,
        origin: Origin,
        statuses: &mut StatusReader,
    ) -> Self {
        Self {
            ctid,
            state: heap_row_state(header, ctid.unwrap_or(Tid { lp: 0, ..header.t_ctid }), statuses),
            xmin: Some(header.t_xmin),
            xmax: if header.is_changed() {
                heap_updater(header, statuses).and_then(Xid::valid)
            } else {
                None
            },
            is_frozen: header.is_frozen(),
            origin,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Wanted {
    /// What a fresh snapshot sees.
    Visible,
    AsOf(Snapshot),
    All,
    /// The last version of each row that was deleted, by this transaction or by any.
    Deleted(Option<Xid>),
}

impl Wanted {
    /// Where the state is unknown, the likelier one counts: most transactions commit.
    #[inline(always)]
    pub fn takes(&self, version: &Version, statuses: &mut StatusReader) -> bool {
        use RowState::{Deleted, Deleting, Live, Unknown, Updated};
        let is_there = matches!(version.state, Live | Deleting)
            || version.state == Unknown && version.xmax.is_none();
        match self {
            Self::Visible => is_there,
            Self::All => true,
            Self::Deleted(by) => {
                version.state == Deleted
                    && by.is_none_or(|by| {
                        version
                            .xmax
                            .is_some_and(|xmax| statuses.lineage(xmax, by).any(|xid| xid == by))
                    })
            }
            Self::AsOf(snapshot) => {
                let is_old = version.is_frozen
                    && version
                        .xmin
                        .is_none_or(|xmin| !statuses.is_recent_frozen_xmin(xmin, snapshot));
                let mut sees =
                    |xid: Option<Xid>| xid.is_none_or(|xid| statuses.had_ended(xid, snapshot));
                (is_old || sees(version.xmin))
                    && (is_there
                        || matches!(version.state, Updated | Deleted | Unknown)
                            && !sees(version.xmax))
            }
        }
    }
}
