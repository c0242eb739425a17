//! Plans the exports: which tables to read, with which partitions and columns.

use std::{collections::HashSet, sync::Arc};

use super::{
    export::{SourceTable, TableExport},
    old_versions,
    options::RowsOptions,
    wal_search::search_wal,
};
use crate::{
    access::shared::rows::{Schema, WantedVersions},
    analysis::{
        schemas::{RelationSchemas, SchemaOverrides, table_method_of},
        unreplayed,
    },
    base::{
        finding::{Severity, defect},
        pipeline::SpareBuffers,
        types::{Count, Fork, Oid, Quoted},
    },
    cluster::{
        ForkFiles, Input, Persistence, Relation, RelationKind, Selected, Selection,
        wal::Replacements,
    },
    datadir::JobError,
};

/// The limit on tables without random access. Each one needs its own pass over a compressed
/// archive.
const MAX_SEQUENTIAL_TABLES: usize = 16;

/// The selected relations to export. A pattern selects only user tables and materialized views that
/// are not temporary. A partition is left out if its parent is exported.
pub fn tables_to_export(selection: &Selection) -> Vec<Arc<Relation>> {
    let is_table = |selected: &&Selected| {
        let Selected { relation, by_pattern, .. } = selected;
        !by_pattern
            || !relation.is_system()
                && relation.persistence != Some(Persistence::Temporary)
                && matches!(
                    relation.kind,
                    Some(
                        RelationKind::Table
                            | RelationKind::PartitionedTable
                            | RelationKind::MaterializedView
                    )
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
        let parent = table.parent.as_ref().filter(|_| table.kind != Some(RelationKind::Toast));
        seen.insert(Arc::as_ptr(table))
            && parent.is_none_or(|parent| !chosen.contains(&(table.database_oid, parent.oid)))
    });
    tables
}

/// The leaf partitions of a partitioned table, or else the table itself.
pub fn leaf_tables(table: &Arc<Relation>) -> Vec<Arc<Relation>> {
    match table.kind {
        Some(RelationKind::PartitionedTable) => {
            let is_partition = |child: &&Arc<Relation>| {
                !matches!(
                    child.kind,
                    Some(
                        RelationKind::Index | RelationKind::PartitionedIndex | RelationKind::Toast
                    )
                )
            };
            table.children.iter().filter(is_partition).flat_map(leaf_tables).collect()
        }
        _ => vec![table.clone()],
    }
}

/// Plans the exports of one command, and holds what they share.
pub struct ExportPlanner<'a> {
    selection: &'a Selection,
    options: &'a RowsOptions,
    input: &'a Input<'a>,
    schemas: RelationSchemas<'a>,
    /// The TRUNCATEs, rewrites and DROPs. Read only for `--deleted` and `--snapshot`.
    replacements: Option<Replacements<'a>>,
    /// The databases with an error in their catalogs. `None` stands for the whole cluster.
    damaged: HashSet<Option<String>>,
    spares: Arc<SpareBuffers>,
}

impl<'a> ExportPlanner<'a> {
    /// Reads what the catalogs and the WAL say about all of `tables`, so that each is read only
    /// once.
    pub fn new(
        selection: &'a Selection,
        tables: &[Arc<Relation>],
        overrides: &'a SchemaOverrides,
        options: &'a RowsOptions,
        input: &'a Input<'a>,
    ) -> Result<Self, JobError> {
        selection.require_links(false);
        let all: Vec<_> =
            tables.iter().flat_map(leaf_tables).chain(tables.iter().cloned()).collect();
        let schemas =
            RelationSchemas::read(selection, all.iter().map(|relation| &**relation), overrides);
        let replacements = match options.wanted {
            WantedVersions::Deleted(_) | WantedVersions::AsOf(_) => {
                Replacements::read(selection, &options.wal, input)?
            }
            WantedVersions::Visible | WantedVersions::All => None,
        };
        let errors = input.journal.findings().into_iter().filter(|finding| {
            finding.severity == Severity::Error
                && finding.relation.oid.is_none_or(|oid| oid < Oid::FIRST_NORMAL)
        });
        let damaged = errors.map(|finding| finding.relation.database).collect();
        Ok(Self {
            selection,
            options,
            input,
            schemas,
            replacements,
            damaged,
            spares: Arc::default(),
        })
    }

    /// Reports why an export by pattern may have missed tables: a database has no files, or the
    /// catalogs are behind the WAL.
    pub fn report_unseen_tables(&self) -> Result<(), JobError> {
        let Some(cluster) = &self.selection.cluster else { return Ok(()) };
        let (source, journal) = (&cluster.storage.source, &self.input.journal);
        // template0 has no user tables, because nobody can connect to it.
        let absent = self.input.databases(cluster)?.into_iter();
        for entry in
            absent.filter(|entry| !entry.is_present && entry.name.as_deref() != Some("template0"))
        {
            let defect = defect!(
                TableLeftOut,
                "the files of database {} are missing, so its tables are left out",
                entry.label()
            );
            let advice = "Copy this folder too, or choose one database with -d.";
            let missing = defect.in_file(source.describe(&entry.path)).with_next_step(advice);
            journal.report(cluster.later_drop_finding(entry).unwrap_or(missing));
        }
        let pg_database = Some(&cluster.shared.pg_database).filter(|_| self.input.dbname.is_none());
        journal.report_all(unreplayed::check_table_list(pg_database, &self.selection.databases));
        Ok(())
    }

    /// Plans the export of one table. Fails if it cannot be exported. A partition that cannot be
    /// exported is reported and left out.
    pub fn plan(&self, relation: &Arc<Relation>) -> Result<TableExport<'a>, JobError> {
        let (schemas, options, errors) =
            (&self.schemas, self.options, self.input.journal.errors_reported());
        let is_partitioned = relation.kind == Some(RelationKind::PartitionedTable);
        let mut methods = Vec::new();
        for source in leaf_tables(relation) {
            match table_method_of(&source).and_then(|method| {
                source.has_fork(Fork::Main).then_some(method).ok_or_else(|| source.absence_error())
            }) {
                Ok(method) => methods.push((source, method)),
                Err(error) if is_partitioned => leave_out(&source, &error),
                Err(error) => return Err(error),
            }
        }
        let mut schema = schemas.of(relation)?;
        if options.omits_generated {
            schema.shown.retain(|&nth| !schema.attributes[nth].is_generated);
        }
        if !options.select.is_empty() {
            schema.shown = options
                .select
                .iter()
                .map(|name| column_named(name, &schema, relation))
                .collect::<Result<_, _>>()?;
            let mut seen = HashSet::new();
            schema.shown.retain(|&nth| seen.insert(nth));
        }
        let source = |(relation, method): (Arc<Relation>, _)| {
            let mut own = schemas.of(&relation)?;
            // A partition may have its columns in another order.
            let shown =
                schema.shown().map(|attribute| column_named(&attribute.name, &own, &relation));
            own.shown = if is_partitioned {
                shown.collect::<Result<_, _>>()?
            } else {
                schema.shown.clone()
            };
            own.toast_mut().into_iter().for_each(|toast| toast.carves = options.carves);
            Ok(SourceTable { relation, method, schema: own, wal_deletes: None })
        };
        let mut sources = Vec::new();
        for (partition, method) in methods {
            match source((partition.clone(), method)) {
                Ok(source) => sources.push(source),
                Err(error) if is_partitioned => leave_out(&partition, &error),
                Err(error) => return Err(error),
            }
        }
        let database = self.selection.database_for_columns(relation.database_oid);
        let mut export = TableExport {
            relation: relation.clone(),
            schema,
            sources,
            wal: None,
            database,
            has_error: false,
            max_threads: usize::MAX,
            spares: self.spares.clone(),
        };
        export.report_before_reading(options);
        if let Some(replacements) = &self.replacements {
            export.sources.iter().for_each(|source| {
                old_versions::report_replacements(&source.relation, replacements, options)
            });
        }
        export.has_error = self.input.journal.errors_reported() > errors
            || self.damaged.contains(&None)
            || self.damaged.contains(&relation.identity.database);
        Ok(export)
    }

    /// Plans several exports. A table that cannot be exported is reported and left out.
    pub fn plan_each(&self, tables: &[Arc<Relation>]) -> Result<Vec<TableExport<'a>>, JobError> {
        let mut exports = Vec::new();
        for table in tables {
            match self.plan(table) {
                Err(error @ JobError::Unsuitable { .. }) => leave_out(table, &error),
                export => exports.push(export?),
            }
        }
        Ok(exports)
    }

    /// Does the work that needs a pass over the WAL or over a compressed archive, once for all of
    /// `exports`. Call it before they are run.
    pub fn prepare(&self, exports: &mut [TableExport]) -> Result<(), JobError> {
        let Self { selection, options, input, .. } = *self;
        let errors = input.journal.errors_reported();
        let mut sources: Vec<_> =
            exports.iter_mut().flat_map(|export| &mut export.sources).collect();
        prepare_files(&sources)?;
        if options.from_wal {
            let wal = match search_wal(&mut sources, &options.wal, selection, input) {
                // For live rows, the WAL is only an extra source of lost TOAST values, so the
                // export can continue without it.
                Err(error @ (JobError::NoWal { .. } | JobError::NeedsFiles(_)))
                    if matches!(options.wanted, WantedVersions::Visible)
                        && options.wal.paths.is_empty() =>
                {
                    input.journal.note(format!("{}.", error.cause()));
                    None
                }
                wal => wal?,
            };
            let has_error = input.journal.errors_reported() > errors;
            exports.iter_mut().for_each(|export| {
                (export.wal, export.has_error) = (wal, export.has_error || has_error)
            });
        }
        Ok(())
    }
}

/// Asks for random access to the files. Fails if, without it, the export's time would grow with the
/// square of a compressed archive's size.
fn prepare_files(sources: &[&mut SourceTable]) -> Result<(), JobError> {
    let main = |relation| ForkFiles::open_without_findings(relation, Fork::Main);
    let toasts: Vec<_> =
        sources.iter().filter_map(|source| main(source.relation.toast()?)).collect();
    let tables: Vec<_> = sources.iter().filter_map(|source| main(&source.relation)).collect();
    let indexes: Vec<_> = tables.iter().filter_map(ForkFiles::best_index_for_gaps).collect();
    // TOAST tables must have random access, so they are copied first if space may run out.
    let needed: u64 = toasts.iter().chain(&tables).chain(&indexes).map(|fork| fork.len).sum();
    if needed > 1 << 30 {
        ForkFiles::allow_random_access_to_all(toasts.iter());
    }
    ForkFiles::allow_random_access_to_all(toasts.iter().chain(&tables).chain(&indexes));
    let sequential = tables.iter().filter(|table| table.is_sequential_only()).count();
    let (name, cause) = match toasts.iter().find(|toast| toast.is_sequential_only()) {
        Some(toast) => (
            toast.relation.label(),
            "must be read out of order, which a compressed archive does not allow",
        ),
        None if sequential > MAX_SEQUENTIAL_TABLES => (
            Count(sequential, "table").to_string(),
            "would each need a pass over the compressed archive",
        ),
        None => return Ok(()),
    };
    Err(JobError::Unsuitable {
        name,
        cause: format!(
            "{cause}. There is no room for an uncompressed copy in $TMPDIR (the limit is 4 GB)"
        ),
        advice: "Unpack or decompress the archive, or set TMPDIR to a folder that has room.".into(),
    })
}

fn leave_out(relation: &Relation, error: &JobError) {
    relation.journal().report(relation.finding(defect!(TableLeftOut, "{}", error.cause())));
}

/// The index of the attribute with exactly this name, or else with the name as SQL would read it
/// (unquoted, or folded to lower case).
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
