//! The visibility map: two bits for each block of a table.

use super::{
    decode::{Reader, Trace},
    page::{BLOCK_SIZE, HEADER_LEN, PageBytes},
};
use crate::base::types::BlockNumber;

/// The number of table blocks that one page of the map describes, 32672.
pub const SLOTS: u32 = (BLOCK_SIZE - HEADER_LEN) as u32 * 4;

/// The two bits that the visibility map has for one table block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Visibility {
    pub all_visible: bool,
    pub all_frozen: bool,
}

/// One page of the visibility map.
#[derive(Clone, Copy)]
pub struct VmPage<'a>(&'a [u8]);

impl<'a> VmPage<'a> {
    /// Takes the bitmap that follows the page header, without checking the header.
    pub fn read(page: &'a PageBytes, trace: impl Trace) -> Self {
        Self(Reader::traced(page, trace).window(HEADER_LEN..BLOCK_SIZE).rest("bitmap"))
    }

    /// The bits of one table block. `slot` must be less than [`SLOTS`].
    pub fn get(&self, slot: usize) -> Visibility {
        let bits = self.0[slot / 4] >> (slot % 4 * 2);
        Visibility { all_visible: bits & 1 != 0, all_frozen: bits & 2 != 0 }
    }
}

/// The block of the map, and the slot in it, that describe a block of the table.
pub fn locate(block: BlockNumber) -> (BlockNumber, usize) {
    (block / SLOTS, (block % SLOTS) as usize)
}

/// Sets or clears some of a table block's two bits. `slot` must be less than [`SLOTS`].
pub fn set_bits(page: &mut PageBytes, slot: usize, bits: u8, is_set: bool) {
    let (byte, mask) = (&mut page[HEADER_LEN + slot / 4], bits << (slot % 4 * 2));
    *byte = if is_set { *byte | mask } else { *byte & !mask };
}
