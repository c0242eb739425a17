//! `rows`: which tables are meant, with which columns, and what came of reading them.

mod from_wal;
mod heap;
mod notes;
mod scan;
mod sink;
mod subtransactions;
mod zheap;

use std::{collections::HashSet, sync::Arc};

use schemars::JsonSchema;
use serde::Serialize;

pub use sink::{Format, Row, Sink, value_finding};
pub use subtransactions::learn_subtransactions;

use self::from_wal::Logged;
use super::{
    inspect::BlockRange,
    schemas::{Overrides, Schemas, table_engine},
};
use crate::{
    cluster::{Absence, Engine, Error, Input, Kind, Relation, Selected, Selection, wal::Request},
    finding::defect,
    table::{Schema, Wanted},
    types::{Fork, Identity, LsnRange, Quoted, counters},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum OnDamage {
    /// Write <damaged> in its place. In SQL, the row becomes a comment
    Mark,
    /// Write NULL in its place
    Null,
    /// Leave the row out
    Skip,
}

pub struct Options {
    pub wanted: Wanted,
    pub carves: bool,
    /// Whether to look in the WAL for rows that VACUUM has removed.
    pub from_wal: bool,
    pub wal: Request,
    pub blocks: Option<BlockRange>,
    /// Column names.
    pub select: Vec<String>,
    pub limit: Option<u64>,
    pub on_damage: OnDamage,
}

/// A table with storage: the one named, or one of its partitions.
struct Leaf {
    relation: Arc<Relation>,
    engine: Engine,
    schema: Schema,
    logged: Option<Logged>,
}

/// One table's export.
pub struct Job {
    pub relation: Arc<Relation>,
    pub schema: Schema,
    leaves: Vec<Leaf>,
    wal: Option<LsnRange>,
}

counters! {
    Tally {
        rows: u64,
        /// Of those.
        carved_rows: u64,
        rows_from_wal: u64,
        /// Versions, printed or not, whose transactions' outcomes the files do not tell.
        unknown_versions: u64,
        /// Line pointers of rows that were deleted or updated, and of which nothing whole was found.
        pruned_versions: u64,
        /// Committed deletes in the WAL whose rows were found nowhere.
        unrecovered_deletes: u64,
        /// Updates that a snapshot does not see, by the versions that they wrote and that they replaced.
        #[serde(skip)]
        later_versions: u64,
        #[serde(skip)]
        earlier_versions: u64,
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    #[serde(flatten)]
    pub relation: Identity,
    #[serde(flatten)]
    pub tally: Tally,
    /// The WAL that was searched.
    pub wal: Option<LsnRange>,
    /// The file that was written.
    pub path: Option<String>,
}

/// The tables among what was selected. A partition that goes with its parent is left out.
pub fn tables(selection: &Selection) -> Vec<Arc<Relation>> {
    let is_table = |selected: &&Selected| {
        let Selected { relation, by_pattern, .. } = selected;
        !by_pattern
            || !relation.is_system()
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

pub fn schemas<'a>(
    selection: &'a Selection,
    tables: &[Arc<Relation>],
    overrides: &'a Overrides,
) -> Schemas<'a> {
    let all: Vec<_> = tables.iter().flat_map(leaves).chain(tables.iter().cloned()).collect();
    Schemas::read(selection, all.iter().map(|relation| &**relation), overrides)
}

impl Job {
    pub fn plan(
        relation: &Arc<Relation>,
        schemas: &Schemas,
        options: &Options,
    ) -> Result<Self, Error> {
        let is_partitioned = relation.kind == Some(Kind::PartitionedTable);
        let mut engines = Vec::new();
        for leaf in leaves(relation) {
            match table_engine(&leaf).and_then(|engine| {
                leaf.has_fork(Fork::Main).then_some(engine).ok_or_else(|| leaf.absence_error())
            }) {
                Ok(engine) => engines.push((leaf, engine)),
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
        let leaf = |(relation, engine): (Arc<Relation>, Engine)| {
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
            Ok(Leaf { relation, engine, schema: own, logged: None })
        };
        let leaves = engines.into_iter().map(leaf).collect::<Result<Vec<_>, Error>>()?;
        let job = Self { relation: relation.clone(), schema, leaves, wal: None };
        job.warn(options);
        Ok(job)
    }

    /// Does for all of them what takes a pass over the WAL, or over a compressed archive.
    pub fn prepare(
        jobs: &mut [Self],
        options: &Options,
        selection: &Selection,
        input: &Input,
    ) -> Result<(), Error> {
        let mut leaves: Vec<_> = jobs.iter_mut().flat_map(|job| &mut job.leaves).collect();
        let tables = leaves
            .iter()
            .flat_map(|leaf| leaf.relation.toast().into_iter().chain([&leaf.relation]));
        let files = tables.filter(|table| !table.context.is_lone).flat_map(|table| &table.files);
        let paths: Vec<_> =
            files.filter(|file| file.fork == Fork::Main).map(|file| file.path.clone()).collect();
        selection.cluster.iter().for_each(|cluster| cluster.context.source.prefetch(&paths));
        if options.from_wal {
            let wal = from_wal::gather(&mut leaves, &options.wal, selection, input)?;
            jobs.iter_mut().for_each(|job| job.wal = wal);
        }
        Ok(())
    }
}

/// For one of several tables, so that the others can go on.
pub fn leave_out(relation: &Relation, error: &Error) {
    let context = &relation.context;
    let cause =
        error.to_string().lines().next().unwrap_or_default().trim_end_matches('.').to_owned();
    match relation.absence {
        Some(Absence::Lost) => relation.report_lost(),
        None if relation.engine.is_some() => {
            context.journal.report(relation.finding(defect!(TableLeftOut, "{cause}")))
        }
        _ => context.journal.note(format!("Left out: {cause}.")),
    }
}

/// As it stands, or else as SQL would read it.
fn column_named(name: &str, schema: &Schema, relation: &Relation) -> Result<usize, Error> {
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
            Error::Unsuitable {
                name: relation.label(),
                cause: format!("has no column {}", Quoted(name)),
                advice: format!("Its columns are {}.", names.join(", ")),
            }
        },
    )
}
