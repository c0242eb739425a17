//! Accounting for the space on a zheap page.

use super::{
    figures::ZheapFigures,
    row_states::RowStateReader,
    slots::{SlotRef, TpdState, TransactionSlot},
};
use crate::{
    access::{
        shared::space::{
            DeadTuple, DeathCause, ItemTotals, PageUsage, RowSet, SimdScan, Space, TupleMasks,
            Usage,
        },
        table_space::{SpaceReader, TableFigures},
    },
    base::{
        finding::{Defect, defect},
        types::{BlockNumber, OffsetNumber, XidStatus},
    },
    cluster::{Faults, ForkFiles, RowState},
    format::{
        decode::Silent,
        page::{BLOCK_SIZE, LinePointer, Page},
        simd::{Lanes, TupleLanes, has_bits},
        zheap,
        zheap::{
            ZheapLinePointer, ZheapLpState, ZheapMetaPage, tpd, tuple,
            tuple::{ZheapInfomask, ZheapTupleHeader},
        },
    },
};

/// The [`SpaceReader`] for zheap tables.
pub struct ZheapSpace<'a> {
    rows: RowStateReader<'a>,
    slots_per_page: Option<usize>,
    figures: TableFigures,
    /// This field and those below describe the last page.
    simd: SimdScan,
    live: RowSet,
    dead: Vec<DeadTuple>,
}

/// The sums over the line pointers of one data page.
#[derive(Default)]
struct DataPageTotals {
    items: ItemTotals,
    figures: ZheapFigures,
    dead_aligned_len: u64,
    /// Whether the page has an unfinished change. Such a page cannot be compacted, because a
    /// rollback may need the room.
    has_unfinished_change: bool,
}

impl<'a> ZheapSpace<'a> {
    /// A reader that has counted no page yet.
    pub fn new(fork: &'a ForkFiles<'a>) -> Self {
        Self {
            rows: RowStateReader::new(fork),
            slots_per_page: fork.relation.logs.zheap_slots,
            figures: TableFigures::default(),
            simd: SimdScan::EMPTY,
            live: RowSet::NONE,
            dead: Vec::new(),
        }
    }

    fn account_data(
        &mut self,
        block: BlockNumber,
        page: &Page,
        faults: &mut Faults,
    ) -> Option<PageUsage> {
        self.rows.load(block, page);
        let settled = self.rows.slots.committed_slot_mask();
        let classify = |tuples: &TupleLanes| by_slots(tuples, settled);
        let items = self.simd.scan(page, tuple::TUPLE_RULES, &mut self.live, classify);
        let (mut lp, mut counts) = (0, DataPageTotals { items, ..DataPageTotals::default() });
        while let Some(other) = self.simd.next_unclassified(lp) {
            lp = other;
            let pointer = page.line_pointer(lp).expect("the scan has seen this line pointer");
            self.add_unclassified(block, page, lp, pointer, &mut counts, faults);
        }
        let DataPageTotals { items, figures, dead_aligned_len, has_unfinished_change } = counts;

        let usable_free = zheap::usable_free_space(page);
        let mut accounted = items
            .into_page_usage(page, usable_free)
            .map_err(|defect| faults.report(block, None, defect))
            .ok()?;
        let usage = &mut accounted.usage;
        usage.space.page_headers -= page.special().len() as u64;
        usage.space.slots = page.special().len() as u64;
        self.figures.zheap += figures;
        self.figures.zheap.data_pages += 1;
        self.figures.zheap.pages_with_holes += u64::from(usage.free_in_holes > 0);
        self.figures.zheap.compaction_gain +=
            if has_unfinished_change { 0 } else { usage.free_in_holes + dead_aligned_len };
        self.count_slots();
        Some(accounted)
    }

    /// Counts a line pointer that the SIMD scan did not classify.
    #[inline(never)]
    fn add_unclassified(
        &mut self,
        block: BlockNumber,
        page: &Page,
        lp: OffsetNumber,
        pointer: LinePointer,
        counts: &mut DataPageTotals,
        faults: &mut Faults,
    ) {
        let usage = &mut counts.items.usage;
        let outcome = match ZheapLinePointer(pointer).state() {
            ZheapLpState::Normal => self
                .add_tuple(page, lp, pointer, counts, faults)
                .inspect_err(|_| counts.items.has_damage = true),
            ZheapLpState::Deleted => {
                counts.figures.deleted_line_pointers += 1;
                self.rows.row(lp, ZheapLinePointer(pointer).into(), faults).map(|row| {
                    self.live.set(lp, row.is_visible != Some(false));
                    if row.is_visible == Some(false) {
                        self.record_dead(lp, 0, ZheapLinePointer(pointer).slot(), row.state);
                    }
                    usage.tuple_count += u64::from(row.is_visible == Some(true));
                    usage.unknown_tuple_count += u64::from(row.is_visible.is_none());
                    counts.figures.rows_in_undo += u64::from(row.is_visible == Some(true));
                })
            }
            state => {
                self.live.set(lp, false);
                usage.dead_line_pointers += u64::from(state == ZheapLpState::Dead);
                usage.unused_line_pointers += u64::from(state == ZheapLpState::Unused);
                counts.figures.pending_line_pointers += u64::from(state == ZheapLpState::Pending);
                Ok(())
            }
        };
        if let Err(defect) = outcome {
            faults.report(block, Some(lp), defect);
        }
    }

    fn add_tuple(
        &mut self,
        page: &Page,
        lp: OffsetNumber,
        pointer: LinePointer,
        counts: &mut DataPageTotals,
        faults: &mut Faults,
    ) -> Result<(), Defect> {
        let header = ZheapTupleHeader::at(page, pointer)?;
        header.verify(pointer.lp_len().into())?;
        let row = self.rows.row(lp, header.into(), faults)?;
        let (usage, len) = (&mut counts.items.usage, u64::from(pointer.lp_len()));
        let aligned_len = len.next_multiple_of(tuple::ITEM_RULES.alignment as u64);
        counts.items.aligned_len += aligned_len;
        let is_changed = header
            .t_infomask
            .intersects(ZheapInfomask::ZHEAP_MOVED | ZheapInfomask::ZHEAP_INPLACE_UPDATED);
        let is_committed = matches!(row.state, RowState::Updated | RowState::Deleted)
            || row.state == RowState::Live && !header.t_infomask.is_gone();
        counts.has_unfinished_change |= is_changed && !is_committed;
        self.figures.uncommitted_rows += u64::from(
            row.state == RowState::Deleting || row.state == RowState::Inserting && !row.is_in_undo,
        );
        counts.figures.aborted_len += if row.state == RowState::Aborted { len } else { 0 };
        match (row.is_visible, row.state) {
            (None, _) => {
                usage.unknown_tuple_count += 1;
                usage.unknown_tuple_len += len;
            }
            (Some(true), _) => {
                usage.tuple_count += 1;
                usage.space.live += len;
                usage.tuple_header_len += u64::from(header.t_hoff);
                counts.figures.rows_in_undo += u64::from(row.is_in_undo);
            }
            (Some(false), RowState::Inserting) => {
                usage.space.live += len;
                counts.figures.uncommitted_tuple_count += 1;
                counts.figures.uncommitted_tuple_len += len;
            }
            (Some(false), _) => {
                self.live.set(lp, false);
                self.record_dead(lp, pointer.lp_len(), header.slot(), row.state);
                usage.dead_tuple_count += 1;
                usage.space.dead += len;
                counts.dead_aligned_len += if is_committed { aligned_len } else { 0 };
            }
        }
        Ok(())
    }

    /// Records a dead tuple, with the xid in its transaction slot as its xmax. If the slot has been
    /// reused, that xid is later than the deleter's, so the error is towards keeping the row.
    fn record_dead(&mut self, lp: OffsetNumber, len: u16, slot: u8, state: RowState) {
        let xmax = match self.rows.slots.resolve(lp, slot, false) {
            Ok(SlotRef::Slot(index)) if state != RowState::Aborted => {
                self.rows.slots.slots[index].info.fxid.xid().valid()
            }
            _ => None,
        };
        self.dead.push(DeadTuple { lp, len, xmax, cause: DeathCause::Other });
    }

    fn count_slots(&mut self) {
        let (figures, slots) = (&mut self.figures.zheap, &self.rows.slots);
        let (own, overflow) =
            slots.slots.split_at(slots.on_page - usize::from(slots.tpd.is_some()));
        own.iter().for_each(|slot| figures.page_slots += slot.into());
        overflow.iter().for_each(|slot| figures.tpd_slots += slot.into());
        let is_taken = |slot: &TransactionSlot| {
            matches!(slot.status, Some(XidStatus::InProgress | XidStatus::Prepared))
        };
        slots
            .slots
            .iter()
            .filter(|slot| is_taken(slot))
            .for_each(|slot| self.figures.open_xids.add(slot.info.fxid.xid()));
        figures.pages_out_of_slots += u64::from(own.iter().all(is_taken));
        figures.pages_with_tpd_entry +=
            u64::from(slots.tpd.is_some_and(|link| link.state == TpdState::Valid));
        figures.stale_tpd_pointers +=
            u64::from(slots.tpd.is_some_and(|link| link.state == TpdState::Stale));
    }

    fn account_tpd(&mut self, block: BlockNumber, page: &Page, faults: &mut Faults) -> Space {
        self.figures.zheap.tpd_pages += 1;
        // VACUUM frees a TPD page once every snapshot sees the last transaction that used it. So
        // the page is recorded like a tuple that this transaction deleted.
        let xmax = tpd::TpdSpecial::of(page, Silent)
            .and_then(|special| special.tpd_latest_fxid.xid().valid());
        self.dead.push(DeadTuple { lp: 0, len: 0, xmax, cause: DeathCause::Other });
        for (lp, entry) in tpd::entries(page) {
            match entry {
                Ok(entry) => {
                    self.figures.zheap.tpd_entries += 1;
                    self.figures.zheap.deleted_tpd_entries += u64::from(entry.is_deleted());
                }
                Err(defect) => faults.report(block, Some(lp), defect),
            }
        }
        Space { tpd_pages: BLOCK_SIZE as u64, ..Space::default() }
    }
}

/// Marks as live the tuples whose visibility does not depend on undo. `settled` has a bit for each
/// transaction slot whose tuples are of that kind.
#[inline]
fn by_slots(tuples: &TupleLanes, mut settled: u32) -> TupleMasks {
    let mut is_settled = Lanes::ZERO;
    while settled != 0 {
        let slot = (settled.trailing_zeros() as u16) << tuple::SLOT_SHIFT;
        is_settled |= has_bits(tuples.t_infomask2, u16::MAX << tuple::SLOT_SHIFT, slot);
        settled &= settled - 1;
    }
    let is_here = has_bits(tuples.t_infomask, ZheapInfomask::ZHEAP_MOVED.bits(), 0);
    let varying = ZheapInfomask::ZHEAP_HASNULL | ZheapInfomask::ZHEAP_HASEXTERNAL;
    TupleMasks {
        is_live: tuples.is_sound & is_settled & is_here,
        is_plain: has_bits(tuples.t_infomask, varying.bits(), 0),
        ..TupleMasks::default()
    }
}

impl SpaceReader for ZheapSpace<'_> {
    fn account(
        &mut self,
        block: BlockNumber,
        page: &Page,
        faults: &mut Faults,
    ) -> Option<PageUsage> {
        self.live = RowSet::NONE;
        self.dead.clear();
        let space = match zheap::slots_of(page) {
            Some(count) if self.slots_per_page.is_none_or(|expected| count == expected) => {
                return self.account_data(block, page, faults);
            }
            None if tpd::TpdSpecial::of(page, Silent).is_some() => {
                self.account_tpd(block, page, faults)
            }
            None if ZheapMetaPage::of(page, Silent).is_some() => {
                Space { metapage: BLOCK_SIZE as u64, ..Space::default() }
            }
            _ => {
                let pd_special = page.header.pd_special;
                faults.report(
                    block,
                    None,
                    defect!(
                        PageKindWrong,
                        "pd_special is {pd_special}, which is wrong for a page of this zheap table"
                    ),
                );
                return None;
            }
        };
        Some(PageUsage { usage: Usage { space, ..Usage::default() }, ..PageUsage::unknown() })
    }

    fn live_rows(&self) -> &RowSet {
        &self.live
    }

    fn dead_tuples(&mut self, _: BlockNumber, _: &Page) -> &[DeadTuple] {
        &self.dead
    }

    fn into_figures(self: Box<Self>) -> TableFigures {
        self.figures
    }
}
