//! The free space map: a three-level tree of pages, each a binary tree of one-byte categories.

use super::{
    decode::{Reader, Trace},
    page::{BLOCK_SIZE, HEADER_LEN, PageBytes},
};
use crate::base::types::BlockNumber;

const NODES: usize = BLOCK_SIZE - HEADER_LEN - size_of::<i32>();
const INNER_NODES: usize = BLOCK_SIZE / 2 - 1;

/// `SlotsPerFSMPage`: the number of leaves in one page, 4069.
pub const SLOTS: u32 = (NODES - INNER_NODES) as u32;

/// A page is in category N if it has at least N times this many free bytes.
const BYTES_PER_CATEGORY: u16 = (BLOCK_SIZE / 256) as u16;

/// `FSMPageData`: one page of the free space map.
#[derive(Clone, Copy)]
pub struct FsmPage<'a> {
    pub fp_next_slot: i32,
    /// Each node holds the larger category of its two children.
    pub inner_nodes: &'a [u8],
    /// The category of each relation block, or in an upper page, of each map page below it.
    pub leaves: &'a [u8],
}

impl<'a> FsmPage<'a> {
    /// Splits a page into its fields, without checking them.
    pub fn read(page: &'a PageBytes, trace: impl Trace) -> Self {
        let mut r = Reader::traced(page, trace).window(HEADER_LEN..BLOCK_SIZE);
        Self {
            fp_next_slot: r.field("fp_next_slot").expect("a block holds the tree"),
            inner_nodes: r.bytes("fp_nodes (inner)", INNER_NODES).expect("a block holds the tree"),
            leaves: r.rest("fp_nodes (leaves)"),
        }
    }
}

/// The minimum number of free bytes in a page of this category.
pub fn bytes_of(category: u8) -> u16 {
    u16::from(category) * BYTES_PER_CATEGORY
}

/// Rounds `free` bytes down to what the map can record.
pub fn rounded(free: u16) -> u16 {
    bytes_of((free / BYTES_PER_CATEGORY).min(255) as u8)
}

/// The block of the map, and the leaf in it, that describe a block of the relation.
pub fn locate(block: BlockNumber) -> (BlockNumber, usize) {
    // Pages are stored depth first: the root, then each middle page before its bottom pages.
    let bottom_page = block / SLOTS;
    let pages_above = 1 + (bottom_page / SLOTS + 1);
    (bottom_page + pages_above, (block % SLOTS) as usize)
}

/// The level of a block of the map (0 is the bottom), and the first relation block that it covers.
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
