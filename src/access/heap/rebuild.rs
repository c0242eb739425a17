//! How VACUUM FULL forms and packs heap tuples.

use crate::{
    access::shared::{
        forecast::{Forecaster, PageRules, RebuildRules, ShapeKey, UpdatePattern, shape_key},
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
        max_tuples: heap::MAX_TUPLES as u32,
        metapages: 0,
    },
    chunk_header_len: 36,
    copies_recently_dead: true,
    planner_row_overhead: 28,
};

/// Gives the tuples of a page to the simulation of VACUUM FULL.
pub fn forecast_tuples(forecaster: &mut Forecaster, page: &Page, dead: &[DeadTuple]) {
    forecaster.add_tuples(page, heap::ITEM_RULES, dead, shape_key_of);
}

/// Counts a live tuple in `updates`, and returns its [`ShapeKey`] if it has one.
#[inline]
fn shape_key_of(tuple: &[u8], updates: &mut UpdatePattern) -> Option<ShapeKey> {
    let header = heap::TupleHeader::of(tuple)?;
    // Frozen tuples are not counted: a rewrite freezes its rows, and clears the flag that shows
    // which came from a HOT update.
    if header.t_infomask & (Infomask::HEAP_UPDATED | Infomask::HEAP_XMIN_INVALID)
        == Infomask::HEAP_UPDATED
    {
        let is_hot = header.is_heap_only();
        updates.hot_rows += u64::from(is_hot);
        updates.non_hot_rows += u64::from(!is_hot);
        updates.non_hot_len += if is_hot { 0 } else { tuple.len() as u64 };
    }
    let varies = header.t_infomask.intersects(Infomask::HEAP_HASNULL | Infomask::HEAP_HASEXTERNAL);
    shape_key(header.natts(), tuple).filter(|_| !varies)
}
