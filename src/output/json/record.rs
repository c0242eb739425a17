//! The types of record that the commands print as JSON.

use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    access::{
        shared::{check::CheckSummary, rows::VersionOrigin},
        view::PageView,
    },
    analysis::{
        bloat::{
            AdvisedAction, BloatEntry, Blocker, Cause, IndexRecord, PartitionedRecord, TableRecord,
            baseline::{DiskGrowth, RelationGrowth},
        },
        changes::TransactionRecord,
        diff::{DiffSummary, Difference},
        disk::DiskRecord,
        history,
        inventory::RelationEntry,
        lost_rows::LostRow,
        overview::{ClusterSummary, DatabaseSummary, PreparedSummary, TablespaceSummary},
        repair::{RepairStep, RepairSummary},
        rows,
        undo::{LogSummary, RecordView, TransactionSummary, UndoGroup, UndoStats},
        wal,
        wal::SavedImage,
    },
    base::{
        finding::Finding,
        types::{BlockNumber, Fork, Identity, Lsn, Tid, TimestampTz, Xid},
    },
    cluster::ReachableSpan,
    cluster::{DdlChange, RowState, Stray},
    datadir::repository::BackupEntry,
    live::{
        Reading,
        scenarios::{Conclusion, Scenario},
    },
    wal::WalGap,
};

/// Every record that a command prints, except WAL records and row changes. The name of the variant is the `type` of
/// the record, and scripts rely on those names.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
#[allow(clippy::enum_variant_names, reason = "the variants are the names in JSON")]
pub enum JsonRecord<'a> {
    Cluster(&'a ClusterSummary),
    Backup(&'a BackupEntry),
    Span(&'a ReachableSpan),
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
    Disk(&'a DiskRecord),
    Action(&'a AdvisedAction),
    Growth(&'a RelationGrowth),
    DiskGrowth(&'a DiskGrowth),
    Summary(&'a CheckSummary),
    Repair(&'a RepairStep),
    RepairSummary(&'a RepairSummary),
    LostRow(&'a LostRow),
    Difference(&'a Difference),
    DiffSummary(&'a DiffSummary),
    Row(&'a RowHead<'a>),
    RowsSummary(&'a rows::RowsSummary),
    Version(&'a history::HistoryEntry),
    Trail(&'a history::RowHistory),
    Ddl(DdlRecord<'a>),
    Transaction(&'a TransactionRecord),
    UndoLog(&'a LogSummary),
    UndoRecord(&'a RecordView<'a>),
    UndoTransaction(&'a TransactionSummary),
    UndoGroup(&'a UndoGroup),
    UndoSummary(&'a UndoStats),
    WalGap(&'a WalGap),
    WalGroup(&'a wal::WalGroup),
    WalSummary(&'a wal::WalSummary),
    WalImage(&'a SavedImage),
    Scenario(&'a Scenario),
    Sample(&'a Reading),
    Result(&'a Reading),
    Conclusion(&'a Conclusion),
    Finding(&'a Finding),
}

/// One of a page's `items`, as the browser saves it.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PageItem<'a> {
    #[serde(flatten)]
    pub relation: &'a Identity,
    pub fork: Fork,
    pub block: BlockNumber,
    #[cfg_attr(test, schemars(with = "serde_json::Map<String, serde_json::Value>"))]
    pub item: &'a RawValue,
}

impl<'a> From<&'a BloatEntry> for JsonRecord<'a> {
    fn from(entry: &'a BloatEntry) -> Self {
        match entry {
            BloatEntry::Table(record) => Self::Table(record),
            BloatEntry::Index(record) => Self::Index(record),
            BloatEntry::Partitioned(record) => Self::PartitionedTable(record),
        }
    }
}

/// One version of a table's row.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RowHead<'a> {
    #[serde(flatten)]
    pub relation: &'a Identity,
    pub ctid: Option<Tid>,
    pub state: RowState,
    pub xmin: Option<Xid>,
    pub xmax: Option<Xid>,
    pub source: VersionOrigin,
    /// The columns that are null because they are damaged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<&'a str>,
}

/// One object that a committed transaction created, altered or dropped.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DdlRecord<'a> {
    #[serde(flatten)]
    pub change: &'a DdlChange,
    pub xid: Xid,
    pub commit_lsn: Lsn,
    pub commit_time: TimestampTz,
    /// The line that the text output has. The wording may change.
    pub description: String,
}
