//! The free space map: a three-level tree of pages, each a binary tree of one-byte categories.

use super::{
    decode::{Reader, Trace},
    page::{BLOCK_SIZE, HEADER_LEN, PageBytes},
};
use crate::base::types::BlockNumber;

const NODES: usize = BLOCK_SIZE - HEADER_LEN - size_of::<i32>();
const INNER_NODES: usize = BLOCK_SIZE / 2 - 1;

/// The leaves of one page, 4069.
pub const SLOTS: u32 = (NODES - INNER_NODES) as u32;

/// The bytes that one step of a category stands for.
const STEP: u16 = (BLOCK_SIZE / 256) as u16;

#[derive(Clone, Copy)]
pub struct FsmPage<'a> {
    pub fp_next_slot: i32,
    /// Each holds the larger of its two children.
    pub inner_nodes: &'a [u8],
    pub leaves: &'a [u8],
}

impl<'a> FsmPage<'a> {
    pub fn read(page: &'a PageBytes, trace: impl Trace) -> Self {
        let mut r = Reader::traced(page, trace).window(HEADER_LEN..BLOCK_SIZE);
        Self {
            fp_next_slot: r.field("fp_next_slot").expect("a block holds the tree"),
            inner_nodes: r.bytes("fp_nodes (inner)", INNER_NODES).expect("a block holds the tree"),
            leaves: r.rest("fp_nodes (leaves)"),
        }
    }
}

/// The free bytes that a category promises.
pub fn bytes_of(category: u8) -> u16 {
    u16::from(category) * STEP
}

/// What the map would promise for a page with `free` bytes.
pub fn rounded(free: u16) -> u16 {
    bytes_of((free / STEP).min(255) as u8)
}

/// The block of the map, and the leaf in it, that describe a block of the relation.
pub fn locate(block: BlockNumber) -> (BlockNumber, usize) {
    // Pages lie depth first: the root, then each middle page before its own bottom pages.
    let bottom_page = block / SLOTS;
    let pages_above = 1 + (bottom_page / SLOTS + 1);
    (bottom_page + pages_above, (block % SLOTS) as usize)
}

/// The level of a block of the map (0 at the bottom) and the first relation block below it.
pub fn position(map_block: BlockNumber) -> (u8, u64) {
    let Some(after_root) = map_block.checked_sub(1) else {
        return (2, 0);
    };
    let slots = u64::from(SLOTS);
    let (middle_page, within) =
        (u64::from(after_root) / (slots + 1), u64::from(after_root) % (slots + 1));
    match within.checked_sub(1) {
        None => (1, middle_page * slots * slots),
        Some(bottom_page) => (0, (middle_page * slots + bottom_page) * slots),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn position_undoes_locate_beyond_the_first_middle_page() {
        for block in [0, SLOTS - 1, SLOTS, SLOTS * SLOTS - 1, SLOTS * SLOTS, u32::MAX - 1] {
            let (map_block, slot) = locate(block);
            assert_eq!(position(map_block), (0, u64::from(block) - slot as u64));
        }
        assert_eq!(position(SLOTS + 2), (1, u64::from(SLOTS * SLOTS)));
    }
}
