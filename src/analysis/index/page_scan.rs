//! The first pass over an index, which looks at each page's frame and not at its entries.

use std::ops::Range;

use super::{btree::BtreeTally, chains::Link, hash::HashTally};
use crate::{
    analysis::{heat::HeatMap, scan::Fold},
    base::{
        finding::{Defect, defect},
        types::{BlockNumber, counters},
    },
    cluster::{Block, Engine, Faults, ForkFiles, PageReader},
    format::{
        decode::Silent,
        index,
        index::other,
        page::{BLOCK_SIZE, HEADER_LEN, Page, reserved_by},
    },
    table::Space,
};

const PAGE: u64 = BLOCK_SIZE as u64;

counters! {
    Frames {
        space: Space,
        /// The free space that fillfactor keeps.
        reserved_len: u64,
        /// On pages of entries, without high keys.
        items: u64,
        /// Marked dead by a scan that found their rows dead.
        killed_items: u64,
        deleted_pages: u64,
        new_pages: u64,
        read_pages: u64,
        skipped_pages: u64,
    }
}

impl Frames {
    pub fn metapage() -> Self {
        Self::all(Space { metapage: PAGE, ..Space::default() })
    }

    /// A page that is free to use again.
    pub fn unused() -> Self {
        Self::all(Space { free: PAGE, ..Space::default() })
    }

    /// A page that holds no entries, and whose free space no entry can use.
    pub fn structure() -> Self {
        Self::all(Space { structure: PAGE, ..Space::default() })
    }

    fn all(space: Space) -> Self {
        Self { space, ..Self::default() }
    }

    /// A page whose items are entries, after a high key if it has one.
    #[inline]
    pub fn of_entries(page: &Page, has_high_key: bool, reserve: u64) -> Self {
        let (area, free) = (page.item_area().len() as u64, page.gap().len() as u64);
        let high_key = page.line_pointer(1).filter(|_| has_high_key);
        let structure = high_key.map_or(0, |pointer| u64::from(pointer.lp_len())).min(area);
        let (mut killed_items, mut killed_len) = (0_u32, 0_u32);
        for (_, pointer) in page.dead_line_pointers() {
            killed_items += 1;
            killed_len += u32::from(pointer.lp_len());
        }
        let dead = u64::from(killed_len).min(area - structure);
        let space = Space {
            live: area - structure - dead,
            dead,
            free,
            structure,
            page_headers: (HEADER_LEN + page.special().len()) as u64,
            line_pointers: (page.gap().start - HEADER_LEN) as u64,
            ..Space::default()
        };
        let items = (page.line_pointer_count() - usize::from(high_key.is_some())) as u64;
        Self {
            space,
            reserved_len: reserve.min(free),
            items,
            killed_items: killed_items.into(),
            ..Self::default()
        }
    }
}

#[derive(Default)]
pub struct PageTally {
    pub frames: Frames,
    pub btree: BtreeTally,
    pub hash: HashTally,
    /// Each run's first block and its links. Empty when they would not fit in memory.
    links: Vec<(BlockNumber, Vec<Link>)>,
    pub heat: Option<HeatMap>,
}

impl PageTally {
    /// By block.
    pub fn take_links(&mut self) -> Vec<Link> {
        let len = self.links.last().map_or(0, |(first, run)| *first as usize + run.len());
        let mut links = Vec::with_capacity(len);
        for (first, run) in self.links.drain(..) {
            links.resize(first as usize, Link::default());
            links.extend(run);
        }
        links
    }
}

pub struct PageScan<'a> {
    pub fork: &'a ForkFiles<'a>,
    pub engine: Engine,
    pub(super) keeps_links: bool,
    with_map: bool,
}

impl<'a> PageScan<'a> {
    pub fn new(fork: &'a ForkFiles<'a>, engine: Engine, memory: u64, with_map: bool) -> Self {
        let keeps_links =
            engine.has_entries() && fork.is_surely_whole() && Self::memory_for(fork) <= memory;
        Self { fork, engine, keeps_links, with_map }
    }

    pub fn memory_for(fork: &ForkFiles) -> u64 {
        u64::from(fork.block_count()) * Link::MEMORY
    }

    /// `None` for a method that has no such setting.
    pub fn fillfactor(&self) -> Option<u8> {
        self.fork.relation.fillfactor.or(match self.engine {
            Engine::Btree => Some(index::btree::DEFAULT_FILLFACTOR),
            Engine::Hash => Some(index::hash::DEFAULT_FILLFACTOR),
            Engine::Gist => Some(90),
            Engine::SpGist => Some(80),
            _ => None,
        })
    }

    /// The free bytes that a build leaves on each page of entries.
    pub fn reserve(&self) -> u64 {
        reserved_by(self.fillfactor()) as u64
    }

    /// Of one page whose header is sound.
    pub fn space_of(&self, block: BlockNumber, page: &Page, faults: &mut Faults) -> Option<Space> {
        let accounted = self.sound_page(block, page, &mut PageTally::default(), faults);
        Some(accounted.ok()?.0.space)
    }

    #[inline]
    fn sound_page(
        &self,
        block: BlockNumber,
        page: &Page,
        tally: &mut PageTally,
        faults: &mut Faults,
    ) -> Result<(Frames, Link), Defect> {
        let accounted = match self.engine {
            Engine::Btree => tally.btree.add(self, block, page, faults),
            Engine::Hash => tally.hash.add(self, block, page, faults),
            _ => self.other_page(page).map(|frames| (frames, Link::OUTSIDE)),
        };
        accounted.ok_or_else(|| {
            defect!(PageKindWrong, "its special space is not that of a {} index", self.engine)
        })
    }

    fn other_page(&self, page: &Page) -> Option<Frames> {
        let special = other::Special::of(page, Silent)
            .filter(|special| Engine::from(special.method) == self.engine)?;
        Some(match special.page_type() {
            other::PageType::Meta => Frames::metapage(),
            other::PageType::Deleted => Frames { deleted_pages: 1, ..Frames::unused() },
            other::PageType::Revmap => Frames::structure(),
            _ if special.has_line_pointers() => Frames::of_entries(page, false, self.reserve()),
            _ => {
                let (free, page_headers) =
                    (page.gap().len() as u64, (HEADER_LEN + page.special().len()) as u64);
                Frames::all(Space {
                    live: PAGE - free - page_headers,
                    free,
                    page_headers,
                    ..Space::default()
                })
            }
        })
    }
}

impl Fold for PageScan<'_> {
    type State = PageTally;

    fn fork(&self) -> &ForkFiles<'_> {
        self.fork
    }

    fn fold(&self, blocks: Range<BlockNumber>, faults: &mut Faults) -> PageTally {
        let mut pages = PageReader::new(self.fork, blocks.clone());
        let mut tally = PageTally {
            heat: self.with_map.then(|| HeatMap::for_blocks(self.fork.block_count())),
            ..PageTally::default()
        };
        let mut links = Vec::with_capacity(if self.keeps_links { blocks.len() } else { 0 });
        let is_stale = self.fork.relation.staleness().is_some();
        for block in blocks.clone() {
            let accounted = match pages.read(block, faults) {
                Block::Sound(page) => self
                    .sound_page(block, &page, &mut tally, faults)
                    .map_err(|defect| faults.report(block, None, defect))
                    .ok(),
                Block::New(_) if is_stale => None,
                Block::New(_) => Some((Frames { new_pages: 1, ..Frames::unused() }, Link::OUTSIDE)),
                Block::Damaged(_) | Block::Unreadable => None,
            };
            let skipped = || {
                (
                    Frames {
                        skipped_pages: 1,
                        ..Frames::all(Space { unknown: PAGE, ..Space::default() })
                    },
                    Link::default(),
                )
            };
            let (frames, link) = accounted
                .map_or_else(skipped, |(frames, link)| (Frames { read_pages: 1, ..frames }, link));
            tally.frames += frames;
            links.extend(self.keeps_links.then_some(link));
            if let Some(heat) = &mut tally.heat {
                heat.add(block, frames.space);
            }
        }
        PageTally {
            links: Vec::from_iter(self.keeps_links.then_some((blocks.start, links))),
            ..tally
        }
    }

    fn merge(earlier: &mut PageTally, later: PageTally) {
        earlier.frames += later.frames;
        earlier.btree.merge(later.btree);
        earlier.hash.merge(later.hash);
        earlier.links.extend(later.links);
        if let Some((heat, later)) = earlier.heat.as_mut().zip(later.heat) {
            heat.append(later);
        }
    }
}
