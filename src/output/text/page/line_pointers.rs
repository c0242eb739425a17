//! The line pointers of a page whose items are not decoded.

use std::io;

use crate::{
    access::shared::item_views::PointerView,
    output::text::{destination::TextOutput, grid::Grid},
};

/// Writes the table of line pointers, or says that there are none.
pub fn write(out: &mut dyn TextOutput, items: &[PointerView]) -> io::Result<()> {
    if items.is_empty() {
        return writeln!(out, "  No items.");
    }
    grid(items).write(out, "  ")
}

/// A table with a row for each line pointer.
pub fn grid(items: &[PointerView]) -> Grid {
    let mut grid = Grid::new(&[">lp", "state", ">off", ">len"]);
    for item in items {
        grid.row([
            item.lp.to_string(),
            item.lp_state.to_string(),
            item.lp_off.to_string(),
            item.lp_len.to_string(),
        ]);
    }
    grid
}
