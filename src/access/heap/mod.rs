//! Heap tables and sequences, whose tuples carry their own transaction ids.

mod carve;
mod check;
mod check_chains;
mod check_plain;
mod checked_tuple;
mod history;
mod history_in_wal;
mod hot;
pub mod inspect;
mod live_row;
mod locked_rows;
mod moved_rows;
mod rebuild;
mod rows;
mod salvage;
mod space;

use std::sync::Arc;

use self::{check::HeapTableCheck, inspect::HeapBody, rows::HeapRows, space::HeapSpace};
use super::{
    shared::{
        check::{CheckedTable, TableCheck},
        forecast::{Forecaster, MovedRows, RebuildRules},
        page_kind::{ForkFormat, PageKind},
        rows::{
            RowEvents, RowReadCounts, RowReader, RowVersion, Schema, ToastTable, TupleLayout,
            VersionOrigin,
        },
        salvage::PageSalvager,
        space::{DeadTuple, Space},
    },
    table_method::{LockedRowsReader, TableMethod},
    table_space::SpaceReader,
    view::{InspectedPage, PageBody, PageInspector},
};
use crate::{
    base::{
        finding::Defect,
        types::{BlockNumber, Snapshot, Tid, Xid},
    },
    cluster::{Column, Engine, Faults, ForkFiles, Relation, StatusReader},
    format::{
        heap::TupleHeader,
        mask,
        page::{Page, PageBytes},
    },
    recovery::WalPast,
};

/// The heap access method.
pub struct HeapMethod;

impl TableMethod for HeapMethod {
    fn engine(&self) -> Engine {
        Engine::Heap
    }

    fn layout(&self) -> TupleLayout {
        TupleLayout::Heap
    }

    fn has_undo(&self) -> bool {
        false
    }

    fn keeps_visibility_map(&self) -> bool {
        true
    }

    fn mask(&self, page: &Page, copy: &mut PageBytes) {
        mask::heap(page, copy);
    }

    fn inspector<'a>(&self, fork: &'a ForkFiles<'a>, _: &ForkFormat) -> PageInspector<'a> {
        let mut statuses = fork.relation.statuses();
        Box::new(move |InspectedPage { kind, block, page, recorder }, faults| {
            // With its header ruined, a heap page may still have its line pointers.
            (kind != PageKind::Damaged || inspect::has_plausible_pointers(&page)).then(|| {
                PageBody::Heap(HeapBody::read(kind, block, &page, recorder, &mut statuses, faults))
            })
        })
    }

    fn space_reader<'a>(&self, fork: &'a ForkFiles<'a>) -> Box<dyn SpaceReader + 'a> {
        Box::new(HeapSpace::new(fork.relation))
    }

    fn rebuild_rules(&self, _: &Relation) -> RebuildRules {
        rebuild::RULES
    }

    fn forecast_tuples(
        &self,
        forecaster: &mut Forecaster,
        page: &Page,
        _: &Space,
        dead: &[DeadTuple],
    ) {
        rebuild::forecast_tuples(forecaster, page, dead);
    }

    fn compare_moved_rows(
        &self,
        fork: &ForkFiles,
        blocks: &[BlockNumber],
        columns: &[(&Column, bool)],
    ) -> MovedRows {
        moved_rows::compare(fork, blocks, columns)
    }

    fn check(&self, _: &CheckedTable, _: u64) -> Box<dyn TableCheck> {
        Box::new(HeapTableCheck)
    }

    fn salvager<'a>(
        &self,
        table: &'a Relation,
        schema: Option<&'a Schema>,
    ) -> Option<Box<dyn PageSalvager + 'a>> {
        Some(Box::new(salvage::HeapSalvager::new(table, schema)))
    }

    fn row_reader<'a>(&self, _: &'a ForkFiles<'a>, schema: &'a Schema) -> Box<dyn RowReader + 'a> {
        Box::new(HeapRows(schema))
    }

    fn locked_rows_reader<'a>(&self, fork: &'a ForkFiles<'a>) -> LockedRowsReader<'a> {
        locked_rows::reader(fork)
    }

    fn toast(&self, relation: Arc<Relation>) -> ToastTable {
        ToastTable::new(relation, TupleLayout::Heap, Some(carve::carve_chunks))
    }

    fn loss_since(
        &self,
        snapshot: &Snapshot,
        table: &Relation,
        counts: &RowReadCounts,
    ) -> Option<Defect> {
        rows::loss_since(snapshot, table, counts)
    }

    fn xmin_of(&self, tuple: &[u8]) -> Option<Xid> {
        TupleHeader::of(tuple)?.t_xmin.valid()
    }

    fn version_of(
        &self,
        tuple: &[u8],
        ctid: Tid,
        origin: VersionOrigin,
        statuses: &mut StatusReader,
    ) -> Option<RowVersion> {
        Some(RowVersion::of_heap(&TupleHeader::of(tuple)?, Some(ctid), origin, statuses))
    }

    fn extend_history(
        &self,
        history: &mut RowEvents,
        table: &Relation,
        ctid: Tid,
        past: &WalPast,
    ) -> Result<(), Defect> {
        history_in_wal::extend(history, table, ctid, past)
    }

    fn history<'a>(
        &self,
        fork: &'a ForkFiles<'a>,
        ctid: Tid,
        faults: &mut Faults<'a>,
    ) -> RowEvents {
        let (starts, events, ends) = history::follow(fork, ctid, faults);
        // The version before a heap-only tuple was on the same page.
        let first = events.first().and_then(|first| TupleHeader::of(first.tuple.as_deref()?));
        RowEvents {
            starts,
            ends,
            starts_on_same_page: first.is_some_and(|header| header.is_heap_only()),
            events,
        }
    }
}
