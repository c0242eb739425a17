//! A file's space along its length, in a fixed number of cells.

use schemars::JsonSchema;
use serde::Serialize;

use super::usage::Space;
use crate::base::types::BlockNumber;

const MOST_CELLS: u32 = 512;

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Cell {
    pub first_block: BlockNumber,
    #[serde(flatten)]
    pub space: Space,
}

/// The cells are in order. One whose blocks no file holds is left out.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct HeatMap {
    pub blocks_per_cell: u32,
    pub cells: Vec<Cell>,
}

impl HeatMap {
    pub fn for_blocks(block_count: BlockNumber) -> Self {
        Self { blocks_per_cell: block_count.div_ceil(MOST_CELLS).max(1), cells: Vec::new() }
    }

    /// Blocks must come in order.
    pub fn add(&mut self, block: BlockNumber, space: Space) {
        let first_block = block - block % self.blocks_per_cell;
        match self.cells.last_mut() {
            Some(cell) if cell.first_block == first_block => cell.space += space,
            _ => self.cells.push(Cell { first_block, space }),
        }
    }

    pub fn append(&mut self, later: Self) {
        later.cells.into_iter().for_each(|cell| self.add(cell.first_block, cell.space));
    }
}
