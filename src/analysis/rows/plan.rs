//! From what was selected to jobs: which tables, with which partitions and columns.

use std::{collections::HashSet, sync::Arc};

use super::{RowsOptions, SourceTable, TableExport, from_wal, old_versions};
use crate::{
    access::shared::rows::{Schema, Wanted},
    analysis::{
        schemas::{Overrides, Schemas, table_method_of},
        unreplayed,
    },
    base::{
        finding::{Severity, defect},
        types::{Count, Fork, Quoted},
    },
    cluster::{
        ForkFiles, Input, Kind, Persistence, Relation, Selected, Selection, wal::Replacements,
    },
    datadir::JobError,
};

/// Without room to spool them, each costs a pass over a compressed archive.
const MAX_STREAMED_TABLES: usize = 16;

/// The tables among what was selected. A partition that goes with its parent is left out, and so
/// is a temporary table that was not named.
pub fn tables(selection: &Selection) -> Vec<Arc<Relation>> {
    let is_table = |selected: &&Selected| {
        let Selected { relation, by_pattern, .. } = selected;
        !by_pattern
            || !relation.is_system()
                && relation.persistence != Some(Persistence::Temporary)
                && matches!(
                    relation.kind,
                    Some(Kind::Table | Kind::PartitionedTable | Kind::MaterializedView)
                )
    };
    let mut tables: Vec<_> = selection
        .relations
        .iter()
        .filter(is_table)
        .map(|selected| selected.relation.clone())
        .collect();
    let chosen: HashSet<_> =
        tables.iter().map(|table| (table.database_oid, table.identity.oid)).collect();
    let mut seen = HashSet::new();
    tables.retain(|table| {
        let parent = table.parent.as_ref().filter(|_| table.kind != Some(Kind::Toast));
        seen.insert(Arc::as_ptr(table))
            && parent.is_none_or(|parent| !chosen.contains(&(table.database_oid, parent.oid)))
    });
    tables
}

fn leaves(table: &Arc<Relation>) -> Vec<Arc<Relation>> {
    match table.kind {
        Some(Kind::PartitionedTable) => {
            let is_partition = |child: &&Arc<Relation>| {
                !matches!(child.kind, Some(Kind::Index | Kind::PartitionedIndex | Kind::Toast))
            };
            table.children.iter().filter(is_partition).flat_map(leaves).collect()
        }
        _ => vec![table.clone()],
    }
}

/// What the jobs of one command share.
pub struct Planner<'a> {
    selection: &'a Selection,
    options: &'a RowsOptions,
    input: &'a Input<'a>,
    schemas: Schemas<'a>,
    /// Only where old versions are wanted.
    replacements: Option<Replacements<'a>>,
    /// The databases with an error in their catalogs. `None` stands for the whole cluster.
    damaged: HashSet<Option<String>>,
}

impl<'a> Planner<'a> {
    pub fn new(
        selection: &'a Selection,
        tables: &[Arc<Relation>],
        overrides: &'a Overrides,
        options: &'a RowsOptions,
        input: &'a Input<'a>,
    ) -> Result<Self, JobError> {
        selection.require_links(false);
        let all: Vec<_> = tables.iter().flat_map(leaves).chain(tables.iter().cloned()).collect();
        let schemas = Schemas::read(selection, all.iter().map(|relation| &**relation), overrides);
        let replacements = match options.wanted {
            Wanted::Deleted(_) | Wanted::AsOf(_) => {
                Replacements::read(selection, &options.wal, input)?
            }
            Wanted::Visible | Wanted::All => None,
        };
        let errors = input
            .journal
            .findings()
            .into_iter()
            .filter(|finding| finding.severity == Severity::Error);
        let damaged = errors.map(|finding| finding.relation.database).collect();
        Ok(Self { selection, options, input, schemas, replacements, damaged })
    }

    /// For an export of all the tables that match something: reports where some may be unseen.
    pub fn report_unseen_tables(&self) -> Result<(), JobError> {
        let Some(cluster) = &self.selection.cluster else { return Ok(()) };
        let (source, journal) = (&cluster.storage.source, &self.input.journal);
        // Nobody can connect to template0.
        let absent = self.input.databases(cluster)?.into_iter();
        for entry in
            absent.filter(|entry| !entry.is_present && entry.name.as_deref() != Some("template0"))
        {
            let defect = defect!(
                TableLeftOut,
                "database {} has no files here, so its tables are left out",
                entry.label()
            );
            let advice = "Copy this folder too, or choose one database with -d.";
            journal.report(defect.in_file(source.describe(&entry.path)).with_next_step(advice));
        }
        let pg_database = Some(&cluster.shared.pg_database).filter(|_| self.input.dbname.is_none());
        journal.report_all(unreplayed::list_of_tables(pg_database, &self.selection.databases));
        Ok(())
    }

    pub fn plan(&self, relation: &Arc<Relation>) -> Result<TableExport<'a>, JobError> {
        let (schemas, options, errors) =
            (&self.schemas, self.options, self.input.journal.errors_reported());
        let is_partitioned = relation.kind == Some(Kind::PartitionedTable);
        let mut methods = Vec::new();
        for leaf in leaves(relation) {
            match table_method_of(&leaf).and_then(|method| {
                leaf.has_fork(Fork::Main).then_some(method).ok_or_else(|| leaf.absence_error())
            }) {
                Ok(method) => methods.push((leaf, method)),
                Err(error) if is_partitioned => leave_out(&leaf, &error),
                Err(error) => return Err(error),
            }
        }
        let mut schema = schemas.of(relation)?;
        if !options.select.is_empty() {
            schema.shown = options
                .select
                .iter()
                .map(|name| column_named(name, &schema, relation))
                .collect::<Result<_, _>>()?;
            let mut seen = HashSet::new();
            schema.shown.retain(|&nth| seen.insert(nth));
        }
        let leaf = |(relation, method): (Arc<Relation>, _)| {
            let mut own = schemas.of(&relation)?;
            // A partition may have its columns in another order.
            let shown =
                schema.shown().map(|attribute| column_named(&attribute.name, &own, &relation));
            own.shown = if is_partitioned {
                shown.collect::<Result<_, _>>()?
            } else {
                schema.shown.clone()
            };
            own.toast.iter_mut().for_each(|toast| toast.carves = options.carves);
            Ok(SourceTable { relation, method, schema: own, logged: None })
        };
        let mut leaves = Vec::new();
        for (partition, method) in methods {
            match leaf((partition.clone(), method)) {
                Ok(leaf) => leaves.push(leaf),
                Err(error) if is_partitioned => leave_out(&partition, &error),
                Err(error) => return Err(error),
            }
        }
        let database = self.selection.database_for_columns(relation.database_oid);
        let mut job = TableExport {
            relation: relation.clone(),
            schema,
            leaves,
            wal: None,
            database,
            has_error: false,
        };
        job.warn(options);
        if let Some(replacements) = &self.replacements {
            job.leaves.iter().for_each(|leaf| {
                old_versions::report_replacements(&leaf.relation, replacements, options)
            });
        }
        job.has_error = self.input.journal.errors_reported() > errors
            || self.damaged.contains(&None)
            || self.damaged.contains(&relation.identity.database);
        Ok(job)
    }

    /// The same for several. One that cannot be exported is reported, and the others go on.
    pub fn plan_each(&self, tables: &[Arc<Relation>]) -> Result<Vec<TableExport<'a>>, JobError> {
        let mut jobs = Vec::new();
        for table in tables {
            match self.plan(table) {
                Err(error @ JobError::Unsuitable { .. }) => leave_out(table, &error),
                job => jobs.push(job?),
            }
        }
        Ok(jobs)
    }

    /// Does for all of them what takes a pass over the WAL, or over a compressed archive.
    pub fn prepare(&self, jobs: &mut [TableExport]) -> Result<(), JobError> {
        let Self { selection, options, input, .. } = *self;
        let errors = input.journal.errors_reported();
        let mut leaves: Vec<_> = jobs.iter_mut().flat_map(|job| &mut job.leaves).collect();
        prefetch(&leaves)?;
        if options.from_wal {
            let wal = match from_wal::gather(&mut leaves, &options.wal, selection, input) {
                // Here the WAL is only one more place to look for lost TOAST values.
                Err(error @ (JobError::NoWal { .. } | JobError::NeedsFiles(_)))
                    if matches!(options.wanted, Wanted::Visible)
                        && options.wal.paths.is_empty() =>
                {
                    input.journal.note(format!("{}.", error.cause()));
                    None
                }
                wal => wal?,
            };
            let has_error = input.journal.errors_reported() > errors;
            jobs.iter_mut()
                .for_each(|job| (job.wal, job.has_error) = (wal, job.has_error || has_error));
        }
        Ok(())
    }
}

/// Refuses what would take time that grows with the square of a compressed archive's size.
fn prefetch(leaves: &[&mut SourceTable]) -> Result<(), JobError> {
    let main = |relation| ForkFiles::quietly(relation, Fork::Main);
    let toasts: Vec<_> = leaves.iter().filter_map(|leaf| main(leaf.relation.toast()?)).collect();
    let tables: Vec<_> = leaves.iter().filter_map(|leaf| main(&leaf.relation)).collect();
    let indexes: Vec<_> = tables.iter().filter_map(ForkFiles::best_index_for_gaps).collect();
    // The TOAST tables are read out of order, so they get the room first if there may be too little.
    let needed: u64 = toasts.iter().chain(&tables).chain(&indexes).map(|fork| fork.len).sum();
    if needed > 1 << 30 {
        ForkFiles::prefetch(toasts.iter());
    }
    ForkFiles::prefetch(toasts.iter().chain(&tables).chain(&indexes));
    let streamed = tables.iter().filter(|table| table.is_streamed()).count();
    let (name, cause) = match toasts.iter().find(|toast| toast.is_streamed()) {
        Some(toast) => (toast.relation.label(), "must be read out of order"),
        None if streamed > MAX_STREAMED_TABLES => {
            (Count(streamed, "table").to_string(), "would each take a pass over the archive")
        }
        None => return Ok(()),
    };
    Err(JobError::Unsuitable {
        name,
        cause: format!("{cause}, and $TMPDIR cannot take a copy (the limit is 4 GB)"),
        advice: "Unpack or decompress the archive, or set TMPDIR to a folder that has room.".into(),
    })
}

fn leave_out(relation: &Relation, error: &JobError) {
    relation.journal().report(relation.finding(defect!(TableLeftOut, "{}", error.cause())));
}

/// As it stands, or else as SQL would read it.
fn column_named(name: &str, schema: &Schema, relation: &Relation) -> Result<usize, JobError> {
    let unquoted = name
        .strip_prefix('"')
        .and_then(|name| name.strip_suffix('"'))
        .map(|name| name.replace("\"\"", "\""));
    let find =
        |name: &str| schema.shown.iter().copied().find(|&nth| schema.attributes[nth].name == name);
    find(name).or_else(|| find(&unquoted.unwrap_or_else(|| name.trim().to_lowercase()))).ok_or_else(
        || {
            let names: Vec<_> =
                schema.shown().map(|attribute| Quoted(&attribute.name).to_string()).collect();
            JobError::Unsuitable {
                name: relation.label(),
                cause: format!("has no column {}", Quoted(name)),
                advice: format!("Its columns are {}.", names.join(", ")),
            }
        },
    )
}
