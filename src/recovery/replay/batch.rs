//! What one thread collects from its piece of the WAL.

use std::{mem, ops::ControlFlow};

use foldhash::HashMap;

use super::{
    index::{PagedFile, RecordRef},
    log_pages,
};
use crate::{
    base::types::{BlockNumber, Lsn, LsnRange, TimestampTz, Xid},
    format::wal::{
        data::transaction::{Ending, end_time},
        kind::{RecordKind, StandbyOp, StorageOp, TransactionOp, XlogOp},
        record::WalRecord,
    },
    recovery::{
        outcomes::{Outcomes, XidSet},
        redo::{PageUse, visit_changed_pages},
    },
    wal::RecordVisitor,
};

/// The records that change one file.
#[derive(Default)]
pub struct FileRefs {
    pub refs: Vec<RecordRef>,
    /// How many blocks the file has at least, because records name them.
    pub block_count: BlockNumber,
}

/// A run of records. Only its last record can truncate, copy or remove a file.
#[derive(Default)]
pub struct ReplayBatch {
    /// The `xl_prev` of the first record.
    pub previous: Lsn,
    pub end: Lsn,
    pub records: u64,
    pub files: HashMap<PagedFile, FileRefs>,
    pub outcomes: Outcomes,
    /// The transactions and subtransactions that wrote a record.
    pub writers: XidSet,
    /// The time of the last commit or abort.
    pub end_time: Option<TimestampTz>,
    /// Copies of the records that change something other than pages and outcomes.
    pub others: Vec<(LsnRange, Vec<u8>)>,
}

/// Fills a [`ReplayBatch`].
pub struct BatchCollector {
    batch: ReplayBatch,
    last_writer: Xid,
    tracks_commit_times: bool,
}

impl BatchCollector {
    /// `tracks_commit_times` is the server's `track_commit_timestamp`.
    pub fn new(tracks_commit_times: bool) -> Self {
        Self { batch: ReplayBatch::default(), last_writer: Xid::INVALID, tracks_commit_times }
    }

    fn keep_copy(&mut self, record: &WalRecord) {
        let extent = LsnRange { start_lsn: record.start, end_lsn: record.end };
        self.batch.others.push((extent, record.bytes.to_vec()));
    }

    fn add_log_pages(&mut self, record: &WalRecord) {
        log_pages::visit_changed(record, |file, page| {
            let FileRefs { refs, block_count } = self.batch.files.entry(file).or_default();
            let reference = RecordRef::new(page as BlockNumber, record, false);
            if refs.last() != Some(&reference) {
                refs.push(reference);
                *block_count = reference.block.saturating_add(1).max(*block_count);
            }
        });
    }

    /// Returns `Break` if the record must be the batch's last.
    fn add_without_blocks(&mut self, record: &WalRecord) -> ControlFlow<()> {
        match record.record_type.kind {
            RecordKind::Storage(StorageOp::Truncate) | RecordKind::Database(_) => {
                self.keep_copy(record);
                return ControlFlow::Break(());
            }
            RecordKind::MultiXact(_) => {
                self.add_log_pages(record);
                self.keep_copy(record);
            }
            RecordKind::Xlog(
                XlogOp::CheckpointOnline
                | XlogOp::CheckpointShutdown
                | XlogOp::NextOid
                | XlogOp::BackupEnd,
            )
            | RecordKind::Storage(_)
            | RecordKind::Tablespace(_)
            | RecordKind::RelMap(_)
            | RecordKind::Clog(_)
            | RecordKind::Standby(StandbyOp::RunningXacts)
            | RecordKind::Transaction(TransactionOp::Prepare) => self.keep_copy(record),
            _ => {}
        }
        let Some(ending) = Ending::of(record) else { return ControlFlow::Continue(()) };
        self.batch.outcomes.add_ending(&ending);
        self.batch.end_time = end_time(record);
        if self.tracks_commit_times {
            self.add_log_pages(record);
        }
        if ending.dropped.is_empty() {
            return ControlFlow::Continue(());
        }
        self.keep_copy(record);
        ControlFlow::Break(())
    }
}

impl RecordVisitor for BatchCollector {
    type Batch = ReplayBatch;

    fn visit(&mut self, record: &WalRecord) -> ControlFlow<()> {
        let (batch, xid) = (&mut self.batch, record.header.xl_xid);
        if batch.records == 0 {
            batch.previous = record.header.xl_prev;
        }
        (batch.records, batch.end) = (batch.records + 1, record.end);
        if xid.is_normal() && mem::replace(&mut self.last_writer, xid) != xid {
            batch.writers.extend([xid].into_iter());
        }
        visit_changed_pages(record, |page, page_use| {
            let file = batch.files.entry(PagedFile::Fork(page.locator, page.fork)).or_default();
            file.refs.push(RecordRef::new(page.block, record, page_use == PageUse::Replaces));
            if page_use != PageUse::ClearsBits {
                file.block_count = file.block_count.max(page.block.saturating_add(1));
            }
        });
        match record.blocks() {
            [] => self.add_without_blocks(record),
            _ => ControlFlow::Continue(()),
        }
    }

    fn take(&mut self) -> ReplayBatch {
        self.last_writer = Xid::INVALID;
        mem::take(&mut self.batch)
    }
}
