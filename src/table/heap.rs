//! Accounting for a heap page.

use super::{
    Departed, Departure, HotChains, PageFates, PageUsage, Particulars, Table,
    space::{Items, PlainTuples},
};
use crate::{
    cluster::{Context, Faults, RowState, StatusReader, heap_row_state, heap_updater},
    decode::Leaf,
    dialect::Dialect,
    finding::{Defect, defect},
    format::{
        heap::{self, TupleHeader},
        page::{BLOCK_SIZE, LinePointer, LpState, Page, maxalign},
        sequence,
    },
    types::{BlockNumber, OffsetNumber, Tid},
};

pub struct Heap<'a> {
    statuses: StatusReader<'a>,
    reports_exact_free_space: bool,
    chains: HotChains,
    fates: PageFates,
    particulars: Particulars,
    /// Of the page at hand, the line pointers that lead to no plain tuple.
    others: Box<Others>,
}

/// Room for every line pointer that a page can claim to have.
type Others = [OffsetNumber; BLOCK_SIZE / LinePointer::LEN];

impl<'a> Heap<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self {
            statuses: context.transactions.reader(),
            reports_exact_free_space: context
                .dialect
                .is_some_and(Dialect::reports_exact_free_space),
            chains: HotChains::default(),
            fates: PageFates::NONE,
            particulars: Particulars::default(),
            others: Box::new([0; _]),
        }
    }
}

impl Heap<'_> {
    /// Says whether the line pointer starts or continues a HOT chain.
    #[inline(always)]
    fn add_other(
        &mut self,
        page: &Page,
        pointer: LinePointer,
        tid: Tid,
        items: &mut Items,
    ) -> Result<bool, Defect> {
        let (usage, state) = (&mut items.usage, pointer.state());
        if state != LpState::Normal {
            self.fates.live.set(tid.lp, false);
            usage.unused_line_pointers += u64::from(state == LpState::Unused);
            usage.redirect_line_pointers += u64::from(state == LpState::Redirect);
            usage.dead_line_pointers += u64::from(state == LpState::Dead);
            return Ok(state == LpState::Redirect);
        }
        let header = TupleHeader::at(page, pointer)?;
        header.verify(pointer.lp_len().into())?;
        items.aligned_len += maxalign(pointer.lp_len().into()) as u64;
        let len = u64::from(pointer.lp_len());
        match heap_row_state(&header, tid, &mut self.statuses) {
            RowState::Unknown => {
                usage.unknown_tuple_count += 1;
                usage.unknown_tuple_len += len;
            }
            state if state.is_dead() => {
                self.fates.live.set(tid.lp, false);
                usage.dead_tuple_count += 1;
                usage.space.dead += len;
                let departure = match state {
                    RowState::Updated if header.t_ctid.block != tid.block => Departure::LeftPage,
                    RowState::Updated if !header.is_hot_updated() => Departure::ChangedKey,
                    RowState::Updated => Departure::HotUpdate,
                    _ => Departure::Other,
                };
                let xmax =
                    (state != RowState::Aborted).then(|| heap_updater(&header, &mut self.statuses));
                self.fates.departed.push(Departed {
                    lp: tid.lp,
                    len: pointer.lp_len(),
                    xmax: xmax.flatten(),
                    departure,
                });
            }
            state => {
                if state != RowState::Live {
                    self.particulars.uncommitted_rows += 1;
                    let deleter = (state == RowState::Deleting)
                        .then(|| heap_updater(&header, &mut self.statuses));
                    self.particulars.open_xids.add(deleter.flatten().unwrap_or(header.t_xmin));
                }
                usage.tuple_count += 1;
                usage.space.live += len;
                usage.tuple_header_len += u64::from(header.t_hoff);
            }
        }
        Ok(header.is_hot_updated())
    }
}

/// The `t_hoff` of a sound tuple that its hint bits show to be live.
#[inline(always)]
fn plain_live_tuple(page: &Page, pointer: LinePointer) -> Option<u8> {
    let header = TupleHeader::of(page.normal_item(pointer, heap::ITEM_RULES)?)?;
    (header.fits(pointer.lp_len().into()) && header.is_hinted_live()).then_some(header.t_hoff)
}

/// Sums the plain tuples, and lists and counts the other line pointers. With a call in this loop,
/// its sums would not stay in registers.
#[inline(never)]
fn sift(page: &Page, others: &mut Others) -> (PlainTuples, usize) {
    let (mut plain, mut other_count) = (PlainTuples::default(), 0);
    for (lp, pointer) in page.line_pointers() {
        match plain_live_tuple(page, pointer) {
            Some(t_hoff) => plain.add(pointer, t_hoff, heap::ITEM_RULES),
            None => {
                others[other_count % others.len()] = lp;
                other_count += 1;
            }
        }
    }
    (plain, other_count)
}

impl Table for Heap<'_> {
    fn account(
        &mut self,
        block: BlockNumber,
        page: &Page,
        faults: &mut Faults,
    ) -> Option<PageUsage> {
        if !page.special().is_empty() && !sequence::is_sequence_page(page) {
            let pd_special = page.header.pd_special;
            faults.report(
                block,
                None,
                defect!(
                    PageKindWrong,
                    "pd_special is {pd_special}, and a heap page has {BLOCK_SIZE}"
                ),
            );
            return None;
        }
        let (plain, other_count) = sift(page, &mut self.others);
        let (mut items, mut has_chains) = (Items::default(), false);
        self.fates.reset(page.line_pointer_count());
        for nth in 0..other_count {
            let lp = self.others[nth];
            let pointer = page.line_pointer(lp).expect("it was just listed");
            match self.add_other(page, pointer, Tid { block, lp }, &mut items) {
                Ok(is_in_chain) => has_chains |= is_in_chain,
                Err(defect) => {
                    items.has_damage = true;
                    faults.report(block, Some(lp), defect);
                }
            }
        }
        plain.add_to(&mut items);

        let accounted = items.close(page, heap::usable_free_space(page));
        let mut accounted = accounted.map_err(|defect| faults.report(block, None, defect)).ok()?;
        if self.reports_exact_free_space {
            accounted.usage.free_space = page.gap().len() as u64;
        }
        if has_chains {
            self.chains.walk(block, page, &mut self.statuses, |root, versions| {
                self.particulars.hot_chains.add(versions.len());
                // Index entries point at the root, whichever version is live.
                self.fates.live.set(root, versions.iter().any(|&lp| self.fates.live.contains(lp)));
            });
        }
        Some(accounted)
    }

    fn fates(&self) -> &PageFates {
        &self.fates
    }

    fn particulars(self: Box<Self>) -> Particulars {
        self.particulars
    }
}
