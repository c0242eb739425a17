//! The WAL inside a data directory, used to answer questions about the directory's other files.
//! Nothing is read until a question needs it. Damage to the WAL is left for `check` and `wal` to
//! report.

use std::sync::{Arc, Mutex, OnceLock};

use super::replay::WalPast;
use super::{ChangesSinceCheckpoint, Outcomes, Replay, WalHistory};
use crate::{
    base::{progress::Progress, types::Lsn},
    datadir::{DataDirectory, JobError},
    wal::{Wal, WalRequest, files::WalLocation},
};

/// A data directory's `pg_wal`, and what has been learned from it so far. The default has no WAL,
/// as for a lone file.
#[derive(Default)]
pub struct OwnWal {
    directory: Option<Arc<DataDirectory>>,
    replay: Option<Arc<Replay>>,
    /// Whether `changes` notes the LSN of each page's last change, which takes memory.
    tracks_rows: bool,
    changes: OnceLock<Mutex<Result<ChangesSinceCheckpoint, JobError>>>,
    outcomes: OnceLock<Option<Outcomes>>,
    history: OnceLock<WalHistory>,
    stored_len: OnceLock<Option<u64>>,
}

impl OwnWal {
    /// Reads nothing yet. `tracks_rows` is needed for [`ChangesSinceCheckpoint::row_changes`].
    pub fn new(
        directory: &Arc<DataDirectory>,
        replay: Option<Arc<Replay>>,
        tracks_rows: bool,
    ) -> Self {
        Self { directory: Some(directory.clone()), replay, tracks_rows, ..Self::default() }
    }

    /// The replay that gave the directory's files, if any.
    pub fn replay(&self) -> Option<&Replay> {
        self.replay.as_deref()
    }

    /// Like [`Self::replay`], for another owner.
    pub fn shared_replay(&self) -> Option<Arc<Replay>> {
        self.replay.clone()
    }

    /// Where in `past` the moment is that the cluster shows. Later records do not count.
    pub fn moment_in(&self, past: &WalPast) -> Lsn {
        self.replay().map_or(past.lsns.end_lsn, |replay| replay.summary.end_lsn)
    }

    /// Opens the WAL with a journal of its own, so that its findings do not reach the user.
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
            let wal = match &self.replay {
                Some(replay) => replay.wal.with_own_journal(),
                None => self.open(WalRequest::default())?,
            };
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

    /// Where the WAL's files end now, or where the replay of an idle cluster ended. No record is read.
    pub fn end(&self) -> Option<Lsn> {
        if let Some(replay) = self.replay().filter(|replay| !replay.disk.trust.is_being_written()) {
            return Some(replay.summary.end_lsn);
        }
        self.open(WalRequest::default()).ok().map(|wal| wal.end_of_files())
    }

    /// How transactions ended since the redo point. It is read once, so every caller sees the same
    /// moment.
    pub fn outcomes(&self, progress: &dyn Progress) -> Option<&Outcomes> {
        let read = || self.with_changes(progress, |changes| Some(changes.ok()?.take_outcomes()));
        self.outcomes.get_or_init(read).as_ref()
    }

    /// What [`Self::outcomes`] returned, if it has been called. This reads no WAL.
    pub fn outcomes_if_read(&self) -> Option<&Outcomes> {
        self.outcomes.get()?.as_ref()
    }

    /// See [`DataDirectory::is_wal_minimal`].
    pub fn is_minimal(&self) -> bool {
        self.directory.as_ref().is_none_or(|directory| directory.is_wal_minimal())
    }

    /// What all the remaining WAL tells, including the recycled segments. The first call reads it.
    pub fn history(&self) -> &WalHistory {
        let read = |wal| WalHistory::read(&wal);
        self.history.get_or_init(|| self.open(Self::all()).map(read).unwrap_or_default())
    }

    /// How many bytes [`Self::history`] reads. `None` if it needs a pass over a compressed archive.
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
