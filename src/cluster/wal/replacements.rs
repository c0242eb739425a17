//! The transactions that truncated, rewrote or dropped a table, and so took its old file away.
//! Their commit records name the file. Without those, old versions of `pg_class` rows tell.

use std::{fmt, ops::ControlFlow};

use foldhash::HashMap;

use super::{catalog_history::FormerCatalogs, names::learn, visit_endings};
use crate::{
    base::types::{DatabaseKey, Identity, Locator, Oid, TimestampTz, Xid},
    cluster::{Cluster, Input, Pattern, Relation, Selection},
    datadir::JobError,
    format::wal::data::transaction::end_time,
    wal::WalRequest,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReplacementKind {
    Truncated,
    /// By VACUUM FULL, CLUSTER or ALTER TABLE.
    Rewritten,
    TruncatedOrRewritten,
    Dropped,
}

#[derive(Clone)]
pub struct Replacement {
    pub kind: ReplacementKind,
    pub xid: Xid,
    pub time: Option<TimestampTz>,
    /// `None` if the commit is not in the WAL.
    pub old_file: Option<Locator>,
}

impl fmt::Display for Replacement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.kind {
            ReplacementKind::Truncated => "truncated",
            ReplacementKind::Rewritten => "rewritten",
            ReplacementKind::TruncatedOrRewritten => "truncated or rewritten",
            ReplacementKind::Dropped => "dropped",
        };
        write!(f, "{verb} by xid {}", self.xid)?;
        self.time.and_then(TimestampTz::time).map_or(Ok(()), |time| write!(f, " at {time}"))
    }
}

/// A commit that removed a relation's file.
struct Removal {
    file: Locator,
    /// The transaction itself is the last.
    xids: Vec<Xid>,
    time: Option<TimestampTz>,
}

pub struct Replacements<'a> {
    cluster: &'a Cluster,
    former: FormerCatalogs,
    /// By relation, oldest first.
    removals: HashMap<DatabaseKey, Vec<Removal>>,
    /// The relations that are gone, by the last name of each.
    dropped: HashMap<String, Vec<(DatabaseKey, Identity)>>,
}

impl<'a> Replacements<'a> {
    /// `None` for lone files.
    pub fn read(
        selection: &'a Selection,
        request: &WalRequest,
        input: &Input,
    ) -> Result<Option<Self>, JobError> {
        let Some(cluster) = &selection.cluster else { return Ok(None) };
        let quiet = &Input { journal: Default::default(), ..input.clone() };
        let mut former = FormerCatalogs::default();
        selection.databases.iter().for_each(|database| former.read_disk(database));
        let mut all = Vec::new();
        visit_endings(
            cluster,
            quiet,
            request.clone(),
            |ending| ending.is_commit && !ending.dropped.is_empty(),
            |ending, record| {
                let (xids, time): (Vec<_>, _) = (ending.xids().collect(), end_time(record));
                // A transaction can have millions of savepoints, and few of them change a table.
                let xids = &xids[xids.len().saturating_sub(100)..];
                all.extend(ending.dropped.iter().map(|file| Removal {
                    file,
                    xids: xids.into(),
                    time,
                }));
                ControlFlow::Continue(())
            },
        )?;
        if !all.is_empty() {
            let wal = cluster.open_wal(quiet, request.clone())?;
            learn(&mut former, &wal, wal.extent(), input.progress);
        }
        let mut removals = HashMap::<_, Vec<_>>::default();
        for removal in all {
            // A relation's first file has its OID as its number.
            let relation = former.relation_of(removal.file).unwrap_or(removal.file.relfilenode);
            removals.entry((removal.file.reldatabase, relation)).or_default().push(removal);
        }
        let mut found = Self { cluster, former, removals, dropped: HashMap::default() };
        found.list_dropped(selection);
        Ok(Some(found))
    }

    fn list_dropped(&mut self, selection: &Selection) {
        for key in self.former.relations() {
            let database =
                selection.databases.iter().find(|database| database.oid() == Some(key.0));
            let is_gone = database
                .is_some_and(|database| database.is_complete && database.relation(key.1).is_none());
            if let Some((identity, _)) = self.former.describe(key).filter(|_| is_gone) {
                let name = identity.name.clone().unwrap_or_default();
                self.dropped.entry(name).or_default().push((key, identity));
            }
        }
    }

    /// Oldest first. The drop of an earlier table of the same name comes before the table's own.
    pub fn of(&self, table: &Relation) -> Vec<Replacement> {
        let Some(key) = table.database_oid.zip(table.identity.oid) else { return Vec::new() };
        let namesakes = table.identity.name.as_ref().and_then(|name| self.dropped.get(name));
        let namesakes = (namesakes.into_iter().flatten()).filter(|(other, identity)| {
            other.0 == key.0 && identity.schema == table.identity.schema
        });
        let drop = namesakes.filter_map(|&(key, _)| self.drop_of(key)).reduce(newer);

        let tablespace = table.locator().map(|file| file.reltablespace);
        let logged = self.removals.get(&key).into_iter().flatten().map(|removal| {
            let is_rewritten = self.former.was_rewritten_by(key, &removal.xids)
                || Some(removal.file.reltablespace) != tablespace;
            removal.as_replacement(match is_rewritten {
                true => ReplacementKind::Rewritten,
                false => ReplacementKind::Truncated,
            })
        });
        let mut own: Vec<_> = logged.collect();
        if own.is_empty() {
            let is_replaced = |file: Oid| file.valid().is_some() && Some(file) != table.filenode;
            own.extend(self.on_disk(key, ReplacementKind::TruncatedOrRewritten, is_replaced));
        }
        drop.into_iter().chain(own).collect()
    }

    /// The last relation that had this name, as the user typed it, and that was dropped.
    pub fn dropped_as(&self, text: &str) -> Option<(&Identity, Replacement)> {
        let readings = Pattern::readings(text);
        (self.dropped.values().flatten())
            .filter(|(_, identity)| readings.iter().any(|pattern| pattern.matches(identity)))
            .filter_map(|(key, identity)| Some((identity, self.drop_of(*key)?)))
            .reduce(|a, b| if a.1.xid.precedes(b.1.xid) { b } else { a })
    }

    fn drop_of(&self, key: DatabaseKey) -> Option<Replacement> {
        let last = self.removals.get(&key).and_then(|removals| removals.last());
        let logged = last.map(|removal| removal.as_replacement(ReplacementKind::Dropped));
        // It may have been truncated in the WAL that there is, and dropped after that.
        logged.into_iter().chain(self.on_disk(key, ReplacementKind::Dropped, |_| true)).reduce(
            |logged, on_disk| {
                let is_same = last.is_some_and(|removal| removal.xids.contains(&on_disk.xid));
                if is_same { logged } else { newer(logged, on_disk) }
            },
        )
    }

    fn on_disk(
        &self,
        key: DatabaseKey,
        kind: ReplacementKind,
        is_its_file: impl Fn(Oid) -> bool,
    ) -> Option<Replacement> {
        let versions = self.former.ended.get(&key)?.iter().filter(|version| {
            version.is_dropped == (kind == ReplacementKind::Dropped)
                && is_its_file(version.relfilenode)
        });
        let xid = versions.map(|version| version.xmax).reduce(Xid::newer)?;
        let time = self.cluster.logs.transactions.commit_time(xid);
        Some(Replacement { kind, xid, time, old_file: None })
    }
}

impl Removal {
    fn as_replacement(&self, kind: ReplacementKind) -> Replacement {
        let xid = *self.xids.last().expect("a commit has its own xid");
        Replacement { kind, xid, time: self.time, old_file: Some(self.file) }
    }
}

fn newer(a: Replacement, b: Replacement) -> Replacement {
    if a.xid.precedes(b.xid) { b } else { a }
}
