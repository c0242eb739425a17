//! A past moment as a [`Replay`], so that every command reads it as it reads the end of the WAL.

use std::sync::{Arc, Mutex};

use super::{
    folders::ReplayedFolders,
    past::{PastView, WalPast},
    state::{Replay, ReplaySummary},
    undo::ReplayedUndo,
};
use crate::{base::types::Lsn, datadir::JobError};

impl Replay {
    /// The cluster after every record of `past` that ends at or before `lsn`. Fails if a temporary
    /// file cannot be read.
    pub fn rewound(past: &Arc<WalPast>, lsn: Lsn) -> Result<Arc<Self>, JobError> {
        let view = PastView::new(past, lsn).map_err(JobError::NoScratch)?;
        Ok(Arc::new(Self {
            summary: ReplaySummary {
                start_lsn: past.lsns.start_lsn,
                end_lsn: view.at,
                end_time: view.transactions.moment.time,
                records: view.records,
                complete: past.is_joined,
            },
            is_in_past: true,
            transactions: view.transactions.clone(),
            gaps: Vec::new(),
            lacks_only_checkpoint: false,
            disk: past.disk.clone(),
            wal: past.wal.clone(),
            folders: ReplayedFolders::new(true),
            index: past.index.clone(),
            log_pages: past.log_pages.clone(),
            undo: (past.disk.dialect.is_zheap())
                .then(|| ReplayedUndo::new(past.undo.clone(), view.at, past.memory)),
            later: past.later.clone(),
            newer_pages: Mutex::default(),
            costly_pages: Mutex::default(),
            missing_last_segment: Default::default(),
            view: Some(Arc::new(view)),
        }))
    }
}
