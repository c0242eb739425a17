//! Accounting for a zheap page.

use super::{
    figures::ZheapFigures,
    row_states::PageRows,
    slots::{Slot, SlotRef, TpdState},
};
use crate::{
    access::{
        shared::space::{
            DeadTuple, DeathCause, Items, PageUsage, RowSet, SimdScan, Space, Usage, Verdict,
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

pub struct ZheapSpace<'a> {
    rows: PageRows<'a>,
    slots_per_page: Option<usize>,
    particulars: TableFigures,
    /// The rest are of the page at hand.
    sieve: SimdScan,
    live: RowSet,
    departed: Vec<DeadTuple>,
}

/// What the line pointers of one data page add up to.
#[derive(Default)]
struct Counts {
    items: Items,
    figures: ZheapFigures,
    dead_aligned_len: u64,
    /// An unfinished change keeps a page from being compacted, since its rollback needs the room.
    is_pinned: bool,
}

impl<'a> ZheapSpace<'a> {
    pub fn new(fork: &'a ForkFiles<'a>) -> Self {
        Self {
            rows: PageRows::new(fork),
            slots_per_page: fork.relation.logs.zheap_slots,
            particulars: TableFigures::default(),
            sieve: SimdScan::EMPTY,
            live: RowSet::NONE,
            departed: Vec::new(),
        }
    }

    fn account_data(
        &mut self,
        block: BlockNumber,
        page: &Page,
        faults: &mut Faults,
    ) -> Option<PageUsage> {
        self.rows.load(block, page);
        let settled = self.rows.slots.settled_numbers();
        let judge = |tuples: &TupleLanes| by_slots(tuples, settled);
        let items = self.sieve.sift(page, tuple::TUPLE_RULES, &mut self.live, judge);
        let (mut lp, mut counts) = (0, Counts { items, ..Counts::default() });
        while let Some(other) = self.sieve.other_after(lp) {
            lp = other;
            let pointer = page.line_pointer(lp).expect("it was just sifted");
            self.add_other(block, page, lp, pointer, &mut counts, faults);
        }
        let Counts { items, figures, dead_aligned_len, is_pinned } = counts;

        let offered = zheap::usable_free_space(page);
        let mut accounted =
            items.close(page, offered).map_err(|defect| faults.report(block, None, defect)).ok()?;
        let usage = &mut accounted.usage;
        usage.space.page_headers -= page.special().len() as u64;
        usage.space.slots = page.special().len() as u64;
        self.particulars.zheap += figures;
        self.particulars.zheap.data_pages += 1;
        self.particulars.zheap.pages_with_holes += u64::from(usage.free_in_holes > 0);
        self.particulars.zheap.compaction_gain +=
            if is_pinned { 0 } else { usage.free_in_holes + dead_aligned_len };
        self.count_slots();
        Some(accounted)
    }

    #[inline(never)]
    fn add_other(
        &mut self,
        block: BlockNumber,
        page: &Page,
        lp: OffsetNumber,
        pointer: LinePointer,
        counts: &mut Counts,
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
                        self.depart(lp, 0, ZheapLinePointer(pointer).slot(), row.state);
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
        counts: &mut Counts,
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
        counts.is_pinned |= is_changed && !is_committed;
        self.particulars.uncommitted_rows += u64::from(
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
                self.depart(lp, pointer.lp_len(), header.slot(), row.state);
                usage.dead_tuple_count += 1;
                usage.space.dead += len;
                counts.dead_aligned_len += if is_committed { aligned_len } else { 0 };
            }
        }
        Ok(())
    }

    /// A slot that has passed on has a later xid than the deleter's, which errs towards keeping the row.
    fn depart(&mut self, lp: OffsetNumber, len: u16, slot: u8, state: RowState) {
        let xmax = match self.rows.slots.resolve(lp, slot) {
            Ok(SlotRef::Slot(index)) if state != RowState::Aborted => {
                self.rows.slots.slots[index].info.fxid.xid().valid()
            }
            _ => None,
        };
        self.departed.push(DeadTuple { lp, len, xmax, departure: DeathCause::Other });
    }

    fn count_slots(&mut self) {
        let (figures, slots) = (&mut self.particulars.zheap, &self.rows.slots);
        let (own, overflow) =
            slots.slots.split_at(slots.on_page - usize::from(slots.tpd.is_some()));
        own.iter().for_each(|slot| figures.page_slots += slot.into());
        overflow.iter().for_each(|slot| figures.tpd_slots += slot.into());
        let is_taken =
            |slot: &Slot| matches!(slot.status, Some(XidStatus::InProgress | XidStatus::Prepared));
        slots
            .slots
            .iter()
            .filter(|slot| is_taken(slot))
            .for_each(|slot| self.particulars.open_xids.add(slot.info.fxid.xid()));
        figures.pages_out_of_slots += u64::from(own.iter().all(is_taken));
        figures.pages_with_tpd_entry +=
            u64::from(slots.tpd.is_some_and(|link| link.state == TpdState::Valid));
        figures.stale_tpd_pointers +=
            u64::from(slots.tpd.is_some_and(|link| link.state == TpdState::Stale));
    }

    fn account_tpd(&mut self, block: BlockNumber, page: &Page, faults: &mut Faults) -> Space {
        self.particulars.zheap.tpd_pages += 1;
        // VACUUM frees it once all can see the last transaction that used it.
        let xmax = tpd::TpdSpecial::of(page, Silent)
            .and_then(|special| special.tpd_latest_fxid.xid().valid());
        self.departed.push(DeadTuple { lp: 0, len: 0, xmax, departure: DeathCause::Other });
        for (lp, entry) in tpd::entries(page) {
            match entry {
                Ok(entry) => {
                    self.particulars.zheap.tpd_entries += 1;
                    self.particulars.zheap.deleted_tpd_entries += u64::from(entry.is_deleted());
                }
                Err(defect) => faults.report(block, Some(lp), defect),
            }
        }
        Space { tpd_pages: BLOCK_SIZE as u64, ..Space::default() }
    }
}

/// Live is what needs no look at undo. `settled` has a bit for each slot number of which that holds.
#[inline(always)]
fn by_slots(tuples: &TupleLanes, mut settled: u32) -> Verdict {
    let mut is_settled = Lanes::ZERO;
    while settled != 0 {
        let slot = (settled.trailing_zeros() as u16) << tuple::SLOT_SHIFT;
        is_settled |= has_bits(tuples.t_infomask2, u16::MAX << tuple::SLOT_SHIFT, slot);
        settled &= settled - 1;
    }
    let is_here = has_bits(tuples.t_infomask, ZheapInfomask::ZHEAP_MOVED.bits(), 0);
    let varying = ZheapInfomask::ZHEAP_HASNULL | ZheapInfomask::ZHEAP_HASEXTERNAL;
    Verdict {
        is_live: tuples.is_sound & is_settled & is_here,
        is_plain: has_bits(tuples.t_infomask, varying.bits(), 0),
        ..Verdict::default()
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
        self.departed.clear();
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
                        "with pd_special {pd_special}, it is no page of this zheap table"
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

    fn departed(&mut self, _: BlockNumber, _: &Page) -> &[DeadTuple] {
        &self.departed
    }

    fn particulars(self: Box<Self>) -> TableFigures {
        self.particulars
    }
}
