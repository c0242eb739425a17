//! A btree's pages: the columns of `pgstatindex`, and its shape by level.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    access::shared::space::{
        MeasuredIndex, PageSpace, chains,
        chains::{ChainPlace, PageLink},
    },
    base::{
        dialect::Dialect,
        finding::defect,
        types::{BlockNumber, counters, hundredths},
    },
    cluster::Faults,
    format::{
        decode::Silent,
        index::{
            IndexTuple, btree,
            btree::{BtreeMetaPage, BtreePageType, BtreeSpecial},
        },
        page::{BLOCK_SIZE, HEADER_LEN, Page},
    },
};

/// What a page has for items and their line pointers.
pub const PAGE_CAPACITY: u64 = (BLOCK_SIZE - HEADER_LEN - btree::SPECIAL_LEN) as u64;

/// With two children to a page, this many levels hold more blocks than a file can have.
const MOST_LEVELS: u32 = 33;

counters! {
    Level {
        pages: u64,
        /// Without high keys.
        items: u64,
        free_space: u64,
    }
}

counters! {
    Counts {
        half_dead_pages: u64,
        /// Leaves whose right link points backwards.
        fragments: u64,
        /// As `pgstatindex` counts it.
        leaf_free_space: u64,
        incomplete_splits: u64,
    }
}

#[derive(Default)]
pub struct BtreeTally {
    pub meta: Option<BtreeMetaPage>,
    /// From the leaves up.
    levels: Vec<Level>,
    counts: Counts,
}

impl BtreeTally {
    /// `None` for a page that is not a btree's.
    #[inline]
    pub fn add(
        &mut self,
        index: &MeasuredIndex,
        block: BlockNumber,
        page: &Page,
        faults: &mut Faults,
    ) -> Option<(PageSpace, PageLink)> {
        let special = BtreeSpecial::of(page, Silent)?;
        let (page_type, level) = (special.page_type(), special.btpo_level);
        let frames = match page_type {
            BtreePageType::Meta if block == 0 => {
                self.meta = BtreeMetaPage::of(page, Silent)
                    .map_err(|defect| faults.report(block, None, defect))
                    .ok();
                return Some((PageSpace::metapage(), PageLink::OUTSIDE));
            }
            BtreePageType::Deleted => {
                return Some((
                    PageSpace { deleted_pages: 1, ..PageSpace::unused() },
                    PageLink::OUTSIDE,
                ));
            }
            BtreePageType::HalfDead if level < MOST_LEVELS => {
                self.counts.half_dead_pages += 1;
                PageSpace::unused()
            }
            BtreePageType::Leaf if level == 0 => {
                let is_exact = index
                    .fork
                    .relation
                    .storage
                    .dialect
                    .is_some_and(Dialect::reports_exact_free_space);
                self.counts.leaf_free_space +=
                    if is_exact { page.gap().len() } else { page.free_space() } as u64;
                self.counts.fragments +=
                    u64::from(special.has_high_key() && special.btpo_next < block);
                PageSpace::of_entries(page, special.has_high_key(), index.reserve())
            }
            BtreePageType::Root | BtreePageType::Internal if (1..MOST_LEVELS).contains(&level) => {
                check_downlinks(index, block, page, &special, faults);
                PageSpace::structure()
            }
            _ => return None,
        };
        if page_type != BtreePageType::HalfDead {
            let items = special.data_item_count(page) as u64;
            self.add_to_level(
                level as usize,
                Level { pages: 1, items, free_space: page.gap().len() as u64 },
            );
        }
        self.counts.incomplete_splits +=
            u64::from(special.btpo_flags.contains(btree::BtreePageFlags::BTP_INCOMPLETE_SPLIT));
        check_range(index, block, "its link to the previous page", special.btpo_prev, faults);
        let place = if special.btpo_prev == 0 { ChainPlace::Head } else { ChainPlace::Follower };
        Some((
            frames,
            PageLink {
                next: special.btpo_next,
                items: frames.items as u16,
                group: level as u8,
                place,
            },
        ))
    }

    fn add_to_level(&mut self, level: usize, more: Level) {
        if self.levels.len() <= level {
            self.levels.resize(level + 1, Level::default());
        }
        self.levels[level] += more;
    }

    pub fn merge(&mut self, later: Self) {
        self.meta = self.meta.or(later.meta);
        later
            .levels
            .into_iter()
            .enumerate()
            .for_each(|(level, more)| self.add_to_level(level, more));
        self.counts += later.counts;
    }

    /// The metapage, if its roots are in the file.
    pub fn checked_meta(
        &self,
        index: &MeasuredIndex,
        faults: &mut Faults,
    ) -> Option<BtreeMetaPage> {
        self.meta.filter(|meta| {
            check_range(
                index,
                0,
                "its link to the root",
                meta.btm_root.max(meta.btm_fastroot),
                faults,
            )
        })
    }

    pub fn figures(&self, meta: Option<BtreeMetaPage>, frames: &PageSpace) -> BtreeFigures {
        let leaf_pages = self.levels.first().map_or(0, |leaves| leaves.pages);
        let percent =
            |part: u64, whole: u64| (whole > 0).then(|| part as f64 / whole as f64 * 100.0);
        BtreeFigures {
            version: meta.map(|meta| meta.btm_version),
            tree_level: meta.map(|meta| meta.btm_level),
            root_block_no: meta.map(|meta| meta.btm_root),
            // pgstatindex takes a page of zeros for an internal one.
            internal_pages: self.levels.iter().skip(1).map(|level| level.pages).sum::<u64>()
                + frames.new_pages,
            leaf_pages,
            empty_pages: self.counts.half_dead_pages,
            avg_leaf_density: percent(self.counts.leaf_free_space, leaf_pages * PAGE_CAPACITY)
                .map(|free| hundredths(100.0 - free)),
            leaf_fragmentation: percent(self.counts.fragments, leaf_pages).map(hundredths),
            levels: self.levels.clone(),
            incomplete_splits: self.counts.incomplete_splits,
            posting_lists: None,
            deduplication_saved_len: None,
        }
    }

    /// From the fast root down; the metapage is cached. Without it, from the lowest level of one page.
    pub fn pages_per_lookup(&self, meta: Option<BtreeMetaPage>) -> Option<f64> {
        match meta {
            Some(meta) if meta.btm_root == 0 => Some(0.0),
            Some(meta) => Some(f64::from(meta.btm_fastlevel) + 1.0),
            None => self
                .levels
                .iter()
                .position(|level| level.pages == 1)
                .map(|level| level as f64 + 1.0),
        }
    }
}

#[inline]
fn check_range(
    index: &MeasuredIndex,
    block: BlockNumber,
    link: &str,
    target: BlockNumber,
    faults: &mut Faults,
) -> bool {
    let is_inside = target < index.fork.block_count() || !index.fork.is_surely_whole();
    if !is_inside {
        let last = index.fork.block_count() - 1;
        chains::report(
            index.fork,
            block,
            defect!(
                IndexLinkInvalid,
                "{link} leads to block {target}, beyond the last block, {last}"
            ),
            faults,
        );
    }
    is_inside
}

fn check_downlinks(
    index: &MeasuredIndex,
    block: BlockNumber,
    page: &Page,
    special: &BtreeSpecial,
    faults: &mut Faults,
) {
    let mut highest = 0;
    for (lp, pointer) in special.data_items(page) {
        match IndexTuple::at(page, pointer) {
            Ok(tuple) => highest = highest.max(tuple.t_tid.block),
            Err(defect) => faults.report(block, Some(lp), defect),
        }
    }
    check_range(index, block, "a downlink", highest, faults);
}

/// The columns of `pgstatindex` come first. The three from the metapage are `None` if it is lost.
#[derive(Debug, Serialize, JsonSchema)]
pub struct BtreeFigures {
    pub version: Option<u32>,
    pub tree_level: Option<u32>,
    pub root_block_no: Option<BlockNumber>,
    pub internal_pages: u64,
    pub leaf_pages: u64,
    /// Half-dead ones.
    pub empty_pages: u64,
    pub avg_leaf_density: Option<f64>,
    pub leaf_fragmentation: Option<f64>,
    /// From the leaves up.
    pub levels: Vec<Level>,
    pub incomplete_splits: u64,
    pub posting_lists: Option<u64>,
    pub deduplication_saved_len: Option<u64>,
}
