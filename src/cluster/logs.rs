//! The logs that tell what became of a row: the transaction logs, the WAL, and zheap's undo.

use std::sync::{Arc, LazyLock};

use super::{Storage, Undo, transactions::Transactions};
use crate::{
    base::{finding::Journal, progress::Progress, types::Lsn},
    datadir::{DataDirectory, JobError, Unfinished},
    recovery::{OwnWal, Replay, WalPast},
};

/// Everything besides a page that is needed to tell the state of the page's rows. The default value
/// has no logs, as for a lone file.
#[derive(Default)]
pub struct Logs {
    pub transactions: Arc<Transactions>,
    pub wal: Arc<OwnWal>,
    /// The number of transaction slots on each zheap page, if `pg_control` gives it.
    pub zheap_slots: Option<usize>,
    undo: Option<Arc<LazyUndo>>,
}

/// Undo is opened on first use. Most commands never need it, and must not report damage to it.
type LazyUndo = LazyLock<Arc<Undo>, Box<dyn FnOnce() -> Arc<Undo> + Send>>;

impl Logs {
    /// Opens the logs of a data directory. `unfinished` is the user's `--unfinished`.
    ///
    /// A command that `reads_rows` must know which transactions committed after the last
    /// checkpoint, so without a `replay` the WAL is read at once for such a command.
    pub(super) fn open(
        directory: &Arc<DataDirectory>,
        storage: &Arc<Storage>,
        replay: Option<Arc<Replay>>,
        unfinished: Option<Unfinished>,
        reads_rows: bool,
        progress: &dyn Progress,
    ) -> Self {
        let wal = Arc::new(OwnWal::new(directory, replay, reads_rows));
        if reads_rows && directory.trust.may_yet_change() && wal.replay().is_none() {
            wal.outcomes(progress);
        }
        let transactions = Transactions::open(directory, &wal, unfinished, storage);
        let (control, dialect) = (directory.recovery_control.as_ref(), directory.dialect);
        let (storage, checkpoint) = (storage.clone(), control.map(|control| control.checkpoint));
        let replay = wal.shared_replay();
        let open_undo =
            move || Arc::new(Undo::open(&storage, dialect, checkpoint, replay.as_deref()));
        Self {
            transactions: Arc::new(transactions),
            wal,
            zheap_slots: control.and_then(|control| Some(control.zheap_page_trans_slots? as usize)),
            undo: dialect.is_zheap().then(|| Arc::new(LazyUndo::new(Box::new(open_undo)))),
        }
    }

    /// The directory, the files and the logs after every record of `past` that ends at or before `lsn`.
    pub(super) fn in_past(
        past: &Arc<WalPast>,
        lsn: Lsn,
        journal: &Arc<Journal>,
    ) -> Result<(Arc<DataDirectory>, Arc<Storage>, Self), JobError> {
        let replay = Replay::rewound(past, lsn)?;
        let directory = Arc::new(replay.directory());
        let storage = Arc::new(Storage::of(&directory, journal));
        let logs = Self::open(&directory, &storage, Some(replay), None, true, &());
        Ok((directory, storage, logs))
    }

    /// For a cluster read through pageinspect: the server tells transaction status, and there is no
    /// WAL or undo to read.
    pub(super) fn of_server(transactions: Transactions) -> Self {
        Self { transactions: Arc::new(transactions), ..Self::default() }
    }

    /// For a lone file that the user says is from this cluster. The WAL is left out, because its
    /// records may be about another copy of the file.
    pub(super) fn for_lone_file(&self) -> Self {
        Self {
            transactions: self.transactions.clone(),
            wal: Arc::default(),
            zheap_slots: self.zheap_slots,
            undo: self.undo.clone(),
        }
    }

    /// The undo logs, which the first call opens. `None` except in a zheap cluster.
    pub fn undo(&self) -> Option<&Arc<Undo>> {
        self.undo.as_deref().map(LazyLock::force)
    }
}
