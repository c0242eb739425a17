//! `rows`: which tables are meant, with which columns, and what came of reading them.

mod from_wal;
mod heap;
mod notes;
mod old_versions;
mod plan;
mod scan;
mod sink;
mod subtransactions;
mod zheap;

use std::sync::Arc;

pub use old_versions::explain_absence;
pub use plan::{Planner, tables};
use schemars::JsonSchema;
use serde::Serialize;
pub use sink::{Format, Row, Sink, value_finding};
pub use subtransactions::learn_subtransactions;

use self::from_wal::Logged;
use super::inspect::BlockRange;
use crate::{
    base::types::{Identity, LsnRange, counters},
    cluster::{Database, Engine, Relation},
    table::{Schema, Wanted},
    wal::WalRequest,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDamage {
    /// Write <damaged> in its place. In SQL, the row becomes a comment.
    Mark,
    /// Write NULL in its place.
    Null,
    /// Leave the row out.
    Skip,
}

pub struct Options {
    pub wanted: Wanted,
    pub carves: bool,
    /// Whether to look in the WAL for rows that VACUUM has removed.
    pub from_wal: bool,
    pub wal: WalRequest,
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
pub struct Job<'a> {
    pub relation: Arc<Relation>,
    pub schema: Schema,
    leaves: Vec<Leaf>,
    wal: Option<LsnRange>,
    /// Whose catalogs describe it.
    database: Option<&'a Database>,
    /// Whether an error that concerns it was reported before its rows are read.
    has_error: bool,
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
        /// Line pointers that pruning has left without a tuple.
        #[serde(skip)]
        emptied_pointers: u64,
        /// Frozen versions of which it is unknown whether they are older than the snapshot.
        #[serde(skip)]
        undated_versions: u64,
        /// Pages that were damaged or could not be read.
        #[serde(skip)]
        unsound_pages: u64,
        /// Through pageinspect, the pages that were changed after the command began.
        #[serde(skip)]
        changed_pages: u64,
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    #[serde(flatten)]
    pub relation: Identity,
    #[serde(flatten)]
    pub tally: Tally,
    /// False if an error finding concerns the table, so that rows may be missing or wrong.
    pub complete: bool,
    /// The WAL that was searched.
    pub wal: Option<LsnRange>,
    /// The file that was written.
    pub path: Option<String>,
}
