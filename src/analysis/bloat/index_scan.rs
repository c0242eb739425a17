//! The first pass over an index, which looks at each page's frame and not at its entries.

use std::ops::Range;

use crate::{
    access::{
        IndexCounter, IndexMethod,
        shared::space::{HeatMap, MeasuredIndex, PageSpace, Space, chains::PageLink},
    },
    analysis::scan::Fold,
    base::{finding::defect, types::BlockNumber},
    cluster::{Block, Faults, ForkFiles, PageReader},
    format::page::BLOCK_SIZE,
};

#[derive(Default)]
pub struct PageTally {
    pub frames: PageSpace,
    /// `None` for an empty fork.
    pub counter: Option<Box<dyn IndexCounter>>,
    /// Each run's first block and its links. Empty when they would not fit in memory.
    links: Vec<(BlockNumber, Vec<PageLink>)>,
    pub heat: Option<HeatMap>,
}

impl PageTally {
    /// By block.
    pub fn take_links(&mut self) -> Vec<PageLink> {
        let len = self.links.last().map_or(0, |(first, run)| *first as usize + run.len());
        let mut links = Vec::with_capacity(len);
        for (first, run) in self.links.drain(..) {
            links.resize(first as usize, PageLink::default());
            links.extend(run);
        }
        links
    }
}

pub struct IndexScan<'a> {
    pub index: MeasuredIndex<'a>,
    pub method: &'static dyn IndexMethod,
    with_map: bool,
}

impl<'a> IndexScan<'a> {
    pub fn new(
        fork: &'a ForkFiles<'a>,
        method: &'static dyn IndexMethod,
        memory: u64,
        with_map: bool,
    ) -> Self {
        let keeps_links =
            method.reads_entries() && fork.is_surely_whole() && Self::memory_for(fork) <= memory;
        Self { index: method.measured(fork, keeps_links), method, with_map }
    }

    pub fn memory_for(fork: &ForkFiles) -> u64 {
        u64::from(fork.block_count()) * PageLink::MEMORY
    }
}

impl Fold for IndexScan<'_> {
    type State = PageTally;

    fn fork(&self) -> &ForkFiles<'_> {
        self.index.fork
    }

    fn fold(&self, blocks: Range<BlockNumber>, faults: &mut Faults) -> PageTally {
        let mut pages = PageReader::new(self.index.fork, blocks.clone());
        let mut tally = PageTally {
            heat: self.with_map.then(|| HeatMap::for_blocks(self.index.fork.block_count())),
            ..PageTally::default()
        };
        let mut links = Vec::with_capacity(if self.index.keeps_links { blocks.len() } else { 0 });
        let mut counter = self.method.counter();
        let is_stale = self.index.fork.relation.staleness().is_some();
        for block in blocks.clone() {
            let accounted = match pages.read(block, faults) {
                Block::Sound(page) => {
                    let accounted = counter.add_page(&self.index, block, &page, faults);
                    if accounted.is_none() {
                        let engine = self.method.engine();
                        faults.report(
                            block,
                            None,
                            defect!(
                                PageKindWrong,
                                "its special space is not that of a {engine} index"
                            ),
                        );
                    }
                    accounted
                }
                Block::New(_) if is_stale => None,
                Block::New(_) => {
                    Some((PageSpace { new_pages: 1, ..PageSpace::unused() }, PageLink::OUTSIDE))
                }
                Block::Damaged(_) | Block::Unreadable => None,
            };
            let skipped = || {
                (
                    PageSpace {
                        skipped_pages: 1,
                        ..PageSpace::all(Space { unknown: BLOCK_SIZE as u64, ..Space::default() })
                    },
                    PageLink::default(),
                )
            };
            let (frames, link) = accounted.map_or_else(skipped, |(frames, link)| {
                (PageSpace { read_pages: 1, ..frames }, link)
            });
            tally.frames += frames;
            links.extend(self.index.keeps_links.then_some(link));
            if let Some(heat) = &mut tally.heat {
                heat.add(block, frames.space);
            }
        }
        PageTally {
            counter: Some(counter),
            links: Vec::from_iter(self.index.keeps_links.then_some((blocks.start, links))),
            ..tally
        }
    }

    fn merge(earlier: &mut PageTally, later: PageTally) {
        earlier.frames += later.frames;
        if let Some((counter, later)) = earlier.counter.as_mut().zip(later.counter) {
            counter.append(later);
        }
        earlier.links.extend(later.links);
        if let Some((heat, later)) = earlier.heat.as_mut().zip(later.heat) {
            heat.append(later);
        }
    }
}
