//! A hash index's pages: the columns of `pgstathashindex`, and its chains.

use schemars::JsonSchema;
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
    Counts {
        bucket_pages: u64,
        overflow_pages: u64,
        bitmap_pages: u64,
        unused_pages: u64,
        free_space: u64,
        splits_in_progress: u64,
    }
}

#[derive(Default)]
pub struct HashTally {
    pub meta: Option<Box<HashMetaPage>>,
    counts: Counts,
}

impl HashTally {
    /// `None` for a page that is not a hash index's.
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
        let frames = PageSpace::of_entries(
            page,
            false,
            if place == ChainPlace::Head { index.reserve() } else { 0 },
        );
        Some((
            frames,
            PageLink {
                next: special.next().unwrap_or(0),
                items: frames.items as u16,
                group: special.hasho_bucket as u8,
                place,
            },
        ))
    }

    pub fn merge(&mut self, later: Self) {
        self.meta = self.meta.take().or(later.meta);
        self.counts += later.counts;
    }

    /// Each bucket has one first page, so they can be counted without the metapage.
    pub fn buckets(&self) -> u64 {
        self.meta
            .as_ref()
            .map_or(self.counts.bucket_pages, |meta| u64::from(meta.maxbucket) + 1)
            .max(1)
    }

    pub fn figures(&self, frames: &PageSpace, chains: Option<ChainLengths>) -> HashFigures {
        let Counts { bucket_pages, overflow_pages, bitmap_pages, splits_in_progress, .. } =
            self.counts;
        let unused_pages = self.counts.unused_pages + frames.new_pages;
        let capacity = |pages: u64| (pages * PAGE_CAPACITY as u64) as f64;
        let free = self.counts.free_space as f64 + capacity(unused_pages);
        HashFigures {
            version: self.meta.as_ref().map(|meta| meta.version),
            bucket_pages,
            overflow_pages,
            bitmap_pages,
            unused_pages,
            live_items: frames.items - frames.killed_items,
            dead_items: frames.killed_items,
            free_percent: 100.0 * free
                / capacity(bucket_pages + overflow_pages + unused_pages).max(1.0),
            overflow_chains: chains,
            splits_in_progress,
        }
    }
}

/// The buckets by their number of overflow pages; the pages that looking up an entry reads, on
/// average, which are all those of its bucket; and whether the chains are whole.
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

/// The columns of `pgstathashindex` come first.
#[derive(Debug, Serialize, JsonSchema)]
pub struct HashFigures {
    pub version: Option<u32>,
    pub bucket_pages: u64,
    pub overflow_pages: u64,
    pub bitmap_pages: u64,
    pub unused_pages: u64,
    pub live_items: u64,
    /// Killed ones.
    pub dead_items: u64,
    pub free_percent: f64,
    /// The buckets by their number of overflow pages.
    pub overflow_chains: Option<ChainLengths>,
    pub splits_in_progress: u64,
}
