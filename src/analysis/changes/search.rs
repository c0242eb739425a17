//! The transactions that the user chose.

use std::sync::Arc;

use super::{choice::CommitChoice, options::ChangesOptions, shortfalls::Shortfalls};
use crate::{cluster::Input, datadir::JobError, recovery::WalPast};

/// The chosen transactions of a cluster's WAL.
pub struct ChangeSearch<'a> {
    pub past: Arc<WalPast>,
    pub options: &'a ChangesOptions,
    pub(super) input: &'a Input<'a>,
    pub(super) choice: CommitChoice<'a>,
}

impl<'a> ChangeSearch<'a> {
    /// Finds the transactions. Fails if the options choose a part of the WAL that `past` does not have.
    pub fn new(
        past: Arc<WalPast>,
        options: &'a ChangesOptions,
        input: &'a Input<'a>,
    ) -> Result<Self, JobError> {
        let (choice, shortfalls) =
            (CommitChoice::new(&past, options)?, Shortfalls::new(&past, options, &input.journal));
        shortfalls.check_range(choice.period)?;
        shortfalls.require_commits(&choice.uncommitted)?;
        Ok(Self { past, options, input, choice })
    }

    /// Whether an error has been reported, so that the changes may be incomplete.
    pub fn has_errors(&self) -> bool {
        self.input.journal.errors_reported() > 0
    }

    /// The same search, which from now on reports to `input`.
    pub fn with_input(self, input: &'a Input<'a>) -> Self {
        Self { input, ..self }
    }
}
