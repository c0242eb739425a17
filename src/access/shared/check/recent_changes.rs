//! What may be out of step with nothing wrong, in a cluster that was not shut down.
//!
//! A checkpoint writes every page that changed before its redo point. So the pages with an older LSN
//! all show that one moment, and must agree with each other about the transactions that had ended.
//! Any other page may be ahead of them, or torn, and only the WAL knows which those are.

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

/// Which transactions had written all that they ever would by the redo point.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EndedXids {
    All,
    Before(Xid),
    Unknown,
}

impl EndedXids {
    #[inline(always)]
    pub fn has_ended(self, xid: Xid) -> bool {
        match self {
            Self::All => true,
            Self::Before(horizon) => xid.precedes(horizon),
            Self::Unknown => !xid.is_normal(),
        }
    }
}

pub struct RecentChanges {
    pub horizon: EndedXids,
    /// The last checkpoint's record, after which a cluster that was shut down has no WAL.
    pub final_lsn: Option<Lsn>,
    /// `None` for a cluster that was shut down.
    wal: Option<Arc<OwnWal>>,
    /// Whether the WAL must reach as far as any page.
    is_wal_ahead: bool,
    /// The page with the highest LSN, as the finding that it would be.
    newest: Mutex<Option<(Lsn, Finding)>>,
}

impl RecentChanges {
    pub fn new(cluster: Option<&Cluster>, needs_horizon: bool, input: &Input) -> Self {
        let activity = cluster.map_or(Activity::Unknown, |cluster| cluster.trust().activity());
        let unsettled = cluster.filter(|cluster| cluster.trust().may_yet_change());
        let control = cluster.and_then(|cluster| cluster.directory.control.as_ref());
        Self {
            horizon: match unsettled {
                Some(cluster) => horizon(cluster, needs_horizon, input),
                None => EndedXids::All,
            },
            final_lsn: control.filter(|_| activity == Activity::ShutDown).map(|c| c.check_point),
            wal: unsettled.map(|cluster| cluster.logs.wal.clone()),
            is_wal_ahead: matches!(
                activity,
                Activity::Running | Activity::Crashed | Activity::Backup
            ),
            newest: Mutex::default(),
        }
    }

    /// `ask` gets `None` where there is no WAL.
    pub fn with_wal<T>(&self, ask: impl FnOnce(Option<&ChangesSinceCheckpoint>) -> T) -> T {
        match &self.wal {
            Some(wal) => wal.with_changes(&(), |changes| ask(changes.ok().as_deref())),
            None => ask(None),
        }
    }

    pub fn meet_lsn(&self, lsn: Lsn, finding: impl FnOnce() -> Finding) {
        let mut newest = self.newest.lock().expect("no holder panics");
        if self.is_wal_ahead && newest.as_ref().is_none_or(|(highest, _)| *highest < lsn) {
            *newest = Some((lsn, finding()));
        }
    }

    /// Only a warning, since a copy may have been given only some of its WAL.
    pub fn page_beyond_wal(&self) -> Option<Finding> {
        let (lsn, finding) = self.newest.lock().expect("no holder panics").take()?;
        let end = self.wal.as_ref()?.end()?;
        let message = format!("{}, and the WAL that recovery needs ends at {end}", finding.message);
        (lsn > end).then(|| Finding { message, ..finding.downgraded() })
    }
}

fn horizon(cluster: &Cluster, may_read_wal: bool, input: &Input) -> EndedXids {
    let Some((checkpoint, control)) =
        cluster.logs.transactions.checkpoint().zip(cluster.directory.control.as_ref())
    else {
        return EndedXids::Unknown;
    };
    let next_xid = checkpoint.next_xid.xid();
    if let Some(oldest) = checkpoint.oldest_active_xid.valid() {
        return EndedXids::Before(oldest);
    }
    // Only a shutdown checkpoint is its own redo point.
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
