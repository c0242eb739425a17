//! Reports for people. They carry colour codes, which the stream drops unless it is a terminal.

pub mod bloat;
pub mod bloat_detail;
mod bloat_indexes;
pub mod check;
pub mod cluster;
mod destination;
mod diagnosis;
mod grid;
pub mod heat_map;
mod hex;
pub mod history;
pub mod journal;
pub mod live;
pub mod ls;
pub mod page;
pub mod page_picture;
pub mod style;
pub mod undo;
pub mod values;
mod wal_chart;
pub mod wal_dump;
pub mod wal_stats;

pub use destination::{TextOutput, to_string};
use std::{fmt::Display, io, path::Path};

use textwrap::core::display_width;

use crate::base::types::{Size, printable};

/// What stands for a value that is not known.
const UNKNOWN: &str = "?";

pub fn or_unknown(value: Option<impl Display>) -> String {
    value.map_or_else(|| UNKNOWN.into(), |value| value.to_string())
}

fn or_blank(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn size(bytes: Option<u64>) -> String {
    or_unknown(bytes.map(Size))
}

/// A share in whole percent, which is never rounded to none or to all.
pub fn share(part: u64, whole: u64) -> String {
    match (100.0 * part as f64 / whole.max(1) as f64).round() as u64 {
        0 if part > 0 => "<1%".into(),
        100 if part < whole => ">99%".into(),
        percent => format!("{percent}%"),
    }
}

/// Writes `text` after `lead`, wrapped so that it stays to the right of it.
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

/// As [`paragraph`], but a line breaks only between items.
fn listing(
    out: &mut dyn TextOutput,
    lead: &str,
    items: impl IntoIterator<Item = String>,
    separator: &str,
) -> io::Result<()> {
    let mut line = lead.to_owned();
    for (nth, item) in items.into_iter().enumerate() {
        if nth > 0 {
            line += separator;
            if display_width(&line) + display_width(&item) + separator.trim().len() > out.width() {
                writeln!(out, "{}", line.trim_end())?;
                line = " ".repeat(display_width(lead));
            }
        }
        line += &item;
    }
    writeln!(out, "{}", line.trim_end())
}

/// A row of a list of facts, with its label in a column of its own.
fn fact(out: &mut dyn TextOutput, label: &str, text: &str) -> io::Result<()> {
    paragraph(out, &format!("  {} ", style::faint(format_args!("{label:<15}"))), text)
}

/// A size that may be an estimate.
fn about(len: u64, is_estimate: bool) -> String {
    format!("{}{}", if is_estimate { "~" } else { "" }, Size(len))
}

/// A line for a file that was written.
pub fn saved(out: &mut dyn TextOutput, contents: impl Display, path: &Path) -> io::Result<()> {
    writeln!(out, "{:>16}  {}", contents.to_string(), printable(&path.display().to_string()))
}
