//! How VACUUM FULL forms and packs heap tuples.

use crate::{
    access::shared::{
        forecast::{Forecaster, Outline, PageRules, RebuildRules, Updates, outline},
        rows::TupleLayout,
        space::DeadTuple,
    },
    format::{
        heap,
        heap::Infomask,
        page::{BLOCK_SIZE, HEADER_LEN, Page},
    },
};

/// The rules for any heap table.
pub const RULES: RebuildRules = RebuildRules {
    layout: TupleLayout::Heap,
    page: PageRules {
        room: (BLOCK_SIZE - HEADER_LEN) as u32,
        alignment: heap::ITEM_RULES.alignment as u32,
        most_tuples: heap::MAX_TUPLES as u32,
        metapages: 0,
    },
    chunk_header_len: 36,
    copies_recently_dead: true,
    planner_row_overhead: 28,
};

/// Gives the tuples of a page to the simulation.
pub fn forecast_tuples(forecaster: &mut Forecaster, page: &Page, dead: &[DeadTuple]) {
    forecaster.add_tuples(page, heap::ITEM_RULES, dead, outline_of);
}

#[inline(always)]
fn outline_of(tuple: &[u8], updates: &mut Updates) -> Option<Outline> {
    let header = heap::TupleHeader::of(tuple)?;
    // A rewrite freezes its rows, and forgets which were HOT.
    if header.t_infomask & (Infomask::HEAP_UPDATED | Infomask::HEAP_XMIN_INVALID)
        == Infomask::HEAP_UPDATED
    {
        let is_hot = header.is_heap_only();
        updates.hot_rows += u64::from(is_hot);
        updates.cold_rows += u64::from(!is_hot);
        updates.cold_len += if is_hot { 0 } else { tuple.len() as u64 };
    }
    let varies = header.t_infomask.intersects(Infomask::HEAP_HASNULL | Infomask::HEAP_HASEXTERNAL);
    outline(header.natts(), tuple).filter(|_| !varies)
}
