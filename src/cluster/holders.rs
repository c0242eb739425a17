//! Whatever can keep VACUUM from removing dead rows.

use std::{collections::HashMap, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cluster, Input, Relation, served};
use crate::{
    base::{
        finding::{Code, Defect},
        types::{Count, Oid, Time, Xid, XidStatus, named, printable},
    },
    datadir::Unfinished,
    format::replslot::SlotState,
    source::join,
    wal::{Wal, WalRequest},
};

const SLOTS_FOLDER: &str = "pg_replslot";

/// A busy server has hundreds, and only the oldest matter.
const MOST_RUNNING: usize = 8;

const NEARBY_XIDS: u32 = 1000;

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
    Unplaced,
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
            _ => Hold::Unplaced,
        };
        Some((xid, hold))
    }
}

#[derive(Default)]
pub struct Holders {
    pub all: Vec<Holder>,
    /// Whether the server may have slots that these files do not show.
    pub lacks_slots: bool,
    /// Whether they are all that the server has, snapshots included.
    pub are_from_server: bool,
    wal: Option<Wal>,
}

impl Holders {
    pub fn read(cluster: &Cluster, input: &Input) -> Self {
        match cluster.storage.source.server().map(served::holders_now) {
            Some(Ok(all)) => return Self { all, are_from_server: true, ..Self::default() },
            Some(Err(error)) => input
                .journal
                .note(format!("The server did not tell its sessions: {}.", error.cause())),
            None => {}
        }
        let prepared = cluster.logs.transactions.prepared().iter().map(|state| Holder {
            name: Some(cluster.gid_of(state)),
            xid: Some(state.xid),
            database: Some(state.database),
            prepared_at: state.prepared_at,
            ..Holder::new(HolderKind::Prepared)
        });
        let mut holders = Self { all: prepared.collect(), ..Self::default() };
        holders.read_slots(cluster);
        holders.read_running(cluster);
        holders
    }

    pub fn read_slots(&mut self, cluster: &Cluster) {
        let (source, journal) = (&cluster.storage.source, cluster.journal());
        let listed = source.list(SLOTS_FOLDER);
        if let Some(error) = listed.as_ref().err().filter(|e| e.kind() != io::ErrorKind::NotFound) {
            journal.report(Defect::from_io(error).in_file(source.describe(SLOTS_FOLDER)));
        }
        self.lacks_slots = listed.is_err() || cluster.directory.backup.is_some();
        let mut names = listed.unwrap_or_default();
        names.sort();
        // The server removes a `.tmp` folder when it starts.
        for name in names.into_iter().filter(|name| !name.contains('.')) {
            let path = join(&join(SLOTS_FOLDER, &name), "state");
            let state = source.parse(&path, 4096, Code::SlotStateDamaged, |file| {
                SlotState::read(file, cluster.dialect)
            });
            match state {
                Ok(state) => self.all.push(Holder {
                    name: Some(name),
                    xid: state.xmin.valid(),
                    catalog_xid: state.catalog_xmin.valid(),
                    database: state.database.valid(),
                    has_lapsed: state.is_invalidated,
                    ..Holder::new(HolderKind::Slot)
                }),
                Err(defect) => {
                    self.lacks_slots = true;
                    if defect.code() != Code::FileMissing {
                        journal.report(defect.in_file(source.describe(&path)));
                    }
                }
            }
        }
    }

    /// `pg_control` has only the oldest, which may be a prepared one.
    fn read_running(&mut self, cluster: &Cluster) {
        let Some(control) = cluster.sound_control() else {
            return;
        };
        let (checkpoint, transactions) = (control.checkpoint, &cluster.logs.transactions);
        let oldest = checkpoint.oldest_active_xid.valid();
        let Some(oldest) = oldest.filter(|xid| xid.precedes(checkpoint.next_xid.xid())) else {
            return;
        };
        self.wal = cluster.logs.wal.open(WalRequest::default()).ok();
        let listed =
            self.wal.as_ref().map(|wal| wal.running_at(checkpoint.redo, control.check_point));
        let mut xids = [listed.unwrap_or_default(), vec![oldest]].concat();
        xids.sort_by_key(|xid| xid.0.wrapping_sub(oldest.0).cast_signed());
        xids.dedup();
        let mut statuses = transactions.reader();
        let was_ended_by_crash = transactions.unfinished == Some(Unfinished::Aborted);
        let running = xids.into_iter().filter_map(|xid| {
            let has_lapsed = match statuses.status(xid) {
                XidStatus::Prepared => return None,
                XidStatus::InProgress | XidStatus::Unknown => was_ended_by_crash,
                XidStatus::Committed | XidStatus::Aborted => true,
            };
            Some(Holder { xid: Some(xid), has_lapsed, ..Holder::new(HolderKind::Running) })
        });
        self.all.extend(running.take(MOST_RUNNING));
    }

    /// Finds the open transactions' databases: from `writers`, each an xid in a table of a database, and
    /// for those that `matter`, from the WAL.
    pub fn place(
        &mut self,
        cluster: &Cluster,
        writers: impl Iterator<Item = (Xid, Oid)>,
        matters: impl Fn(Xid) -> bool,
        input: &Input,
    ) {
        let is_open =
            |holder: &&mut Holder| holder.kind == HolderKind::Running && !holder.has_lapsed;
        let mut open: Vec<_> = self.all.iter_mut().filter(is_open).collect();
        let Some(oldest) = open.first().and_then(|holder| holder.xid) else { return };
        let mut statuses = cluster.logs.transactions.reader();
        for (writer, database) in writers {
            let top = statuses.lineage(writer, oldest).last();
            open.iter_mut()
                .filter(|holder| holder.xid == top)
                .for_each(|holder| holder.database = Some(database));
        }
        open.retain(|holder| holder.database.is_none() && holder.xid.is_some_and(&matters));
        if let Some(wal) = self.wal.as_ref().filter(|_| !open.is_empty()) {
            // One that wrote only within savepoints got its own xid just before theirs.
            let mut tops = HashMap::new();
            for top in open.iter().filter_map(|holder| holder.xid) {
                let next = (0..NEARBY_XIDS).map(|nth| Xid(top.0.wrapping_add(nth)));
                tops.extend(
                    next.filter(|&xid| statuses.lineage(xid, top).last() == Some(top))
                        .map(|xid| (xid, top)),
                );
            }
            let found = wal.databases_of(&tops, input.progress);
            open.into_iter().for_each(|holder| {
                holder.database = holder.xid.and_then(|xid| found.get(&xid).copied())
            });
        }
    }

    /// Every xid that one of them holds, oldest first.
    pub fn marks(&self) -> Vec<Xid> {
        let xids = self.all.iter().flat_map(|holder| {
            [
                holder.xid,
                holder.catalog_xid,
                holder.session().and_then(|session| session.backend_xid),
            ]
        });
        let mut marks: Vec<_> = xids.flatten().collect();
        let any = marks.first().copied().unwrap_or_default();
        marks.sort_by_key(|xid| xid.0.wrapping_sub(any.0).cast_signed());
        marks.dedup();
        marks
    }

    /// What plain VACUUM must keep. Where it cannot be told whether a holder applies, it does.
    pub fn vacuum_horizon(&self, table: &Relation) -> Option<Xid> {
        self.holds_on(table)
            .filter(|hold| hold.1 != Hold::ThroughSnapshots)
            .map(|hold| hold.0)
            .reduce(Xid::older)
    }

    /// VACUUM FULL takes a snapshot, and so keeps rows for the transactions of every database.
    pub fn rewrite_horizon(&self, table: &Relation) -> Option<Xid> {
        self.holds_on(table).map(|hold| hold.0).reduce(Xid::older)
    }

    fn holds_on(&self, table: &Relation) -> impl Iterator<Item = (Xid, Hold)> {
        self.all.iter().filter_map(|holder| holder.hold_on(table))
    }
}
