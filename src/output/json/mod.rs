//! JSON Lines: one object to a line, each with its `type` first.

mod heap_item;
mod object;
pub mod page;
pub mod row;
pub mod schema;
pub mod wal_record;

use std::io::{self, Write};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use self::row::RowHead;
use crate::{
    access::{shared::check::CheckSummary, view::PageView},
    analysis::{
        bloat::{Blocker, Cause, Entry, IndexRecord, PartitionedRecord, TableRecord},
        history,
        inventory::RelationEntry,
        overview::{ClusterSummary, DatabaseSummary, PreparedSummary, TablespaceSummary},
        rows,
        undo::{LogSummary, RecordView, TransactionSummary, UndoGroup, UndoStats},
        wal,
        wal::SavedImage,
    },
    base::{
        finding::Finding,
        types::{BlockNumber, Fork, Identity},
    },
    cluster::Stray,
    live::{
        Reading,
        scenarios::{Conclusion, Scenario},
    },
    wal::Gap,
};

/// Every record that any command prints, but for those of [`wal_record`]. Scripts rely on these names.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[allow(clippy::enum_variant_names, reason = "the variants are the names in JSON")]
pub enum Record<'a> {
    Cluster(&'a ClusterSummary),
    Database(&'a DatabaseSummary),
    Tablespace(&'a TablespaceSummary),
    PreparedTransaction(&'a PreparedSummary),
    Relation(&'a RelationEntry),
    Orphan(&'a Stray),
    Page(&'a PageView<'a>),
    PageItem(PageItem<'a>),
    Table(&'a TableRecord),
    Index(&'a IndexRecord),
    PartitionedTable(&'a PartitionedRecord),
    Blocker(&'a Blocker),
    Cause(&'a Cause),
    Summary(&'a CheckSummary),
    Row(&'a RowHead<'a>),
    RowsSummary(&'a rows::RowsSummary),
    Version(&'a history::Entry),
    Trail(&'a history::History),
    UndoLog(&'a LogSummary),
    UndoRecord(&'a RecordView<'a>),
    UndoTransaction(&'a TransactionSummary),
    UndoGroup(&'a UndoGroup),
    UndoSummary(&'a UndoStats),
    WalGap(&'a Gap),
    WalGroup(&'a wal::Group),
    WalSummary(&'a wal::Summary),
    WalImage(&'a SavedImage),
    Scenario(&'a Scenario),
    Sample(&'a Reading),
    Result(&'a Reading),
    Conclusion(&'a Conclusion),
    Finding(&'a Finding),
}

/// One of a page's `items`, as the browser saves it.
#[derive(Serialize, JsonSchema)]
pub struct PageItem<'a> {
    #[serde(flatten)]
    pub relation: &'a Identity,
    pub fork: Fork,
    pub block: BlockNumber,
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub item: &'a RawValue,
}

impl<'a> From<&'a Entry> for Record<'a> {
    fn from(entry: &'a Entry) -> Self {
        match entry {
            Entry::Table(record) => Self::Table(record),
            Entry::Index(record) => Self::Index(record),
            Entry::Partitioned(record) => Self::PartitionedTable(record),
        }
    }
}

pub fn write<'a>(
    out: &mut impl Write,
    records: impl IntoIterator<Item = Record<'a>>,
) -> io::Result<()> {
    records.into_iter().try_for_each(|record| {
        serde_json::to_writer(&mut *out, &record)?;
        out.write_all(b"\n")
    })
}
