//! Aligned columns.

use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets};
use textwrap::core::display_width;

use super::{TextOutput, style};

/// A table without borders. A heading that starts with `>` has its column aligned right.
pub struct Grid {
    table: Table,
    widest_label: usize,
    /// For each row, its first cell if that was too wide and goes on a line of its own.
    long_labels: Vec<Option<String>>,
}

impl Grid {
    pub fn new(headings: &[&str]) -> Self {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).force_no_tty();
        // A style around nothing would keep the line's last spaces from being trimmed.
        table.set_header(headings.iter().map(|heading| match heading.trim_start_matches('>') {
            "" => String::new(),
            heading => style::faint(heading),
        }));
        for (column, heading) in table.column_iter_mut().zip(headings) {
            column.set_padding((0, 2));
            if heading.starts_with('>') {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        Self { table, widest_label: usize::MAX, long_labels: vec![None] }
    }

    /// Keeps a long name whole, and the columns after it in place.
    pub fn with_widest_label(self, widest_label: usize) -> Self {
        Self { widest_label, ..self }
    }

    pub fn row(&mut self, cells: impl Into<Vec<String>>) {
        let mut cells = cells.into();
        let is_long = cells.first().is_some_and(|label| display_width(label) > self.widest_label);
        self.long_labels.push(is_long.then(|| std::mem::take(&mut cells[0])));
        self.table.add_row(cells);
    }

    /// The heading and the rows, all of one width.
    pub fn padded_lines(&self) -> impl Iterator<Item = String> {
        self.table.lines()
    }

    pub fn write(&self, out: &mut dyn TextOutput, indent: &str) -> io::Result<()> {
        for (line, long_label) in self.table.lines().zip(&self.long_labels) {
            if let Some(label) = long_label {
                writeln!(out, "{indent}{label}")?;
            }
            writeln!(out, "{indent}{}", line.trim_end())?;
        }
        Ok(())
    }
}
