//! The plan for exporting one table, and the summary of the result.

use std::sync::Arc;

use serde::Serialize;

use super::wal_deletes::WalDeletes;
use crate::{
    access::{
        TableMethod,
        shared::rows::{RowReadCounts, Schema},
    },
    base::{
        pipeline::SpareBuffers,
        types::{Identity, LsnRange},
    },
    cluster::{Database, Relation},
};

/// A table whose files are read: the exported table itself, or one of its partitions.
pub(super) struct SourceTable {
    pub(super) relation: Arc<Relation>,
    pub(super) method: &'static dyn TableMethod,
    pub(super) schema: Schema,
    /// The table's WAL records. `None` unless the WAL was searched for `--from-wal`.
    pub(super) wal_deletes: Option<WalDeletes>,
}

/// The export of one table, ready to run.
pub struct TableExport<'a> {
    pub relation: Arc<Relation>,
    pub schema: Schema,
    pub(super) sources: Vec<SourceTable>,
    /// The WAL that was searched for `--from-wal`.
    pub(super) wal: Option<LsnRange>,
    /// The database whose catalogs describe the table.
    pub(super) database: Option<&'a Database>,
    /// Whether an error about the table was reported before its rows were read.
    pub(super) has_error: bool,
    /// The most threads that may read its pages.
    pub(super) max_threads: usize,
    /// The buffers that the exports of one command share.
    pub(super) spares: Arc<SpareBuffers>,
}

impl TableExport<'_> {
    /// How many errors have been reported that may concern the table. Other tables may be read at the same time.
    pub(super) fn errors_reported(&self) -> u64 {
        let family = self.relation.with_descendants().into_iter();
        self.relation.journal().errors_about(family.map(|relation| &relation.identity))
    }
}

/// The result of exporting one table.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RowsSummary {
    #[serde(flatten)]
    pub relation: Identity,
    #[serde(flatten)]
    pub counts: RowReadCounts,
    /// False if an error was reported about the table, so that rows may be missing or wrong.
    pub complete: bool,
    /// The WAL that was searched.
    pub wal: Option<LsnRange>,
    /// The file that was written.
    pub path: Option<String>,
}
