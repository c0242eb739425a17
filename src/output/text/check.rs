//! The verdict of `check`, and what it rests on.

use std::io::{self};

use super::{TextOutput, fact, paragraph, style};
use crate::{
    access::shared::check::{Aspect, CheckSummary, Omission},
    base::types::{Count, printable},
};

const MOST_NAMES: usize = 2;

fn in_words(aspect: Aspect) -> &'static str {
    match aspect {
        Aspect::Files => "files",
        Aspect::ControlFiles => "control files",
        Aspect::Wal => "WAL since the checkpoint",
        Aspect::Checksums => "checksums",
        Aspect::PageHeaders => "page headers",
        Aspect::LostPages => "lost pages",
        Aspect::Tuples => "tuples",
        Aspect::Columns => "columns",
        Aspect::Toast => "TOAST",
        Aspect::VisibilityMap => "visibility maps",
        Aspect::Undo => "undo",
        Aspect::IndexStructure => "index structure",
        Aspect::KeyOrder => "key order",
        Aspect::IndexAgainstTable => "a row for each entry",
        Aspect::TableAgainstIndex => "an entry for each row",
    }
}

pub fn verdict(out: &mut dyn TextOutput, summary: &CheckSummary) -> io::Result<()> {
    let counts = [(summary.errors, "error"), (summary.warnings, "warning")];
    let counts: Vec<_> = (counts.into_iter())
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| Count(count, noun).to_string())
        .collect();
    let verdict = match summary.errors {
        0 if counts.is_empty() => style::strong("No damage found").to_string(),
        0 => style::paint(style::DOUBTFUL.bold(), counts.join(" and ")).to_string(),
        _ => {
            style::paint(style::BAD.bold(), format_args!("Damage found: {}", counts.join(" and ")))
                .to_string()
        }
    };
    let (blocks, relations) =
        (Count(summary.blocks_checked, "block"), Count(summary.relations_checked, "relation"));
    paragraph(out, "", &format!("{verdict} in {blocks} of {relations}."))
}

pub fn write(out: &mut dyn TextOutput, summary: &CheckSummary) -> io::Result<()> {
    verdict(out, summary)?;
    let checked: Vec<_> = summary.checked.iter().copied().map(in_words).collect();
    if !checked.is_empty() {
        fact(out, "Checked", &checked.join(", "))?;
    }
    if summary.blocks_skipped > 0 {
        let blocks = Count(summary.blocks_skipped, "block");
        fact(
            out,
            "Skipped",
            &format!(
                "{blocks}: unreadable, not on disk yet, or excused by a change since the checkpoint"
            ),
        )?;
    }
    summary
        .not_checked
        .iter()
        .try_for_each(|omission| fact(out, "Not checked", &describe(omission)))
}

fn describe(omission: &Omission) -> String {
    let Omission { check, reason, relations } = omission;
    let (named, others) = relations.split_at(relations.len().min(MOST_NAMES));
    let names = printable(&named.join(", ")).into_owned();
    match (named, others.len()) {
        ([], _) => format!("{}: {reason}", in_words(*check)),
        (_, 0) => format!("{}, in {names}: {reason}", in_words(*check)),
        (_, more) => {
            format!("{}, in {names} and {} more: {reason}", in_words(*check), Count(more, ""))
        }
    }
}
