//! `pgstrata rows --output`: a file for each table, and with `--format sql` a restore script for each database.

use std::{
    collections::HashMap,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{CliSession, lost_rows};
use crate::{
    analysis::{
        restore::{self, LoadMode, RestoreOptions, RestorePlan},
        rows::{self, ExportPlanner, OnDamage, RowsOptions, RowsSummary, TableExport},
        schemas::SchemaOverrides,
    },
    base::{progress::Progress, types::Identity},
    cluster::{
        DatabaseEntry, Input, Relation, RelationKind, Selection, output_folder,
        saving::ExportFolder,
    },
    datadir::JobError,
    output::{
        json::{self, JsonRecord},
        restore::{LARGE_OBJECT_TABLES, OMISSION_ADVICE, RestoreScript, omissions_by_kind},
        rows::{ExportFormat, Exporter, database_file},
        text::{self, export::SavedTable},
    },
};

/// How many tables share one pass over the WAL. Each table may keep a few temporary files open.
const TABLES_AT_ONCE: usize = 256;

const RESTORE_FILE: &str = "restore";
const LARGE_OBJECTS_FILE: &str = "large_objects";

/// One run of `rows --output`.
pub struct FolderExport<'a> {
    pub session: &'a CliSession,
    pub input: &'a Input<'a>,
    pub selection: &'a Selection,
    pub options: &'a RowsOptions,
    pub overrides: &'a SchemaOverrides,
    pub exporter: Exporter,
    pub folder: &'a Path,
    /// Whether no table was named.
    pub is_whole: bool,
}

/// The summary of each file that was written, by its path.
type Summaries = HashMap<PathBuf, RowsSummary>;

impl<'a> FolderExport<'a> {
    /// Writes all the files, and prints what they hold.
    pub fn run(&self) -> anyhow::Result<()> {
        let Self { session, selection, folder, .. } = *self;
        let mut tables = rows::tables_to_export(selection);
        let planner =
            ExportPlanner::new(selection, &tables, self.overrides, self.options, self.input)?;
        output_folder::prepare(
            folder,
            selection.cluster.as_ref(),
            session.options.wal.iter().cloned(),
        )?;
        let mut plans = self.restore_plans(&tables)?;
        if self.exporter.is_data_only {
            let planned = plans.iter().flat_map(|(_, plan)| &plan.tables);
            for (unloaded, _) in planned.filter(|(_, mode)| *mode == LoadMode::NotLoaded) {
                tables.retain(|table| !Arc::ptr_eq(table, unloaded));
            }
        }
        let scripts = plans.iter().filter(|_| self.is_whole).flat_map(|(database, plan)| {
            let names = [RESTORE_FILE]
                .into_iter()
                .chain(plan.large_objects.is_some().then_some(LARGE_OBJECTS_FILE));
            names.map(|name| database_file(database, name, folder))
        });
        let files = ExportFolder::open(
            folder,
            tables.iter().map(|table| self.path_of(table)).chain(scripts),
        )?;

        // Tables may be exported into one folder one after another.
        for (database, _) in plans.extract_if(.., |(database, _)| {
            files.is_taken(&database_file(database, RESTORE_FILE, folder))
        }) {
            let script = database_file(database, RESTORE_FILE, folder);
            self.input.journal.note(format!(
                "{} is from an earlier export, and does not load these tables. Run their own scripts, or export all the tables at once into an empty folder.",
                script.display()
            ));
        }

        let by_pattern =
            self.is_whole || selection.relations.iter().any(|selected| selected.by_pattern);
        let mut summaries = self.save_tables(&tables, &planner, by_pattern, &files)?;
        if by_pattern {
            planner.report_unseen_tables()?;
        }
        for (database, plan) in &plans {
            self.save_script(database, plan, &mut summaries, &files)?;
        }
        files.finish()?;
        self.note_other_objects(plans.is_empty());
        Ok(self.print(&tables, &plans, &summaries)?)
    }

    fn path_of(&self, table: &Relation) -> PathBuf {
        self.exporter.file_for(table, self.folder)
    }

    /// The plan for each database that has something to restore.
    fn restore_plans(
        &self,
        tables: &[Arc<Relation>],
    ) -> Result<Vec<(&'a DatabaseEntry, RestorePlan)>, JobError> {
        let options = RestoreOptions {
            is_whole: self.is_whole,
            is_data_only: self.exporter.is_data_only,
            has_own_shape: self.options.has_own_shape()
                && !self.exporter.with_ctid
                && self.overrides.columns.is_none(),
            keeps_not_null: self.options.on_damage != OnDamage::Null,
        };
        let is_sql = self.exporter.format == ExportFormat::Sql && !self.exporter.is_json;
        let mut plans = Vec::new();
        for database in self.selection.databases.iter().filter(|_| is_sql) {
            let Some(entry) = database.entry.as_ref().filter(|entry| entry.is_present) else {
                continue;
            };
            let own: Vec<_> = tables
                .iter()
                .filter(|table| table.database_oid == database.oid())
                .cloned()
                .collect();
            if own.is_empty() && (!self.is_whole || entry.is_template0()) {
                continue;
            }
            let plan = restore::plan(self.selection, database, own, options, self.input)?;
            if !plan.is_empty() || self.input.dbname.is_some() {
                plans.push((entry, plan));
            }
        }
        Ok(plans)
    }

    fn save_tables(
        &self,
        tables: &[Arc<Relation>],
        planner: &ExportPlanner,
        by_pattern: bool,
        files: &ExportFolder,
    ) -> Result<Summaries, JobError> {
        let (Self { exporter, options, folder, .. }, progress) = (self, &self.session.progress);
        let save = |job: &TableExport, progress: &dyn Progress| {
            let path = exporter.file_for(&job.relation, folder);
            exporter.save(job, options, progress, files, &path).map(|summary| (path, summary))
        };
        let lens: Vec<_> = tables.iter().map(rows::len_to_read).collect();
        let (mut summaries, mut done) = (Summaries::new(), 0);
        for (batch, own_lens) in tables.chunks(TABLES_AT_ONCE).zip(lens.chunks(TABLES_AT_ONCE)) {
            let mut jobs = match tables {
                [only] if !by_pattern => vec![planner.plan(only)?],
                _ => planner.plan_each(batch)?,
            };
            planner.prepare(&mut jobs)?;
            // Preparing may have had a stage of its own.
            progress.begin("Exporting", lens.iter().sum());
            progress.advance(done);
            summaries.extend(rows::run_each(jobs, self.session.options.memory.0, progress, &save)?);
            done += own_lens.iter().sum::<u64>();
        }
        Ok(summaries)
    }

    /// Saves the rows of the two catalogs that hold large objects, and returns the summary of the first.
    fn save_large_objects(
        &self,
        catalogs: &[Arc<Relation>; 2],
        path: &Path,
        files: &ExportFolder,
    ) -> Result<RowsSummary, JobError> {
        let options = LARGE_OBJECT_TABLES.map(|(.., columns)| RowsOptions {
            select: columns.iter().map(|&column| column.into()).collect(),
            ..RowsOptions::default()
        });
        let (overrides, mut jobs) = (SchemaOverrides::default(), Vec::new());
        for (catalog, options) in catalogs.iter().zip(&options) {
            let planner =
                ExportPlanner::new(self.selection, catalogs, &overrides, options, self.input)?;
            jobs.push((planner.plan(catalog)?, options));
        }
        self.exporter.save_large_objects(&jobs, &self.session.progress, files, path)
    }

    fn save_script(
        &self,
        database: &DatabaseEntry,
        plan: &RestorePlan,
        summaries: &mut Summaries,
        files: &ExportFolder,
    ) -> Result<(), JobError> {
        let objects_path = database_file(database, LARGE_OBJECTS_FILE, self.folder);
        if let Some(catalogs) = &plan.large_objects {
            summaries.insert(
                objects_path.clone(),
                self.save_large_objects(catalogs, &objects_path, files)?,
            );
        }
        let saved = |(table, _): &(Arc<Relation>, _)| {
            summaries
                .get_key_value(&self.path_of(table))
                .map(|(path, summary)| (&**path, summary.complete))
        };
        let script = RestoreScript {
            database,
            plan,
            is_data_only: self.exporter.is_data_only,
            files: plan.tables.iter().map(saved).collect(),
            large_objects: plan.large_objects.is_some().then_some(&*objects_path),
        };
        files.save(&database_file(database, RESTORE_FILE, self.folder), |file| {
            let mut out = BufWriter::new(file);
            script.write(&mut out).and_then(|()| out.flush())
        })
    }

    /// Says that files of rows alone are not the whole database.
    fn note_other_objects(&self, has_no_script: bool) {
        let is_other = |relation: &Arc<Relation>| {
            !relation.is_system()
                && matches!(relation.kind, Some(RelationKind::Sequence | RelationKind::Index))
        };
        if self.is_whole
            && has_no_script
            && self
                .selection
                .databases
                .iter()
                .any(|database| database.relations.iter().any(is_other))
        {
            self.input.journal.note("These files have only the rows of tables. With --format sql, a restore script also makes sequences, keys, indexes and large objects.");
        }
    }

    fn print(
        &self,
        tables: &[Arc<Relation>],
        plans: &[(&DatabaseEntry, RestorePlan)],
        summaries: &Summaries,
    ) -> std::io::Result<()> {
        let session = self.session;
        let paths: Vec<_> = tables.iter().map(|table| self.path_of(table)).collect();
        if session.is_json() {
            session.print(|out| {
                json::write(
                    out,
                    paths
                        .iter()
                        .filter_map(|path| summaries.get(path))
                        .map(JsonRecord::RowsSummary),
                )
            })?;
        }
        let lost = lost_rows::print(self.selection, session)?;
        if session.is_json() {
            return Ok(());
        }
        let lost_in = |table: &Arc<Relation>| {
            let count = |leaf: &Identity| lost.get(&(leaf.database.clone(), leaf.oid));
            rows::leaf_tables(table).iter().filter_map(|leaf| count(&leaf.identity)).sum()
        };
        let of_tables =
            tables.iter().zip(paths).map(|(table, path)| (path, table.label(), lost_in(table)));
        let with_objects = plans.iter().filter(|(_, plan)| plan.large_objects.is_some());
        let of_objects = with_objects.map(|(database, _)| {
            (database_file(database, LARGE_OBJECTS_FILE, self.folder), String::new(), 0)
        });
        let saved: Vec<_> = of_tables
            .chain(of_objects)
            .map(|(path, label, lost_rows)| {
                let summary = summaries.get(&path);
                let (written, damaged) = summary.map_or((0, 0), |summary| {
                    self.exporter.written_and_left_out(summary, self.options)
                });
                SavedTable {
                    name: summary
                        .map_or(format!("no file for {label}"), |_| path.display().to_string()),
                    written,
                    lost: lost_rows + damaged,
                    is_complete: summary.is_some_and(|summary| summary.complete),
                }
            })
            .collect();
        let scripts: Vec<_> = plans
            .iter()
            .map(|(database, _)| database_file(database, RESTORE_FILE, self.folder))
            .collect();
        session.print(|out| text::export::write(out, &saved, &scripts))?;
        for ((_, plan), script) in
            plans.iter().zip(&scripts).filter(|((_, plan), _)| !plan.omissions.is_empty())
        {
            text::export::write_omissions(
                &mut anstream::stderr(),
                script,
                &omissions_by_kind(plan),
                OMISSION_ADVICE,
            )
            .ok();
        }
        Ok(())
    }
}
