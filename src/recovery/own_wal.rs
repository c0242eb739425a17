//! The WAL inside a data directory, as a witness for questions about its other files. None of it is
//! read until a question needs it, and what is wrong with it is for `check` and `wal` to report.

use std::sync::{Arc, Mutex, OnceLock};

use super::{ChangesSinceCheckpoint, Outcomes, WalHistory};
use crate::{
    base::{progress::Progress, types::Lsn},
    datadir::{DataDirectory, JobError},
    source::Source,
    wal::{Wal, WalRequest, files::WalLocation},
};

/// The default has no WAL, as for a lone file.
#[derive(Default)]
pub struct OwnWal {
    directory: Option<Arc<DataDirectory>>,
    /// Whether `changes` notes the LSN of each page's last change, which takes memory.
    tracks_rows: bool,
    changes: OnceLock<Mutex<Result<ChangesSinceCheckpoint, JobError>>>,
    outcomes: OnceLock<Option<Outcomes>>,
    history: OnceLock<WalHistory>,
    stored_len: OnceLock<Option<u64>>,
}

impl OwnWal {
    pub fn new(directory: &Arc<DataDirectory>, tracks_rows: bool) -> Self {
        Self { directory: Some(directory.clone()), tracks_rows, ..Self::default() }
    }

    /// With a journal of its own.
    pub fn open(&self, request: WalRequest) -> Result<Wal, JobError> {
        let directory = self.directory.as_ref().ok_or(JobError::NeedsFiles("The WAL"))?;
        Wal::inside(
            vec![WalLocation::of_data_directory(&directory.source)],
            directory,
            request,
            &Arc::default(),
        )
    }

    /// Asks about the WAL since the redo point, after reading whatever a server has added to it.
    pub fn with_changes<T>(
        &self,
        progress: &dyn Progress,
        ask: impl FnOnce(Result<&mut ChangesSinceCheckpoint, &JobError>) -> T,
    ) -> T {
        let open = || {
            let wal = self.open(WalRequest::default())?;
            ChangesSinceCheckpoint::new(
                wal,
                self.directory.as_ref().expect("it has opened"),
                self.tracks_rows,
            )
        };
        let changes = self.changes.get_or_init(|| Mutex::new(open()));

        let mut changes = changes.lock().expect("no holder panics");
        changes.iter_mut().for_each(|changes| changes.catch_up(progress));
        ask(changes.as_mut().map_err(|error| &*error))
    }

    /// Where its files end now. No record is read.
    pub fn end(&self) -> Option<Lsn> {
        self.open(WalRequest::default()).ok().map(|wal| wal.end_of_files())
    }

    /// How transactions ended since the redo point. Every caller gets the same moment.
    pub fn outcomes(&self, progress: &dyn Progress) -> Option<&Outcomes> {
        let read = || self.with_changes(progress, |changes| Some(changes.ok()?.take_outcomes()));
        self.outcomes.get_or_init(read).as_ref()
    }

    /// The same, but only if it has been asked before.
    pub fn outcomes_if_read(&self) -> Option<&Outcomes> {
        self.outcomes.get()?.as_ref()
    }

    /// Under `wal_level = minimal`, a new file may be synced instead of logged, and no lock is logged.
    pub fn is_minimal(&self) -> bool {
        let control =
            self.directory.as_ref().and_then(|directory| directory.recovery_control.as_ref());
        control.is_none_or(|control| control.wal_level == 0)
    }

    /// One pass over all that is left of the WAL, the recycled segments too.
    pub fn history(&self) -> &WalHistory {
        let read = |wal| WalHistory::read(&wal);
        self.history.get_or_init(|| self.open(Self::all()).map(read).unwrap_or_default())
    }

    /// What [`Self::history`] reads. `None` if that takes a pass over a compressed archive.
    pub fn stored_len(&self) -> Option<u64> {
        *self.stored_len.get_or_init(|| match self.open(Self::all()) {
            Ok(wal) => (!wal.is_streamed()).then(|| wal.len_within(wal.extent())),
            Err(_) => Some(0),
        })
    }

    fn all() -> WalRequest {
        WalRequest { with_recycled: true, ..WalRequest::default() }
    }
}
