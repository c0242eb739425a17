//! The zheap fork's tables, which update rows in place and keep old versions in undo.

mod check;
mod check_tpd;
pub mod figures;
mod history;
mod history_in_wal;
pub mod inspect;
mod item_history;
mod locked_rows;
mod rebuild;
mod row_states;
mod rows;
pub mod slots;
mod space;

use std::sync::Arc;

use self::{
    check::ZheapTableCheck,
    inspect::{TpdBody, ZheapBody},
    item_history::ItemHistoryReader,
    row_states::RowStateReader,
    space::ZheapSpace,
};
use super::{
    shared::{
        check::{CheckedTable, TableCheck},
        forecast::{Forecaster, RebuildRules},
        page_kind::{ForkFormat, PageKind},
        rows::{RowEvents, RowReadCounts, RowReader, Schema, ToastTable, TupleLayout},
        space::{DeadTuple, Space},
    },
    table_method::{LockedRowsReader, TableMethod},
    table_space::SpaceReader,
    view::{InspectedPage, PageBody, PageInspector},
};
use crate::{
    base::{
        finding::Defect,
        types::{Snapshot, Tid},
    },
    cluster::{Engine, Faults, ForkFiles, Relation},
    format::{
        decode::{Silent, Trace},
        mask,
        page::{Page, PageBytes},
        wal::{kind::RecordKind, record::WalRecord},
        zheap::ZheapMetaPage,
    },
    recovery::WalPast,
};

/// The zheap access method.
pub struct ZheapMethod;

impl TableMethod for ZheapMethod {
    fn engine(&self) -> Engine {
        Engine::Zheap
    }

    fn layout(&self) -> TupleLayout {
        TupleLayout::Zheap
    }

    fn has_undo(&self) -> bool {
        true
    }

    fn keeps_visibility_map(&self) -> bool {
        false
    }

    fn prepare_reading(&self, forks: &[&ForkFiles]) {
        ForkFiles::allow_random_access_to_all(forks.iter().copied());
        forks.iter().find_map(|fork| fork.relation.logs.undo()).inspect(|undo| undo.prefetch());
    }

    fn mask(&self, page: &Page, copy: &mut PageBytes) {
        mask::gap(page, copy);
    }

    fn inspector<'a>(&self, fork: &'a ForkFiles<'a>, format: &ForkFormat) -> PageInspector<'a> {
        let (logs, slots) = (&fork.relation.logs, format.zheap_slots);
        let (mut rows, mut statuses) = (RowStateReader::new(fork), fork.relation.statuses());
        Box::new(move |InspectedPage { kind, block, page, recorder }, faults| {
            Some(match kind {
                PageKind::Zheap => PageBody::Zheap(ZheapBody::read(
                    block, &page, recorder, &mut rows, logs, faults,
                )),
                PageKind::Tpd => PageBody::Tpd(TpdBody::read(
                    block,
                    &page,
                    recorder,
                    slots,
                    logs,
                    &mut statuses,
                    faults,
                )?),
                PageKind::ZheapMeta => {
                    if let Some(recorder) = recorder {
                        ZheapMetaPage::of(&page, recorder.group("metapage"));
                        recorder.group("").span("free space", page.gap());
                    }
                    PageBody::ZheapMeta { items: [], meta: ZheapMetaPage::of(&page, Silent)? }
                }
                _ => return None,
            })
        })
    }

    fn space_reader<'a>(&self, fork: &'a ForkFiles<'a>) -> Box<dyn SpaceReader + 'a> {
        Box::new(ZheapSpace::new(fork))
    }

    fn rebuild_rules(&self, table: &Relation) -> RebuildRules {
        rebuild::rules(table)
    }

    fn forecast_tuples(
        &self,
        forecaster: &mut Forecaster,
        page: &Page,
        space: &Space,
        dead: &[DeadTuple],
    ) {
        rebuild::forecast_tuples(forecaster, page, space, dead);
    }

    fn check(&self, table: &CheckedTable, memory: u64) -> Box<dyn TableCheck> {
        Box::new(ZheapTableCheck::new(table, memory))
    }

    fn row_reader<'a>(&self, fork: &'a ForkFiles<'a>, _: &'a Schema) -> Box<dyn RowReader + 'a> {
        Box::new(ItemHistoryReader::new(fork))
    }

    fn locked_rows_reader<'a>(&self, fork: &'a ForkFiles<'a>) -> LockedRowsReader<'a> {
        locked_rows::reader(fork)
    }

    fn toast(&self, relation: Arc<Relation>) -> ToastTable {
        ToastTable::new(relation, TupleLayout::Zheap, None)
    }

    fn why_not_carved(&self) -> Option<&'static str> {
        Some(
            "--carve finds nothing on zheap, whose tuples have too small a header to be told by. Its deleted rows come from undo.",
        )
    }

    fn loss_since(
        &self,
        snapshot: &Snapshot,
        table: &Relation,
        _: &RowReadCounts,
    ) -> Option<Defect> {
        rows::loss_since(snapshot, table)
    }

    fn undoes_delete(&self, record: &WalRecord, deleted: Option<&[u8]>, now: &[u8]) -> bool {
        matches!(record.record_type.kind, RecordKind::ZUndo(_)) && rows::is_restored(deleted, now)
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
        RowEvents { starts, events, ends, starts_on_same_page: false }
    }
}
