//! A row's values, wherever they are shown for reading.

use super::style;
use crate::{
    access::shared::rows::OwnedValues,
    base::types::{Quoted, printable},
};

/// NULL, or the start of its text. One that could be taken for something else is in quotes.
pub fn shortened(row: &OwnedValues, name: &String, value: Option<&str>, most: usize) -> String {
    let Some(text) = value else {
        return if row.unread.contains(name) {
            style::paint(style::DOUBTFUL, "<unread>")
        } else {
            style::faint("NULL")
        };
    };
    let start = &text[..text.char_indices().nth(most).map_or(text.len(), |(position, _)| position)];
    let quote =
        if text.is_empty() || text == "NULL" || text.contains([' ', '\'']) { "'" } else { "" };
    format!("{quote}{}{}{quote}", printable(start), if start.len() < text.len() { "…" } else { "" })
}

/// A row's values by name, each cut to `most` characters.
pub fn values_in_line(row: &OwnedValues, most: usize) -> String {
    let pair = |(name, value): &(String, Option<String>)| {
        let label = style::faint(format_args!("{}=", Quoted(name)));
        format!("{label}{}", shortened(row, name, value.as_deref(), most))
    };
    row.values.iter().flatten().map(pair).collect::<Vec<_>>().join("  ")
}
