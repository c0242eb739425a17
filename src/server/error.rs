//! The errors of logging in and of running statements.

use std::{error::Error as _, io};

use postgres::error::SqlState;

use crate::base::dialect::SUPPORTED;

/// Why a server could not be used. The message's first line gives the cause, and the rest says what
/// to do. It never contains a password.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ServerError {
    #[error("{cause}.\n{advice}")]
    Settings { cause: String, advice: &'static str },
    #[error("no connection to {place}: {cause}.\n{advice}")]
    NoConnection { place: String, cause: String, advice: &'static str },
    #[error(
        "the connection to the server was lost: {cause}.\n\
         Look at the server's log, and run the command again once it is up."
    )]
    Lost { cause: String },
    #[error("the server refused a statement: {message}.\nThe server's log shows the statement.")]
    Refused { message: String, code: SqlState },
    #[error(
        "the server gave an answer that was not expected: {cause}.\npgstrata works with {SUPPORTED}."
    )]
    Unexpected { cause: String },
}

impl ServerError {
    /// An error in the connection settings, found without asking a server.
    pub(super) fn settings(cause: impl Into<String>, advice: &'static str) -> Self {
        Self::Settings { cause: cause.into(), advice }
    }

    /// An error that the server sent. Any severity other than `ERROR` ends the session.
    pub(super) fn reported(severity: &str, code: SqlState, message: String) -> Self {
        match severity {
            "ERROR" => Self::Refused { message, code },
            _ => Self::Lost { cause: message },
        }
    }

    /// The SQLSTATE, if the server refused a statement and the session is still usable.
    pub fn code(&self) -> Option<&SqlState> {
        match self {
            Self::Refused { code, .. } => Some(code),
            _ => None,
        }
    }

    /// The cause alone, without the advice.
    pub fn cause(&self) -> &str {
        match self {
            Self::Settings { cause, .. }
            | Self::NoConnection { cause, .. }
            | Self::Lost { cause }
            | Self::Unexpected { cause }
            | Self::Refused { message: cause, .. } => cause,
        }
    }
}

impl From<postgres::Error> for ServerError {
    fn from(error: postgres::Error) -> Self {
        let cause = cause_of(&error);
        let report = error.as_db_error();
        match report.and_then(|report| Some((report.parsed_severity()?, report.code()))) {
            Some((severity, code)) => Self::reported(&severity.to_string(), code.clone(), cause),
            None => Self::Lost { cause },
        }
    }
}

impl From<io::Error> for ServerError {
    fn from(error: io::Error) -> Self {
        Self::Lost { cause: error.to_string() }
    }
}

/// The cause on one line. The client library's own message names only a category, such as "db
/// error".
pub(super) fn cause_of(error: &postgres::Error) -> String {
    let cause = match error.as_db_error() {
        Some(error) => error.message().to_owned(),
        None => error.source().map_or_else(|| error.to_string(), ToString::to_string),
    };
    cause.replace('\n', " ")
}
