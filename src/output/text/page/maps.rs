//! The pages of a free space map and of a visibility map as text.

use std::io;

use crate::{
    access::view::{FsmBody, VmBody},
    output::text::{destination::TextOutput, grid::Grid},
};

fn blocks(first: u64, last: u64) -> String {
    if first == last { first.to_string() } else { format!("{first}-{last}") }
}

/// Writes a page of a free space map, with a row for each run of blocks in the same category.
pub fn fsm(out: &mut dyn TextOutput, body: &FsmBody) -> io::Result<()> {
    let largest = body.items.first().filter(|root| root.node == 0).map_or(0, |root| root.avail);
    writeln!(
        out,
        "  level {}  fp_next_slot {}  largest free space in one block: {largest} bytes",
        body.level, body.fp_next_slot
    )?;
    let leaves: Vec<_> = body.items.iter().filter_map(|node| Some((node.block?, node))).collect();
    if leaves.is_empty() {
        return Ok(());
    }
    let mut grid = Grid::new(&[
        if body.level == 0 { "blocks" } else { "from block" },
        ">category",
        ">free bytes",
    ]);
    for run in
        leaves.chunk_by(|(a, first), (b, second)| a + 1 == *b && first.category == second.category)
    {
        let ((first, node), (last, _)) = (run[0], run[run.len() - 1]);
        grid.row([blocks(first, last), node.category.to_string(), node.avail.to_string()]);
    }
    writeln!(out)?;
    grid.write(out, "  ")
}

/// Writes a page of a visibility map, with a row for each run of blocks that have the same bits
/// set.
pub fn vm(out: &mut dyn TextOutput, body: &VmBody) -> io::Result<()> {
    if body.items.is_empty() {
        return writeln!(out, "  No bit is set.");
    }
    let answer = |bit| if bit { "yes" } else { "no" }.to_owned();
    let mut grid = Grid::new(&["blocks", "all visible", "all frozen"]);
    for run in &body.items {
        grid.row([
            blocks(run.first_block, run.last_block),
            answer(run.all_visible),
            answer(run.all_frozen),
        ]);
    }
    grid.write(out, "  ")
}
