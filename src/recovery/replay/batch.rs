//! What one thread collects from its piece of the WAL.

use std::{mem, ops::ControlFlow};

use foldhash::HashMap;

use super::{
    ended::EndedTuples,
    index::{PageEffect, PagedFile, RecordRef},
    log_pages,
    undo::UndoBatch,
};
use crate::{
    base::types::{BlockNumber, Fork, Lsn, TimestampTz, Xid},
    format::wal::{
        data::transaction::{Ending, end_time},
        kind::{Heap2Op, HeapOp, RecordKind, StandbyOp, StorageOp, TransactionOp, XlogOp, ZheapOp},
        record::WalRecord,
    },
    recovery::{
        outcomes::{Outcomes, XidSet},
        redo::{PageAddress, PageUse, visit_changed_pages},
        target::Target,
    },
    wal::{RecordCopies, RecordVisitor},
};

/// The records that change one file.
#[derive(Default)]
pub struct FileRefs {
    pub refs: Vec<RecordRef>,
    /// How many blocks the file has at least, because records name them.
    pub block_count: BlockNumber,
    pub is_hash_index: bool,
}

/// A run of records. Only its last record can truncate, copy or remove a file.
#[derive(Default)]
pub struct ReplayBatch {
    /// The `xl_prev` of the first record.
    pub previous: Lsn,
    pub start: Lsn,
    pub end: Lsn,
    pub records: u64,
    pub files: Vec<(PagedFile, FileRefs)>,
    pub outcomes: Outcomes,
    /// The transactions and subtransactions that wrote a record.
    pub writers: XidSet,
    /// The time of the last commit or abort.
    pub end_time: Option<TimestampTz>,
    /// Copies of the records that change something other than pages and outcomes.
    pub others: RecordCopies,
    pub undo: UndoBatch,
    /// The keys for [`EndedTuples`].
    pub ended_tuples: Vec<u32>,
    /// Whether the replay's target lies at its end. Later batches then mean nothing.
    pub reaches_target: bool,
}

/// What a pass over the WAL needs besides the references to pages.
#[derive(Clone, Copy, Default)]
pub struct BatchOptions<'a> {
    /// The server's `track_commit_timestamp`.
    pub tracks_commit_times: bool,
    /// Whether the pass is for a `WalPast`. Only then are `ended_tuples` found, and `others` gets every
    /// commit and abort.
    pub is_for_past: bool,
    pub target: Option<&'a Target>,
}

const RECENT_FILES: usize = 64;

/// Fills a [`ReplayBatch`].
pub struct BatchCollector<'a> {
    batch: ReplayBatch,
    /// Where each file is in the batch.
    positions: HashMap<PagedFile, usize>,
    /// The positions of the files that were used last, by the low bits of their filenodes.
    recent: [usize; RECENT_FILES],
    /// Sets of xids are quicker to fill all at once.
    writers: Vec<Xid>,
    committed: Vec<Xid>,
    aborted: Vec<Xid>,
    options: BatchOptions<'a>,
}

impl<'a> BatchCollector<'a> {
    /// A collector for one thread.
    pub fn new(options: BatchOptions<'a>) -> Self {
        let (batch, positions, writers, committed, aborted) = Default::default();
        let recent = [0; RECENT_FILES];
        Self { batch, positions, recent, writers, committed, aborted, options }
    }

    /// The references to `file`. Files with the same `slot` are slower to find.
    #[inline]
    fn refs_of(&mut self, file: PagedFile, slot: usize) -> &mut FileRefs {
        let (files, recent) = (&mut self.batch.files, &mut self.recent[slot % RECENT_FILES]);
        if files.get(*recent).is_none_or(|(known, _)| *known != file) {
            *recent = *self.positions.entry(file).or_insert_with(|| {
                files.push((file, FileRefs::default()));
                files.len() - 1
            });
        }
        &mut files[*recent].1
    }

    fn keep_copy(&mut self, record: &WalRecord) {
        self.batch.others.push(record);
    }

    fn add_log_pages(&mut self, record: &WalRecord) {
        log_pages::visit_changed(record, |file, page| {
            let refs = &mut self.refs_of(file, 0).refs;
            let reference = RecordRef::new(page as BlockNumber, record, PageEffect::Edits);
            if refs.last() != Some(&reference) {
                refs.push(reference);
            }
        });
    }

    fn add_undo(&mut self, record: &WalRecord) {
        self.batch.undo.add(record);
        for block in record.blocks().iter().filter(|block| {
            block.locator.is_undo() && block.image.is_some_and(|image| image.is_applied)
        }) {
            let image = RecordRef::new(block.block, record, PageEffect::Restores);
            self.refs_of(PagedFile::Undo(block.locator.relfilenode.0), 0).refs.push(image);
        }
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
                | XlogOp::BackupEnd
                | XlogOp::ParameterChange
                | XlogOp::RestorePoint,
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
        let ended = if ending.is_commit { &mut self.committed } else { &mut self.aborted };
        ended.extend(ending.xids());
        self.batch.end_time = end_time(record);
        if self.options.tracks_commit_times {
            self.add_log_pages(record);
        }
        if self.options.is_for_past || !ending.dropped.is_empty() {
            self.keep_copy(record);
        }
        if ending.dropped.is_empty() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

#[inline]
fn effect_on(page: PageAddress, page_use: PageUse, record: &WalRecord) -> PageEffect {
    let mut own = record.blocks().iter().filter(|block| PageAddress::of(block) == page);
    let adds_tuples = matches!(
        record.record_type.kind,
        RecordKind::Heap(HeapOp::Insert | HeapOp::Update | HeapOp::HotUpdate)
            | RecordKind::Heap2(Heap2Op::MultiInsert)
            | RecordKind::Zheap(ZheapOp::Insert | ZheapOp::MultiInsert | ZheapOp::Update)
    );
    match page_use {
        PageUse::Replaces if own.any(|block| block.will_init) => PageEffect::Initializes,
        PageUse::Replaces => PageEffect::Restores,
        _ if adds_tuples && page.fork == Fork::Main && record.blocks()[0].block == page.block => {
            PageEffect::AddsTuples
        }
        _ => PageEffect::Edits,
    }
}

impl RecordVisitor for BatchCollector<'_> {
    type Batch = ReplayBatch;

    #[inline]
    fn visit(&mut self, record: &WalRecord) -> ControlFlow<()> {
        let (batch, xid) = (&mut self.batch, record.header.xl_xid);
        if batch.records == 0 {
            (batch.previous, batch.start) = (record.header.xl_prev, record.start);
        }
        let target = self.options.target.filter(|_| record.blocks().is_empty());
        if let Some(lsn) = target.and_then(|target| target.position_by(record)) {
            batch.reaches_target = true;
            if lsn == record.start {
                return ControlFlow::Break(());
            }
        }
        (batch.records, batch.end) = (batch.records + 1, record.end);
        if xid.is_normal() && self.writers.last() != Some(&xid) {
            self.writers.push(xid);
        }
        visit_changed_pages(record, |page, page_use| {
            let slot = page.locator.relfilenode.0 as usize + page.fork as usize * 7;
            let file = self.refs_of(PagedFile::Fork(page.locator, page.fork), slot);
            file.refs.push(RecordRef::new(page.block, record, effect_on(page, page_use, record)));
            file.is_hash_index |= matches!(record.record_type.kind, RecordKind::Hash(_));
            if page_use != PageUse::ClearsBits {
                file.block_count = file.block_count.max(page.block.saturating_add(1));
            }
        });
        if record.record_type.rmgr.is_of_zheap() {
            self.add_undo(record);
        }
        if record.blocks().is_empty() {
            self.add_without_blocks(record)?;
        } else if self.options.is_for_past {
            self.batch.ended_tuples.extend(EndedTuples::key_in(record));
        }
        if self.batch.reaches_target { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn take(&mut self) -> ReplayBatch {
        self.positions.clear();
        self.batch.writers.extend(self.writers.drain(..));
        self.batch.outcomes.committed.extend(self.committed.drain(..));
        self.batch.outcomes.aborted.extend(self.aborted.drain(..));
        mem::take(&mut self.batch)
    }
}
