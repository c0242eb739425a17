//! Quoting of names and values for SQL. The result is safe both to run and to show on a terminal.

use super::{Identity, name::is_unsafe_for_terminal};

/// A quoted identifier. Every name is quoted, because any word may be reserved in some version.
pub fn identifier(name: &str) -> String {
    match name.contains(is_unsafe_for_terminal) {
        true => format!("U&\"{}\"", escaped(name, "\\").replace('"', "\"\"")),
        false => format!("\"{}\"", name.replace('"', "\"\"")),
    }
}

/// A string literal that means the same with `standard_conforming_strings` on or off.
pub fn literal(text: &str) -> String {
    let prefix = if text.contains(|c| c == '\\' || is_unsafe_for_terminal(c)) { "E" } else { "" };
    format!("{prefix}'{}'", escaped(text, "\\u").replace('\'', "''"))
}

/// A string literal for a statement or for a function's source. It keeps the lines and the quotes as they are,
/// unless the text has other control characters.
pub fn block_literal(text: &str) -> String {
    if text.contains(|c| is_unsafe_for_terminal(c) && c != '\n' && c != '\t') {
        return literal(text);
    }
    let mut tags = (0..).map(|nth| if nth == 0 { "$$".into() } else { format!("$q{nth}$") });
    // The text's last character could be the start of the closing tag.
    let tag = tags
        .find(|tag| format!("{text}{tag}").find(tag) == Some(text.len()))
        .expect("a text has only some of the tags");
    format!("{tag}{text}{tag}")
}

/// Doubles backslashes, and writes each unsafe character as `escape_prefix` and four hex digits.
fn escaped(text: &str, escape_prefix: &str) -> String {
    let escape = |c| match c {
        '\\' => "\\\\".into(),
        _ if is_unsafe_for_terminal(c) => format!("{escape_prefix}{:04X}", u32::from(c)),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

/// `"schema"."name"`, or only `"name"` if there is no schema.
pub fn qualified(schema: Option<&str>, name: &str) -> String {
    schema.map_or(String::new(), |schema| identifier(schema) + ".") + &identifier(name)
}

/// A literal that names a relation, as `regclass` reads it. That type does not know the escapes of [`identifier`].
pub fn name_literal(schema: Option<&str>, name: &str) -> String {
    let parts =
        schema.into_iter().chain([name]).map(|part| format!("\"{}\"", part.replace('"', "\"\"")));
    literal(&parts.collect::<Vec<_>>().join("."))
}

/// The relation's quoted and qualified name, or `None` for a file that no catalog names.
pub fn relation(identity: &Identity) -> Option<String> {
    Some(qualified(identity.schema.as_deref(), identity.name.as_deref()?))
}
