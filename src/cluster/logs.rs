//! The logs that tell what became of a row: the transaction logs, the WAL, and zheap's undo.

use std::sync::{Arc, LazyLock};

use super::{Storage, Undo, transactions::Transactions};
use crate::{
    base::progress::Progress,
    datadir::{DataDirectory, Unfinished},
    recovery::OwnWal,
};

/// All that is needed beside a page to tell the state of its rows. The default knows nothing, as
/// for a lone file.
#[derive(Default)]
pub struct Logs {
    pub transactions: Arc<Transactions>,
    pub wal: Arc<OwnWal>,
    /// The transaction slots on each zheap page, where `pg_control` tells.
    pub zheap_slots: Option<usize>,
    undo: Option<Arc<LazyUndo>>,
}

/// Most commands never need undo, and must not report what is wrong with it.
type LazyUndo = LazyLock<Arc<Undo>, Box<dyn FnOnce() -> Arc<Undo> + Send>>;

impl Logs {
    /// `unfinished` is the user's `--unfinished`. A command that `reads_rows` must know from the WAL
    /// which transactions committed, so that is read at once.
    pub(super) fn open(
        directory: &Arc<DataDirectory>,
        storage: &Arc<Storage>,
        unfinished: Option<Unfinished>,
        reads_rows: bool,
        progress: &dyn Progress,
    ) -> Self {
        let wal = Arc::new(OwnWal::new(directory, reads_rows));
        if reads_rows && directory.trust.may_yet_change() {
            wal.outcomes(progress);
        }
        let transactions = Transactions::open(directory, &wal, unfinished, storage);
        let (control, dialect) = (directory.recovery_control.as_ref(), directory.dialect);
        let (storage, checkpoint) = (storage.clone(), control.map(|control| control.checkpoint));
        let open_undo = move || Arc::new(Undo::open(&storage, dialect, checkpoint));
        Self {
            transactions: Arc::new(transactions),
            wal,
            zheap_slots: control.and_then(|control| Some(control.zheap_page_trans_slots? as usize)),
            undo: dialect.is_zheap().then(|| Arc::new(LazyUndo::new(Box::new(open_undo)))),
        }
    }

    /// For a server that is asked about its transactions, and whose files are not read.
    pub(super) fn of_server(transactions: Transactions) -> Self {
        Self { transactions: Arc::new(transactions), ..Self::default() }
    }

    /// For a lone file that the user says is from this cluster. The WAL is left out, because it may
    /// be about another copy of the file.
    pub(super) fn for_lone_file(&self) -> Self {
        Self {
            transactions: self.transactions.clone(),
            wal: Arc::default(),
            zheap_slots: self.zheap_slots,
            undo: self.undo.clone(),
        }
    }

    /// `None` except in a zheap cluster.
    pub fn undo(&self) -> Option<&Arc<Undo>> {
        self.undo.as_deref().map(LazyLock::force)
    }
}
