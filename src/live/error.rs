use crate::{datadir::JobError, server};

/// The first line gives the cause, and the rest the next step.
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
    #[error("the run was stopped before its end.\nAny figures above are of what had run by then.")]
    Stopped,
}

/// A `Result` whose error is a [`LiveError`], unless another is named.
pub type Result<T, E = LiveError> = std::result::Result<T, E>;

impl LiveError {
    pub(super) fn unsuitable(cause: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::Unsuitable { cause: cause.into(), advice: advice.into() }
    }
}

impl From<postgres::Error> for LiveError {
    fn from(error: postgres::Error) -> Self {
        Self::Server(error.into())
    }
}
