//! Parsing the command line so that no message shows a password.
//!
//! Later code hides passwords only in the value of `--server`. But without quotes, the shell splits
//! a connection string into several arguments, and an error message might repeat any of them.

use std::{ffi::OsString, path::Path};

use clap::{
    Parser,
    error::{ContextKind, ErrorKind},
};

use crate::server::{has_password, is_connection_string, is_plain};

const ADVICE: &str = "Give the whole connection string to --server, in quotes.";

/// Like `Parser::try_parse_from`, but it refuses arguments that seem to hold a password outside
/// `--server`, and its errors never show a password.
pub fn parse<P: Parser>(arguments: &[OsString]) -> Result<P, clap::Error> {
    let error_for =
        |cause: &str| P::command().error(ErrorKind::InvalidValue, format!("{cause} {ADVICE}"));
    let words = CommandWords::of(arguments);
    if words.has_password_outside_server() {
        return Err(error_for(
            "an argument seems to be a connection string, or to contain a password.",
        ));
    }
    P::try_parse_from(arguments).map_err(|error| match words.may_be_revealed_by(&error) {
        true => error_for(
            "an argument was not expected. It is not shown, since it may hold a password.",
        ),
        false => error,
    })
}

/// The arguments, split into the value of `--server` and all the others.
#[derive(Default)]
struct CommandWords {
    /// The value of `--server`.
    server: Option<String>,
    /// The index in `others` of the argument that follows the value of `--server`.
    after_server: usize,
    others: Vec<String>,
}

impl CommandWords {
    fn of(arguments: &[OsString]) -> Self {
        let mut words = Self::default();
        let mut rest =
            arguments.iter().skip(1).map(|word| word.to_string_lossy().into_owned()).peekable();
        while let Some(word) = rest.next() {
            let value = match word.strip_prefix("--server") {
                Some("") => rest.next_if(|value| !value.starts_with('-')),
                Some(joined) => joined.strip_prefix('=').map(String::from),
                None => None,
            };
            match value {
                Some(_) => (words.server, words.after_server) = (value, words.others.len()),
                None if word == "--" => words.others.extend(rest.by_ref()),
                None => words.others.push(word),
            }
        }
        words
    }

    /// Whether an argument other than `--server` seems to hold a password. A later message might
    /// repeat that argument, as the name of something that was not found.
    fn has_password_outside_server(&self) -> bool {
        let is_secret = |word: &String| {
            let value = option_value(word);
            (has_password(word) || is_connection_string(value)) && !Path::new(value).exists()
        };
        let is_split_pair = |[keyword, value]: &[String; 2]| {
            value.starts_with('=') && has_password(&format!("{keyword}="))
        };
        // A space in a URI's password leaves the rest of the password, and the host, in the next word.
        let is_rest_of_uri = self.server.as_ref().is_some_and(|server| server.contains("://"))
            && (self.others[self.after_server..].iter().take_while(|word| !word.starts_with('-')))
                .any(|word| word.contains('@') && !word.contains('"'));
        self.others.iter().any(is_secret)
            || self.others.array_windows().any(is_split_pair)
            || is_rest_of_uri
    }

    /// Whether the argument that clap's error shows could be a password, or contain one.
    fn may_be_revealed_by(&self, error: &clap::Error) -> bool {
        let context = |kind| error.get(kind).map(ToString::to_string);
        let argument = context(ContextKind::InvalidArg).unwrap_or_default();
        // The value of --server may have been cut off within its password.
        let may_be_cut_off = self.server.as_deref().is_some_and(|server| {
            has_password(&format!("{server}=")) || has_password(&format!("{server}@"))
        });
        match error.kind() {
            ErrorKind::UnknownArgument if argument.starts_with('-') => {
                let next = self.others.get(self.after_server);
                !is_plain(&argument)
                    || may_be_cut_off && next.is_some_and(|next| next.starts_with(&argument))
            }
            ErrorKind::UnknownArgument => self.server.is_some() || !is_plain(&argument),
            ErrorKind::InvalidSubcommand => {
                may_be_cut_off
                    || context(ContextKind::InvalidSubcommand).is_some_and(|word| !is_plain(&word))
            }
            ErrorKind::InvalidValue | ErrorKind::ValueValidation => {
                may_be_cut_off && !argument.starts_with('-')
            }
            _ => false,
        }
    }
}

/// The `VALUE` of `--name=VALUE` or `-nVALUE`. Any other word is returned whole.
fn option_value(word: &str) -> &str {
    match (word.strip_prefix("--"), word.strip_prefix('-')) {
        (Some(long), _) => long.split_once('=').map_or(word, |(_, value)| value),
        (None, Some(short)) => short.get(1..).unwrap_or(word),
        (None, None) => word,
    }
}
