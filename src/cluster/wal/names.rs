//! From the file numbers in WAL to relations. Today's catalogs are asked first; the past is searched
//! only when they do not know a file, since that takes a pass over all the WAL.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    iter,
    ops::ControlFlow,
    sync::{Arc, OnceLock},
};

use super::catalog_history::FormerCatalogs;
use crate::{
    base::{
        progress::Progress,
        types::{DatabaseKey, Identity, Locator, LsnRange, Oid, Quoted, printable},
    },
    cluster::{Cluster, Database, Kind, Relation, catalog::MAX_ANCESTORS, select::Pattern},
    datadir::JobError,
    format::wal::record::Record,
    wal::{Wal, WalCoverage},
};

/// One more is needed each time that a pass finds where a catalog has moved to.
const MOST_PASSES: usize = 3;

/// An index of a TOAST table is the furthest from its table.
const MOST_OWNERS: usize = 2;

#[derive(Clone, Debug, Default)]
pub struct Named {
    pub identity: Identity,
    pub kind: Option<Kind>,
    /// Whether today's catalogs lack it. `None` without them.
    pub is_dropped: Option<bool>,
}

/// The files of some relations. A filenode is unique only within its tablespace.
#[derive(Default)]
pub struct FileSet {
    /// The tablespace is zero where it is the database's default, which can change.
    wanted: HashSet<Locator>,
    /// All the files that are known to be in some other tablespace.
    placed: HashSet<Locator>,
}

impl FileSet {
    pub fn extend(&mut self, other: Self) {
        self.wanted.extend(other.wanted);
        self.placed.extend(other.placed);
    }

    pub fn contains(&self, file: Locator) -> bool {
        self.wanted.contains(&file)
            || self.wanted.contains(&file.in_default_tablespace()) && !self.placed.contains(&file)
    }
}

pub struct Names {
    databases: Vec<Database>,
    database_names: HashMap<Oid, Option<String>>,
    by_locator: HashMap<Locator, Arc<Relation>>,
    /// By filenode, only what `initdb` made.
    system_files: HashMap<DatabaseKey, Arc<Relation>>,
    by_oid: HashMap<DatabaseKey, Arc<Relation>>,
    /// A database whose catalogs were read.
    witness: Option<Oid>,
    former: OnceLock<FormerCatalogs>,
    searches_wal: bool,
    knows_every_database: bool,
}

impl Names {
    pub fn new(cluster: Option<&Cluster>, searches_wal: bool) -> Self {
        let entries = || cluster.iter().flat_map(|cluster| &cluster.shared.databases);
        let present: Vec<_> = entries().filter(|entry| entry.is_present).collect();
        let databases: Vec<_> =
            cluster.map_or_else(Vec::new, |cluster| Database::read_all(cluster, &present));
        let index = |number: fn(&Relation) -> Option<Oid>| {
            let all = databases.iter().flat_map(|database| &database.relations);
            let named = all.filter(|relation| relation.identity.oid.is_some());
            named
                .filter_map(|relation| {
                    Some((
                        (relation.database_oid.unwrap_or_default(), number(relation)?),
                        relation.clone(),
                    ))
                })
                .collect()
        };
        Self {
            database_names: entries().map(|entry| (entry.oid, entry.name.clone())).collect(),
            by_locator: (databases.iter().flat_map(|database| &database.relations))
                .filter_map(|relation| {
                    Some((relation.identity.oid.and(relation.locator())?, relation.clone()))
                })
                .collect(),
            system_files: index(|relation| {
                relation.filenode.filter(|&file| file < Oid::FIRST_NORMAL)
            }),
            by_oid: index(|relation| relation.identity.oid),
            witness: databases
                .iter()
                .filter(|database| database.is_complete)
                .find_map(Database::oid),
            databases,
            former: OnceLock::new(),
            searches_wal,
            knows_every_database: cluster.is_none_or(|cluster| cluster.shared.knows_every_database),
        }
    }

    pub fn has_catalogs(&self) -> bool {
        !self.by_oid.is_empty()
    }

    /// Does now what the first unknown file would set off.
    pub fn search(&self, wal: &Wal, progress: &dyn Progress) {
        self.former(wal, progress);
    }

    fn former(&self, wal: &Wal, progress: &dyn Progress) -> &FormerCatalogs {
        self.former.get_or_init(|| {
            let mut former = FormerCatalogs::default();
            self.databases.iter().for_each(|database| former.read_disk(database));
            if self.searches_wal {
                progress.begin("Looking for names", wal.len_within(wal.extent()));
                learn(&mut former, wal, wal.extent(), progress);
            }
            former
        })
    }

    /// Learns from WAL that was written after the search.
    pub fn catch_up(&mut self, wal: &Wal, range: LsnRange) {
        if let Some(former) = self.former.get_mut().filter(|_| self.searches_wal) {
            learn(former, wal, range, &());
        }
    }

    /// What `initdb` made has the same numbers in every database, so one can speak for another.
    fn today<'a>(
        &self,
        index: &'a HashMap<DatabaseKey, Arc<Relation>>,
        key: DatabaseKey,
    ) -> Option<&'a Relation> {
        let by_witness =
            || index.get(&(self.witness.filter(|_| key.1 < Oid::FIRST_NORMAL)?, key.1));
        index.get(&key).or_else(by_witness).map(|relation| &**relation)
    }

    fn owner_today(&self, file: Locator) -> Option<&Relation> {
        let own = self.by_locator.get(&file).map(|relation| &**relation);
        own.or_else(|| self.today(&self.system_files, (file.reldatabase, file.relfilenode)))
    }

    /// The relation that a file is or was of.
    pub fn relation_of(&self, locator: Locator, wal: &Wal) -> Option<Oid> {
        match self.owner_today(locator) {
            Some(relation) => relation.identity.oid,
            None => self.former(wal, &()).relation_of(locator),
        }
    }

    pub fn knows_today(&self, locator: Locator) -> bool {
        self.owner_today(locator).is_some()
    }

    /// The table that an index or a TOAST table belongs to, or else the relation itself.
    pub fn table_of(&self, (database, oid): DatabaseKey) -> Oid {
        let owner = |&oid: &Oid| match self.today(&self.by_oid, (database, oid)) {
            Some(relation) => relation
                .parent
                .as_ref()?
                .oid
                .filter(|_| matches!(relation.kind, Some(Kind::Index | Kind::Toast))),
            None => self.former.get()?.owner_of((database, oid)),
        };
        iter::successors(Some(oid), owner).take(MOST_OWNERS + 1).last().unwrap_or(oid)
    }

    /// Without an OID, only the database can be named.
    pub fn describe(&self, database: Oid, oid: Option<Oid>) -> Named {
        let today = oid.and_then(|oid| self.today(&self.by_oid, (database, oid)));
        let former = || {
            self.former
                .get()?
                .describe((database, oid?))
                .map(|(identity, kind)| (identity, Some(kind)))
        };
        let (identity, kind) = today
            .map(|relation| (relation.identity.clone(), relation.kind))
            .or_else(former)
            .unwrap_or_default();
        // A relation that is newer than the last checkpoint is not in the files yet either.
        let is_settled =
            || self.by_oid.values().next().is_some_and(|any| !any.trust().may_yet_change());
        let is_read =
            |read: &Database| read.oid().unwrap_or_default() == database && read.is_complete;
        let is_gone = || {
            self.databases.iter().any(is_read)
                || self.knows_every_database && !self.database_names.contains_key(&database)
        };
        let is_dropped = match today {
            Some(_)
                if database.valid().is_none() || self.database_names.contains_key(&database) =>
            {
                Some(false)
            }
            _ => (oid.is_some() && is_settled() && is_gone()).then_some(true),
        };
        Named {
            identity: Identity { database: self.database_name(database), oid, ..identity },
            kind,
            is_dropped,
        }
    }

    fn database_name(&self, database: Oid) -> Option<String> {
        let former =
            || Some(self.former.get()?.databases().find(|&(oid, _)| oid == database)?.1.to_owned());
        self.database_names.get(&database).cloned().flatten().or_else(former)
    }

    pub fn find_database(
        &self,
        wanted: &str,
        wal: &Wal,
        progress: &dyn Progress,
    ) -> Result<Oid, JobError> {
        let is_it = |name: &str| name == wanted || Quoted(name).to_string() == wanted;
        let today = self.database_names.iter().find(|(_, name)| name.as_deref().is_some_and(is_it));
        let former = || {
            Some(self.former(wal, progress).databases().filter(|(_, name)| is_it(name)).max()?.0)
        };
        today.map(|(&oid, _)| oid).or(wanted.parse().ok().map(Oid)).or_else(former).ok_or_else(|| JobError::NoSuchDatabase {
            name: Quoted(wanted).to_string(),
            advice: "`pgstrata info` lists the databases. An OID works where the WAL has no name for it.".into(),
        })
    }

    /// All the files, past and present, of the relations that `text` names, and of their partitions.
    pub fn find_files(
        &self,
        text: &str,
        wal: &Wal,
        progress: &dyn Progress,
    ) -> Result<FileSet, JobError> {
        if let Ok(locator) = text.parse::<Locator>() {
            return Ok(FileSet { wanted: [locator].into(), ..FileSet::default() });
        }
        let former = self.former(wal, progress);
        let lineage = |file: Locator| {
            let (own, reldatabase) = (self.relation_of(file, wal), file.reldatabase);
            let partitioned = |oid: &Oid| {
                let parent = former.parent_of((reldatabase, *oid))?;
                Some(parent).filter(|&parent| {
                    self.describe(reldatabase, Some(parent)).kind == Some(Kind::PartitionedTable)
                })
            };
            iter::successors(own, partitioned)
                .take(MAX_ANCESTORS)
                .map(|oid| self.describe(reldatabase, Some(oid)).identity)
                .collect::<Vec<_>>()
        };
        let matching = |test: &dyn Fn(&Identity, Oid) -> bool| {
            let found: HashSet<_> = former
                .files()
                .filter(|&file| {
                    lineage(file).iter().any(|identity| test(identity, file.reldatabase))
                })
                .collect();
            (!found.is_empty()).then_some(found)
        };
        let number = text.parse().ok().map(Oid);
        let by_oid = || matching(&|identity, _| identity.oid == number);
        let by_name = || {
            Pattern::readings(text)
                .iter()
                .find_map(|pattern| matching(&|identity, _| pattern.matches(identity)))
        };
        // The WAL may have a newer name than the catalogs on disk.
        let by_new_name = || {
            let renamed = |pattern: &Pattern, identity: &Identity, database| {
                identity
                    .oid
                    .and_then(|oid| former.describe((database, oid)))
                    .is_some_and(|(newest, _)| pattern.matches(&newest))
            };
            Pattern::readings(text).iter().find_map(|pattern| {
                matching(&|identity, database| renamed(pattern, identity, database))
            })
        };
        let by_file = || {
            Some(
                former
                    .files()
                    .filter(|file| Some(file.relfilenode) == number)
                    .collect::<HashSet<_>>(),
            )
            .filter(|found| !found.is_empty())
        };
        let found = by_oid().or_else(by_name).or_else(by_new_name).or_else(by_file);
        let placed =
            || former.files().filter(|file| file.reltablespace.valid().is_some()).collect();
        found.map(|wanted| FileSet { wanted, placed: placed() }).ok_or_else(|| JobError::NoSuchRelation {
            name: printable(text).into_owned(),
            advice: "`pgstrata wal stats --by relation` lists those in the WAL. TABLESPACE/DATABASE/FILE works without a name.".into(),
        })
    }
}

pub(super) fn learn(
    former: &mut FormerCatalogs,
    wal: &Wal,
    range: LsnRange,
    progress: &dyn Progress,
) {
    for _ in 0..MOST_PASSES {
        let moved = former.moved_catalogs();
        let is_wanted = |record: &Record| FormerCatalogs::can_learn_from(record, &moved);
        let ControlFlow::Continue(()) = wal.each_in_order::<Infallible>(
            range,
            &mut WalCoverage::default(),
            progress,
            is_wanted,
            |record| {
                former.learn_from(record);
                ControlFlow::Continue(())
            },
        );
        if former.moved_catalogs().len() == moved.len() {
            break;
        }
    }
}
