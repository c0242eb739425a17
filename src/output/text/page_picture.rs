//! A page drawn byte by byte.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use super::{
    TextOutput, listing,
    style::{self, Ink},
};
use crate::access::view::Region;

const CELL_BYTES: usize = 16;
const ROW_CELLS: usize = 64;

pub fn write(out: &mut dyn TextOutput, bytes: &[Region]) -> io::Result<()> {
    let cells: Vec<_> = bytes.chunks(CELL_BYTES).map(|cell| Ink::from(commonest(cell))).collect();
    let rows: Vec<_> = cells.chunks(ROW_CELLS).collect();
    let mut offset = 0;
    // Rows that are all one thing, such as free space, are folded into their first.
    for run in rows.chunk_by(|a, b| a == b && a.iter().all(|ink| *ink == a[0])) {
        let folded = if run.len() > 1 {
            style::faint(format_args!(" × {}", run.len()))
        } else {
            String::new()
        };
        writeln!(
            out,
            "  {}  {}{folded}",
            style::faint(format_args!("{offset:>4}")),
            Ink::draw(run[0])
        )?;
        offset += run.len() * ROW_CELLS * CELL_BYTES;
    }

    let mut totals = BTreeMap::<Region, usize>::new();
    for run in bytes.chunk_by(PartialEq::eq) {
        *totals.entry(run[0]).or_default() += run.len();
    }
    let keys = totals.into_iter().map(|(region, len)| format!("{} {len}", Ink::from(region).key()));
    listing(out, &" ".repeat(8), keys, "  ")
}

/// Padding would otherwise hide the narrowest rows.
pub fn commonest(cell: &[Region]) -> Region {
    let runs = cell.chunk_by(PartialEq::eq).rev();
    runs.max_by_key(|run| (run[0] != Region::Padding, run.len()))
        .map_or(Region::Unknown, |run| run[0])
}
