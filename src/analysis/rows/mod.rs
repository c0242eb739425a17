//! `rows`: which tables are meant, with which columns, and what came of reading them.

mod from_wal;
mod heap;
mod scan;
mod sink;
mod subtransactions;
mod zheap;

use std::{collections::HashSet, sync::Arc};

use serde::Serialize;

pub use sink::{Format, Row, Sink, value_finding};
pub use subtransactions::learn_subtransactions;

use self::from_wal::Logged;
use super::{
    inspect::BlockRange,
    schemas::{Overrides, Schemas, table_engine},
};
use crate::{
    cluster::{
        Absence, Activity, Context, Engine, Error, Input, Kind, Relation, Selected, Selection,
        Unfinished, wal::Request,
    },
    finding::{Defect, Finding, defect},
    table::{Schema, Wanted},
    types::{Count, Fork, Identity, LsnRange, Quoted, counters},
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

#[derive(Serialize)]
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
    tables.retain(|table| {
        table
            .parent
            .as_ref()
            .is_none_or(|parent| !chosen.contains(&(table.database_oid, parent.oid)))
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
        selection: &Selection,
        input: &Input,
    ) -> Result<Self, Error> {
        let is_partitioned = relation.kind == Some(Kind::PartitionedTable);
        let mut engines = Vec::new();
        for leaf in leaves(relation) {
            match table_engine(&leaf).and_then(|engine| require_files(&leaf).map(|()| engine)) {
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
        let mut leaves = engines.into_iter().map(leaf).collect::<Result<Vec<_>, Error>>()?;
        let wal = options
            .from_wal
            .then(|| from_wal::gather(&mut leaves, &options.wal, selection, input))
            .transpose()?
            .flatten();
        let job = Self { relation: relation.clone(), schema, leaves, wal };
        job.warn(options);
        Ok(job)
    }

    fn finding(&self, defect: Defect) -> Finding {
        defect.in_file(self.relation.describe_path()).of(&self.relation.identity)
    }

    fn warn(&self, options: &Options) {
        let (journal, table) = (&self.relation.context.journal, self.relation.label());
        for &nth in
            self.schema.shown.iter().filter(|&&nth| !self.schema.attributes[nth].type_.is_known())
        {
            let (name, type_) = (
                Quoted(&self.schema.attributes[nth].name),
                Quoted(&self.schema.attributes[nth].type_.name),
            );
            let defect = defect!(
                TypeUnknown,
                "column {name} has the type {type_}, and is written as its bytes in hex"
            );
            journal.report(Finding { attnum: Some(nth + 1), ..self.finding(defect) });
        }
        for attribute in self
            .schema
            .attributes
            .iter()
            .filter(|attribute| attribute.is_virtual && !attribute.is_dropped)
        {
            journal.note(format!(
                "Column {} of {table} is virtual: it is not on disk, and is left out.",
                Quoted(&attribute.name)
            ));
        }
        for Leaf { relation, engine, .. } in &self.leaves {
            relation.staleness().into_iter().for_each(|why| {
                journal.note(format!("{} may lack rows: {why}.", relation.label()))
            });
            if matches!(options.wanted, Wanted::AsOf(_)) {
                journal.note("Unless the snapshot was held until now, rows that it saw may be gone without a trace.");
            }
            if options.carves && *engine == Engine::Zheap {
                journal.note("--carve finds nothing on zheap, whose tuples have too small a header to be told by. Its deleted rows come from undo.");
            }
        }
        let Context { activity, transactions, is_buffered, .. } = &*self.relation.context;
        if *is_buffered {
            journal.note("pageinspect gives one page after another, so a row that changes meanwhile may be missed or come twice.");
        } else if activity.is_unsettled() {
            let reading = match (transactions.logged.get(), transactions.unfinished) {
                (Some(_), _) => " The WAL tells which transactions committed, but is not replayed.",
                (_, Some(Unfinished::Running)) if *activity != Activity::Running => {
                    " --unfinished aborted asks the WAL which transactions committed."
                }
                _ => "",
            };
            journal.note(format!(
                "The cluster was not shut down, so changes since its last checkpoint may be missing.{reading}"
            ));
        }
    }

    fn conclude(&self, mut tally: Tally, options: &Options) -> Summary {
        let is_whole = options.blocks.is_none() && options.limit != Some(tally.rows);
        let replaced =
            if is_whole { tally.later_versions.saturating_sub(tally.earlier_versions) } else { 0 };
        tally.pruned_versions = tally.pruned_versions.max(replaced);
        let (journal, table) = (&self.relation.context.journal, self.relation.label());
        if tally.unknown_versions > 0 {
            let reading = match options.wanted {
                Wanted::All => "",
                Wanted::Deleted(_) => "; they are left out",
                _ => "; they are read as if their transactions had committed",
            };
            let versions = Count(tally.unknown_versions, "row version");
            journal.report(
                self.finding(defect!(
                    RowStateUnknown,
                    "the state of {versions} is unknown{reading}"
                )),
            );
        }
        if let Wanted::Deleted(_) = options.wanted {
            let sources = [(tally.carved_rows, "carved"), (tally.rows_from_wal, "from the WAL")];
            let sources: String = sources
                .iter()
                .filter(|(rows, _)| *rows > 0)
                .map(|&(rows, how)| format!(", {} {how}", Count(rows, "")))
                .collect();
            journal.note(format!(
                "{table}: {} brought back{sources}.",
                Count(tally.rows, "deleted row")
            ));
        }
        let is_cut_short = options.limit == Some(tally.rows);
        if tally.pruned_versions > 0
            && !is_cut_short
            && matches!(options.wanted, Wanted::Deleted(_) | Wanted::AsOf(_))
        {
            let advice = match (options.carves, options.from_wal) {
                _ if matches!(options.wanted, Wanted::AsOf(_)) => {
                    " The snapshot may have seen some of them."
                }
                (false, false) => " --carve and --from-wal may find them.",
                (true, false) => " --from-wal may find them.",
                (_, true) => "",
            };
            let missing = Count(tally.pruned_versions, "row");
            journal.note(format!("{table} is missing {missing} that were deleted or updated, and then pruned.{advice}"));
        }
        if options.from_wal && !is_cut_short {
            let (covered, lost) = (
                self.wal.map_or("has no record".into(), |wal| format!("was searched from {wal}")),
                Count(tally.unrecovered_deletes, "delete"),
            );
            journal.note(format!(
                "{table}: the WAL {covered}, and has {lost} whose row could not be recovered."
            ));
        }
        Summary { relation: self.relation.identity.clone(), tally, wal: self.wal, path: None }
    }
}

fn require_files(relation: &Relation) -> Result<(), Error> {
    match relation.has_fork(Fork::Main) {
        true => Ok(()),
        false => Err(Error::Unsuitable {
            name: relation.label(),
            cause: format!(
                "cannot be read: {}",
                relation.absence.unwrap_or(Absence::Lost).explanation()
            ),
            advice: format!("Its file belongs at {}.", relation.describe_path()),
        }),
    }
}

/// For one of several tables, so that the others can go on.
pub fn leave_out(relation: &Relation, error: &Error) {
    let context = &relation.context;
    let cause =
        error.to_string().lines().next().unwrap_or_default().trim_end_matches('.').to_owned();
    match relation.absence {
        Some(Absence::Lost) => context.report_unless_unsettled(
            defect!(FileMissing, "the file is missing")
                .in_file(relation.describe_path())
                .of(&relation.identity),
        ),
        None if relation.engine.is_some() => context.journal.report(
            defect!(TableLeftOut, "{cause}")
                .in_file(relation.describe_path())
                .of(&relation.identity),
        ),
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
