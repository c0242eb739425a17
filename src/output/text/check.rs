//! The summary of `check`: whether it found damage, and what it did and did not check.

use std::io;

use super::{TextOutput, fact, paragraph, style};
use crate::{
    access::shared::check::{Aspect, CheckSummary, Omission},
    base::types::{Count, printable},
};

/// How many relations a "Not checked" line names before it only counts the others.
const MAX_NAMES: usize = 2;

fn in_words(aspect: Aspect) -> &'static str {
    match aspect {
        Aspect::Files => "files",
        Aspect::ControlFiles => "control files",
        Aspect::Manifest => "manifest",
        Aspect::Wal => "WAL since the checkpoint",
        Aspect::Checksums => "checksums",
        Aspect::PageHeaders => "page headers",
        Aspect::LostPages => "page loss",
        Aspect::Tuples => "tuples",
        Aspect::Columns => "columns",
        Aspect::Toast => "TOAST",
        Aspect::VisibilityMap => "visibility maps",
        Aspect::Undo => "undo",
        Aspect::IndexStructure => "index structure",
        Aspect::KeyOrder => "key order",
        Aspect::IndexAgainstTable => "index-to-table match",
        Aspect::TableAgainstIndex => "table-to-index match",
        Aspect::UniqueKeys => "unique keys",
    }
}

/// Writes one line with the number of errors and warnings, and how much was checked.
pub fn verdict(out: &mut dyn TextOutput, summary: &CheckSummary) -> io::Result<()> {
    let (blocks, relations) =
        (Count(summary.blocks_checked, "block"), Count(summary.relations_checked, "relation"));
    let counts = [(summary.errors, "error"), (summary.warnings, "warning")];
    let counts: Vec<_> = (counts.into_iter())
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| Count(count, noun).to_string())
        .collect();
    if counts.is_empty() {
        let verdict = style::strong("No damage found");
        return paragraph(out, "", &format!("{verdict} in {blocks} of {relations}."));
    }
    let counts = counts.join(" and ");
    let verdict = match summary.errors {
        0 => style::paint(style::DOUBTFUL.bold(), format_args!("No errors, but {counts}")),
        _ => style::paint(style::BAD.bold(), format_args!("Damage found: {counts}")),
    };
    paragraph(out, "", &format!("{verdict}. The check covered {blocks} of {relations}."))
}

/// Writes the [`verdict`], and then what was checked, skipped and not checked.
pub fn write(out: &mut dyn TextOutput, summary: &CheckSummary) -> io::Result<()> {
    verdict(out, summary)?;
    let checked: Vec<_> = summary.checked.iter().copied().map(in_words).collect();
    if !checked.is_empty() {
        fact(out, "Checked", &checked.join(", "))?;
    }
    let (unreadable, stale) = (summary.blocks_unreadable, summary.blocks_stale);
    let skipped = [
        (unreadable, "that could not be read"),
        (stale, "of temporary or unlogged relations, whose files may be out of date"),
        (
            summary.blocks_skipped.saturating_sub(unreadable + stale),
            "that may have changed since the last checkpoint",
        ),
    ];
    for (count, why) in skipped.into_iter().filter(|(count, _)| *count > 0) {
        fact(out, "Skipped", &format!("{} {why}", Count(count, "block")))?;
    }
    summary
        .not_checked
        .iter()
        .try_for_each(|omission| fact(out, "Not checked", &describe(omission)))
}

/// The text of one "Not checked" line.
fn describe(omission: &Omission) -> String {
    let Omission { check, reason, relations } = omission;
    let Some(first) = relations.first() else { return format!("{}: {reason}", in_words(*check)) };
    let (what, noun) = match check {
        Aspect::Files if first.contains('/') => (String::new(), "path"),
        Aspect::Files => ("the files of ".into(), "relation"),
        _ => (format!("{} for ", in_words(*check)), "relation"),
    };
    let (named, others) = relations.split_at(relations.len().min(MAX_NAMES));
    let mut names = printable(&named.join(", ")).into_owned();
    if !others.is_empty() {
        names += &format!(" and {} more", Count(others.len(), ""));
    }
    match relations.len() {
        1 => format!("{what}{names}. Reason: {reason}."),
        count => format!("{what}{} ({names}). Reason for each: {reason}.", Count(count, noun)),
    }
}
