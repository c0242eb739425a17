//! `rows`: which tables are meant, with which columns, and what came of reading them.

mod from_wal;

mod notes;
mod old_versions;
mod plan;
mod scan;
mod sink;
mod subtransactions;

use std::sync::Arc;

pub use old_versions::explain_absence;
pub use plan::{Planner, tables};
use schemars::JsonSchema;
use serde::Serialize;
pub use sink::{OutputRow, RowFormat, RowSink, value_finding};
pub use subtransactions::learn_subtransactions;

use self::from_wal::Logged;
use super::inspect::BlockRange;
use crate::{
    access::{
        TableMethod,
        shared::rows::{RowReadCounts, Schema, Wanted},
    },
    base::types::{Identity, LsnRange},
    cluster::{Database, Relation},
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

pub struct RowsOptions {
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
struct SourceTable {
    relation: Arc<Relation>,
    method: &'static dyn TableMethod,
    schema: Schema,
    logged: Option<Logged>,
}

/// One table's export.
pub struct TableExport<'a> {
    pub relation: Arc<Relation>,
    pub schema: Schema,
    leaves: Vec<SourceTable>,
    wal: Option<LsnRange>,
    /// Whose catalogs describe it.
    database: Option<&'a Database>,
    /// Whether an error that concerns it was reported before its rows are read.
    has_error: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct RowsSummary {
    #[serde(flatten)]
    pub relation: Identity,
    #[serde(flatten)]
    pub tally: RowReadCounts,
    /// False if an error finding concerns the table, so that rows may be missing or wrong.
    pub complete: bool,
    /// The WAL that was searched.
    pub wal: Option<LsnRange>,
    /// The file that was written.
    pub path: Option<String>,
}
