//! The status of transactions and multixacts, from `pg_xact`, `pg_multixact` and `pg_twophase`, or
//! from a running server.

mod from_server;
mod hints;
mod prepared;
mod savepoints;
mod slru;
mod status_reader;
mod unrecorded;

use std::sync::{Arc, Mutex, atomic::AtomicBool};

pub use hints::{HintSource, HintedOutcomes};
pub use status_reader::{MAX_MEMBERS, StatusReader, TransactionLog};

use self::{
    from_server::ServerTransactions,
    prepared::PreparedTransactions,
    savepoints::Savepoints,
    slru::{Slru, SlruCursor},
};
use super::Storage;
use crate::{
    base::{
        dialect::Dialect,
        types::{FullXid, Time, TimestampTz, Xid},
    },
    datadir::{DataDirectory, Trust, Unfinished},
    format::{control::Checkpoint, slru as layout, slru::SlruFolder, twophase::TwoPhaseState},
    recovery::OwnWal,
    server::{ReaderPool, ServerError},
};

struct TransactionLogs {
    dialect: Dialect,
    xact: Slru,
    offsets: Slru,
    members: Slru,
    parents: Slru,
    times: Slru,
}

/// What is known about a cluster's transactions. All threads share it, and each thread looks up
/// xids through its own [`StatusReader`]. The default value knows nothing, as for a lone file.
#[derive(Default)]
pub struct Transactions {
    logs: Option<TransactionLogs>,
    /// Used in place of `logs` when the pages come from a server's shared buffers.
    server: Option<ServerTransactions>,
    checkpoint: Option<Checkpoint>,
    prepared: PreparedTransactions,
    /// How a transaction without an outcome is read. `None` leaves its status unknown.
    pub unfinished: Option<Unfinished>,
    trust: Option<Trust>,
    is_at_shutdown_checkpoint: bool,
    wal: Arc<OwnWal>,
    hints: Mutex<HintedOutcomes>,
    has_lost_outcomes: AtomicBool,
    has_zeroed_outcomes: AtomicBool,
    pub savepoints: Savepoints,
}

impl Transactions {
    /// Prepares to read the logs of a data directory. Only `pg_twophase` is read at once.
    /// `unfinished` is the user's `--unfinished`.
    pub(super) fn open(
        directory: &DataDirectory,
        wal: &Arc<OwnWal>,
        unfinished: Option<Unfinished>,
        storage: &Arc<Storage>,
    ) -> Self {
        let control = directory.recovery_control.as_ref();
        let slru = |folder| Slru::new(storage, folder);
        let may_prepare = control.is_none_or(|control| control.max_prepared_xacts > 0);
        Self {
            logs: Some(TransactionLogs {
                dialect: directory.dialect,
                xact: slru(SlruFolder::XACT),
                offsets: slru(SlruFolder::OFFSETS),
                members: slru(SlruFolder::members(directory.dialect)),
                parents: slru(SlruFolder::SUBTRANS),
                times: slru(SlruFolder::COMMIT_TS),
            }),
            checkpoint: directory.moment,
            prepared: PreparedTransactions::read(storage, directory.dialect, may_prepare),
            unfinished: unfinished.or(directory.trust.unfinished()),
            trust: Some(directory.trust),
            // Only a shutdown checkpoint is its own redo point.
            is_at_shutdown_checkpoint: control
                .filter(|_| !directory.trust.is_in_past())
                .is_some_and(|control| control.checkpoint.redo == control.check_point),
            wal: wal.clone(),
            ..Self::default()
        }
    }

    /// Gets transaction status from a running server. `now` is what a checkpoint taken now would
    /// record.
    pub(super) fn of_server(
        readers: &Arc<ReaderPool>,
        now: Checkpoint,
        trust: Trust,
    ) -> Result<Self, ServerError> {
        Ok(Self {
            server: Some(ServerTransactions::new(readers, now.next_xid)),
            checkpoint: Some(now),
            prepared: PreparedTransactions::query(readers)?,
            unfinished: Some(Unfinished::Running),
            trust: Some(trust),
            ..Self::default()
        })
    }

    /// Returns the result of `work`. If a server tells the status, `work` runs twice: the first run
    /// only collects the xids that it needs, so that one query can fetch them all.
    pub fn with_few_queries<T>(&self, work: impl Fn() -> T) -> T {
        if let Some(server) = &self.server {
            server.prefetch_for(|| drop(work()));
        }
        work()
    }

    /// The prepared transactions: those in `pg_twophase`, or those that the server lists.
    pub fn prepared(&self) -> &[TwoPhaseState] {
        &self.prepared.states
    }

    /// The next xid to be assigned, as of the last checkpoint.
    pub fn next_xid(&self) -> Option<Xid> {
        self.checkpoint.map(|checkpoint| checkpoint.next_xid.xid())
    }

    /// The number of transactions from `xid` to the last checkpoint. `None` for a special xid, and
    /// for an xid that is newer than the checkpoint.
    pub fn age_of(&self, xid: Xid) -> Option<u32> {
        let next = self.next_xid().filter(|next| xid.is_normal() && !next.precedes(xid))?;
        Some(next.0.wrapping_sub(xid.0))
    }

    /// The counters at the end of the replay, or else at the last checkpoint. For pageinspect, at
    /// the moment of reading. `None` if they are unknown.
    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        self.checkpoint.as_ref()
    }

    /// The time of [`Self::checkpoint`].
    pub fn checkpoint_time(&self) -> Option<Time> {
        self.checkpoint?.time
    }

    /// In a zheap cluster, the oldest transaction that still has undo. Every snapshot sees the
    /// changes of older transactions.
    pub fn oldest_with_undo(&self) -> Option<FullXid> {
        self.checkpoint?.oldest_xid_having_undo
    }

    /// When `xid` committed, from `pg_commit_ts`. `None` unless `track_commit_timestamp` was on.
    pub fn commit_time(&self, xid: Xid) -> Option<TimestampTz> {
        let mut times = SlruCursor::new(self.logs.as_ref().map(|logs| &logs.times));
        layout::commit_time(times.page(layout::commit_time_page(xid), false)?, xid)
    }

    fn began_after_checkpoint(&self, xid: Xid) -> bool {
        self.checkpoint.is_some_and(|checkpoint| !xid.precedes(checkpoint.next_xid.xid()))
    }
}
