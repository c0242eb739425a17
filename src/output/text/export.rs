//! What `rows --output` has written, and what it has not.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use super::{TextOutput, grid::Grid, paragraph};
use crate::base::{
    finding::quote_for_shell,
    types::{Count, printable},
};

/// One line of the table of files.
pub struct SavedTable {
    /// The file's path, or the table's name if it has no file.
    pub name: String,
    pub written: u64,
    /// The rows that are known to be missing from the file.
    pub lost: u64,
    /// False if an error was reported about the table.
    pub is_complete: bool,
}

/// Writes the rows written and the rows lost for each table, and how to run each restore script.
pub fn write(
    out: &mut dyn TextOutput,
    tables: &[SavedTable],
    scripts: &[PathBuf],
) -> io::Result<()> {
    let mut grid = Grid::new(&[">rows written", ">rows lost", "file"]);
    for table in tables {
        let lost = match table.lost {
            _ if table.is_complete => "0".into(),
            0 => "unknown".into(),
            // An index may have entries for deleted rows, or may have lost entries itself.
            lost => format!("about {}", Count(lost, "")),
        };
        grid.row([Count(table.written, "").to_string(), lost, printable(&table.name).into()]);
    }
    if !tables.is_empty() {
        grid.write(out, "")?;
    }
    for script in scripts {
        writeln!(
            out,
            "To restore: psql -X -d NEW_DATABASE -f {}",
            quote_for_shell(&script.display().to_string())
        )?;
    }
    Ok(())
}

/// Lists by name what a restore script does not make.
pub fn write_omissions(
    out: &mut dyn TextOutput,
    script: &Path,
    kinds: &BTreeMap<&str, Vec<&str>>,
    advice: &str,
) -> io::Result<()> {
    writeln!(out, "Not included in {}:", printable(&script.display().to_string()))?;
    for (kind, names) in kinds {
        paragraph(out, "  - ", &format!("{kind}: {}", printable(&names.join(", "))))?;
    }
    paragraph(out, "", advice)
}
