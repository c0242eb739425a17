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
    source::Segment,
};

/// Holds the one map page that a scan is passing under.
pub struct MapCursor<'a> {
    fork: Option<&'a ForkFiles<'a>>,
    /// Whether another reader reports the map's damage.
    is_quiet: bool,
    held: Option<BlockNumber>,
    /// All zeros for a page that is absent or damaged, as the server takes it.
    page: Box<PageBytes>,
}

impl<'a> MapCursor<'a> {
    pub fn new(fork: Option<&'a ForkFiles<'a>>) -> Self {
        Self { fork, is_quiet: false, held: None, page: Box::new([0; BLOCK_SIZE]) }
    }

    pub fn quiet(fork: Option<&'a ForkFiles<'a>>) -> Self {
        Self { is_quiet: true, ..Self::new(fork) }
    }

    /// The free bytes that the map records for a block.
    #[inline]
    pub fn recorded_free(&mut self, block: BlockNumber) -> u16 {
        let (map_block, slot) = fsm::locate(block);
        fsm::bytes_of(FsmPage::read(self.page(map_block), Silent).leaves[slot])
    }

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
            self.fork.filter(|fork| Segment::holding(&fork.segments, map_block).is_some())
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
