//! The errors of `live run` and `live watch`.

use crate::{datadir::JobError, server};

/// Why a run or a watch ended early. The message's first line gives the cause, and the rest says
/// what to do.
#[derive(Debug, thiserror::Error)]
pub enum LiveError {
    #[error(transparent)]
    Server(#[from] server::ServerError),
    #[error(transparent)]
    Cluster(#[from] JobError),
    #[error("{cause}.\n{advice}")]
    Unsuitable { cause: String, advice: String },
    #[error("{place}: {cause}.\nCorrect the script there.")]
    Script { place: String, cause: String },
    #[error("the run was stopped before its end.\nAny figures above cover only the part that ran.")]
    Stopped,
}

/// A `Result` whose error is a [`LiveError`], unless another is named.
pub type Result<T, E = LiveError> = std::result::Result<T, E>;

impl LiveError {
    /// `cause` has no full stop at its end, and `advice` is whole sentences.
    pub(super) fn unsuitable(cause: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::Unsuitable { cause: cause.into(), advice: advice.into() }
    }
}

impl From<postgres::Error> for LiveError {
    fn from(error: postgres::Error) -> Self {
        Self::Server(error.into())
    }
}
