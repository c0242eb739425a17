//! The map of a fork: a grid of cells, each of which sums up the same number of blocks.

use std::ops::Range;

use super::{ListCursor, Neighbours, Pane};
use crate::{
    analysis::survey::BlockSummary,
    base::types::{BlockNumber, Fork, named},
    tui::{
        keymap::Motion,
        place::{PageMark, Place, RelationLabel},
    },
};

/// What the colours and symbols of a map show.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum MapColouring {
    #[default]
    Waste,
    Dead,
    Free,
    Kind,
    Age,
    Damage,
}

named!(MapColouring {
    Waste => "wasted space",
    Dead => "dead space",
    Free => "free space",
    Kind => "page kind",
    Age => "last change",
    Damage => "damage",
});

impl MapColouring {
    /// The colouring that follows this one. The last is followed by the first.
    pub fn next(self) -> Self {
        [Self::Dead, Self::Free, Self::Kind, Self::Age, Self::Damage, Self::Waste][self as usize]
    }
}

/// The map of a fork, or of a part of it, in at most [`Self::CELLS`] cells.
#[derive(Clone)]
pub struct BlockMap {
    pub rel: RelationLabel,
    pub fork: Fork,
    /// All the blocks of the fork, including those outside the cells.
    pub extent: Range<BlockNumber>,
    pub blocks_per_cell: u32,
    pub cells: Vec<BlockSummary>,
    /// The index of the selected cell.
    pub at: usize,
    pub focus: Pane,
    /// The scroll position of the diagnosis: `at` is its first line in view.
    pub report: ListCursor,
    /// How many lines of the diagnosis do not fit in its pane.
    pub report_overflow: usize,
}

impl BlockMap {
    pub const COLUMNS: usize = 64;
    pub const CELLS: u32 = 512;
    const ZOOM_STEP: u32 = 8;

    /// A map whose cells have not been read yet, with the cell of block `at` selected. `zoom` is
    /// the number of blocks per cell. Without it, the map covers the whole fork.
    pub fn new(
        rel: RelationLabel,
        fork: Fork,
        extent: Range<BlockNumber>,
        zoom: Option<u32>,
        at: BlockNumber,
    ) -> Self {
        let whole = (extent.len() as u32).div_ceil(Self::CELLS).max(1);
        let blocks_per_cell = zoom.unwrap_or(whole).min(whole);
        let cell =
            at.min(extent.end.saturating_sub(1)).saturating_sub(extent.start) / blocks_per_cell;
        let first = extent.start + (cell - cell % Self::CELLS) * blocks_per_cell;
        let patch = |start: u32| BlockSummary {
            blocks: start..extent.end.min(start.saturating_add(blocks_per_cell)),
            ..BlockSummary::default()
        };
        let starts = (first..extent.end).step_by(blocks_per_cell as usize);
        Self {
            cells: starts.take(Self::CELLS as usize).map(patch).collect(),
            at: (cell % Self::CELLS) as usize,
            rel,
            fork,
            extent,
            blocks_per_cell,
            focus: Pane::Main,
            report: ListCursor::default(),
            report_overflow: 0,
        }
    }

    /// The blocks that the cells cover. `None` if the fork is empty.
    pub fn blocks(&self) -> Option<Range<BlockNumber>> {
        Some(self.cells.first()?.blocks.start..self.cells.last()?.blocks.end)
    }

    fn place(&self, blocks_per_cell: u32, at: BlockNumber) -> Place {
        let blocks_per_cell = Some(blocks_per_cell.max(1));
        Place::Map { rel: self.rel.clone(), fork: self.fork, blocks_per_cell, at }
    }

    /// The first damaged block of the selected cell, or else its first block.
    fn block(&self) -> Option<BlockNumber> {
        self.cells.get(self.at).map(|cell| cell.first_damaged.unwrap_or(cell.blocks.start))
    }

    /// The place that Enter opens: the selected page, or a map of the selected cell's blocks.
    pub fn target(&self) -> Option<Place> {
        let block = self.block()?;
        Some(match self.blocks_per_cell {
            1 => Place::Page {
                rel: self.rel.clone(),
                fork: self.fork,
                block,
                mark: PageMark::Nothing,
            },
            several => self.place(several.div_ceil(Self::CELLS), block),
        })
    }

    /// The map with fewer blocks per cell. `None` if a cell is already one block.
    pub fn zoomed_in(&self) -> Option<Place> {
        let block = self.block().filter(|_| self.blocks_per_cell > 1)?;
        Some(self.place(self.blocks_per_cell / Self::ZOOM_STEP, block))
    }

    /// The map with more blocks per cell. `None` if the whole fork is already shown.
    pub fn zoomed_out(&self) -> Option<Place> {
        let block = self.block().filter(|_| self.blocks().as_ref() != Some(&self.extent))?;
        Some(self.place(self.blocks_per_cell * Self::ZOOM_STEP, block))
    }

    /// The maps of the blocks before and after this one, at the same zoom.
    pub fn neighbours(&self) -> Neighbours {
        let Range { start, end } = self.blocks().unwrap_or(self.extent.clone());
        Neighbours {
            previous: (start > self.extent.start)
                .then(|| self.place(self.blocks_per_cell, start - 1)),
            next: (end < self.extent.end).then(|| self.place(self.blocks_per_cell, end)),
            ..Neighbours::default()
        }
    }

    /// Moves the selected cell, or scrolls the diagnosis. Page Up and Page Down always scroll.
    pub fn shift(&mut self, motion: Motion) {
        let last = self.cells.len().saturating_sub(1);
        self.at = match (self.focus, motion) {
            (Pane::Report, _) | (_, Motion::PageUp | Motion::PageDown) => {
                return self.report.shift(motion, self.report_overflow + 1);
            }
            (_, Motion::Left) => self.at.saturating_sub(1),
            (_, Motion::Right) => last.min(self.at + 1),
            (_, Motion::Up) => self.at.checked_sub(Self::COLUMNS).unwrap_or(self.at),
            (_, Motion::Down) if self.at / Self::COLUMNS == last / Self::COLUMNS => self.at,
            (_, Motion::Down) => last.min(self.at + Self::COLUMNS),
            (_, Motion::First) => 0,
            (_, Motion::Last) => last,
        };
    }

    /// Takes over the selection of the map that this one replaces.
    pub(super) fn inherit(&mut self, old: &Self) {
        self.at = old.at.min(self.cells.len().saturating_sub(1));
        (self.focus, self.report) = (old.focus, old.report);
    }
}
