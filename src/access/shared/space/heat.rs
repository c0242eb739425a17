//! A heat map: how the space is used along the length of a file, in a limited number of cells.

use serde::Serialize;

use super::usage::Space;
use crate::base::types::BlockNumber;

const MAX_CELLS: u32 = 512;

/// The space of some consecutive blocks.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HeatCell {
    pub first_block: BlockNumber,
    #[serde(flatten)]
    pub space: Space,
}

/// How the space is used along the length of a file.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HeatMap {
    pub blocks_per_cell: u32,
    /// In block order. A cell is left out if no file holds any of its blocks.
    pub cells: Vec<HeatCell>,
}

impl HeatMap {
    /// An empty map for a fork of `block_count` blocks.
    pub fn for_blocks(block_count: BlockNumber) -> Self {
        Self { blocks_per_cell: block_count.div_ceil(MAX_CELLS).max(1), cells: Vec::new() }
    }

    /// Adds one block to its cell. Blocks must be added in order.
    pub fn add(&mut self, block: BlockNumber, space: Space) {
        let first_block = block - block % self.blocks_per_cell;
        match self.cells.last_mut() {
            Some(cell) if cell.first_block == first_block => cell.space += space,
            _ => self.cells.push(HeatCell { first_block, space }),
        }
    }

    /// Adds the map of later blocks of the same fork.
    pub fn append(&mut self, later: Self) {
        later.cells.into_iter().for_each(|cell| self.add(cell.first_block, cell.space));
    }
}
