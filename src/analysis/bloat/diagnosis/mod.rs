//! Why a relation is bloated, and what to do about it. A healthy relation gets no advice.

mod blockers;
mod cause;
mod from_counts;
mod holders;
mod index;
mod layout;
mod needless_index;
mod table;
mod waste;
mod wording;
mod xid_age;
mod zheap;

pub(super) use blockers::blockers;
pub use blockers::{Blocker, BlockerVerdict};
pub use cause::{Cause, CauseCode};
pub(super) use cause::{MIN_LEN, ORDINARY_PERCENT, is_notable};
pub(super) use holders::{describe, holders_of_rows, may_have_sessions, release};
pub(super) use index::of_index;
pub(super) use wording::sentences;
pub(super) use xid_age::old_xids;

use self::table::DiagnosedTable;
use super::{horizon::Horizon, table_record::TableRecord};
use crate::cluster::Relation;

/// The causes of a table's bloat, in the order in which to remedy them.
pub(super) fn of_table(
    relation: &Relation,
    record: &TableRecord,
    toast: Option<&TableRecord>,
    horizon: &Horizon,
) -> Vec<Cause> {
    if record.basis.is_some() {
        return from_counts::of_table(relation, record, toast, horizon);
    }
    let Some(evidence) = &record.evidence else { return Vec::new() };
    let table = &DiagnosedTable { relation, record, evidence, toast, horizon };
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
    tests.into_iter().filter_map(|test| test(table)).collect()
}
