//! A picture of what the bytes of a page are used for.

use std::io;

use super::{
    TextOutput,
    style::{self, MapSymbol},
    wrapped_list,
};
use crate::{access::view::Region, base::sort};

const CELL_BYTES: usize = 16;
const ROW_CELLS: usize = 64;

/// Draws a page, given the use of each of its bytes. The legend has the bytes for each use.
pub fn write(out: &mut dyn TextOutput, bytes: &[Region]) -> io::Result<()> {
    let cells: Vec<_> =
        bytes.chunks(CELL_BYTES).map(|cell| MapSymbol::from(commonest(cell))).collect();
    let rows: Vec<_> = cells.chunks(ROW_CELLS).collect();
    let mut offset = 0;
    // Consecutive rows of a single use, such as free space, are shown once, with their count.
    for run in rows.chunk_by(|a, b| a == b && a.iter().all(|symbol| *symbol == a[0])) {
        let folded = if run.len() > 1 {
            style::faint(format_args!(" × {}", run.len()))
        } else {
            String::new()
        };
        writeln!(
            out,
            "  {}  {}{folded}",
            style::faint(format_args!("{offset:>4}")),
            MapSymbol::draw(run[0])
        )?;
        offset += run.len() * ROW_CELLS * CELL_BYTES;
    }

    let runs = sort::grouped(bytes.chunk_by(PartialEq::eq).map(|run| (run[0], run.len())));
    let keys = runs.into_iter().map(|(region, lens)| {
        format!("{} {}", MapSymbol::from(region).key(), lens.iter().sum::<usize>())
    });
    wrapped_list(out, &" ".repeat(8), &keys.collect::<Vec<_>>(), "  ")
}

/// The use that stands for a cell: that of its longest run of bytes. Padding counts only if the
/// cell has nothing else, because it would hide the shortest tuples.
pub fn commonest(cell: &[Region]) -> Region {
    let runs = cell.chunk_by(PartialEq::eq).rev();
    runs.max_by_key(|run| (run[0] != Region::Padding, run.len()))
        .map_or(Region::Unknown, |run| run[0])
}
