//! Going through the commits in order, with each database's catalogs as they were at each change.

use std::{mem, sync::Arc};

use foldhash::{HashMap, HashSet};

use super::{
    commits::{Commit, CommitVisitor, each_commit},
    database::{ChangedTable, FollowedDatabase, QuietCluster, TableFilter},
    page_tuples::PageTuples,
    search::ChangeSearch,
    shortfalls::Shortfalls,
    tuple_change::TupleChange,
    tuples::{ChangedTuples, FoundTuple},
};
use crate::{
    base::types::{Locator, Lsn, Oid, Tid, printable},
    cluster::{Catalog, DdlChange, FileRole, TrackedDatabase},
    datadir::JobError,
    recovery::TupleFinder,
};

/// The pages of the catalogs get this share of `--memory`.
const CATALOG_SHARE: u64 = 16;

/// One thing that a transaction did.
pub enum ChangeEvent<'a> {
    /// A change, with its old and its new tuple unless the changes are only counted.
    Row(&'a Arc<ChangedTable>, &'a TupleChange<'a>, [Option<FoundTuple<'a>>; 2]),
    Truncate(&'a Arc<ChangedTable>, Lsn),
    Ddl(DdlChange),
    /// Some changes are unknown here, for this reason.
    Unknown(String),
    /// The transaction has no more events. One without any event does not have this one either.
    End,
}

impl<'a> ChangeEvent<'a> {
    /// The event of a change to a row.
    #[inline]
    pub(super) fn row(
        table: &'a Arc<ChangedTable>,
        tuples: &'a mut Option<ChangedTuples>,
        commit: &Commit,
        change: &'a TupleChange<'a>,
    ) -> Self {
        let found = tuples.as_mut().map_or([None, None], |tuples| tuples.find(commit, change));
        Self::Row(table, change, found)
    }
}

/// What receives the events of the chosen transactions.
pub type EventVisitor<'a> = &'a mut dyn FnMut(&Commit, ChangeEvent) -> Result<(), JobError>;

impl ChangeSearch<'_> {
    /// Passes the events of the chosen transactions to `visit`, in the order of the commits. Fails if
    /// `visit` fails, or if the options name a relation or a database that never existed.
    pub(super) fn walk(&self, visit: EventVisitor) -> Result<(), JobError> {
        let (past, options, input) = (&self.past, self.options, self.input);
        let needs_present =
            options.is_undo || !options.relations.is_empty() || input.dbname.is_some();
        let mut walk = CommitWalk {
            search: self,
            present: needs_present
                .then(|| QuietCluster::at(past, past.lsns.end_lsn))
                .transpose()?,
            databases: HashMap::default(),
            filter: TableFilter::new(options),
            tuples: (!options.is_summary).then(|| ChangedTuples::new(past, options.memory)),
            catalog_tuples: TupleFinder::new(past, options.memory / CATALOG_SHARE),
            pg_database_files: None,
            files: Vec::new(),
            touched: None,
            has_changes: false,
            has_events: false,
            was_chosen: true,
            shortfalls: Shortfalls::new(past, options, &input.journal),
            visit,
        };
        each_commit(past, &self.choice, input.progress, &mut walk)?;
        walk.finish()
    }
}

/// What the changes to a file mean.
#[derive(Clone)]
pub(super) enum FileUse {
    Table(Arc<ChangedTable>),
    Catalog(Oid),
    /// A catalog that may have names for values.
    Names,
    Ignored,
    Unknown,
}

/// The state of one pass over the commits.
pub(super) struct CommitWalk<'a> {
    pub search: &'a ChangeSearch<'a>,
    /// The cluster at the end of the WAL, if names or an undo script need it.
    present: Option<QuietCluster>,
    /// `None` for a database that is not wanted, or is not known.
    pub databases: HashMap<Oid, Option<FollowedDatabase>>,
    pub filter: TableFilter,
    /// `None` if the changes are only counted.
    pub tuples: Option<ChangedTuples<'a>>,
    pub catalog_tuples: TupleFinder<'a>,
    pg_database_files: Option<HashSet<Oid>>,
    /// The files that were met last. They are forgotten at each change to a catalog.
    pub files: Vec<(Locator, FileUse)>,
    /// The database whose catalogs have changes that have not been described.
    pub touched: Option<Oid>,
    /// Whether the current transaction has had a change, and whether it has had an event.
    has_changes: bool,
    has_events: bool,
    /// Whether the last commit that had a change was chosen.
    was_chosen: bool,
    pub shortfalls: Shortfalls<'a>,
    pub visit: EventVisitor<'a>,
}

impl CommitVisitor for CommitWalk<'_> {
    #[inline]
    fn change(&mut self, commit: &Commit, change: TupleChange) -> Result<(), JobError> {
        // A table is checked when a chosen commit looks up its file.
        if !mem::replace(&mut self.was_chosen, commit.is_chosen) && commit.is_chosen {
            self.files.clear();
        }
        let (is_row, database) = (change.old.or(change.new).is_some(), change.file.reldatabase);
        // TRUNCATE empties a file in place only if its transaction has created that file. VACUUM
        // empties a file without any other change.
        if !mem::replace(&mut self.has_changes, true) && !is_row {
            return Ok(());
        }
        let known = self.files.iter().position(|(file, _)| *file == change.file);
        // A database's catalogs are read at its first chosen commit.
        if known.is_none()
            && !commit.is_chosen
            && database.valid().is_some()
            && !self.databases.contains_key(&database)
        {
            return Ok(());
        }
        let nth = known.map_or_else(|| self.look_up(commit, change.file), Ok)?;
        if let FileUse::Table(table) = &self.files[nth].1
            && commit.is_chosen
            && !self.has_events
            && self.touched.is_none()
            && is_row
        {
            self.shortfalls.of_table(table)?;
            self.begin_events(commit)?;
        }
        match &self.files[nth].1 {
            &FileUse::Catalog(catalog) => self.catalog_change(commit, catalog, change),
            FileUse::Names => {
                self.forget_names(commit);
                Ok(())
            }
            FileUse::Ignored => Ok(()),
            _ if !commit.is_chosen => Ok(()),
            FileUse::Table(table) if self.has_events && self.touched.is_none() && is_row => {
                (self.visit)(commit, ChangeEvent::row(table, &mut self.tuples, commit, &change))
            }
            FileUse::Table(table) => {
                let table = table.clone();
                self.describe_ddl(commit)?;
                self.shortfalls.of_table(&table)?;
                if !is_row {
                    return self.truncate(commit, &table, change.lsn);
                }
                self.begin_events(commit)?;
                (self.visit)(commit, ChangeEvent::row(&table, &mut self.tuples, commit, &change))
            }
            FileUse::Unknown => match self.shortfalls.of_unknown_file(commit, change.file) {
                Some(cause) => self.emit(commit, ChangeEvent::Unknown(cause)),
                None => Ok(()),
            },
        }
    }

    fn end(&mut self, commit: &Commit) -> Result<(), JobError> {
        self.has_changes = false;
        self.describe_ddl(commit)?;
        if !self.search.options.xids.is_empty() && commit.is_chosen && !self.has_events {
            self.shortfalls.of_commit(commit);
        }
        if mem::take(&mut self.has_events) {
            (self.visit)(commit, ChangeEvent::End)
        } else {
            Ok(())
        }
    }

    fn image(&mut self, generation: u64, image: PageTuples) {
        if let Some(tuples) = &mut self.tuples {
            tuples.add_image(generation, image);
        }
    }

    fn expect(&mut self, old_tuples: &[(Locator, Tid)]) {
        self.tuples.iter().for_each(|tuples| tuples.expect(old_tuples));
    }
}

impl CommitWalk<'_> {
    const RECENT_FILES: usize = 32;

    /// Passes on an event of a chosen commit.
    pub fn emit(&mut self, commit: &Commit, event: ChangeEvent) -> Result<(), JobError> {
        self.begin_events(commit)?;
        (self.visit)(commit, event)
    }

    /// Before a transaction's first event, says whether some of its changes are unknown.
    fn begin_events(&mut self, commit: &Commit) -> Result<(), JobError> {
        if !mem::replace(&mut self.has_events, true)
            && let Some(cause) = self.shortfalls.of_commit(commit)
        {
            (self.visit)(commit, ChangeEvent::Unknown(cause))?;
        }
        Ok(())
    }

    /// Adds a file to `files`, and returns its position there.
    fn look_up(&mut self, commit: &Commit, file: Locator) -> Result<usize, JobError> {
        let past = &self.search.past;
        let file_use = if file.reldatabase.valid().is_none() {
            let is_listed = self.pg_database_files(commit)?.contains(&file.relfilenode);
            let mut followed = self.databases.values().flatten();
            match is_listed
                || followed.any(|one| one.catalogs.pg_database_files.contains(&file.relfilenode))
            {
                true => FileUse::Catalog(Catalog::DATABASE.oid),
                false => FileUse::Names,
            }
        } else {
            self.follow(commit, file.reldatabase)?;
            let (database, filter) = (self.databases.get_mut(&file.reldatabase), &mut self.filter);
            database.and_then(Option::as_mut).map_or(FileUse::Ignored, |database| {
                match database.catalogs.role_of(file) {
                    Some(FileRole::Table(oid)) if database.is_wanted(oid, filter) => {
                        database.table(oid, past).map_or(FileUse::Unknown, FileUse::Table)
                    }
                    Some(FileRole::Catalog(catalog)) => FileUse::Catalog(catalog),
                    Some(FileRole::Names) => FileUse::Names,
                    Some(_) => FileUse::Ignored,
                    None => FileUse::Unknown,
                }
            })
        };
        match &file_use {
            FileUse::Table(table) if commit.is_chosen => self.shortfalls.of_table(table)?,
            FileUse::Table(_) => {}
            _ => self.tuples.iter_mut().for_each(|tuples| tuples.forget(file)),
        }
        if self.files.len() >= Self::RECENT_FILES {
            self.files.clear();
        }
        self.files.push((file, file_use));
        Ok(self.files.len() - 1)
    }

    fn pg_database_files(&mut self, commit: &Commit) -> Result<&HashSet<Oid>, JobError> {
        if self.pg_database_files.is_none() {
            let cluster = QuietCluster::at(&self.search.past, commit.lsn)?;
            self.pg_database_files =
                Some(cluster.cluster.shared.pg_database.filenode.into_iter().collect());
        }
        Ok(self.pg_database_files.get_or_insert_default())
    }

    /// Reads a database's catalogs as they were just before `commit`, unless that has been done.
    fn follow(&mut self, commit: &Commit, oid: Oid) -> Result<(), JobError> {
        if self.databases.contains_key(&oid) {
            return Ok(());
        }
        let (input, first) = (self.search.input, QuietCluster::at(&self.search.past, commit.lsn)?);
        let is_named_in = |cluster: &QuietCluster| {
            input
                .databases(&cluster.cluster)
                .is_ok_and(|wanted| wanted.iter().any(|entry| entry.oid == oid))
        };
        let is_wanted =
            input.dbname.is_none() || is_named_in(&first) || self.present.iter().any(is_named_in);
        let track = |cluster: &QuietCluster| {
            cluster.track(cluster.cluster.database(oid).filter(|_| is_wanted)?, &input.journal)
        };
        let (catalogs, present) = (track(&first), self.present.as_ref().and_then(track));
        if is_wanted && catalogs.is_none() {
            self.shortfalls.of_unknown_database(oid);
        }
        self.databases
            .insert(oid, catalogs.map(|catalogs| FollowedDatabase::new(catalogs, present, first)));
        Ok(())
    }

    /// Checks the names that the user gave, and reports the named tables whose changes are not logged.
    fn finish(mut self) -> Result<(), JobError> {
        self.shortfalls.report_early();
        let (input, Some(present)) = (self.search.input, &self.present) else { return Ok(()) };
        let mut catalogs = self.databases.values().flatten().flat_map(|database| &database.present);
        if self.search.options.is_undo && catalogs.any(TrackedDatabase::has_unlogged_table) {
            input.journal.note("The database has unlogged tables. Their changes are not in the WAL, so the script does not undo them.");
        }
        let is_followed = self.databases.values().any(Option::is_some);
        let entries = input
            .databases(&present.cluster)
            .or_else(|error| if is_followed { Ok(Vec::new()) } else { Err(error) })?;
        for entry in entries
            .into_iter()
            .filter(|entry| entry.is_present && !self.search.options.relations.is_empty())
        {
            let followed = self.databases.remove(&entry.oid).flatten();
            let (earlier, catalogs) =
                followed.map_or((None, None), |one| (Some(one.catalogs), one.present));
            let catalogs = catalogs.or_else(|| present.track(entry, &Default::default()));
            for catalogs in catalogs.iter().chain(&earlier) {
                check_names(catalogs, &mut self.filter, &mut self.shortfalls)?;
            }
        }
        self.filter.unmatched().map_or(Ok(()), |name| {
            Err(JobError::NoSuchRelation {
                name: printable(name).into_owned(),
                advice: format!(
                    "{} lists the transactions with their tables.",
                    input.journal.command(&["changes", "--summary"])
                ),
            })
        })
    }
}

fn check_names(
    catalogs: &TrackedDatabase,
    filter: &mut TableFilter,
    shortfalls: &mut Shortfalls,
) -> Result<(), JobError> {
    let is_named = |oid: &Oid| catalogs.name_of(*oid).is_some_and(|name| filter.matches(&name));
    let named: Vec<_> =
        catalogs.relations().filter(is_named).filter_map(|oid| catalogs.definition(oid)).collect();
    shortfalls.of_named(&named)
}
