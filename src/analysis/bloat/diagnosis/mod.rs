//! Why a table is bloated, and what to do about it. A healthy one gets no advice.

mod blockers;
mod cluster;
mod layout;
mod waste;
mod zheap;

pub(super) use blockers::grade;
pub use blockers::{Blocker, Verdict};
pub(super) use cluster::{old_xids, orphans};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Entry, IndexRecord, Node, TableRecord,
    prediction::{Evidence, Horizon},
};
use crate::{
    base::types::{Identity, Size, named, sql},
    cluster::Relation,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CauseCode {
    HorizonHeld,
    NotVacuumed,
    FreeSpaceUnused,
    TailRows,
    StaleFreeSpaceMap,
    UpdatesNotHot,
    DroppedColumns,
    ColumnPadding,
    Toast,
    CatalogBloat,
    IndexBloat,
    OrphanedFiles,
    XidAge,
    UndoRetained,
    RollbackPending,
    SlotContention,
}

named!(CauseCode {
    HorizonHeld => "horizon_held",
    NotVacuumed => "not_vacuumed",
    FreeSpaceUnused => "free_space_unused",
    TailRows => "tail_rows",
    StaleFreeSpaceMap => "stale_free_space_map",
    UpdatesNotHot => "updates_not_hot",
    DroppedColumns => "dropped_columns",
    ColumnPadding => "column_padding",
    Toast => "toast",
    CatalogBloat => "catalog_bloat",
    IndexBloat => "index_bloat",
    OrphanedFiles => "orphaned_files",
    XidAge => "xid_age",
    UndoRetained => "undo_retained",
    RollbackPending => "rollback_pending",
    SlotContention => "slot_contention",
});

/// Its sentences have names in them escaped for a terminal.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Cause {
    pub code: CauseCode,
    #[serde(flatten)]
    pub relation: Identity,
    #[serde(skip)]
    pub label: String,
    /// The bytes that it accounts for. Causes may overlap.
    pub len: Option<u64>,
    pub summary: String,
    pub evidence: String,
    pub next_step: String,
    pub sql: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fillfactor: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column_order: Option<Vec<String>>,
}

impl Cause {
    fn new(code: CauseCode, relation: &Relation, len: u64) -> Self {
        Self::about(code, relation.identity.clone(), relation.label(), Some(len))
    }

    fn about(code: CauseCode, relation: Identity, label: String, len: Option<u64>) -> Self {
        let (summary, evidence, next_step, sql) = Default::default();
        Self {
            code,
            relation,
            label,
            len,
            summary,
            evidence,
            next_step,
            sql,
            fillfactor: None,
            column_order: None,
        }
    }

    /// `VERB name;`, if the relation has one.
    fn statement(verb: &str, relation: &Relation) -> Vec<String> {
        Vec::from_iter(sql::relation(&relation.identity).map(|name| format!("{verb} {name};")))
    }
}

/// Less is never worth a remedy. A new database's catalogs waste more than the first.
const MIN_LEN: u64 = 64 << 10;
const MIN_CATALOG_LEN: u64 = 1 << 20;

/// From here on, a quarter of the usual share will do.
const LARGE_LEN: u64 = 1 << 30;

/// Autovacuum lets a fifth of the rows die before it starts, so up to there waste is normal.
const ORDINARY_PERCENT: u64 = 20;
const AVOIDABLE_PERCENT: u64 = 10;

fn is_notable(relation: &Relation, len: u64, size: u64, percent: u64) -> bool {
    let least = if relation.is_system() { MIN_CATALOG_LEN } else { MIN_LEN };
    len >= least && len * if len >= LARGE_LEN { 400 } else { 100 } >= size * percent
}

/// A table with its TOAST table, since every remedy treats the two together.
struct Patient<'a> {
    relation: &'a Relation,
    table: &'a TableRecord,
    evidence: &'a Evidence,
    toast: Option<&'a TableRecord>,
    horizon: &'a Horizon,
}

impl Patient<'_> {
    fn sum(&self, figure: impl Fn(&TableRecord) -> Option<u64>) -> u64 {
        self.toast.into_iter().chain([self.table]).filter_map(figure).sum()
    }

    fn size(&self) -> u64 {
        self.sum(|record| record.table_len)
    }

    /// A cause that has yet to be put in words, if `len` is at least `percent` of the table.
    fn cause(&self, code: CauseCode, len: u64, percent: u64) -> Option<Cause> {
        is_notable(self.relation, len, self.size(), percent)
            .then(|| Cause::new(code, self.relation, len))
    }

    fn statement(&self, verb: &str) -> Vec<String> {
        Cause::statement(verb, self.relation)
    }

    /// Once nothing holds the horizon.
    fn vacuum_full(&self) -> String {
        let rebuilt = self.sum(|record| record.prediction.released.rebuild_len);
        let about =
            if self.table.prediction.rebuild_is_estimate == Some(true) { "about " } else { "" };
        let spare = match self.table.prediction.rebuild_spare_len {
            Some(len) => format!("{} spare", Size(len)),
            None => format!("{} spare and room for the indexes", Size(rebuilt)),
        };
        match self.size().checked_sub(rebuilt) {
            Some(gain @ 1..) => format!(
                "VACUUM FULL returns {about}{} to the disk, needs {spare}, and locks the table meanwhile.",
                Size(gain)
            ),
            _ => format!("VACUUM FULL would not shrink it, but leave {about}{}.", Size(rebuilt)),
        }
    }
}

/// The remedy that must come first is first.
pub(super) fn of_table(
    relation: &Relation,
    table: &TableRecord,
    children: &[Node],
    horizon: &Horizon,
) -> Vec<Cause> {
    let Some(evidence) = &table.evidence else { return Vec::new() };
    let toast = children.iter().find_map(|child| match &child.entry {
        Entry::Table(toast) => Some(&**toast),
        _ => None,
    });
    let patient = &Patient { relation, table, evidence, toast, horizon };
    let tests = [
        waste::horizon_held,
        waste::not_vacuumed,
        waste::free_space_unused,
        waste::tail_rows,
        waste::stale_free_space_map,
        waste::toast,
        waste::catalog_bloat,
        layout::updates_not_hot,
        layout::dropped_columns,
        layout::column_padding,
        zheap::undo_retained,
        zheap::rollback_pending,
        zheap::slot_contention,
    ];
    tests.into_iter().filter_map(|test| test(patient)).collect()
}

pub(super) fn of_index(relation: &Relation, index: &IndexRecord) -> Option<Cause> {
    let (size, rebuilt, space) = (index.index_size?, index.rebuild_len?, index.space?);
    let len = size.saturating_sub(rebuilt);
    // Pages that split at random settle at two thirds full, which is 1.35 times a new index.
    is_notable(relation, len, size, 2 * ORDINARY_PERCENT).then(|| Cause {
        summary: format!("REINDEX would return {} of its {}.", Size(len), Size(size)),
        evidence: format!(
            "{} of its entries point at dead rows, and {} is free. An index never shrinks by itself.",
            Size(space.dead),
            Size(space.free)
        ),
        next_step: "REINDEX it, once nothing holds the horizon. VACUUM FULL of its table does that too.".into(),
        sql: Cause::statement(
            if relation.is_system() { "REINDEX INDEX" } else { "REINDEX INDEX CONCURRENTLY" },
            relation,
        ),
        ..Cause::new(CauseCode::IndexBloat, relation, len)
    })
}
