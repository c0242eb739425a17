//! The undo of the data pages that were rebuilt last, kept until their rows have been read.

use std::{mem, sync::Arc};

use foldhash::HashMap;

use crate::recovery::redo::{PageAddress, zheap::PageUndo};

/// Two generations of pages. When the newer one is full, the older one is dropped.
#[derive(Default)]
pub struct RecentPageUndo {
    newer: HashMap<PageAddress, Arc<PageUndo>>,
    older: HashMap<PageAddress, Arc<PageUndo>>,
    newer_len: usize,
}

impl RecentPageUndo {
    /// Each thread rebuilds far fewer pages at a time than fit in this many bytes.
    const LEN_PER_THREAD: usize = 1 << 20;

    /// Keeps the undo of a page, if it has any.
    pub fn keep(&mut self, address: PageAddress, undo: PageUndo) {
        if undo.memory() == 0 {
            return;
        }
        if self.newer_len > Self::LEN_PER_THREAD * rayon::current_num_threads() {
            (self.older, self.newer_len) = (mem::take(&mut self.newer), 0);
        }
        self.newer_len += undo.memory();
        self.newer.insert(address, Arc::new(undo));
    }

    /// `None` if the page has no undo, or it was dropped.
    pub fn get(&self, address: PageAddress) -> Option<Arc<PageUndo>> {
        self.newer.get(&address).or_else(|| self.older.get(&address)).cloned()
    }
}
