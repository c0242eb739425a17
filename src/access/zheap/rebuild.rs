//! How VACUUM FULL forms and packs zheap tuples.

use crate::{
    access::shared::{
        forecast::{Forecaster, PageRules, RebuildRules, ShapeKey, UpdatePattern, shape_key},
        rows::TupleLayout,
        space::{DeadTuple, Space},
    },
    cluster::Relation,
    format::{
        decode::Reader,
        page::{BLOCK_SIZE, HEADER_LEN, Page},
        zheap,
        zheap::{
            TransInfo,
            tuple::{ITEM_RULES, ZheapInfomask},
        },
    },
};

/// The fork's default number of transaction slots on a page.
const USUAL_SLOTS: usize = 4;

/// The rules for a zheap table in the cluster of `table`.
pub fn rules(table: &Relation) -> RebuildRules {
    let slots = table.logs.zheap_slots.unwrap_or(USUAL_SLOTS);
    RebuildRules {
        layout: TupleLayout::Zheap,
        page: PageRules {
            room: (BLOCK_SIZE - HEADER_LEN).saturating_sub(slots * TransInfo::LEN) as u32,
            alignment: ITEM_RULES.alignment as u32,
            max_tuples: u32::MAX,
            metapages: 1,
        },
        chunk_header_len: 20,
        // The fork copies only the rows that its own snapshot sees.
        copies_recently_dead: false,
        planner_row_overhead: 12,
    }
}

/// Gives the tuples of a page to the simulation of VACUUM FULL. It skips the metapage and TPD
/// pages, which it recognises because `space` has no transaction slots.
pub fn forecast_tuples(
    forecaster: &mut Forecaster,
    page: &Page,
    space: &Space,
    dead: &[DeadTuple],
) {
    if space.slots > 0 {
        forecaster.add_tuples(page, ITEM_RULES, dead, shape_key_of);
    }
}

#[inline]
fn shape_key_of(tuple: &[u8], _: &mut UpdatePattern) -> Option<ShapeKey> {
    let header = zheap::tuple::ZheapTupleHeader::read(&mut Reader::new(tuple)).ok()?;
    let varies = header
        .t_infomask
        .intersects(ZheapInfomask::ZHEAP_HASNULL | ZheapInfomask::ZHEAP_HASEXTERNAL);
    shape_key(header.natts(), tuple).filter(|_| !varies)
}
