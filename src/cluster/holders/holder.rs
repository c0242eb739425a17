//! x

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    base::types::{Count, Oid, Time, Xid, named, printable},
    cluster::Relation,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HolderKind {
    Prepared,
    Slot,
    Running,
    /// It leaves no trace in any file.
    Snapshot,
}

named!(HolderKind {
    Prepared => "prepared_transaction",
    Slot => "replication_slot",
    Running => "running_transaction",
    Snapshot => "snapshot",
});

#[derive(Clone, Debug)]
pub struct Holder {
    pub kind: HolderKind,
    pub name: Option<String>,
    /// Rows that this transaction or a later one deleted must stay.
    pub xid: Option<Xid>,
    /// The same for the catalogs only.
    pub catalog_xid: Option<Xid>,
    /// `None` for a physical slot, and for an open transaction until it is found out.
    pub database: Option<Oid>,
    pub prepared_at: Option<Time>,
    /// A slot that was invalidated, or a transaction that is open no longer.
    pub has_lapsed: bool,
    pub sighting: Option<Sighting>,
}

/// What a server told of a holder, and when.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub time: Time,
    pub xid_age: Option<u32>,
    pub session: Option<Session>,
}

/// From `pg_stat_activity`, which hides some of it from most roles.
#[derive(Clone, Debug, Serialize, JsonSchema, Deserialize)]
pub struct Session {
    pub pid: i32,
    pub usename: Option<String>,
    pub application_name: Option<String>,
    pub backend_type: Option<String>,
    pub state: Option<String>,
    pub xact_start: Option<Time>,
    pub backend_xid: Option<Xid>,
    pub backend_xmin: Option<Xid>,
}

/// How a holder bears on one table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    Direct,
    /// An open transaction in a database that the files do not name.
    UnknownDatabase,
    /// A transaction in another database, which counts only in the snapshots of this one's queries.
    ThroughSnapshots,
}

impl Holder {
    pub fn new(kind: HolderKind) -> Self {
        Self {
            kind,
            name: None,
            xid: None,
            catalog_xid: None,
            database: None,
            prepared_at: None,
            has_lapsed: false,
            sighting: None,
        }
    }

    pub fn session(&self) -> Option<&Session> {
        self.sighting.as_ref()?.session.as_ref()
    }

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
        };
        self.name.as_ref().map_or(kind.into(), |name| format!("{kind} '{}'", printable(name)))
    }

    pub fn describe(&self, xid: Xid, age: Option<u32>, checkpoint: Option<Time>) -> String {
        let (now, before) = match &self.sighting {
            Some(sighting) => (Some(sighting.time), "ago"),
            None => (checkpoint, "before the checkpoint"),
        };
        let since =
            |verb, time: Option<Time>| Some(format!("{verb} {} {before}", time?.span_until(now?)));
        let facts = [
            Some(format!("xid {xid}")),
            age.map(|age| format!("{} old", Count(age, "transaction"))),
            since("prepared", self.prepared_at),
            since("begun", self.session().and_then(|session| session.xact_start)),
            self.session().and_then(|session| Some(printable(session.state.as_ref()?).into())),
        ];
        format!("{} ({})", self.title(), facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }

    pub fn hold_on(&self, table: &Relation) -> Option<(Xid, Hold)> {
        let xids = [self.xid, self.catalog_xid.filter(|_| table.is_catalog())];
        let xid = xids.into_iter().flatten().reduce(Xid::older).filter(|_| !self.has_lapsed)?;
        let is_shared = table.database_oid.is_none() && table.identity.oid.is_some();
        if is_shared { Some((xid, Hold::Direct)) } else { self.hold_in(table.database_oid, xid) }
    }

    /// On a table of one database, for which it has `xid`.
    pub fn hold_in(&self, database: Option<Oid>, xid: Xid) -> Option<(Xid, Hold)> {
        let hold = match (self.database, database) {
            _ if self.kind == HolderKind::Slot => Hold::Direct,
            (Some(own), Some(other)) if own == other => Hold::Direct,
            // Only its own xid gets into their snapshots.
            (Some(_), Some(_)) if let Some(session) = self.session() => {
                return Some((session.backend_xid?, Hold::ThroughSnapshots));
            }
            (Some(_), Some(_)) => Hold::ThroughSnapshots,
            // A standby's feedback.
            (None, _) if self.session().is_some() => Hold::Direct,
            _ => Hold::UnknownDatabase,
        };
        Some((xid, hold))
    }
}
