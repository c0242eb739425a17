//! Parsing the command line so that no message repeats a password. Only the value of `--server` is
//! handled with that care later, and the shell may have split a connection string into several words.

use std::{ffi::OsString, path::Path};

use clap::{
    Parser,
    error::{ContextKind, ErrorKind},
};

use crate::server::{has_password, is_connection_string, is_plain};

const ADVICE: &str = "Give the whole connection string to --server, in quotes.";

/// As `Parser::try_parse_from`.
pub fn parse<P: Parser>(arguments: &[OsString]) -> Result<P, clap::Error> {
    let refusal =
        |cause: &str| P::command().error(ErrorKind::InvalidValue, format!("{cause} {ADVICE}"));
    let words = Words::of(arguments);
    if words.has_stray_password() {
        return Err(refusal(
            "an argument seems to be a connection string, or to have a password in it.",
        ));
    }
    P::try_parse_from(arguments).map_err(|error| match words.may_be_repeated_by(&error) {
        true => {
            refusal("an argument was not expected. It is not shown, since it may hold a password.")
        }
        false => error,
    })
}

#[derive(Default)]
struct Words {
    /// The value of `--server`.
    server: Option<String>,
    /// Which of `others` comes straight after that value.
    after_server: usize,
    others: Vec<String>,
}

impl Words {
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

    /// Any later message may repeat one of the other arguments, as the name of something not found.
    fn has_stray_password(&self) -> bool {
        let is_stray = |word: &String| {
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
        self.others.iter().any(is_stray)
            || self.others.array_windows().any(is_split_pair)
            || is_rest_of_uri
    }

    /// Whether the word that clap complains of could be a password, or have one in it.
    fn may_be_repeated_by(&self, error: &clap::Error) -> bool {
        let context = |kind| error.get(kind).map(ToString::to_string);
        let argument = context(ContextKind::InvalidArg).unwrap_or_default();
        // The value of --server may have been cut off within its password.
        let may_run_on = self.server.as_deref().is_some_and(|server| {
            has_password(&format!("{server}=")) || has_password(&format!("{server}@"))
        });
        match error.kind() {
            ErrorKind::UnknownArgument if argument.starts_with('-') => {
                let next = self.others.get(self.after_server);
                !is_plain(&argument)
                    || may_run_on && next.is_some_and(|next| next.starts_with(&argument))
            }
            ErrorKind::UnknownArgument => self.server.is_some() || !is_plain(&argument),
            ErrorKind::InvalidSubcommand => {
                may_run_on
                    || context(ContextKind::InvalidSubcommand).is_some_and(|word| !is_plain(&word))
            }
            ErrorKind::InvalidValue | ErrorKind::ValueValidation => {
                may_run_on && !argument.starts_with('-')
            }
            _ => false,
        }
    }
}

/// Of `--name=VALUE` and `-nVALUE`. Any other word is its own value.
fn option_value(word: &str) -> &str {
    match (word.strip_prefix("--"), word.strip_prefix('-')) {
        (Some(long), _) => long.split_once('=').map_or(word, |(_, value)| value),
        (None, Some(short)) => short.get(1..).unwrap_or(word),
        (None, None) => word,
    }
}
