//! The remembered tuples that do not fit in memory.
//!
//! The tuples of a page share one region of a file in `$TMPDIR`. So memory is needed for each page and not for each
//! tuple, and one read finds any tuple.

use std::{io, mem};

use foldhash::{HashMap, HashSet};

use super::page_tuples::PageTuples;
use crate::base::{
    scratch::SpillingLog,
    types::{BlockNumber, Locator, Tid},
};

/// About what one region takes in its map.
const REGION_MEMORY: u64 = 24;

/// A region's start and size are multiples of this.
const REGION_STEP: usize = 256;

/// A page forgets its oldest tuples beyond this many bytes. They cannot all be on the page at once.
const MAX_PAGE_LEN: usize = 32 << 10;

/// Where the packed tuples of a page are, with room for more.
#[derive(Clone, Copy)]
struct PageRegion {
    first_step: u32,
    len: u16,
    capacity: u16,
}

impl PageRegion {
    fn start(self) -> u64 {
        u64::from(self.first_step) * REGION_STEP as u64
    }
}

/// The latest tuple at some places.
pub struct SpilledTuples {
    regions: HashMap<Locator, HashMap<BlockNumber, PageRegion>>,
    count: usize,
    max_count: usize,
    log: SpillingLog,
    /// The page whose region is in `bytes`.
    loaded: Option<(Locator, BlockNumber)>,
    bytes: Vec<u8>,
}

impl SpilledTuples {
    /// It takes no new pages once it needs `memory` bytes.
    pub fn new(memory: u64) -> Self {
        let (regions, count, log, loaded, bytes) = Default::default();
        Self { regions, count, max_count: (memory / REGION_MEMORY) as usize, log, loaded, bytes }
    }

    /// Whether it has no page.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Whether it takes the tuples of one more page.
    pub fn has_room(&self) -> bool {
        self.count < self.max_count
    }

    /// Forgets the tuples of a file.
    pub fn forget(&mut self, file: Locator) {
        self.count -= self.regions.remove(&file).map_or(0, |regions| regions.len());
        self.loaded = None;
    }

    /// The tuple that was last added at `tid`. It is empty if there is none.
    pub fn get(&mut self, file: Locator, tid: Tid) -> io::Result<&[u8]> {
        self.load(file, tid.block)?;
        let page = PageTuples { file, block: tid.block, packed: &self.bytes };
        Ok(page.tuples().filter(|(own, _)| *own == tid).last().map_or(&[], |(_, tuple)| tuple))
    }

    /// Replaces the tuples at the places that `page` has. A new page is left out if there is no room.
    pub fn add(&mut self, page: PageTuples) -> io::Result<()> {
        let PageTuples { file, block, packed } = page;
        let has_room = self.has_room();
        self.loaded = None;
        match self.regions.entry(file).or_default().get_mut(&block) {
            Some(region) if packed.len() <= usize::from(region.capacity - region.len) => {
                self.log.overwrite(region.start() + u64::from(region.len), packed)?;
                region.len += packed.len() as u16;
                Ok(())
            }
            None if !has_room => Ok(()),
            None if packed.len() <= MAX_PAGE_LEN => self.rewrite(page),
            _ => {
                self.load(file, block)?;
                self.loaded = None;
                let mut all = mem::take(&mut self.bytes);
                all.extend(packed);
                self.rewrite(PageTuples {
                    packed: &latest_of(PageTuples { packed: &all, ..page }),
                    ..page
                })
            }
        }
    }

    /// Makes `page` all that its region holds. A region that would be nearly full moves to the end of the file.
    fn rewrite(&mut self, PageTuples { file, block, packed }: PageTuples) -> io::Result<()> {
        let (regions, len) = (self.regions.entry(file).or_default(), packed.len());
        let earlier = regions.remove(&block);
        self.count -= usize::from(earlier.is_some());
        let region = match earlier.filter(|region| len + len / 8 <= region.capacity.into()) {
            Some(region) => self.log.overwrite(region.start(), packed).map(|()| region)?,
            None => {
                let Ok(first_step) = (self.log.len() / REGION_STEP as u64).try_into() else {
                    return Ok(());
                };
                self.bytes.clear();
                self.bytes.extend(packed);
                self.bytes.resize((len + len / 2).next_multiple_of(REGION_STEP), 0);
                self.log.append(&self.bytes)?;
                PageRegion { first_step, len: 0, capacity: self.bytes.len() as u16 }
            }
        };
        regions.insert(block, PageRegion { len: len as u16, ..region });
        self.count += 1;
        Ok(())
    }

    fn load(&mut self, file: Locator, block: BlockNumber) -> io::Result<()> {
        if self.loaded.take() != Some((file, block)) {
            self.bytes.clear();
            if let Some(region) = self.regions.get(&file).and_then(|regions| regions.get(&block)) {
                let start = region.start();
                self.log.read_into(start..start + u64::from(region.len), &mut self.bytes)?;
            }
        }
        self.loaded = Some((file, block));
        Ok(())
    }
}

/// Packs the last tuple of each line pointer, within [`MAX_PAGE_LEN`].
fn latest_of(page: PageTuples) -> Vec<u8> {
    let (all, mut seen): (Vec<_>, _) = (page.tuples().collect(), HashSet::default());
    let (mut kept, mut len) = (Vec::new(), 0);
    for (tid, tuple) in all.into_iter().rev().filter(|(tid, _)| seen.insert(tid.lp)) {
        len += size_of::<[u16; 2]>() + tuple.len();
        kept.extend((len <= MAX_PAGE_LEN).then_some((tid.lp, tuple)));
    }
    let mut packed = Vec::with_capacity(len.min(MAX_PAGE_LEN));
    kept.into_iter().rev().for_each(|(lp, tuple)| PageTuples::pack(&mut packed, lp, tuple));
    packed
}
