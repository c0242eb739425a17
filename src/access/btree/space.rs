//! The first pass over a btree. It counts the columns of `pgstatindex`, and the pages of each
//! level.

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

/// The bytes that a btree page has for items and their line pointers.
pub const PAGE_CAPACITY: u64 = (BLOCK_SIZE - HEADER_LEN - btree::SPECIAL_LEN) as u64;

/// No btree has this many levels: even with two children for each page, it would need more blocks
/// than a relation can have.
const MAX_LEVELS: u32 = 33;

counters! {
    /// The totals over one level of a btree.
    BtreeLevel {
        pages: u64,
        /// The items, without high keys.
        items: u64,
        free_space: u64,
    }
}

counters! {
    /// The counts over a btree's pages that are not kept for each level.
    BtreeCounts {
        half_dead_pages: u64,
        /// Leaves whose right link points to an earlier block.
        fragments: u64,
        /// The free space on leaves, as `pgstatindex` counts it.
        leaf_free_space: u64,
        incomplete_splits: u64,
    }
}

/// What the first pass has counted on some pages of a btree.
#[derive(Default)]
pub struct BtreeCounter {
    pub meta: Option<BtreeMetaPage>,
    /// Indexed by level, so the leaves come first.
    levels: Vec<BtreeLevel>,
    counts: BtreeCounts,
}

impl BtreeCounter {
    /// Accounts for a page whose header is sound. `None` if it is not a valid btree page.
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
        let page_space = match page_type {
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
            BtreePageType::HalfDead if level < MAX_LEVELS => {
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
            BtreePageType::Root | BtreePageType::Internal if (1..MAX_LEVELS).contains(&level) => {
                check_downlinks(index, block, page, &special, faults);
                PageSpace::structure()
            }
            _ => return None,
        };
        if page_type != BtreePageType::HalfDead {
            let items = special.data_item_count(page) as u64;
            self.add_to_level(
                level as usize,
                BtreeLevel { pages: 1, items, free_space: page.gap().len() as u64 },
            );
        }
        self.counts.incomplete_splits +=
            u64::from(special.btpo_flags.contains(btree::BtreePageFlags::BTP_INCOMPLETE_SPLIT));
        check_range(index, block, "the link to the previous page", special.btpo_prev, faults);
        let place = if special.btpo_prev == 0 { ChainPlace::Head } else { ChainPlace::Follower };
        Some((
            page_space,
            PageLink {
                next: special.btpo_next,
                items: page_space.items as u16,
                group: level as u8,
                place,
            },
        ))
    }

    fn add_to_level(&mut self, level: usize, more: BtreeLevel) {
        if self.levels.len() <= level {
            self.levels.resize(level + 1, BtreeLevel::default());
        }
        self.levels[level] += more;
    }

    /// Adds the counts of the pages that follow.
    pub fn merge(&mut self, later: Self) {
        self.meta = self.meta.or(later.meta);
        later
            .levels
            .into_iter()
            .enumerate()
            .for_each(|(level, more)| self.add_to_level(level, more));
        self.counts += later.counts;
    }

    /// The metapage, if its root and its fast root are within the file. Reports them if they are
    /// not.
    pub fn checked_meta(
        &self,
        index: &MeasuredIndex,
        faults: &mut Faults,
    ) -> Option<BtreeMetaPage> {
        self.meta.filter(|meta| {
            check_range(
                index,
                0,
                "the metapage's link to the root",
                meta.btm_root.max(meta.btm_fastroot),
                faults,
            )
        })
    }

    /// The figures for the whole index, without those that need the second pass. `pages` is the sum
    /// over all pages.
    pub fn figures(&self, meta: Option<BtreeMetaPage>, pages: &PageSpace) -> BtreeFigures {
        let leaf_pages = self.levels.first().map_or(0, |leaves| leaves.pages);
        let percent =
            |part: u64, whole: u64| (whole > 0).then(|| part as f64 / whole as f64 * 100.0);
        BtreeFigures {
            version: meta.map(|meta| meta.btm_version),
            tree_level: meta.map(|meta| meta.btm_level),
            root_block_no: meta.map(|meta| meta.btm_root),
            // pgstatindex counts an all-zero page as an internal page.
            internal_pages: self.levels.iter().skip(1).map(|level| level.pages).sum::<u64>()
                + pages.new_pages,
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

    /// The pages that a lookup reads, from the fast root down to a leaf. The metapage does not
    /// count, because the server caches it. Without `meta`, the lowest level that has a single page
    /// is taken as the fast root.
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

/// Reports a link on `block` that leads beyond the end of the index, and returns false for it.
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
        chains::report_bad_link(
            index.fork,
            block,
            defect!(
                IndexLinkInvalid,
                "{link} points to block {target}, but the file ends at block {last}"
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

/// The figures of a btree, starting with the columns of `pgstatindex`. The first three are `None`
/// if the metapage is missing or damaged.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct BtreeFigures {
    pub version: Option<u32>,
    pub tree_level: Option<u32>,
    pub root_block_no: Option<BlockNumber>,
    pub internal_pages: u64,
    pub leaf_pages: u64,
    /// Half-dead pages.
    pub empty_pages: u64,
    pub avg_leaf_density: Option<f64>,
    pub leaf_fragmentation: Option<f64>,
    /// Indexed by level, so the leaves come first.
    pub levels: Vec<BtreeLevel>,
    pub incomplete_splits: u64,
    pub posting_lists: Option<u64>,
    pub deduplication_saved_len: Option<u64>,
}
