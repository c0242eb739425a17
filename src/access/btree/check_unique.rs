//! The btree's part in the check of a unique index.
//!
//! In an index that is in order, equal keys are neighbours. So the scan only has to notice two live
//! rows in one run of equal keys. `analysis/check/unique/` then finds and confirms the rows.

use std::cmp::Ordering;

use crate::{
    access::shared::check::{CheckedIndex, EntryMatcher},
    base::types::{BlockNumber, Tid},
    cluster::{Block, PageReader},
    datum::Columns,
    format::{
        decode::Silent,
        index::btree::{BtreePageType, BtreeSpecial, BtreeTuple},
        page::{LpState, Page},
    },
};

/// A run of equal keys that goes on over more pages than this is suspected without reading them.
const MAX_RUN_PAGES: usize = 64;

fn heap_tids<'p>(tuple: &BtreeTuple<'p>) -> impl Iterator<Item = Tid> + use<'p> {
    tuple.posting().chain((!tuple.is_posting()).then_some(tuple.tuple.t_tid))
}

/// The entries of a leaf. Any other page has none.
fn leaf_tuples<'p>(
    page: &Page<'p>,
    special: &BtreeSpecial,
) -> impl Iterator<Item = BtreeTuple<'p>> {
    let is_leaf = special.page_type() == BtreePageType::Leaf;
    let items = special.data_items(page).take_while(move |_| is_leaf);
    items.filter_map(|(_, pointer)| BtreeTuple::at(page, pointer).ok())
}

/// Calls `visit` with each row that a page has an entry for, and the entry's first `key_count`
/// columns.
pub fn visit_entries(page: &Page, key_count: usize, visit: &mut dyn FnMut(Tid, Columns)) {
    let Some(special) = BtreeSpecial::of(page, Silent) else { return };
    for tuple in leaf_tuples(page, &special) {
        heap_tids(&tuple).for_each(|tid| visit(tid, Columns::of_key(tuple.key(), key_count)));
    }
}

/// Like [`visit_entries`], without the entries that an index scan has marked dead.
pub fn visit_unkilled_entries(page: &Page, key_count: usize, visit: &mut dyn FnMut(Tid, Columns)) {
    let leaf = BtreeSpecial::of(page, Silent).filter(|own| own.page_type() == BtreePageType::Leaf);
    let items = leaf.iter().flat_map(|leaf| leaf.data_items(page));
    let unkilled = items.filter(|(_, pointer)| pointer.state() == LpState::Normal);
    for tuple in unkilled.filter_map(|(_, pointer)| BtreeTuple::at(page, pointer).ok()) {
        heap_tids(&tuple).for_each(|tid| visit(tid, Columns::of_key(tuple.key(), key_count)));
    }
}

/// If the index is unique, records that two live rows may have the key of `tuple`.
#[inline]
pub fn suspect_key(index: &CheckedIndex, tuple: &BtreeTuple) {
    if let Some(key) = &index.unique_key {
        key.suspect(Columns::of_key(tuple.key(), key.columns.len()));
    }
}

/// Looks for another live row with the key of `last`, on the leaves from `next` on. `last` ends the
/// leaf before those, and a live row has its key.
pub fn follow_run(
    index: &CheckedIndex,
    last: &BtreeTuple,
    mut next: BlockNumber,
    pages: &mut PageReader,
    matcher: &mut EntryMatcher,
) {
    let Some(columns) = index.key_columns.as_ref().filter(|_| index.unique_key.is_some()) else {
        return;
    };
    'run: for _ in 0..MAX_RUN_PAGES {
        let Block::Sound(page) = pages.peek(next) else { break };
        let Some(special) = BtreeSpecial::of(&page, Silent) else { break };
        for tuple in leaf_tuples(&page, &special) {
            if columns.compare(last, &tuple) != Some(Ordering::Equal) {
                return;
            }
            if heap_tids(&tuple).any(|tid| matcher.is_live(tid)) {
                break 'run;
            }
        }
        if !special.has_high_key() {
            return;
        }
        next = special.btpo_next;
    }
    suspect_key(index, last);
}
