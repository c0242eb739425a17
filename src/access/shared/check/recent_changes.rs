//! What may be inconsistent although nothing is damaged, in a cluster that was not shut down.
//!
//! A checkpoint writes every page that changed before its redo point. So the pages with an older
//! LSN all show that one moment, and must agree with each other about the transactions that had
//! ended by then. A page that changed later may be ahead of them, or torn. Only the WAL tells which
//! pages changed later.
//!
//! In `check`, a page is called recent if its LSN is after the redo point. A replay moves that
//! point to its own end, so that only the pages which are newer than the WAL are recent.

use std::sync::{Arc, Mutex};

use crate::{
    base::{
        finding::Finding,
        types::{Lsn, Xid},
    },
    cluster::{Cluster, Input},
    datadir::Activity,
    recovery::{ChangesSinceCheckpoint, OwnWal},
};

/// Which transactions had ended by the redo point, so that all their changes are in the files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EndedXids {
    All,
    /// At least those that are older than this xid.
    Before(Xid),
    /// Neither `pg_control` nor the WAL tells.
    Unknown,
}

impl EndedXids {
    /// Whether `xid` is known to have ended by the redo point.
    #[inline]
    pub fn has_ended(self, xid: Xid) -> bool {
        match self {
            Self::All => true,
            Self::Before(horizon) => xid.precedes(horizon),
            Self::Unknown => !xid.is_normal(),
        }
    }
}

/// What one run of `check` knows about the changes since the last checkpoint.
pub struct RecentChanges {
    pub ended_xids: EndedXids,
    /// If the cluster was shut down, the LSN of its shutdown checkpoint, which is its last WAL
    /// record.
    pub final_lsn: Option<Lsn>,
    /// `None` for a cluster that was shut down.
    wal: Option<Arc<OwnWal>>,
    /// Whether the WAL must reach at least as far as every page's LSN.
    is_wal_ahead: bool,
    /// The highest LSN of any recent page, with the finding to report if the WAL ends before it.
    newest: Mutex<Option<(Lsn, Finding)>>,
}

impl RecentChanges {
    /// With `may_read_wal`, it reads the WAL if `pg_control` does not tell which transactions had
    /// ended.
    pub fn new(cluster: Option<&Cluster>, may_read_wal: bool, input: &Input) -> Self {
        let activity = cluster.map_or(Activity::Unknown, |cluster| cluster.trust().activity());
        let changing = cluster.filter(|cluster| cluster.trust().may_yet_change());
        let control = cluster.and_then(|cluster| cluster.directory.control.as_ref());
        Self {
            ended_xids: match changing {
                Some(cluster) if !cluster.trust().is_replayed() => {
                    ended_xids(cluster, may_read_wal, input)
                }
                _ => EndedXids::All,
            },
            final_lsn: control
                .filter(|_| cluster.is_some_and(|cluster| cluster.trust().is_shut_down()))
                .map(|c| c.check_point),
            wal: changing.map(|cluster| cluster.logs.wal.clone()),
            is_wal_ahead: matches!(
                activity,
                Activity::Running | Activity::Crashed | Activity::Backup
            ),
            newest: Mutex::default(),
        }
    }

    /// Calls `ask` with the changes that the WAL has since the redo point. It gets `None` if the
    /// cluster was shut down, or if its WAL cannot be read.
    pub fn with_wal<T>(&self, ask: impl FnOnce(Option<&ChangesSinceCheckpoint>) -> T) -> T {
        match &self.wal {
            Some(wal) => wal.with_changes(&(), |changes| ask(changes.ok().as_deref())),
            None => ask(None),
        }
    }

    /// Remembers the LSN of a recent page if it is the highest so far, for
    /// [`Self::page_beyond_wal`].
    pub fn note_recent_lsn(&self, lsn: Lsn, finding: impl FnOnce() -> Finding) {
        let mut newest = self.newest.lock().expect("no thread panics while it holds the lock");
        if self.is_wal_ahead && newest.as_ref().is_none_or(|(highest, _)| *highest < lsn) {
            *newest = Some((lsn, finding()));
        }
    }

    /// A finding for the newest page, if its LSN is beyond the end of the WAL. It is only a
    /// warning, because a copy may have been given only part of its WAL.
    pub fn page_beyond_wal(&self) -> Option<Finding> {
        let (lsn, finding) =
            self.newest.lock().expect("no thread panics while it holds the lock").take()?;
        let end = self.wal.as_ref()?.end()?;
        let message =
            format!("{}, but the WAL in this data directory ends at {end}", finding.message);
        (lsn > end).then(|| Finding { message, ..finding.downgraded() })
    }
}

/// Finds out which transactions had ended, in a cluster that was not shut down.
fn ended_xids(cluster: &Cluster, may_read_wal: bool, input: &Input) -> EndedXids {
    let Some((checkpoint, control)) =
        cluster.logs.transactions.checkpoint().zip(cluster.directory.control.as_ref())
    else {
        return EndedXids::Unknown;
    };
    let next_xid = checkpoint.next_xid.xid();
    if let Some(oldest) = checkpoint.oldest_active_xid.valid() {
        return EndedXids::Before(oldest);
    }
    // Only a shutdown checkpoint's record is at its own redo point, and no transaction was running.
    if checkpoint.redo == control.check_point {
        return EndedXids::Before(next_xid);
    }
    if !may_read_wal {
        return EndedXids::Unknown;
    }
    cluster.logs.wal.with_changes(input.progress, |changes| match changes {
        Ok(changes) if changes.is_complete() => {
            EndedXids::Before(changes.oldest_xid().map_or(next_xid, |xid| xid.older(next_xid)))
        }
        _ => EndedXids::Unknown,
    })
}
