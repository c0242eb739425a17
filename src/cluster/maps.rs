//! Looking up a table's blocks in its free space map and its visibility map.

use super::{Block, Faults, ForkFiles, PageReader};
use crate::{
    base::types::BlockNumber,
    format::{
        decode::Silent,
        fsm,
        fsm::FsmPage,
        page::{BLOCK_SIZE, PageBytes},
        vm,
        vm::{Visibility, VmPage},
    },
    source::ForkSegment,
};

/// Looks up table blocks in one free space map or one visibility map. It keeps the map page that it
/// read last, so lookups in block order are fast.
pub struct MapCursor<'a> {
    fork: Option<&'a ForkFiles<'a>>,
    /// Whether another reader reports the map's damage.
    is_quiet: bool,
    /// The block of the map that `page` holds.
    held: Option<BlockNumber>,
    /// All zeros for a map page that is missing or damaged. The server reads such a page as zeros
    /// too.
    page: Box<PageBytes>,
}

impl<'a> MapCursor<'a> {
    /// A cursor that reports damaged map pages. Without a `fork`, the map reads as all zeros.
    pub fn new(fork: Option<&'a ForkFiles<'a>>) -> Self {
        Self { fork, is_quiet: false, held: None, page: Box::new([0; BLOCK_SIZE]) }
    }

    /// A cursor that does not report damaged map pages.
    pub fn quiet(fork: Option<&'a ForkFiles<'a>>) -> Self {
        Self { is_quiet: true, ..Self::new(fork) }
    }

    /// The free bytes that the free space map records for a table block.
    #[inline]
    pub fn recorded_free(&mut self, block: BlockNumber) -> u16 {
        let (map_block, slot) = fsm::locate(block);
        fsm::bytes_of(FsmPage::read(self.page(map_block), Silent).leaves[slot])
    }

    /// The all-visible and all-frozen bits that the visibility map has for a table block.
    #[inline]
    pub fn visibility(&mut self, block: BlockNumber) -> Visibility {
        let (map_block, slot) = vm::locate(block);
        VmPage::read(self.page(map_block), Silent).get(slot)
    }

    #[inline]
    fn page(&mut self, map_block: BlockNumber) -> &PageBytes {
        if self.held.replace(map_block) != Some(map_block) {
            self.load(map_block);
        }
        &self.page
    }

    fn load(&mut self, map_block: BlockNumber) {
        self.page.fill(0);
        let Some(fork) =
            self.fork.filter(|fork| ForkSegment::holding(&fork.segments, map_block).is_some())
        else {
            return;
        };
        let (mut pages, mut faults) = (PageReader::new(fork, 0..0), Faults::new(fork));
        let read =
            if self.is_quiet { pages.peek(map_block) } else { pages.read(map_block, &mut faults) };
        if let Block::Sound(page) = read {
            *self.page = *page.bytes;
        }
        faults.submit();
    }
}
