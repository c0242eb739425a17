//! Reports for people, and the helpers that lay them out. Reports always have colour codes, which
//! the output stream removes unless colour is wanted.

pub mod answer;
pub mod bloat;
pub mod bloat_detail;
mod bloat_indexes;
pub mod check;
pub mod cluster;
mod destination;
pub mod diagnosis;
pub mod diff;
pub mod export;
mod grid;
pub mod growth;
pub mod heat_map;
mod hex;
pub mod history;
pub mod journal;
pub mod live;
pub mod ls;
pub mod page;
pub mod page_picture;
pub mod repair;
pub mod style;
pub mod undo;
pub mod values;
mod wal_chart;
pub mod wal_dump;
pub mod wal_stats;

use std::{fmt::Display, io};

pub use destination::{TextOutput, to_string};
use textwrap::core::display_width;

use crate::base::types::Size;

/// What is printed for a value that is not known.
const UNKNOWN: &str = "?";

/// The value as text, or `?` for `None`.
pub fn or_unknown(value: Option<impl Display>) -> String {
    match value {
        Some(value) => display(&value),
        None => UNKNOWN.into(),
    }
}

/// The value as text, or an empty string for `None`.
fn or_blank(value: Option<impl Display>) -> String {
    match value {
        Some(value) => display(&value),
        None => String::new(),
    }
}

/// `to_string`, compiled once for all types.
fn display(value: &dyn Display) -> String {
    value.to_string()
}

/// A size with its unit, or `?` for `None`.
fn size(bytes: Option<u64>) -> String {
    or_unknown(bytes.map(Size))
}

/// `part` as a whole percentage of `whole`. It is never rounded to 0% or 100%: `<1%` and `>99%` are
/// used instead.
pub fn share(part: u64, whole: u64) -> String {
    match (100.0 * part as f64 / whole.max(1) as f64).round() as u64 {
        0 if part > 0 => "<1%".into(),
        100 if part < whole => ">99%".into(),
        percent => format!("{percent}%"),
    }
}

/// Writes `lead` and then `text`, which is wrapped. Further lines are indented by the width of
/// `lead`.
pub fn paragraph(out: &mut dyn TextOutput, lead: &str, text: &str) -> io::Result<()> {
    if text.is_empty() {
        return writeln!(out, "{}", lead.trim_end());
    }
    let indent = " ".repeat(display_width(lead));
    let options = textwrap::Options::new(out.width())
        .initial_indent(lead)
        .subsequent_indent(&indent)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit)
        .break_words(false);
    writeln!(out, "{}", textwrap::fill(text, options))
}

/// Like [`paragraph`] for a list of items. A line breaks only between two items.
fn wrapped_list(
    out: &mut dyn TextOutput,
    lead: &str,
    items: &[String],
    separator: &str,
) -> io::Result<()> {
    let mut line = lead.to_owned();
    for (nth, item) in items.iter().enumerate() {
        if nth > 0 {
            line += separator;
            if display_width(&line) + display_width(item) + separator.trim().len() > out.width() {
                writeln!(out, "{}", line.trim_end())?;
                line = " ".repeat(display_width(lead));
            }
        }
        line += item;
    }
    writeln!(out, "{}", line.trim_end())
}

/// Writes one labelled line of a list, with the labels in a column of their own.
fn fact(out: &mut dyn TextOutput, label: &str, text: &str) -> io::Result<()> {
    paragraph(out, &format!("  {} ", style::faint(format_args!("{label:<15}"))), text)
}

/// A size, with `~` before it if it is an estimate.
fn about(len: u64, is_estimate: bool) -> String {
    format!("{}{}", if is_estimate { "~" } else { "" }, Size(len))
}

/// Ascending numbers with each run as a range, such as `1-3 7`.
fn number_ranges(numbers: &[u16]) -> String {
    let runs = numbers.chunk_by(|a, b| a.checked_add(1) == Some(*b));
    let words = runs.map(|run| {
        if let [only] = run {
            only.to_string()
        } else {
            format!("{}-{}", run[0], run[run.len() - 1])
        }
    });
    words.collect::<Vec<_>>().join(" ")
}
