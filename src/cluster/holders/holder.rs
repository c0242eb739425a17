//! One thing that holds back the xmin horizon, and which tables it affects.

use serde::{Deserialize, Serialize};

use crate::{
    base::{
        dialect::Dialect,
        types::{Count, Lsn, Oid, Time, Xid, XidStatus, named, printable},
    },
    cluster::{Logs, Relation},
};

/// A query counts as long once it has run for this many seconds, or for this many transactions.
const LASTING_SECONDS: i64 = 60;
const LASTING_AGE: u32 = 100_000;

/// What holds back the xmin horizon.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HolderKind {
    /// A prepared transaction.
    Prepared,
    /// A replication slot.
    Slot,
    /// An open transaction that has an xid.
    Running,
    /// A session that has a snapshot but no xid. Only a server can tell of it: no file does.
    Snapshot,
    /// The setting `vacuum_defer_cleanup_age`, which PostgreSQL 16 removed.
    DeferredCleanup,
}

named!(HolderKind {
    Prepared => "prepared_transaction",
    Slot => "replication_slot",
    Running => "running_transaction",
    Snapshot => "snapshot",
    DeferredCleanup => "vacuum_defer_cleanup_age",
});

/// A transaction, a replication slot or a snapshot that can keep VACUUM from removing dead rows.
#[derive(Clone, Debug)]
pub struct Holder {
    pub kind: HolderKind,
    /// The GID of a prepared transaction, the name of a slot, or the PID of a session.
    pub name: Option<String>,
    /// Rows that this transaction or a later one deleted must be kept.
    pub xid: Option<Xid>,
    /// Like `xid`, but only for rows of catalogs: a slot's `catalog_xmin`.
    pub catalog_xid: Option<Xid>,
    /// `None` for a physical slot, and for an open transaction whose database is not known.
    pub database: Option<Oid>,
    pub prepared_at: Option<Time>,
    /// The oldest WAL that a slot keeps.
    pub restart_lsn: Option<Lsn>,
    /// True for a slot that was invalidated, and for a transaction that has ended since the
    /// checkpoint.
    pub has_lapsed: bool,
    /// `None` if the holder was found in the files.
    pub observation: Option<ServerObservation>,
}

/// What a running server said about a holder, and when.
#[derive(Clone, Debug)]
pub struct ServerObservation {
    pub time: Time,
    /// The age of the holder's xid at that time, in transactions.
    pub xid_age: Option<u32>,
    pub session: Option<BackendSession>,
    /// Whether a standby or a subscriber is connected to the slot.
    pub is_active_slot: bool,
}

/// A row of `pg_stat_activity`. The server hides some of its columns from most roles.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct BackendSession {
    pub pid: i32,
    pub usename: Option<String>,
    pub application_name: Option<String>,
    pub backend_type: Option<String>,
    pub state: Option<String>,
    pub xact_start: Option<Time>,
    pub backend_xid: Option<Xid>,
    pub backend_xmin: Option<Xid>,
}

/// How a holder affects one table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// VACUUM must keep the table's dead rows for it.
    Direct,
    /// The database of the transaction or of the table is unknown, so the hold may be direct.
    UnknownDatabase,
    /// A transaction in another database. It counts only while a query in the table's database has
    /// a snapshot that includes it.
    ThroughSnapshots,
}

impl Holder {
    /// A holder of which only the kind is known yet.
    pub fn new(kind: HolderKind) -> Self {
        Self {
            kind,
            name: None,
            xid: None,
            catalog_xid: None,
            database: None,
            prepared_at: None,
            restart_lsn: None,
            has_lapsed: false,
            observation: None,
        }
    }

    /// The holder's session, if a server listed one.
    pub fn session(&self) -> Option<&BackendSession> {
        self.observation.as_ref()?.session.as_ref()
    }

    /// Whether the holder is more than a query that happens to be running.
    pub fn is_lasting(&self) -> bool {
        let Some((session, seen)) = self.session().zip(self.observation.as_ref()) else {
            return !self
                .observation
                .as_ref()
                .is_some_and(|seen| seen.is_active_slot && seen.xid_age < Some(LASTING_AGE));
        };
        session.state.as_deref().is_some_and(|state| state.starts_with("idle"))
            || session.xact_start.is_some_and(|start| {
                seen.time.unix_seconds() - start.unix_seconds() >= LASTING_SECONDS
            })
            || seen.xid_age >= Some(LASTING_AGE)
    }

    /// Whether this is the slot that the server keeps for subscriptions with `retain_dead_tuples`.
    pub fn is_servers_own_slot(&self, dialect: Dialect) -> bool {
        self.name.as_deref() == Some("pg_conflict_detection")
            && dialect.has_conflict_detection_slot()
    }

    /// The holder's xid, if it is what stops zheap from discarding undo. The holder's database does not
    /// matter, because all databases share undo.
    pub fn holds_undo(&self, logs: &Logs) -> Option<Xid> {
        let (checkpointed, mut statuses) =
            (logs.transactions.oldest_with_undo()?.xid(), logs.transactions.reader());
        // An aborted transaction's undo stays until its rollback is done.
        let undo = logs.undo()?;
        let kept = undo
            .oldest_transactions()
            .iter()
            .copied()
            .filter(|&xid| statuses.status(xid) != XidStatus::Aborted);
        let kept_from = kept.reduce(Xid::older).map_or(checkpointed, |xid| xid.newer(checkpointed));
        self.xid.filter(|&xid| !self.has_lapsed && !kept_from.precedes(xid))
    }

    /// A name for the holder that can start a sentence, such as "Replication slot 'standby1'".
    pub fn title(&self) -> String {
        if let Some(session) = self.session() {
            let named = |word, name: &Option<String>| {
                let name = name.as_deref().filter(|name| !name.is_empty());
                name.map_or(String::new(), |name| format!(" {word} '{}'", printable(name)))
            };
            let held = if self.kind == HolderKind::Running { "transaction" } else { "snapshot" };
            let (user, application) =
                (named("of", &session.usename), named("from", &session.application_name));
            return format!("The {held} of session {}{user}{application}", session.pid);
        }
        let kind = match self.kind {
            HolderKind::Prepared => "Prepared transaction",
            HolderKind::Slot if self.database.is_some() => "Logical replication slot",
            HolderKind::Slot => "Replication slot",
            HolderKind::Running | HolderKind::Snapshot => "An open transaction",
            HolderKind::DeferredCleanup => "The setting vacuum_defer_cleanup_age",
        };
        self.name.as_ref().map_or(kind.into(), |name| format!("{kind} '{}'", printable(name)))
    }

    /// The title, with the xid, its `age` and the known times in parentheses. For a holder from the
    /// files, times are relative to `checkpoint`.
    pub fn describe(&self, xid: Xid, age: Option<u32>, checkpoint: Option<Time>) -> String {
        let since = |verb, time: Option<Time>| {
            let (time, seen) =
                (time?, self.observation.as_ref().map(|observation| observation.time));
            Some(match (time.span_until(seen.or(checkpoint)?), seen) {
                (Count(0, _), Some(_)) => format!("{verb} just now"),
                (Count(0, _), None) => format!("{verb} at {time}"),
                (span, Some(_)) => format!("{verb} {span} ago"),
                (span, None) => format!("{verb} {span} before the last checkpoint"),
            })
        };
        let facts = [
            Some(format!("xid {xid}")),
            age.map(|age| format!("xid age {}", Count(age, ""))),
            since("prepared", self.prepared_at),
            since("begun", self.session().and_then(|session| session.xact_start)),
            self.session().and_then(|session| Some(printable(session.state.as_ref()?).into())),
        ];
        format!("{} ({})", self.title(), facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }

    /// The oldest xid that the holder keeps in `table`, and how. `None` if it keeps nothing there.
    pub fn hold_on(&self, table: &Relation) -> Option<(Xid, Hold)> {
        let xids = [self.xid, self.catalog_xid.filter(|_| table.is_catalog())];
        let xid = xids.into_iter().flatten().reduce(Xid::older).filter(|_| !self.has_lapsed)?;
        let is_shared = table.database_oid.is_none() && table.identity.oid.is_some();
        if is_shared { Some((xid, Hold::Direct)) } else { self.hold_in(table.database_oid, xid) }
    }

    /// Like [`Self::hold_on`], for any table of `database` in which the holder would keep `xid`.
    pub fn hold_in(&self, database: Option<Oid>, xid: Xid) -> Option<(Xid, Hold)> {
        let hold = match (self.database, database) {
            _ if matches!(self.kind, HolderKind::Slot | HolderKind::DeferredCleanup) => {
                Hold::Direct
            }
            (Some(own), Some(other)) if own == other => Hold::Direct,
            // Snapshots in other databases include the session's xid, but not its xmin.
            (Some(_), Some(_)) if let Some(session) = self.session() => {
                return Some((session.backend_xid?, Hold::ThroughSnapshots));
            }
            (Some(_), Some(_)) => Hold::ThroughSnapshots,
            // A session without a database is a walsender with `hot_standby_feedback`.
            (None, _) if self.session().is_some() => Hold::Direct,
            _ => Hold::UnknownDatabase,
        };
        Some((xid, hold))
    }
}
