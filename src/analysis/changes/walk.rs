//! Going through the commits in order, with each database's catalogs as they were at each change.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{
    choice::CommitChoice,
    commits::{Commit, each_commit},
    database::{ChangedTable, FollowedDatabase, QuietCluster, TableFilter},
    logged::TupleChange,
    options::ChangesOptions,
    removed_rows,
    shortfalls::Shortfalls,
};
use crate::{
    base::{
        finding::Defect,
        types::{Locator, Lsn, LsnRange, Oid, printable},
    },
    cluster::{Catalog, CatalogEdit, DdlAction, DdlChange, FileRole, Input, TrackedDatabase},
    datadir::JobError,
    recovery::{TupleFinder, WalPast},
};

/// The pages of the catalogs get this share of `--memory`.
const CATALOG_SHARE: u64 = 16;

/// One thing that a transaction did.
pub enum ChangeEvent<'a> {
    Row(&'a Arc<ChangedTable>, TupleChange<'a>),
    Truncate(&'a Arc<ChangedTable>, Lsn),
    Ddl(DdlChange),
    /// Some changes are unknown here, for this reason.
    Unknown(String),
    /// The transaction has no more events. One without any event does not have this one either.
    End,
}

/// What receives the events of the chosen transactions.
pub type EventVisitor<'a> = &'a mut dyn FnMut(&Commit, ChangeEvent) -> Result<(), JobError>;

/// The chosen transactions of a cluster's WAL.
pub struct ChangeSearch<'a> {
    pub past: Arc<WalPast>,
    pub options: &'a ChangesOptions,
    pub(super) input: &'a Input<'a>,
    choice: CommitChoice<'a>,
}

impl<'a> ChangeSearch<'a> {
    /// Finds the transactions. Fails if the options choose a part of the WAL that `past` does not have.
    pub fn new(
        past: Arc<WalPast>,
        options: &'a ChangesOptions,
        input: &'a Input<'a>,
    ) -> Result<Self, JobError> {
        let (choice, shortfalls) =
            (CommitChoice::new(&past, options)?, Shortfalls::new(&past, options, &input.journal));
        shortfalls.check_range(choice.period)?;
        shortfalls.require_commits(&choice.uncommitted)?;
        Ok(Self { past, options, input, choice })
    }

    /// Whether an error has been reported, so that the changes may be incomplete.
    pub fn has_errors(&self) -> bool {
        self.input.journal.errors_reported() > 0
    }

    /// The same search, which from now on reports to `input`.
    pub fn with_input(self, input: &'a Input<'a>) -> Self {
        Self { input, ..self }
    }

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
            tuples: TupleFinder::new(past, options.memory / CATALOG_SHARE),
            pg_database_files: None,
            files: Vec::new(),
            touched: None,
            has_events: false,
            shortfalls: Shortfalls::new(past, options, &input.journal),
            visit,
        };
        let (mut has_changes, mut was_chosen) = (false, true);
        each_commit(past, &self.choice, input.progress, &mut |commit, change| {
            // A table is checked when a chosen commit looks up its file.
            if !std::mem::replace(&mut was_chosen, commit.is_chosen) && commit.is_chosen {
                walk.files.clear();
            }
            let is_first = !std::mem::replace(&mut has_changes, change.is_some());
            match change {
                // TRUNCATE empties a file in place only if its transaction has created that file. VACUUM
                // empties a file without any other change.
                Some(TupleChange { old: None, new: None, .. }) if is_first => Ok(()),
                Some(change) => walk.change(commit, change),
                None => walk.end(commit),
            }
        })?;
        walk.finish()
    }
}

/// What the changes to a file mean.
#[derive(Clone)]
enum FileUse {
    Table(Arc<ChangedTable>),
    Catalog(Oid),
    Ignored,
    Unknown,
}

struct CommitWalk<'a> {
    search: &'a ChangeSearch<'a>,
    /// The cluster at the end of the WAL, if names or an undo script need it.
    present: Option<QuietCluster>,
    /// `None` for a database that is not wanted, or is not known.
    databases: HashMap<Oid, Option<FollowedDatabase>>,
    filter: TableFilter,
    tuples: TupleFinder<'a>,
    pg_database_files: Option<HashSet<Oid>>,
    /// The files that were met last. They are forgotten at each change to a catalog.
    files: Vec<(Locator, FileUse)>,
    /// The database whose catalogs have changes that have not been described.
    touched: Option<Oid>,
    /// Whether the current transaction has had an event.
    has_events: bool,
    shortfalls: Shortfalls<'a>,
    visit: EventVisitor<'a>,
}

impl CommitWalk<'_> {
    const RECENT_FILES: usize = 32;

    fn emit(&mut self, commit: &Commit, event: ChangeEvent) -> Result<(), JobError> {
        if !std::mem::replace(&mut self.has_events, true)
            && let Some(cause) = self.shortfalls.of_commit(commit)
        {
            (self.visit)(commit, ChangeEvent::Unknown(cause))?;
        }
        (self.visit)(commit, event)
    }

    #[inline]
    fn change(&mut self, commit: &Commit, change: TupleChange) -> Result<(), JobError> {
        let known = self.files.iter().position(|(file, _)| *file == change.file);
        let database = change.file.reldatabase;
        // A database's catalogs are read at its first chosen commit.
        if known.is_none()
            && !commit.is_chosen
            && database.valid().is_some()
            && !self.databases.contains_key(&database)
        {
            return Ok(());
        }
        let nth = known.map_or_else(|| self.look_up(commit, change.file), Ok)?;
        match &self.files[nth].1 {
            &FileUse::Catalog(catalog) => self.catalog_change(commit, catalog, change),
            FileUse::Ignored => Ok(()),
            _ if !commit.is_chosen => Ok(()),
            FileUse::Table(table)
                if self.has_events
                    && self.touched.is_none()
                    && change.old.or(change.new).is_some() =>
            {
                (self.visit)(commit, ChangeEvent::Row(table, change))
            }
            FileUse::Table(table) => {
                let table = table.clone();
                self.describe_ddl(commit)?;
                self.shortfalls.of_table(&table)?;
                match change.old.or(change.new) {
                    Some(_) => self.emit(commit, ChangeEvent::Row(&table, change)),
                    None => self.truncate(commit, &table, change.lsn),
                }
            }
            FileUse::Unknown => match self.shortfalls.of_unknown_file(commit, change.file) {
                Some(cause) => self.emit(commit, ChangeEvent::Unknown(cause)),
                None => Ok(()),
            },
        }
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
                false => FileUse::Ignored,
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
                    Some(_) => FileUse::Ignored,
                    None => FileUse::Unknown,
                }
            })
        };
        if let FileUse::Table(table) = &file_use
            && commit.is_chosen
        {
            self.shortfalls.of_table(table)?;
        }
        self.files.truncate(if self.files.len() < Self::RECENT_FILES { usize::MAX } else { 0 });
        self.files.push((file, file_use));
        Ok(self.files.len() - 1)
    }

    fn pg_database_files(&mut self, commit: &Commit) -> Result<&HashSet<Oid>, JobError> {
        if self.pg_database_files.is_none() {
            let cluster = QuietCluster::at(&self.search.past, commit.lsn)?;
            self.pg_database_files =
                Some(cluster.0.shared.pg_database.filenode.into_iter().collect());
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
                .databases(&cluster.0)
                .is_ok_and(|wanted| wanted.iter().any(|entry| entry.oid == oid))
        };
        let is_wanted =
            input.dbname.is_none() || is_named_in(&first) || self.present.iter().any(is_named_in);
        let track = |cluster: &QuietCluster| {
            cluster.track(cluster.0.database(oid).filter(|_| is_wanted)?, &input.journal)
        };
        let (catalogs, present) = (track(&first), self.present.as_ref().and_then(track));
        if is_wanted && catalogs.is_none() {
            self.shortfalls.of_unknown_database(oid);
        }
        self.databases
            .insert(oid, catalogs.map(|catalogs| FollowedDatabase::new(catalogs, present, first)));
        Ok(())
    }

    fn catalog_change(
        &mut self,
        commit: &Commit,
        catalog: Oid,
        change: TupleChange,
    ) -> Result<(), JobError> {
        let lsns = LsnRange { start_lsn: change.lsn, end_lsn: commit.lsn };
        let mut find = |tid| self.tuples.find(change.file, tid, lsns).ok().flatten().map(Vec::from);
        let [old, new] = [change.old, change.new].map(|tid| tid.and_then(&mut find));
        let dialect = self.search.past.disk.dialect;
        let edit = CatalogEdit {
            catalog,
            lsn: change.lsn,
            old: old.as_deref(),
            new: new.as_deref(),
            dialect,
        };
        let is_whole =
            old.is_some() == change.old.is_some() && new.is_some() == change.new.is_some();
        let applied = match self.databases.get(&change.file.reldatabase) {
            Some(Some(_)) if is_whole => self.apply(commit, change.file.reldatabase, edit)?,
            Some(Some(_)) => self.apply(
                commit,
                change.file.reldatabase,
                CatalogEdit { old: edit.old.filter(|_| change.new.is_none()), ..edit },
            )?,
            _ => match DdlChange::of_database(edit) {
                Ok(Some(ddl)) if commit.is_chosen && is_whole && !self.filter.is_active() => {
                    let is_wanted = self
                        .search
                        .input
                        .dbname
                        .as_ref()
                        .is_none_or(|name| ddl.object.name.as_ref() == Some(name));
                    return if is_wanted {
                        self.emit(commit, ChangeEvent::Ddl(ddl))
                    } else {
                        Ok(())
                    };
                }
                described => described.map(drop),
            },
        };
        if !is_whole || applied.is_err() {
            self.shortfalls.of_catalog_row(commit, change.file, applied.err());
        }
        Ok(())
    }

    /// The inner error means that a tuple is not a row of its catalog.
    fn apply(
        &mut self,
        commit: &Commit,
        oid: Oid,
        edit: CatalogEdit,
    ) -> Result<Result<(), Defect>, JobError> {
        let (past, database) =
            (&self.search.past, self.databases.get_mut(&oid).and_then(Option::as_mut));
        let database = database.expect("its catalog's file was looked up");
        // A partition that is dropped or detached loses its parent first.
        if let Some(table) = database.catalogs.detached_by(edit) {
            database.is_wanted(table, &mut self.filter);
        }
        let truncated = database
            .catalogs
            .truncated_by(edit)
            .filter(|&table| commit.is_chosen && database.is_wanted(table, &mut self.filter));
        if let Some(table) = truncated.and_then(|table| database.table(table, past)) {
            self.describe_ddl(commit)?;
            self.shortfalls.of_table(&table)?;
            self.truncate(commit, &table, edit.lsn)?;
        }
        self.files.retain(|(_, file_use)| matches!(file_use, FileUse::Catalog(_)));
        self.touched = Some(oid);
        let database = self.databases.get_mut(&oid).and_then(Option::as_mut);
        Ok(database.expect("it was just there").catalogs.apply(edit))
    }

    fn truncate(
        &mut self,
        commit: &Commit,
        table: &Arc<ChangedTable>,
        lsn: Lsn,
    ) -> Result<(), JobError> {
        self.shortfalls.of_new_file(commit, &table.definition.identity);
        self.emit(commit, ChangeEvent::Truncate(table, lsn))?;
        if !self.search.options.is_undo || table.present.is_none() {
            return Ok(());
        }
        // The old file's tuples are those from before the record.
        let (file, before) = (table.definition.file, Lsn(lsn.0 - 1));
        let finding = removed_rows::visit(&self.search.past, &table.definition, lsn, &mut |tid| {
            (self.visit)(
                commit,
                ChangeEvent::Row(
                    table,
                    TupleChange { lsn: before, file, old: Some(tid), new: None, logged: None },
                ),
            )
        })?;
        finding.map_or(Ok(()), |finding| {
            let cause = format!(
                "{}: {}",
                finding.relation.qualified().unwrap_or_default(),
                finding.message
            );
            self.search.input.journal.report(finding);
            self.emit(commit, ChangeEvent::Unknown(cause))
        })
    }

    /// Emits what the changes to the catalogs since the last call mean.
    fn describe_ddl(&mut self, commit: &Commit) -> Result<(), JobError> {
        let Some(Some(database)) = self.touched.take().and_then(|oid| self.databases.get_mut(&oid))
        else {
            return Ok(());
        };
        let mut changes = database.catalogs.take_ddl();
        changes.retain(|ddl| {
            let is_named = self.filter.is_active()
                && ddl.table == ddl.object.oid
                && self.filter.matches(&ddl.object);
            database.named.extend(ddl.table.filter(|_| is_named));
            let is_wanted = ddl.table.map_or(!self.filter.is_active(), |table| {
                database.is_wanted(table, &mut self.filter)
            });
            if ddl.action == DdlAction::Drop {
                ddl.object.oid.into_iter().for_each(|oid| database.forget(oid));
            }
            if !commit.is_chosen {
                self.shortfalls.of_later_ddl(commit, ddl);
            }
            is_wanted && commit.is_chosen
        });
        changes.into_iter().try_for_each(|ddl| {
            self.shortfalls.of_ddl(commit, &ddl);
            self.emit(commit, ChangeEvent::Ddl(ddl))
        })
    }

    fn end(&mut self, commit: &Commit) -> Result<(), JobError> {
        self.describe_ddl(commit)?;
        if !self.search.options.xids.is_empty() && commit.is_chosen && !self.has_events {
            self.shortfalls.of_commit(commit);
        }
        if std::mem::take(&mut self.has_events) {
            (self.visit)(commit, ChangeEvent::End)
        } else {
            Ok(())
        }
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
            .databases(&present.0)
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
