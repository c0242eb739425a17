//! `bloat`: indexes side by side, and each in detail.

use std::io::{self, Write};

use super::{
    TextOutput, about, bloat_detail::chains, fact, grid::Grid, or_blank, or_unknown, share, size,
};
use crate::{
    access::{MethodFigures, btree::space::BtreeFigures, hash::space::HashFigures},
    analysis::bloat::IndexRecord,
    base::types::{Count, Quoted, Size, printable},
};

fn count(count: Option<u64>) -> String {
    or_blank(count.map(|count| Count(count, "")))
}

pub fn compare(out: &mut dyn TextOutput, records: &[&IndexRecord]) -> io::Result<()> {
    let mut grid =
        Grid::new(&["index", "am", ">entries", ">dead", ">pages per lookup", ">size", ">rebuilt"])
            .with_widest_label(32);
    for record in records {
        let description = &record.description;
        grid.row([
            description.identity.name.as_deref().map_or_else(
                || printable(&description.label).into(),
                |name| Quoted(name).to_string(),
            ),
            or_unknown(description.am.as_deref().map(Quoted)),
            count(record.entry_count),
            count(record.dead_entry_count),
            or_blank(record.pages_per_lookup),
            size(record.index_size),
            or_blank(record.rebuild_len.map(|len| about(len, !record.rebuild_notes.is_empty()))),
        ]);
    }
    grid.write(out, "")
}

pub fn detail(out: &mut dyn TextOutput, record: &IndexRecord) -> io::Result<()> {
    if record.valid == Some(false) {
        fact(
            out,
            "Invalid",
            "no query uses it, and writes may still update it. REINDEX it or drop it.",
        )?;
    }
    let killed = Count(record.killed_items.unwrap_or(0), "item");
    match (record.entry_count, record.dead_entry_count) {
        (Some(all), Some(dead)) => {
            fact(
                out,
                "Entries",
                &format!(
                    "{}, of which {} ({}) point at dead rows; {killed} killed",
                    Count(all, ""),
                    Count(dead, ""),
                    share(dead, all)
                ),
            )?;
        }
        (Some(all), None) => fact(out, "Entries", &format!("{}; {killed} killed", Count(all, "")))?,
        (None, _) => {}
    }
    let deleted = Count(record.deleted_pages.unwrap_or(0), "deleted page");
    let fillfactor =
        record.fillfactor.map(|percent| format!("; fillfactor {percent}")).unwrap_or_default();
    fact(out, "Free", &format!("{}, with {deleted}{fillfactor}", size(record.free_space)))?;
    match &record.method {
        Some(MethodFigures::Btree(figures)) => btree(out, figures),
        Some(MethodFigures::Hash(figures)) => hash(out, figures),
        None => Ok(()),
    }
}

fn btree(out: &mut dyn TextOutput, figures: &BtreeFigures) -> io::Result<()> {
    if let Some((density, fragmentation)) = figures.avg_leaf_density.zip(figures.leaf_fragmentation)
    {
        fact(
            out,
            "Leaves",
            &format!(
                "{density}% full, {fragmentation}% out of order, {} half-dead",
                Count(figures.empty_pages, "")
            ),
        )?;
    }
    for (height, level) in figures.levels.iter().enumerate().rev() {
        let (pages, items) = (Count(level.pages, "page"), Count(level.items, "item"));
        fact(
            out,
            &format!("Level {height}"),
            &format!("{pages}, {items}, {} free", Size(level.free_space)),
        )?;
    }
    if let Some((lists, saved)) =
        figures.posting_lists.zip(figures.deduplication_saved_len).filter(|(lists, _)| *lists > 0)
    {
        fact(
            out,
            "Deduplication",
            &format!("saves {} with {}", Size(saved), Count(lists, "posting list")),
        )?;
    }
    if figures.incomplete_splits > 0 {
        fact(
            out,
            "Splits",
            &format!(
                "{} incomplete; the next insert there finishes one",
                Count(figures.incomplete_splits, "")
            ),
        )?;
    }
    Ok(())
}

fn hash(out: &mut dyn TextOutput, figures: &HashFigures) -> io::Result<()> {
    let [buckets, overflow, bitmap, unused] =
        [figures.bucket_pages, figures.overflow_pages, figures.bitmap_pages, figures.unused_pages]
            .map(|pages| Count(pages, ""));
    fact(
        out,
        "Pages",
        &format!(
            "{buckets} bucket, {overflow} overflow, {bitmap} bitmap, {unused} unused; {:.2}% free",
            figures.free_percent
        ),
    )?;
    if let Some(lengths) = &figures.overflow_chains {
        fact(out, "Overflow chains", &chains(lengths))?;
    }
    if figures.splits_in_progress > 0 {
        fact(out, "Splits", &format!("{} in progress", Count(figures.splits_in_progress, "")))?;
    }
    Ok(())
}
