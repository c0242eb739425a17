//! Deciding which text a message may repeat. A mistake in a connection string can put a password in
//! any of its values, so only a value that looks like a plain name is repeated.

use percent_encoding::percent_decode_str;

/// What a message shows instead of a value that may hold a password.
pub const HIDDEN: &str = "(not shown, since it may hold a password)";

/// How the keywords for a secret end, in libpq, ADO.NET, ODBC and JDBC.
const SECRET_ENDINGS: [&str; 6] =
    ["password", "passwd", "pwd", "secret", "client_key", "server_key"];

/// More keywords for a secret. Harmless words end in these too, so only the whole word counts.
const SECRET_WORDS: [&str; 3] = ["pass", "pw", "psw"];

/// The keywords that a connection string of libpq, ADO.NET, ODBC or JDBC is likely to start with.
const FIRST_KEYWORDS: [&str; 10] = [
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "service",
    "server",
    "data source",
    "driver",
    "dsn",
];

/// Whether `text` is one name or path, with none of the characters that join a password to one.
pub fn is_plain(text: &str) -> bool {
    text.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c))
}

/// Whether libpq's `options` holds only `-c name=value` with plain names and values, and no
/// password.
pub fn are_plain_options(options: &str) -> bool {
    let is_setting = |word: &str| {
        word.split_once('=').is_some_and(|(name, value)| is_plain(name) && is_plain(value))
    };
    !names_password(options)
        && options.split_whitespace().all(|word| word == "-c" || is_setting(word))
}

/// Whether `text` contains a keyword for a secret, such as `password=` or `Pwd =`.
pub fn names_password(text: &str) -> bool {
    let text = decoded(text);
    text.match_indices('=').any(|(position, _)| {
        let before = text[..position].trim_end().trim_end_matches(['"', '\'']);
        let word =
            before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or(before);
        SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    })
}

/// Whether `text` names a password, or has one as in `USER:PASSWORD@HOST`.
pub fn has_password(text: &str) -> bool {
    let decoded = decoded(text);
    let rest = decoded.split_once("://").map_or(&*decoded, |(_, rest)| rest);
    let user = rest.rsplit_once('@').and_then(|(credentials, _)| credentials.split_once(':'));
    // A path or a quoted SQL identifier may contain `:` and `@` too.
    let is_user = |user: &str| rest.len() < decoded.len() || !user.contains(['/', '"']);
    names_password(text) || user.is_some_and(|(user, _)| is_user(user))
}

/// Whether `text` looks like a connection string of any dialect, with or without a password.
pub fn is_connection_string(text: &str) -> bool {
    let text = decoded(text.trim_start_matches([' ', '"', '\'']));
    let has_keywords = text.split_once('=').is_some_and(|(first, rest)| {
        FIRST_KEYWORDS.contains(&first.trim_end()) && rest.contains('=')
    });
    has_keywords
        || ["postgres:/", "postgresql:/", "jdbc:"].iter().any(|start| text.starts_with(start))
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_names_are_not_taken_for_passwords() {
        let harmless = [
            "/backups/2026-03-01T14:02@db1",
            "/srv/bypass=/mnt/space",
            r#"public."a:b@c""#,
            "2026-03-01 14:02:00+01",
            "id int, password text",
            "ann@example.com",
            "host=/mnt/space",
        ];
        for text in harmless {
            assert!(!has_password(text) && !is_connection_string(text), "{text}");
        }
    }
}
