//! `bloat --map`: a heat map of the dead and free space in a relation.

use std::io;

use super::{
    TextOutput,
    style::{self, Ink},
};
use crate::{
    access::shared::space::{HeatMap, Space},
    base::types::Count,
};

const ROW_CELLS: usize = 64;

const DENSE: Ink = Ink { meaning: "under 25% dead or free", ..Ink::LIVE };
const SOME_DEAD: Ink = Ink { meaning: "25-75%, mostly dead", ..Ink::DEAD };
const MUCH_DEAD: Ink = Ink { glyph: 'x', meaning: "over 75%, mostly dead", ..Ink::DEAD };
const SOME_FREE: Ink = Ink { meaning: "25-75%, mostly free", ..Ink::FREE };
const MUCH_FREE: Ink = Ink { glyph: '·', meaning: "over 75%, mostly free", ..Ink::FREE };

/// Draws the map, with each row's first block number and a legend.
pub fn write(out: &mut dyn TextOutput, map: &HeatMap) -> io::Result<()> {
    let (Some(first), Some(last)) = (map.cells.first(), map.cells.last()) else {
        return Ok(());
    };
    let index_of = |block: u32| ((block - first.first_block) / map.blocks_per_cell) as usize;
    let mut inks = vec![Ink::UNKNOWN; index_of(last.first_block) + 1];
    for cell in &map.cells {
        inks[index_of(cell.first_block)] = ink(&cell.space);
    }
    writeln!(
        out,
        "  {}",
        style::faint(format_args!(
            "{:>10}  each cell is {}",
            "block",
            Count(map.blocks_per_cell, "page")
        ))
    )?;
    for (row, cells) in inks.chunks(ROW_CELLS).enumerate() {
        let block = first.first_block + (row * ROW_CELLS) as u32 * map.blocks_per_cell;
        writeln!(out, "  {block:>10}  {}", Ink::draw(cells))?;
    }
    let unknown = inks.contains(&Ink::UNKNOWN).then_some(Ink::UNKNOWN);
    writeln!(out, "{:14}{}", "", Ink::legend([DENSE, SOME_DEAD, MUCH_DEAD]))?;
    writeln!(out, "{:14}{}", "", Ink::legend([SOME_FREE, MUCH_FREE].into_iter().chain(unknown)))
}

/// How to draw a cell that has this space. A cell of which a quarter or more is unknown is drawn as
/// unknown.
pub fn ink(space: &Space) -> Ink {
    let quarters = |bytes: u64| bytes * 4 / space.total().max(1);
    match (quarters(space.dead + space.free), space.dead >= space.free) {
        _ if quarters(space.unknown) > 0 => Ink::UNKNOWN,
        (0, _) => DENSE,
        (1 | 2, true) => SOME_DEAD,
        (1 | 2, false) => SOME_FREE,
        (_, true) => MUCH_DEAD,
        (_, false) => MUCH_FREE,
    }
}
