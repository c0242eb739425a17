//! Names and values within SQL. They stay text for the server, and for a terminal.

use super::{Identity, name::steers_terminal};

/// Always quoted, since any word may be reserved in some version.
pub fn identifier(name: &str) -> String {
    match name.contains(steers_terminal) {
        true => format!("U&\"{}\"", escaped(name, "\\").replace('"', "\"\"")),
        false => format!("\"{}\"", name.replace('"', "\"\"")),
    }
}

/// It means the same whatever `standard_conforming_strings` is.
pub fn literal(text: &str) -> String {
    let prefix = if text.contains(|c| c == '\\' || steers_terminal(c)) { "E" } else { "" };
    format!("{prefix}'{}'", escaped(text, "\\u").replace('\'', "''"))
}

fn escaped(text: &str, lead: &str) -> String {
    let escape = |c| match c {
        '\\' => "\\\\".into(),
        _ if steers_terminal(c) => format!("{lead}{:04X}", u32::from(c)),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

pub fn qualified(schema: Option<&str>, name: &str) -> String {
    schema.map_or(String::new(), |schema| identifier(schema) + ".") + &identifier(name)
}

/// `None` for a file that no catalog names.
pub fn relation(identity: &Identity) -> Option<String> {
    Some(qualified(identity.schema.as_deref(), identity.name.as_deref()?))
}
