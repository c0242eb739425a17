//! Tables with aligned columns, for text reports.

use std::io;

use comfy_table::{CellAlignment, Table, presets};
use textwrap::core::display_width;

use super::{TextOutput, paragraph, style};

/// A table without borders.
pub struct Grid {
    table: Table,
    widest_label: usize,
    /// For each row, its first cell if that was too wide and goes on a line of its own.
    long_labels: Vec<Option<String>>,
}

impl Grid {
    /// A table without rows. A heading that starts with `>` has its column aligned to the right.
    pub fn new(headings: &[&str]) -> Self {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).force_no_tty();
        // Leave an empty heading unstyled. Its colour codes would keep trailing spaces in the line.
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

    /// Puts a first cell that is wider than `widest_label` on a line of its own, so that one long
    /// name does not push the other columns aside.
    pub fn with_widest_label(self, widest_label: usize) -> Self {
        Self { widest_label, ..self }
    }

    /// Adds a row. It may have fewer cells than there are headings.
    pub fn row(&mut self, cells: impl Into<Vec<String>>) {
        self.add_row(cells.into());
    }

    fn add_row(&mut self, mut cells: Vec<String>) {
        let is_long = cells.first().is_some_and(|label| display_width(label) > self.widest_label);
        self.long_labels.push(is_long.then(|| std::mem::take(&mut cells[0])));
        self.table.add_row(cells);
    }

    /// The line of headings and a line for each row, all padded to the same width.
    pub fn padded_lines(&self) -> impl Iterator<Item = String> {
        self.table.lines()
    }

    /// Writes the headings and the rows, each after `indent`.
    pub fn write(&self, out: &mut dyn TextOutput, indent: &str) -> io::Result<()> {
        for (line, long_label) in self.table.lines().zip(&self.long_labels) {
            if let Some(label) = long_label {
                writeln!(out, "{indent}{label}")?;
            }
            writeln!(out, "{indent}{}", line.trim_end())?;
        }
        Ok(())
    }

    /// Writes the table, indented, with one more column. `cells` has that column's text for each
    /// row, which is wrapped to stay inside the column.
    pub fn write_with_last_column(
        &self,
        out: &mut dyn TextOutput,
        heading: &str,
        cells: &[String],
    ) -> io::Result<()> {
        let heading = style::faint(heading);
        for (line, cell) in self.padded_lines().zip([&heading].into_iter().chain(cells)) {
            paragraph(out, &format!("  {line}"), cell)?;
        }
        Ok(())
    }
}
