//! A row version of heap or zheap, and the choice of which versions to print.

use crate::{
    base::types::{Snapshot, Tid, Xid, named},
    cluster::{RowState, StatusReader, heap_row_state, heap_updater},
    format::heap::TupleHeader,
};

/// Where a row version was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VersionOrigin {
    /// On the table's page, through its line pointer.
    Page,
    Undo,
    /// By searching free space, or a page with an invalid header.
    Carved,
    Wal,
}

named!(VersionOrigin { Page => "page", Undo => "undo", Carved => "carved", Wal => "wal" });

/// Everything about a row version except its values.
#[derive(Clone, Copy, Debug)]
pub struct RowVersion {
    /// `None` for a carved tuple whose header no longer shows where it was.
    pub ctid: Option<Tid>,
    pub state: RowState,
    /// `None` on zheap if the writer was not looked up, or if undo no longer records it.
    pub xmin: Option<Xid>,
    /// The transaction that deleted or updated the version. It may not have committed.
    pub xmax: Option<Xid>,
    /// Whether the version was visible to every snapshot that existed when the page was written.
    pub is_frozen: bool,
    pub origin: VersionOrigin,
}

impl RowVersion {
    /// The version that a heap tuple's header describes. If `ctid` is `None`, `t_ctid` is assumed
    /// to point to another tuple, so a changed tuple counts as updated and not as deleted.
    #[inline(always)]
    pub fn of_heap(
        header: &TupleHeader,
        ctid: Option<Tid>,
        origin: VersionOrigin,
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

/// Which row versions `rows` prints.
#[derive(Clone, Debug)]
pub enum WantedVersions {
    /// The versions that a new snapshot sees.
    Visible,
    /// The versions that this snapshot sees.
    AsOf(Snapshot),
    All,
    /// The last version of each deleted row. With an xid, only the rows that this transaction or
    /// its subtransactions deleted.
    Deleted(Option<Xid>),
}

impl WantedVersions {
    /// Whether `version` is wanted. A transaction whose outcome is unknown is assumed to have
    /// committed, as most do, except that `Deleted` needs a known commit.
    #[inline(always)]
    pub fn includes(&self, version: &RowVersion, statuses: &mut StatusReader) -> bool {
        use RowState::{Deleted, Deleting, Live, Unknown, Updated};
        let is_visible_now = matches!(version.state, Live | Deleting)
            || version.state == Unknown && version.xmax.is_none();
        match self {
            Self::Visible => is_visible_now,
            Self::All => true,
            Self::Deleted(deleter) => {
                version.state == Deleted
                    && deleter.is_none_or(|deleter| {
                        version.xmax.is_some_and(|xmax| {
                            statuses.lineage(xmax, deleter).any(|xid| xid == deleter)
                        })
                    })
            }
            Self::AsOf(snapshot) => {
                let is_frozen_before = version.is_frozen
                    && version
                        .xmin
                        .is_none_or(|xmin| !statuses.is_recent_frozen_xmin(xmin, snapshot));
                let mut sees =
                    |xid: Option<Xid>| xid.is_none_or(|xid| statuses.had_ended(xid, snapshot));
                (is_frozen_before || sees(version.xmin))
                    && (is_visible_now
                        || matches!(version.state, Updated | Deleted | Unknown)
                            && !sees(version.xmax))
            }
        }
    }
}
