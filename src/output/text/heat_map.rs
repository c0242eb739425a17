//! `bloat --map`: a heat map of the dead and free space in a relation.

use std::io;

use super::{
    TextOutput,
    style::{self, MapSymbol},
};
use crate::{
    access::shared::space::{HeatMap, Space},
    base::types::Count,
};

const ROW_CELLS: usize = 64;

const DENSE: MapSymbol = MapSymbol { meaning: "under 25% dead or free", ..MapSymbol::LIVE };
const SOME_DEAD: MapSymbol = MapSymbol { meaning: "25-75%, mostly dead", ..MapSymbol::DEAD };
const MUCH_DEAD: MapSymbol =
    MapSymbol { glyph: 'x', meaning: "over 75%, mostly dead", ..MapSymbol::DEAD };
const SOME_FREE: MapSymbol = MapSymbol { meaning: "25-75%, mostly free", ..MapSymbol::FREE };
const MUCH_FREE: MapSymbol =
    MapSymbol { glyph: '·', meaning: "over 75%, mostly free", ..MapSymbol::FREE };

/// Draws the map, with each row's first block number and a legend.
pub fn write(out: &mut dyn TextOutput, map: &HeatMap) -> io::Result<()> {
    let (Some(first), Some(last)) = (map.cells.first(), map.cells.last()) else {
        return Ok(());
    };
    let index_of = |block: u32| ((block - first.first_block) / map.blocks_per_cell) as usize;
    let mut symbols = vec![MapSymbol::UNKNOWN; index_of(last.first_block) + 1];
    for cell in &map.cells {
        symbols[index_of(cell.first_block)] = symbol(&cell.space);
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
    for (row, cells) in symbols.chunks(ROW_CELLS).enumerate() {
        let block = first.first_block + (row * ROW_CELLS) as u32 * map.blocks_per_cell;
        writeln!(out, "  {block:>10}  {}", MapSymbol::draw(cells))?;
    }
    let unknown = symbols.contains(&MapSymbol::UNKNOWN).then_some(MapSymbol::UNKNOWN);
    writeln!(out, "{:14}{}", "", MapSymbol::legend([DENSE, SOME_DEAD, MUCH_DEAD]))?;
    writeln!(
        out,
        "{:14}{}",
        "",
        MapSymbol::legend([SOME_FREE, MUCH_FREE].into_iter().chain(unknown))
    )
}

/// How to draw a cell that has this space. A cell of which a quarter or more is unknown is drawn as
/// unknown.
pub fn symbol(space: &Space) -> MapSymbol {
    let quarters = |bytes: u64| bytes * 4 / space.total().max(1);
    match (quarters(space.dead + space.free), space.dead >= space.free) {
        _ if quarters(space.unknown) > 0 => MapSymbol::UNKNOWN,
        (0, _) => DENSE,
        (1 | 2, true) => SOME_DEAD,
        (1 | 2, false) => SOME_FREE,
        (_, true) => MUCH_DEAD,
        (_, false) => MUCH_FREE,
    }
}
