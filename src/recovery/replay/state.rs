//! The one pass over the WAL, and what it leaves in memory.

use std::{
    convert::Infallible,
    io,
    ops::ControlFlow,
    sync::{Arc, Mutex, OnceLock},
};

use foldhash::HashMap;
use serde::Serialize;

use super::{
    batch::{BatchCollector, BatchOptions, ReplayBatch},
    folders::ReplayedFolders,
    index::{BlockIndex, PagedFile},
    later::LaterChanges,
    log_pages::LogPages,
    past::PastView,
    transactions::ReplayedTransactions,
    undo::{ReplayedUndo, UndoEvents},
    zheap_pages::ZheapPages,
};
use crate::{
    base::{
        finding::Finding,
        progress::Progress,
        types::{BlockNumber, Locator, Lsn, LsnRange, Time},
    },
    datadir::{Activity, DataDirectory},
    format::wal::file_name::WalSegmentName,
    format::{
        page::PageBytes,
        wal::{data::RecordData, page::LONG_HEADER_LEN, record::WalRecord},
    },
    recovery::Target,
    wal::{Scanned, Wal, WalCoverage},
};

/// Which part of the WAL was replayed.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ReplaySummary {
    /// The redo point. For a moment that was reached backwards, the start of the WAL that was used.
    pub start_lsn: Lsn,
    /// The end of the last record that was replayed.
    pub end_lsn: Lsn,
    /// The time of the last commit, abort or checkpoint that was replayed.
    pub end_time: Option<Time>,
    pub records: u64,
    /// False if the replay stopped at a gap, or before the files became consistent.
    pub complete: bool,
}

/// A data directory as recovery would leave it. The pages are rebuilt only when they are read.
pub struct Replay {
    pub summary: ReplaySummary,
    /// Whether it stops at a target, and not at the end of the WAL.
    pub is_in_past: bool,
    /// `None` unless the moment was reached backwards.
    pub view: Option<Arc<PastView>>,
    pub transactions: Arc<ReplayedTransactions>,
    /// The gaps in the WAL, if there are records both before and after the first gap.
    pub gaps: Vec<Finding>,
    /// Whether the replay would be complete but for the checkpoint record, of which `pg_control` has a copy.
    pub lacks_only_checkpoint: bool,
    /// The directory as it is on disk.
    pub disk: Arc<DataDirectory>,
    pub(in crate::recovery) wal: Wal,
    pub(super) folders: ReplayedFolders,
    pub(super) index: Arc<BlockIndex>,
    pub(super) log_pages: LogPages,
    /// `None` unless the cluster is a zheap fork's.
    pub(super) undo: Option<ReplayedUndo>,
    /// `None` unless a server is running.
    pub(super) later: Option<Arc<Mutex<LaterChanges>>>,
    /// The files of which a page was read that is newer than the end of the replay, each with the
    /// first such page's block and LSN.
    pub(super) newer_pages: Mutex<HashMap<Locator, (BlockNumber, Lsn)>>,
    /// Pages that took many records to rebuild.
    pub(super) costly_pages: Mutex<HashMap<(PagedFile, BlockNumber), Box<PageBytes>>>,
    pub(super) missing_last_segment: OnceLock<Option<WalSegmentName>>,
}

/// A replay while its WAL is being read.
struct ReplayPass<'a> {
    disk: &'a DataDirectory,
    summary: ReplaySummary,
    transactions: ReplayedTransactions,
    folders: ReplayedFolders,
    index: BlockIndex,
    log_pages: LogPages,
    undo: UndoEvents,
    has_backup_end: bool,
    /// Whether the checkpoint that `pg_control` names was replayed.
    has_checkpoint: bool,
    lacks_only_checkpoint: bool,
    /// Whether the replay stopped at its target.
    is_at_target: bool,
}

impl Replay {
    /// Replays `wal` from the redo point of `transactions` to `target`, or else to its end or its first
    /// gap. The index takes about `memory` bytes. Fails if a temporary file cannot be written.
    pub(super) fn run(
        disk: &Arc<DataDirectory>,
        wal: Wal,
        transactions: ReplayedTransactions,
        (target, memory): (Option<&Target>, u64),
        progress: &dyn Progress,
    ) -> io::Result<Self> {
        let start_lsn = transactions.moment.redo;
        let (end_lsn, end_time, is_zheap) = (start_lsn, None, disk.dialect.is_zheap());
        let mut pass = ReplayPass {
            disk,
            summary: ReplaySummary { start_lsn, end_lsn, end_time, records: 0, complete: false },
            transactions,
            folders: ReplayedFolders::new(disk.trust.activity() != Activity::Backup),
            // Undo needs the tuples that were overwritten before a page's last image too.
            index: if is_zheap {
                BlockIndex::of_all_records(memory)
            } else {
                BlockIndex::new(memory)
            },
            log_pages: LogPages::default(),
            undo: UndoEvents::default(),
            has_backup_end: false,
            has_checkpoint: false,
            lacks_only_checkpoint: false,
            is_at_target: false,
        };
        let gaps = pass.scan(&wal, target, progress)?;
        let ReplayPass { mut summary, mut transactions, folders, index, log_pages, undo, .. } =
            pass;
        transactions.finish();
        transactions.moment.time = transactions.moment.time.max(summary.end_time);
        summary.end_time = transactions.moment.time;
        let next_xids = [transactions.moment.next_xid.xid(), transactions.first_new_xid];
        let later = || LaterChanges::new(wal.clone(), summary.end_lsn, Some(next_xids));
        Ok(Self {
            summary,
            is_in_past: pass.is_at_target,
            view: None,
            transactions: Arc::new(transactions),
            gaps,
            lacks_only_checkpoint: pass.lacks_only_checkpoint,
            disk: disk.clone(),
            folders,
            index: Arc::new(index),
            log_pages,
            undo: is_zheap.then(|| ReplayedUndo::new(Arc::new(undo), summary.end_lsn, memory)),
            later: disk.trust.is_being_written().then(|| Arc::new(Mutex::new(later()))),
            wal,
            newer_pages: Mutex::default(),
            costly_pages: Mutex::default(),
            missing_last_segment: Default::default(),
        })
    }

    /// The undo logs, and what is needed to make their records. `None` unless the cluster is a zheap fork's.
    pub(super) fn zheap(&self) -> Option<(&ReplayedUndo, ZheapPages<'_>)> {
        let undo = self.undo.as_ref()?;
        let recent_xid = self.transactions.moment.next_xid;
        let pages =
            ZheapPages::new(&self.disk, &self.wal, &self.index, undo.events.slots, recent_xid);
        let discard_pointers = Some(&undo.discard_pointers);
        Some((undo, ZheapPages { goes_to_end: self.view.is_none(), discard_pointers, ..pages }))
    }
}

impl ReplayPass<'_> {
    /// Returns the gaps in the WAL, if there are records after the first gap.
    fn scan(
        &mut self,
        wal: &Wal,
        target: Option<&Target>,
        progress: &dyn Progress,
    ) -> io::Result<Vec<Finding>> {
        let end_lsn = match target {
            Some(Target::Lsn(lsn)) => wal.end_of_files().min(*lsn),
            _ => wal.end_of_files(),
        };
        let range = LsnRange { start_lsn: self.summary.start_lsn, end_lsn };
        progress.begin("Replaying the WAL", wal.len_within(range));
        let control = self.disk.recovery_control.as_ref();
        let tracks_commit_times = control.is_some_and(|control| control.track_commit_timestamp);
        let checkpoint = control.map(|control| control.check_point);
        let (mut coverage, mut is_after_gap, mut has_stopped) =
            (WalCoverage::default(), false, false);
        let options = BatchOptions { tracks_commit_times, is_for_past: false, target };
        let collector = || BatchCollector::new(options);
        let flow = wal.scan(range, &mut coverage, progress, collector, |scanned| {
            let Scanned::Batch(batch) = scanned else {
                is_after_gap = true;
                return ControlFlow::Continue(());
            };
            // Nothing is lost with the checkpoint record alone, because pg_control has a copy.
            let lacks_only_checkpoint = Some(batch.previous) == checkpoint
                && batch.previous.0.wrapping_sub(self.summary.end_lsn.0) <= LONG_HEADER_LEN as u64;
            has_stopped |= std::mem::take(&mut is_after_gap) && !lacks_only_checkpoint;
            if has_stopped {
                return ControlFlow::Continue(());
            }
            self.is_at_target = batch.reaches_target;
            match self.add(batch) {
                Ok(()) if !self.is_at_target => ControlFlow::Continue(()),
                outcome => ControlFlow::Break(outcome),
            }
        });
        flow.break_value().transpose()?;
        self.is_at_target |=
            !has_stopped && target == Some(&Target::Lsn(end_lsn)) && coverage.is_at_limit;
        let has_inner_gap = !coverage.gap_ends.is_empty();
        coverage.report(wal, range, !self.is_at_target);
        let findings = wal.journal.take_findings();
        let is_consistent = self.summary.records > 0
            && control.is_none_or(|control| self.summary.end_lsn >= control.min_recovery_point)
            && (self.has_backup_end || !self.disk.needs_backup_end());
        self.summary.complete = is_consistent
            && findings.is_empty()
            && coverage.is_unbroken()
            && (control.is_none() || self.has_checkpoint);
        self.lacks_only_checkpoint = is_consistent
            && !has_stopped
            && !self.has_checkpoint
            && findings.len() == 1
            && coverage.gap_ends.len() == 1
            && has_inner_gap;
        progress.check_cancelled().map_err(io::Error::other)?;
        Ok(if has_inner_gap { findings } else { Vec::new() })
    }

    fn add(&mut self, batch: ReplayBatch) -> io::Result<()> {
        let ReplayBatch { end, records, files, outcomes, writers, end_time, others, undo, .. } =
            batch;
        self.undo.add(undo);
        self.summary.end_lsn = self.summary.end_lsn.max(end);
        self.summary.records += records;
        self.summary.end_time = end_time.and_then(|time| time.time()).or(self.summary.end_time);
        for (file, changes) in files {
            self.index.add(file, &changes.refs)?;
            match file {
                PagedFile::Fork(locator, fork) => {
                    self.folders.extend(locator, fork, changes.block_count, changes.is_hash_index)
                }
                PagedFile::Undo(_) => {}
                log => self.log_pages.add(log, &changes.refs),
            }
        }
        let mut copies_folder = false;
        let ControlFlow::Continue(()) = others.each::<Infallible>(self.disk.dialect, |record| {
            if let Ok(data) = RecordData::of(record) {
                copies_folder |= matches!(data, RecordData::DatabaseFileCopy(_));
                self.add_other(record, &data);
            }
            ControlFlow::Continue(())
        });
        self.transactions.add(outcomes, writers);
        // The copy needs its source's records up to here, even if later ones replace them.
        if copies_folder { self.index.spill() } else { Ok(()) }
    }

    fn add_other(&mut self, record: &WalRecord, data: &RecordData) {
        match data {
            RecordData::BackupEnd(end) => {
                self.has_backup_end |= end.startpoint == self.summary.start_lsn
            }
            RecordData::Checkpoint(checkpoint) => {
                self.has_checkpoint |= self.disk.recovery_control.iter().any(|control| {
                    control.check_point == record.start
                        && control.checkpoint.this_timeline_id == checkpoint.this_timeline_id
                })
            }
            _ => {}
        }
        self.transactions.apply(record, data);
        self.folders.apply(record, data, &*self.disk.source);
    }
}
