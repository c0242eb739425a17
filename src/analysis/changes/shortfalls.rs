//! Says where the changes that are shown may not be all that the user asked for.

use foldhash::HashSet;

use super::{commits::Commit, database::ChangedTable, options::ChangesOptions};
use crate::{
    base::{
        finding::{Code, Defect, Finding, Journal, defect},
        types::{Identity, Locator, Oid, Quoted, TimestampTz, TypedTime, Xid},
    },
    cluster::{DdlAction, DdlChange, RelationKind, TableDefinition},
    datadir::{JobError, layout::database_path},
    format::wal::page::LONG_HEADER_LEN,
    recovery::{Target, WalPast},
    source::join,
};

/// Reports each shortfall once.
pub struct Shortfalls<'a> {
    past: &'a WalPast,
    options: &'a ChangesOptions,
    journal: &'a Journal,
    /// The database of a script's first table.
    database: Option<Identity>,
    tables: HashSet<(Option<String>, Option<Oid>)>,
    /// The tables whose old values no longer fit them.
    converted: HashSet<Option<Oid>>,
    /// The tables that a chosen transaction created. Nothing is lost if they are dropped again.
    created: HashSet<(Option<String>, Option<Oid>)>,
    unknown_files: HashSet<Locator>,
    /// The first transaction that may have begun before the WAL, how many there are, and the last.
    early: Option<(Xid, u64, Commit)>,
}

impl<'a> Shortfalls<'a> {
    /// Nothing is reported yet.
    pub fn new(past: &'a WalPast, options: &'a ChangesOptions, journal: &'a Journal) -> Self {
        let (database, tables, converted, created, unknown_files, early) = Default::default();
        Self { past, options, journal, database, tables, converted, created, unknown_files, early }
    }

    fn in_wal(&self, defect: Defect) -> Finding {
        let advice = format!(
            "Look for {} in the WAL archive or on a standby, and name their folder with --wal.",
            self.past.segments_before()
        );
        defect.in_file(self.past.wal.path_of(self.past.lsns.start_lsn)).with_next_step(advice)
    }

    fn in_file(&self, file: Locator, defect: Defect) -> Finding {
        let disk = &self.past.disk;
        let folder = database_path((file.reltablespace, file.reldatabase), disk.dialect);
        let finding =
            defect.in_file(disk.source.describe(&join(&folder, &file.relfilenode.to_string())));
        finding.with_next_step(Code::PageNotInWal.next_step())
    }

    /// Fails if the range is wholly outside the WAL, and reports an error if only its start is. `period`
    /// is the options' `since` and `until`.
    pub fn check_range(&self, [since, until]: [Option<TimestampTz>; 2]) -> Result<(), JobError> {
        let (past, ChangesOptions { start, end, .. }) = (self.past, self.options);
        let (earliest, is_from_initdb) =
            (past.times.map(|(earliest, _)| earliest), past.end_of_initdb.is_some());
        let time = |time| Target::Time(TypedTime::Dated(time));
        let outside = [
            ("--start", start.filter(|&start| start > past.lsns.end_lsn).map(Target::Lsn)),
            ("--end", end.filter(|&end| end < past.lsns.start_lsn).map(Target::Lsn)),
            ("--since", since.filter(|&since| Some(since) > earliest).map(time)),
            ("--until", until.filter(|&until| Some(until) < earliest).map(time)),
        ];
        for (option, target) in outside {
            target.map(|target| past.locate_for(option, &target)).transpose()?;
        }
        if start.zip(*end).is_some_and(|(start, end)| start > end)
            || since.zip(until).is_some_and(|(since, until)| since > until)
        {
            return Err(JobError::Unsuitable {
                name: "the range".into(),
                cause: "ends before it starts".into(),
                advice: "Swap its two ends.".into(),
            });
        }
        let is_early = start
            .is_some_and(|start| start.0 + (LONG_HEADER_LEN as u64) < past.lsns.start_lsn.0)
            || since.is_some_and(|since| earliest.is_none_or(|earliest| since < earliest));
        if is_early && !is_from_initdb {
            let defect = defect!(
                RowsMissing,
                "earlier changes are missing: the WAL covers only {}",
                past.reach()
            );
            self.journal.report(self.in_wal(defect));
        }
        if end.is_some_and(|end| end <= past.lsns.end_lsn) {
            return Ok(());
        }
        self.journal.report_all(past.damage_at_end.iter().cloned());
        if !past.is_joined && past.damage_at_end.is_empty() {
            let defect = defect!(
                WalNotReplayed,
                "the WAL ends at {}, before the moment that the files show, so later changes are missing",
                past.lsns.end_lsn
            );
            let advice = "Copy all of pg_wal too, or name the WAL archive with --wal.";
            self.journal
                .report(defect.in_file(past.wal.path_of(past.lsns.end_lsn)).with_next_step(advice));
        }
        Ok(())
    }

    /// Fails if a transaction that the user named has no commit in the WAL, unless it aborted.
    pub fn require_commits(&self, uncommitted: &[(Xid, bool)]) -> Result<(), JobError> {
        for &(xid, has_aborted) in uncommitted {
            match has_aborted {
                true => self
                    .journal
                    .note(format!("Transaction {xid} was rolled back, so it changed nothing.")),
                false => self.past.locate_for("--xid", &Target::After(xid)).map(drop)?,
            }
        }
        Ok(())
    }

    /// Notes a transaction that is shown. Returns why it may lack changes, if it may.
    pub fn of_commit(&mut self, commit: &Commit) -> Option<String> {
        let Commit { xid, .. } = *commit;
        self.past.may_predate_wal(xid).then_some(())?;
        let (first, count, _) = self.early.unwrap_or((xid, 0, *commit));
        self.early = Some((first, count + 1, *commit));
        Some(format!(
            "xid {xid} may have begun before the WAL, so its first changes may be missing"
        ))
    }

    /// Notes a table whose changes are shown. Fails if a script would be for two databases.
    pub fn of_table(&mut self, table: &ChangedTable) -> Result<(), JobError> {
        let TableDefinition { identity, file, .. } = &table.definition;
        let columns = table
            .schema
            .attributes
            .iter()
            .zip(table.present.iter().flat_map(|now| &now.attributes));
        let mut columns = columns.filter(|(_, now)| self.options.is_undo && !now.is_dropped);
        if let Some((_, now)) =
            columns.find(|(then, now)| !then.type_.text_means_the_same_in(&now.type_))
        {
            self.report_converted(
                identity,
                format!("the type of column {} has been altered since", Quoted(&now.name)),
            );
        }
        if !self.tables.insert((identity.database.clone(), identity.oid)) {
            return Ok(());
        }
        let name = identity.qualified().unwrap_or_default();
        let first = self.database.get_or_insert_with(|| identity.clone());
        if self.options.is_script && first.database != identity.database {
            return Err(JobError::Unsuitable {
                name: format!("{} and {name}", first.qualified().unwrap_or_default()),
                cause: "are in different databases, but a script can change only one".into(),
                advice: "Choose a database with -d, and run the command once for each.".into(),
            });
        }
        let report = |defect| self.journal.report(self.in_file(*file, defect).of(identity));
        if !table.definition.is_whole {
            report(defect!(
                CatalogRowMissing,
                "some of the table's columns are unknown, because rows of pg_attribute are lost"
            ));
        }
        for column in table.schema.shown().filter(|_| !self.options.is_summary) {
            let Some(cause) = column.type_.why_unknown() else { continue };
            let defect = defect!(TypeUnknown, "column {} has {cause}", Quoted(&column.name));
            self.journal.report(self.in_file(*file, defect).of(identity).with_next_step("Only a server that has this type can print its values. The other columns are correct."));
        }
        let was_created = self.created.contains(&(identity.database.clone(), identity.oid));
        if self.options.is_script && table.definition.kind == RelationKind::MaterializedView {
            self.journal.note(format!(
                "The script leaves out {name}. Run REFRESH MATERIALIZED VIEW afterwards."
            ));
        } else if self.options.is_undo && table.present.is_none() && !was_created {
            let defect = defect!(
                TableLeftOut,
                "the table has been dropped since, so the script leaves out its changes"
            );
            self.journal.report(self.in_file(*file, defect).of(identity).with_next_step(
                "To export its earlier rows, run the rows command with --at and --format sql.",
            ));
        }
        Ok(())
    }

    /// Notes DDL that is shown.
    pub fn of_ddl(&mut self, commit: &Commit, ddl: &DdlChange) {
        let key = (ddl.object.database.clone(), ddl.object.oid);
        if ddl.action == DdlAction::Create && ddl.kind == RelationKind::Table.name() {
            self.created.insert(key.clone());
        }
        if ddl.effect.has_new_file {
            self.of_new_file(commit, &ddl.object);
        }
        let loses_values = ddl.effect.drops_values || ddl.effect.converts_values;
        if self.options.is_undo && loses_values && !self.created.contains(&key) {
            let (name, before) =
                (ddl.object.qualified().unwrap_or_default(), format!("before:{}", commit.xid));
            let command = match ddl.kind == RelationKind::CompositeType.name() {
                true => format!("the rows command with --at {before}"),
                false => self.journal.command(&["rows", &name, "--at", &before, "--format", "sql"]),
            };
            let defect = defect!(
                RowsMissing,
                "the script cannot bring back the values that xid {} removed with {ddl}",
                commit.xid
            );
            self.journal.report(
                defect
                    .about(&ddl.object)
                    .with_next_step(format!("To export the table as it was, run {command}.")),
            );
        } else if self.options.is_script {
            self.journal.note("The script changes only rows. It has a comment for each piece of DDL, which you must deal with yourself.");
        }
    }

    /// Notes DDL of a transaction that is not shown.
    pub fn of_later_ddl(&mut self, commit: &Commit, ddl: &DdlChange) {
        let is_shown = || self.tables.contains(&(ddl.object.database.clone(), ddl.object.oid));
        if self.options.is_undo && ddl.effect.converts_values && is_shown() {
            self.report_converted(
                &ddl.object,
                format!("xid {} has converted its values since, with {ddl}", commit.xid),
            );
        }
    }

    fn report_converted(&mut self, table: &Identity, cause: String) {
        if self.converted.insert(table.oid) {
            let defect =
                defect!(RowsMissing, "the script's old values may be wrong for the table: {cause}");
            self.journal.report(defect.about(table).with_next_step(
                "Check that the old values still mean the same. If they do not, export them with the rows command and --at, and convert them with SQL.",
            ));
        }
    }

    /// Notes that a transaction gave a table a new file.
    pub fn of_new_file(&self, commit: &Commit, table: &Identity) {
        if self.past.may_be_minimal {
            let defect = defect!(
                RowsMissing,
                "rows may be missing: xid {} created, truncated or rewrote the table, and with wal_level = minimal its later changes to the table need not be in the WAL",
                commit.xid
            );
            self.journal.report(
                defect
                    .about(table)
                    .with_next_step("To read the table's rows, run the rows command with --at."),
            );
        }
    }

    /// Reports a file that no catalog row names. Returns the cause, the first time.
    pub fn of_unknown_file(&mut self, commit: &Commit, file: Locator) -> Option<String> {
        let defect = || {
            defect!(
                CatalogRowMissing,
                "xid {} changed rows in file {file}, but no catalog row names that file, so those changes are left out",
                commit.xid
            )
        };
        let defect = self.unknown_files.insert(file).then(defect)?;
        self.journal.report(self.in_file(file, defect.clone()));
        Some(defect.message().into())
    }

    /// Reports a database that `pg_database` does not list.
    pub fn of_unknown_database(&self, oid: Oid) {
        let defect = defect!(
            CatalogRowMissing,
            "the WAL has changes in database {oid}, but its catalogs are unknown, so those changes are left out"
        );
        self.journal.report(self.in_wal(defect));
    }

    /// Reports a change to a catalog whose tuples are unknown, or have a `defect`.
    pub fn of_catalog_row(&mut self, commit: &Commit, file: Locator, defect: Option<Defect>) {
        if self.unknown_files.insert(file) {
            let cause = defect
                .map_or("neither the WAL nor the disk has it".into(), |defect| defect.to_string());
            let defect = defect!(
                CatalogRowMissing,
                "some DDL may be missing: xid {} changed a row of this catalog, but {cause}",
                commit.xid
            );
            self.journal.report(self.in_file(file, defect));
        }
    }

    /// Checks the relations that the user named. Fails if none of them is a user's table.
    pub fn of_named(&mut self, named: &[TableDefinition]) -> Result<(), JobError> {
        let is_table = |table: &&TableDefinition| {
            table.identity.oid >= Some(Oid::FIRST_NORMAL)
                && matches!(
                    table.kind,
                    RelationKind::Table
                        | RelationKind::PartitionedTable
                        | RelationKind::MaterializedView
                )
        };
        for table in named.iter().filter(is_table).filter(|table| !table.is_logged) {
            let defect = defect!(
                RowsMissing,
                "the table is unlogged or temporary, so the WAL does not have its changes"
            );
            self.journal.report(
                self.in_file(table.file, defect)
                    .of(&table.identity)
                    .with_next_step("Only a dump can have its earlier rows."),
            );
        }
        match named.first().filter(|_| !named.iter().any(|table| is_table(&table)) && self.tables.is_empty()) {
            Some(other) => Err(JobError::Unsuitable {
                name: other.identity.qualified().unwrap_or_default(),
                cause: "is not a user's table, so it has no row changes to show".into(),
                advice: "Name a table. `pgstrata wal dump --relation` shows the records of any relation.".into(),
            }),
            None => Ok(()),
        }
    }

    /// Reports the transactions that may have begun before the WAL. Call it after the last commit.
    pub fn report_early(&self) {
        let Some((first, count, last)) = self.early else { return };
        let who = match count {
            1 => format!("xid {first}"),
            _ => format!("xid {first} and {} more", count - 1),
        };
        let defect = defect!(
            RowsMissing,
            "{who} may have begun before the WAL, so some of the first changes may be missing; the last such commit is at {}",
            last.lsn
        );
        let ChangesOptions { xids, start, since, is_script, .. } = self.options;
        // Without a start, the user asked only for what the WAL has.
        let is_asked_for = *is_script || !xids.is_empty() || start.is_some() || since.is_some();
        let finding = self.in_wal(defect);
        self.journal.report(if is_asked_for { finding } else { finding.downgraded() });
    }
}
