//! The report of `ls`.

use std::io;

use super::{TextOutput, grid::Grid, or_unknown, paragraph, size, style};
use crate::{
    analysis::inventory::{Inventory, RelationEntry},
    base::types::{Count, Quoted, Size, printable},
    cluster::{RelationKind, Stray, StrayReason},
    format::page::BLOCK_SIZE,
};

/// What the list includes.
pub struct LsLayout {
    /// Whether to list system catalogs and empty TOAST tables.
    pub with_system: bool,
    /// Whether to list each file under its relation.
    pub with_files: bool,
}

/// Writes the relations and their total size, and then the files that belong to no relation.
pub fn write(out: &mut dyn TextOutput, inventory: &Inventory, layout: &LsLayout) -> io::Result<()> {
    let (shown, hidden): (Vec<_>, Vec<_>) = inventory
        .relations
        .iter()
        .partition(|entry| layout.with_system || !is_hidden_by_default(entry));
    let mut grid = Grid::new(&["relation", "kind", ">oid", ">size", "path"]).with_widest_label(40);
    for entry in &shown {
        let description = &entry.description;
        grid.row([
            printable(&description.label).into_owned(),
            or_unknown(entry.description.kind_in_words()),
            or_unknown(description.identity.oid),
            match (&description.path, entry.absence) {
                (None, _) => String::new(),
                (_, Some(_)) => style::paint(style::DOUBTFUL, "absent"),
                _ => size(entry.size),
            },
            printable(description.path.as_deref().unwrap_or_default()).into_owned(),
        ]);
        for file in entry.files.iter().filter(|_| layout.with_files) {
            let part = format!("  {} fork, segment {}", file.fork, file.segment);
            grid.row([
                style::faint(part),
                String::new(),
                String::new(),
                size(file.size),
                printable(&file.path).into_owned(),
            ]);
        }
    }
    if !shown.is_empty() {
        grid.write(out, "")?;
        writeln!(out)?;
    }
    let total = |entries: &[&RelationEntry]| {
        Size(entries.iter().filter_map(|entry| entry.total_size).sum())
    };
    write!(out, "{}, {} in all forks.", Count(shown.len(), "relation"), total(&shown))?;
    if !hidden.is_empty() {
        write!(
            out,
            " --system also lists {} ({}).",
            Count(hidden.len(), "system or empty TOAST relation"),
            total(&hidden)
        )?;
    }
    writeln!(out)?;
    write_strays(out, &inventory.strays)
}

/// Whether only `--system` lists this relation. Every table with a text column has a TOAST table
/// and its index, and most of those are empty.
fn is_hidden_by_default(entry: &RelationEntry) -> bool {
    let description = &entry.description;
    let empty_size =
        if description.kind == Some(RelationKind::Toast) { 0 } else { BLOCK_SIZE as u64 };
    let is_toast =
        description.identity.schema.as_ref().is_some_and(|schema| schema.starts_with("pg_toast"));
    description.is_system || is_toast && entry.size == Some(empty_size)
}

fn write_strays(out: &mut dyn TextOutput, strays: &[Stray]) -> io::Result<()> {
    if strays.is_empty() {
        return Ok(());
    }
    let mut grid = Grid::new(&["file without a relation", ">size", "why"]).with_widest_label(44);
    for stray in strays {
        let name = stray.former_name.as_deref().map(Quoted);
        let why = match (stray.reason, name) {
            (StrayReason::Uncommitted, name) => {
                format!("the creation of {} is not committed yet", or_unknown(name))
            }
            (_, Some(name)) => format!("left behind by {name}"),
            (StrayReason::NoRelation, None) => "orphaned file: not in pg_class".into(),
            (StrayReason::Temporary, None) => "left behind by a temporary table".into(),
            (StrayReason::NoDatabase, None) => "pg_database has no such database".into(),
            (StrayReason::Spill, None) => "temporary files of sorts and hashes".into(),
            (StrayReason::Foreign, None) => "not a PostgreSQL file name".into(),
        };
        grid.row([printable(&stray.path).into_owned(), size(stray.size), why]);
    }
    writeln!(out)?;
    grid.write(out, "")?;
    writeln!(
        out,
        "\nThese files take {} and belong to no relation.",
        Size(strays.iter().filter_map(|stray| stray.size).sum())
    )?;
    if strays.iter().any(|stray| !stray.certain) {
        paragraph(
            out,
            "",
            "Some of them may still be in use. The catalogs are sure to list every file only after a clean shutdown.",
        )?;
    }
    Ok(())
}
