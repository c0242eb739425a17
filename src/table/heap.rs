//! Accounting for a heap page.

use super::{ChainLengths, HotChains, PageUsage, Particulars, Space, Table, Usage};
use crate::{
    cluster::{Context, Faults, RowState, StatusReader, heap_row_state},
    decode::Leaf,
    dialect::Dialect,
    finding::{Defect, defect},
    format::{
        heap::{self, Infomask2, TupleHeader},
        page::{BLOCK_SIZE, HEADER_LEN, LinePointer, LpState, Page, maxalign},
        sequence,
    },
    types::{BlockNumber, Tid},
};

pub struct Heap<'a> {
    statuses: StatusReader<'a>,
    reports_exact_free_space: bool,
    chains: HotChains,
    chain_lengths: ChainLengths,
}

impl<'a> Heap<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self {
            statuses: context.transactions.reader(),
            reports_exact_free_space: context
                .dialect
                .is_some_and(Dialect::reports_exact_free_space),
            chains: HotChains::default(),
            chain_lengths: ChainLengths::default(),
        }
    }
}

/// What the line pointers of one page add up to.
#[derive(Default)]
struct Items {
    usage: Usage,
    by_lp_flags: [u64; 4],
    aligned_len: u64,
    /// All the tuples' `t_infomask2` together.
    infomask2: u16,
    has_damage: bool,
}

impl Heap<'_> {
    #[inline(always)]
    fn add_tuple(
        &mut self,
        page: &Page,
        pointer: LinePointer,
        tid: Tid,
        items: &mut Items,
    ) -> Result<(), Defect> {
        let header = TupleHeader::at(page, pointer)?;
        let len = usize::from(pointer.lp_len());
        header.verify(len)?;
        items.aligned_len += maxalign(len) as u64;
        items.infomask2 |= header.t_infomask2.bits();
        let (usage, len) = (&mut items.usage, len as u64);
        match heap_row_state(&header, tid, &mut self.statuses) {
            RowState::Unknown => {
                usage.unknown_tuple_count += 1;
                usage.unknown_tuple_len += len;
            }
            state if state.is_dead() => {
                usage.dead_tuple_count += 1;
                usage.space.dead += len;
            }
            _ => {
                usage.tuple_count += 1;
                usage.space.live += len;
                usage.tuple_header_len += u64::from(header.t_hoff);
            }
        }
        Ok(())
    }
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
        let mut items = Items::default();
        for (lp, pointer) in page.line_pointers() {
            // Not a `match`, which compiles to an indirect jump for every tuple.
            if pointer.state() != LpState::Normal {
                items.by_lp_flags[usize::from(pointer.lp_flags())] += 1;
            } else if let Err(defect) = self.add_tuple(page, pointer, Tid { block, lp }, &mut items)
            {
                items.has_damage = true;
                faults.report(block, Some(lp), defect);
            }
        }
        let Items { mut usage, by_lp_flags, aligned_len, infomask2, has_damage } = items;
        [usage.unused_line_pointers, _, usage.redirect_line_pointers, usage.dead_line_pointers] =
            by_lp_flags;
        let area = page.item_area().len();
        let Some(unclaimed) = (area as u64).checked_sub(aligned_len) else {
            faults.report(
                block,
                None,
                defect!(
                    ItemsOverlap,
                    "the tuples take {aligned_len} bytes, and the page has {area} for them"
                ),
            );
            return None;
        };
        if infomask2 & Infomask2::HEAP_HOT_UPDATED.bits() != 0 || usage.redirect_line_pointers > 0 {
            self.chains.walk(block, page, &mut self.statuses, |_, versions| {
                self.chain_lengths.add(versions.len())
            });
        }

        // What no sound tuple claims is a hole, unless it may be a damaged one.
        usage.free_in_holes = if has_damage { 0 } else { unclaimed };
        let Space { live, dead, .. } = usage.space;
        usage.space = Space {
            live,
            dead,
            unknown: usage.unknown_tuple_len + unclaimed - usage.free_in_holes,
            free: page.gap().len() as u64 + usage.free_in_holes,
            page_headers: (HEADER_LEN + page.special().len()) as u64,
            line_pointers: (page.gap().start - HEADER_LEN) as u64,
            padding: aligned_len - live - dead - usage.unknown_tuple_len,
        };
        let offered = heap::usable_free_space(page);
        usage.free_space =
            if self.reports_exact_free_space { page.gap().len() } else { offered } as u64;
        let is_empty =
            usage.unused_line_pointers == usage.space.line_pointers / LinePointer::LEN as u64;
        Some(PageUsage { usage, offered: offered as u16, is_empty })
    }

    fn particulars(self: Box<Self>) -> Particulars {
        Particulars { hot_chains: self.chain_lengths }
    }
}
