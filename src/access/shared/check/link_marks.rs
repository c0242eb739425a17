//! What is known of each page of a linked structure: whether it is damaged, and which links it has.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use bitflags::bitflags;

use crate::{
    base::{finding::Code, types::BlockNumber},
    cluster::ForkFiles,
};

bitflags! {
    #[derive(Clone, Copy)]
    pub struct LinkMark: u8 {
        const DAMAGED = 1;
        const LOST = 2;
        const NEEDS_PARENT = 4;
        const HAS_PARENT = 8;
        const NEEDS_LEFT = 16;
        const HAS_LEFT = 32;
    }
}

/// A byte for each page, or none if that would not fit in memory.
pub struct LinkMarks {
    bytes: Vec<AtomicU8>,
    /// For a link that is wrong, and for a page that is lost.
    pub(super) codes: (Code, Code),
}

impl LinkMarks {
    pub fn new(fork: &ForkFiles, memory: u64, codes: (Code, Code)) -> Self {
        let len = Some(fork.block_count()).filter(|&len| u64::from(len) <= memory).unwrap_or(0);
        Self { bytes: (0..len).map(|_| AtomicU8::new(0)).collect(), codes }
    }

    /// Says whether there is room for it.
    pub fn set(&self, block: BlockNumber, mark: LinkMark) -> bool {
        self.bytes.get(block as usize).map(|byte| byte.fetch_or(mark.bits(), Relaxed)).is_some()
    }

    pub(super) fn get(&self, block: BlockNumber) -> LinkMark {
        LinkMark::from_bits_retain(
            self.bytes.get(block as usize).map_or(0, |byte| byte.load(Relaxed)),
        )
    }

    pub(super) fn blocks(
        &self,
        is_wanted: impl Fn(LinkMark) -> bool,
    ) -> impl Iterator<Item = BlockNumber> {
        (0..self.bytes.len() as BlockNumber).filter(move |&block| is_wanted(self.get(block)))
    }
}
