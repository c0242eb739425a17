//! What may be out of step with nothing wrong, in a cluster that was not shut down.
//!
//! A checkpoint writes every page that changed before its redo point. So the pages with an older LSN
//! all show that one moment, and must agree with each other about the transactions that had ended.
//! Any other page may be ahead of them, or torn, and only the WAL knows which those are.

use std::sync::Mutex;

use crate::{
    cluster::{Activity, Cluster, Input, wal::Changes},
    finding::Finding,
    types::{Lsn, Xid},
};

/// Which transactions had written all that they ever would by the redo point.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Horizon {
    All,
    Before(Xid),
    Unknown,
}

impl Horizon {
    #[inline(always)]
    pub fn has_ended(self, xid: Xid) -> bool {
        match self {
            Self::All => true,
            Self::Before(horizon) => xid.precedes(horizon),
            Self::Unknown => !xid.is_normal(),
        }
    }
}

pub struct Flux {
    pub horizon: Horizon,
    /// The last checkpoint's record, after which a cluster that was shut down has no WAL.
    pub final_lsn: Option<Lsn>,
    changes: Mutex<Option<Changes>>,
    /// Whether the WAL must reach as far as any page.
    is_wal_ahead: bool,
    /// The page with the highest LSN, as the finding that it would be.
    newest: Mutex<Option<(Lsn, Finding)>>,
}

impl Flux {
    pub fn new(cluster: Option<&Cluster>, needs_horizon: bool, input: &Input) -> Self {
        let activity = cluster.map_or(Activity::Unknown, |cluster| cluster.context.activity);
        let unsettled = cluster.filter(|_| activity.is_unsettled());
        let mut changes = unsettled.and_then(|cluster| Changes::open(cluster, input));
        let control = cluster.and_then(|cluster| cluster.control.as_ref());
        Self {
            horizon: match unsettled {
                Some(cluster) => {
                    horizon(cluster, changes.as_mut().filter(|_| needs_horizon), input)
                }
                None => Horizon::All,
            },
            final_lsn: control.filter(|_| activity == Activity::ShutDown).map(|c| c.check_point),
            changes: Mutex::new(changes),
            is_wal_ahead: matches!(
                activity,
                Activity::Running | Activity::Crashed | Activity::Backup
            ),
            newest: Mutex::default(),
        }
    }

    /// `ask` gets `None` where there is no WAL.
    pub fn with_wal<T>(&self, ask: impl FnOnce(Option<&Changes>) -> T) -> T {
        let mut changes = self.changes.lock().expect("no holder panics");
        changes.iter_mut().for_each(|changes| changes.catch_up(&()));
        ask(changes.as_ref())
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
        let end = self.changes.lock().expect("no holder panics").as_mut()?.end();
        let message = format!("{}, and the WAL that recovery needs ends at {end}", finding.message);
        (lsn > end).then(|| Finding { message, ..finding.downgraded() })
    }
}

fn horizon(cluster: &Cluster, changes: Option<&mut Changes>, input: &Input) -> Horizon {
    let Some((checkpoint, control)) =
        cluster.context.transactions.checkpoint().zip(cluster.control.as_ref())
    else {
        return Horizon::Unknown;
    };
    let next_xid = checkpoint.next_xid.xid();
    if let Some(oldest) = checkpoint.oldest_active_xid.valid() {
        return Horizon::Before(oldest);
    }
    // Only a shutdown checkpoint is its own redo point.
    if checkpoint.redo == control.check_point {
        return Horizon::Before(next_xid);
    }
    changes.map_or(Horizon::Unknown, |changes| {
        changes.catch_up(input.progress);
        match changes.is_complete() {
            true => {
                Horizon::Before(changes.oldest_xid().map_or(next_xid, |xid| xid.older(next_xid)))
            }
            false => Horizon::Unknown,
        }
    })
}
