//! The names of relations, and how to show any name safely on a terminal.

use std::{borrow::Cow, fmt};

use serde::Serialize;

use super::Oid;

/// Which relation a record is about. Any part may be unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Identity {
    /// The database's name. It is null if it is unknown, and for a catalog that all databases
    /// share.
    pub database: Option<String>,
    pub schema: Option<String>,
    pub name: Option<String>,
    pub oid: Option<Oid>,
}

impl Identity {
    /// `database.schema.name`, quoted so that it works as a relation argument. `None` if the name
    /// is unknown.
    pub fn qualified(&self) -> Option<String> {
        self.name.as_ref()?;
        let parts = [&self.database, &self.schema, &self.name];
        let quoted = parts.into_iter().flatten().map(|part| Quoted(part).to_string());
        Some(quoted.collect::<Vec<_>>().join("."))
    }
}

/// Displays a name with double quotes if its characters need them in SQL, and with control
/// characters escaped. Reserved words are not quoted: use `sql::identifier` to write SQL.
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_letter =
            |c: char| c.is_ascii_lowercase() || c == '_' || (!c.is_ascii() && c.is_alphabetic());
        let is_plain = self.0.starts_with(is_letter)
            && self.0.chars().all(|c| is_letter(c) || c.is_ascii_digit() || c == '$');
        if is_plain {
            f.pad(self.0)
        } else {
            f.pad(&format!("\"{}\"", printable(self.0).replace('"', "\"\"")))
        }
    }
}

/// Whether the character could control a terminal, break the line or change the text's direction.
pub(super) fn is_unsafe_for_terminal(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes the characters that are unsafe for a terminal, as `\n` or `\u{1b}`.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe_for_terminal) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_unsafe_for_terminal(c) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    Cow::Owned(safe)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_quoted_only_where_sql_needs_it() {
        let shown = ["orders", "café", "Order Items", "1st", "a\"b", "a\x1b[2J\n"]
            .map(|name| Quoted(name).to_string());
        assert_eq!(
            shown,
            ["orders", "café", r#""Order Items""#, r#""1st""#, r#""a""b""#, r#""a\u{1b}[2J\n""#]
        );
    }
}
