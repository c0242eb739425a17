//! The text report of `wal stats`.

use std::io;

use super::{TextOutput, grid::Grid, or_blank, paragraph, share, style, wal_chart, wal_dump};
use crate::{
    analysis::wal::{
        Amplification, GroupDetails, WalAmount, WalGroup, WalGrouping, WalStats, WalSummary,
    },
    base::types::{Count, Size},
};

/// How many groups are shown, unless `--limit` says otherwise.
pub const DEFAULT_GROUP_LIMIT: u64 = 20;

const MAX_LABEL_WIDTH: usize = 44;

/// Writes the report, with at most `limit` groups.
pub fn write(out: &mut dyn TextOutput, stats: WalStats, limit: usize) -> io::Result<()> {
    let WalStats { by, mut groups, summary } = stats;
    headline(out, &summary)?;
    let shown: Vec<_> = groups.by_ref().take(limit).collect();
    if shown.is_empty() {
        return Ok(());
    }
    let heading = if by == WalGrouping::Record { "type" } else { by.name() };
    let mut grid = Grid::new(&[heading, ">records", ">data", ">images", ">total", ">share"])
        .with_widest_label(MAX_LABEL_WIDTH);
    let mut row = |label: String, amount: WalAmount| {
        let [data, images, total] = [amount.record_size, amount.fpi_size, amount.combined_size()]
            .map(|len| Size(len).to_string());
        grid.row([
            label,
            Count(amount.count, "").to_string(),
            data,
            images,
            total,
            share(amount.combined_size(), summary.combined_size),
        ]);
    };
    shown.iter().for_each(|group| row(label(group), group.amount));
    if groups.len() > 0 {
        let label = style::faint(format_args!("{} more", Count(groups.len(), "")));
        row(label, groups.fold(WalAmount::default(), |sum, group| sum + group.amount));
    }
    row(style::strong("total"), summary.amount);
    writeln!(out)?;
    grid.write(out, "")?;
    other_bytes(out, &summary)?;
    amplification(out, &shown)?;
    if let Some(seconds) = summary.interval_seconds.filter(|_| summary.intervals.len() > 1) {
        writeln!(out)?;
        wal_chart::write(out, &summary.intervals, seconds)?;
    }
    Ok(())
}

fn headline(out: &mut dyn TextOutput, summary: &WalSummary) -> io::Result<()> {
    let WalSummary { server, timeline, .. } = summary;
    let Some((start, end)) = summary.start_lsn.zip(summary.end_lsn) else {
        return writeln!(out, "{server}, timeline {timeline}: no records.");
    };
    let (size, checkpoints) =
        (style::strong(Size(summary.size)), Count(summary.checkpoints, "checkpoint"));
    paragraph(
        out,
        "",
        &format!(
            "{server}, timeline {timeline}: {size} of WAL from {start} to {end}, with {checkpoints}."
        ),
    )?;
    match summary.first_commit_time.zip(summary.last_commit_time) {
        Some((first, last)) => {
            writeln!(out, "The first commit was at {first}, and the last at {last}.")
        }
        None => Ok(()),
    }
}

fn label(group: &WalGroup) -> String {
    match &group.details {
        GroupDetails::Relation { files, dropped, .. } => {
            let name = wal_dump::label(&group.identity, files[0]);
            if *dropped == Some(true) { format!("{name} (dropped)") } else { name }
        }
        GroupDetails::Transaction { xid } if xid.valid().is_none() => "(no transaction)".into(),
        _ => or_blank(group.identity.name.as_ref()),
    }
}

/// Accounts for the bytes that are in no group.
fn other_bytes(out: &mut dyn TextOutput, summary: &WalSummary) -> io::Result<()> {
    let parts = [
        (summary.filtered_size, "of records that were filtered out"),
        (summary.overhead.page_header_size, "of page headers"),
        (summary.overhead.padding_size, "of padding"),
        (summary.overhead.skipped_size, "skipped by segment switches"),
        (summary.lost_size, "that cannot be read"),
    ];
    let parts = parts
        .iter()
        .filter(|(len, _)| *len > 0)
        .map(|&(len, what)| format!("{} {what}", Size(len)));
    match parts.collect::<Vec<_>>().join(", ") {
        parts if parts.is_empty() => Ok(()),
        parts => paragraph(out, "", &format!("The rest of the {}: {parts}.", Size(summary.size))),
    }
}

/// Writes the table of WAL bytes for each changed row.
fn amplification(out: &mut dyn TextOutput, groups: &[WalGroup]) -> io::Result<()> {
    let of_group = |group: &WalGroup| match group.details {
        GroupDetails::Relation { amplification: Some(figures), .. } if figures.rows_changed > 0 => {
            Some((label(group), figures))
        }
        _ => None,
    };
    let tables: Vec<_> = groups.iter().filter_map(of_group).collect();
    if tables.is_empty() {
        return Ok(());
    }
    let headings = ["table", ">changed rows", ">heap", ">indexes", ">images", ">HOT or in place"];
    let mut grid = Grid::new(&headings).with_widest_label(MAX_LABEL_WIDTH);
    for (label, figures) in tables {
        let Amplification {
            heap_bytes_per_row, index_bytes_per_row, fpi_bytes_per_row, rows, ..
        } = figures;
        let [heap, index, images] = [heap_bytes_per_row, index_bytes_per_row, fpi_bytes_per_row]
            .map(|bytes| or_blank(bytes.map(|bytes| Size(bytes.round() as u64))));
        let same_page = or_blank(
            (rows.rows_updated > 0).then(|| share(rows.same_page_updates, rows.rows_updated)),
        );
        grid.row([
            label,
            Count(figures.rows_changed, "").to_string(),
            heap,
            index,
            images,
            same_page,
        ]);
    }
    writeln!(out, "\n{}", style::strong("WAL bytes per changed row"))?;
    grid.write(out, "")
}
