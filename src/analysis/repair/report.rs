//! What a repair does and what it loses, as records.

use std::{ops::Range, path::Path};

use serde::Serialize;

use super::copy::VirtualCopy;
use crate::{
    analysis::lost_rows::LostRow,
    base::{
        finding::{Defect, Finding, Severity},
        types::{BlockNumber, Identity, Size, Xid, named},
    },
    cluster::Relation,
};

/// The file in the copy that lists each lost row and each lost value, as JSON Lines.
pub const LOST_ROWS_FILE: &str = "lost-rows.jsonl";

/// The kinds of thing that a repair does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RepairAction {
    ReplayWal,
    StartWal,
    WriteControl,
    RaiseCounter,
    SettleTransactions,
    AssumeCommitted,
    AssumeAborted,
    ReplaceMultixacts,
    MakeFile,
    LeaveOut,
    Disconnect,
    RestorePage,
    UseOlderPage,
    SalvagePage,
    EmptyPage,
    ReplaceValue,
    ResetUnlogged,
    CopyCatalog,
    AddCatalogRow,
    BuildIndex,
    InvalidateIndex,
    DropMap,
}

named!(RepairAction {
    ReplayWal => "replay_wal",
    StartWal => "start_wal",
    WriteControl => "write_control",
    RaiseCounter => "raise_counter",
    SettleTransactions => "settle_transactions",
    AssumeCommitted => "assume_committed",
    AssumeAborted => "assume_aborted",
    ReplaceMultixacts => "replace_multixacts",
    MakeFile => "make_file",
    LeaveOut => "leave_out",
    Disconnect => "disconnect",
    RestorePage => "restore_page",
    UseOlderPage => "use_older_page",
    SalvagePage => "salvage_page",
    EmptyPage => "empty_page",
    ReplaceValue => "replace_value",
    ResetUnlogged => "reset_unlogged",
    CopyCatalog => "copy_catalog",
    AddCatalogRow => "add_catalog_row",
    BuildIndex => "build_index",
    InvalidateIndex => "invalidate_index",
    DropMap => "drop_map",
});

/// One thing that a repair does.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RepairStep {
    pub action: RepairAction,
    #[serde(flatten)]
    pub relation: Identity,
    /// Within the data directory. For a relation, the path of its first file.
    pub path: Option<String>,
    pub block: Option<BlockNumber>,
    /// It is null unless the step covers several blocks.
    pub last_block: Option<BlockNumber>,
    /// Where the new contents come from: `wal`, `data`, or a path that `--from` gave.
    pub source: Option<String>,
    /// At most this many rows are lost. It is null if they cannot be counted.
    pub rows_lost: Option<u64>,
    /// The first 10,000 transactions whose outcome is assumed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub xids: Vec<Xid>,
    /// The sentences that the text output has. The wording may change.
    pub description: String,
}

impl RepairStep {
    /// A step about a file, which loses no row.
    pub fn at(
        action: RepairAction,
        path: impl Into<String>,
        description: impl Into<String>,
    ) -> Self {
        Self {
            action,
            relation: Identity::default(),
            path: Some(path.into()),
            block: None,
            last_block: None,
            source: None,
            rows_lost: Some(0),
            xids: Vec::new(),
            description: description.into(),
        }
    }

    /// A step about a relation, which loses no row.
    pub fn of(action: RepairAction, relation: &Relation, description: impl Into<String>) -> Self {
        Self {
            relation: relation.identity.clone(),
            path: relation.path.clone(),
            ..Self::at(action, "", description)
        }
    }

    /// Sets the blocks. A range that ends at the highest number stands for the rest of the file.
    pub fn on_blocks(self, blocks: Range<BlockNumber>) -> Self {
        let last_block =
            (blocks.len() > 1 && blocks.end < BlockNumber::MAX).then(|| blocks.end - 1);
        Self { block: Some(blocks.start), last_block, ..self }
    }

    /// Sets where the new contents come from.
    pub fn from(self, source: impl Into<String>) -> Self {
        Self { source: Some(source.into()), ..self }
    }

    /// Sets `rows_lost`.
    pub fn losing(self, rows_lost: Option<u64>) -> Self {
        Self { rows_lost, ..self }
    }
}

/// The result of a repair as a whole.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RepairSummary {
    /// The new data directory. It is null in a dry run without `--output`.
    pub path: Option<String>,
    pub dry_run: bool,
    /// The bytes in the copy.
    pub size: u64,
    /// Whether every table has exactly its committed rows.
    pub complete: bool,
    /// At most this many rows are lost. It is null if some loss cannot be counted.
    pub rows_lost: Option<u64>,
}

/// The steps so far, and the findings that say what the copy has lost.
#[derive(Default)]
pub struct RepairPlan {
    pub steps: Vec<RepairStep>,
    pub findings: Vec<Finding>,
    lost_rows_len: u64,
}

impl RepairPlan {
    /// Adds a loss of a relation, whose `count` is its number of lost rows if that is known.
    pub fn lose_in(
        &mut self,
        relation: &Relation,
        defect: Defect,
        count: Option<u64>,
        next_step: &'static str,
    ) {
        self.findings.push(Finding { count, ..relation.finding(defect).with_next_step(next_step) });
    }

    /// Adds a loss that cannot be counted, and that may be in any table.
    pub fn lose_anywhere(&mut self, path: &str, defect: Defect, next_step: &'static str) {
        self.findings
            .push(Finding { count: None, ..defect.in_file(path).with_next_step(next_step) });
    }

    /// Appends a row to [`LOST_ROWS_FILE`].
    pub fn list_lost_row(&mut self, copy: &VirtualCopy, row: &LostRow) {
        #[derive(Serialize)]
        #[serde(tag = "type", rename_all = "snake_case")]
        enum ListedRecord<'a> {
            LostRow(&'a LostRow),
        }
        let line = serde_json::to_string(&ListedRecord::LostRow(row))
            .expect("its keys are strings")
            + "\n";
        copy.files.write_at(LOST_ROWS_FILE, line.as_bytes(), self.lost_rows_len);
        self.lost_rows_len += line.len() as u64;
    }

    /// Adds up the losses.
    pub fn summary(
        &self,
        copy: &VirtualCopy,
        output: Option<&Path>,
        dry_run: bool,
    ) -> RepairSummary {
        let losses = || self.findings.iter().filter(|finding| finding.severity == Severity::Error);
        let counted = self.steps.iter().map(|step| step.rows_lost).sum::<Option<u64>>();
        let Size(size) = copy.size();
        RepairSummary {
            path: output.map(|path| path.display().to_string()),
            dry_run,
            size,
            complete: losses().next().is_none(),
            rows_lost: counted.filter(|_| losses().all(|finding| finding.count.is_some())),
        }
    }
}
