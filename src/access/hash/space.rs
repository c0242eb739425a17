//! The first pass over a hash index. It counts the columns of `pgstathashindex`, and the lengths of
//! the overflow chains.

use serde::Serialize;

use crate::{
    access::shared::space::{
        ChainLengths, MeasuredIndex, PageSpace, chains,
        chains::{ChainPlace, PageLink},
    },
    base::types::{BlockNumber, counters, hundredths},
    cluster::Faults,
    format::{
        decode::Silent,
        index::hash::{HashMetaPage, HashPageFlags, HashPageType, HashSpecial, PAGE_CAPACITY},
        page::Page,
    },
};

counters! {
    /// The counts over a hash index's pages.
    HashCounts {
        bucket_pages: u64,
        overflow_pages: u64,
        bitmap_pages: u64,
        unused_pages: u64,
        free_space: u64,
        splits_in_progress: u64,
    }
}

/// What the first pass has counted on some pages of a hash index.
#[derive(Default)]
pub struct HashCounter {
    pub meta: Option<Box<HashMetaPage>>,
    counts: HashCounts,
}

impl HashCounter {
    /// Accounts for a page whose header is sound. `None` if it is not a valid hash page.
    pub fn add(
        &mut self,
        index: &MeasuredIndex,
        block: BlockNumber,
        page: &Page,
        faults: &mut Faults,
    ) -> Option<(PageSpace, PageLink)> {
        let special = HashSpecial::of(page, Silent)?;
        let (count, place) = match special.page_type()? {
            HashPageType::Meta if block > 0 => return None,
            HashPageType::Meta => {
                self.meta = HashMetaPage::of(page, Silent)
                    .map_err(|defect| faults.report(block, None, defect))
                    .ok()
                    .map(Box::new);
                return Some((PageSpace::metapage(), PageLink::OUTSIDE));
            }
            HashPageType::Bitmap => {
                self.counts.bitmap_pages += 1;
                return Some((PageSpace::structure(), PageLink::OUTSIDE));
            }
            HashPageType::Unused => {
                self.counts.unused_pages += 1;
                return Some((PageSpace::unused(), PageLink::OUTSIDE));
            }
            HashPageType::Bucket => (&mut self.counts.bucket_pages, ChainPlace::Head),
            HashPageType::Overflow => (&mut self.counts.overflow_pages, ChainPlace::Follower),
        };
        *count += 1;
        self.counts.free_space += page.gap().len() as u64;
        self.counts.splits_in_progress +=
            u64::from(special.hasho_flag.contains(HashPageFlags::LH_BUCKET_BEING_SPLIT));
        let page_space = PageSpace::of_entries(
            page,
            false,
            if place == ChainPlace::Head { index.reserve() } else { 0 },
        );
        Some((
            page_space,
            PageLink {
                next: special.next().unwrap_or(0),
                items: page_space.items as u16,
                group: special.hasho_bucket as u8,
                place,
            },
        ))
    }

    /// Adds the counts of the pages that follow.
    pub fn merge(&mut self, later: Self) {
        self.meta = self.meta.take().or(later.meta);
        self.counts += later.counts;
    }

    /// The number of buckets, at least 1. Without the metapage, the primary bucket pages are
    /// counted.
    pub fn buckets(&self) -> u64 {
        self.meta
            .as_ref()
            .map_or(self.counts.bucket_pages, |meta| u64::from(meta.maxbucket) + 1)
            .max(1)
    }

    /// The figures for the whole index. `pages` is the sum over all pages.
    pub fn figures(&self, pages: &PageSpace, chains: Option<ChainLengths>) -> HashFigures {
        let HashCounts { bucket_pages, overflow_pages, bitmap_pages, splits_in_progress, .. } =
            self.counts;
        let unused_pages = self.counts.unused_pages + pages.new_pages;
        let capacity = |pages: u64| (pages * PAGE_CAPACITY as u64) as f64;
        let free = self.counts.free_space as f64 + capacity(unused_pages);
        HashFigures {
            version: self.meta.as_ref().map(|meta| meta.version),
            bucket_pages,
            overflow_pages,
            bitmap_pages,
            unused_pages,
            live_items: pages.items - pages.killed_items,
            dead_items: pages.killed_items,
            free_percent: 100.0 * free
                / capacity(bucket_pages + overflow_pages + unused_pages).max(1.0),
            overflow_chains: chains,
            splits_in_progress,
        }
    }
}

/// Follows the chain of each bucket, and returns three things: the buckets by their number of
/// overflow pages, the average number of pages that a lookup reads, and whether every chain is
/// unbroken. A lookup reads all the pages of its entry's bucket.
pub fn chain_lengths(
    index: &MeasuredIndex,
    links: Vec<PageLink>,
    faults: &mut Faults,
) -> (ChainLengths, f64, bool) {
    let mut lengths = ChainLengths::default();
    let (mut all_items, mut all_reads) = (0, 0);
    let mut close = |(pages, items): (u64, u64)| {
        lengths.add(pages as usize - 1);
        (all_items, all_reads) = (all_items + items, all_reads + items * pages);
    };
    let mut chain = None;
    let is_whole = chains::walk(index.fork, links, faults, |_, link, is_start| {
        chain.take_if(|_| is_start).map(&mut close);
        let (pages, items) = chain.unwrap_or((0, 0));
        chain = Some((pages + 1, items + u64::from(link.items)));
    });
    chain.map(close);
    (
        lengths,
        if all_items == 0 { 1.0 } else { hundredths(all_reads as f64 / all_items as f64) },
        is_whole,
    )
}

/// The figures of a hash index, starting with the columns of `pgstathashindex`.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HashFigures {
    pub version: Option<u32>,
    pub bucket_pages: u64,
    pub overflow_pages: u64,
    pub bitmap_pages: u64,
    pub unused_pages: u64,
    pub live_items: u64,
    /// Items that an index scan marked `LP_DEAD`.
    pub dead_items: u64,
    pub free_percent: f64,
    /// How many buckets have each number of overflow pages.
    pub overflow_chains: Option<ChainLengths>,
    pub splits_in_progress: u64,
}
