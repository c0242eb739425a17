//! The one pass over the WAL, and what it leaves in memory.

use std::{
    io,
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use foldhash::HashMap;
use serde::Serialize;

use super::{
    batch::{BatchCollector, ReplayBatch},
    folders::ReplayedFolders,
    index::{BlockIndex, PagedFile},
    later::LaterChanges,
    transactions::ReplayedTransactions,
};
use crate::{
    base::{
        finding::Finding,
        progress::Progress,
        types::{BlockNumber, Locator, Lsn, LsnRange, Time},
    },
    datadir::{Activity, DataDirectory},
    format::{
        control::Checkpoint,
        page::PageBytes,
        wal::{
            data::RecordData,
            page::LONG_HEADER_LEN,
            record::{RecordLayout, WalRecord},
        },
    },
    wal::{Scanned, Wal, WalCoverage},
};

/// Which part of the WAL was replayed.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ReplaySummary {
    /// The redo point.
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
    pub transactions: ReplayedTransactions,
    /// The gaps in the WAL, if there are records both before and after the first gap.
    pub gaps: Vec<Finding>,
    /// The directory as it is on disk.
    pub disk: Arc<DataDirectory>,
    pub(in crate::recovery) wal: Wal,
    pub(super) folders: ReplayedFolders,
    pub(super) index: BlockIndex,
    /// For each transaction log, the pages that records write to.
    pub(super) log_pages: HashMap<PagedFile, Vec<BlockNumber>>,
    /// `None` unless a server is running.
    pub(super) later: Option<Mutex<LaterChanges>>,
    /// The files of which a page was read that is newer than the end of the replay, each with the
    /// first such page's block and LSN.
    pub(super) newer_pages: Mutex<HashMap<Locator, (BlockNumber, Lsn)>>,
    /// Pages that took many records to rebuild.
    pub(super) costly_pages: Mutex<HashMap<(PagedFile, BlockNumber), Box<PageBytes>>>,
    has_backup_end: bool,
    /// Whether the checkpoint that `pg_control` names was replayed.
    has_checkpoint: bool,
}

impl Replay {
    /// Replays `wal` from the redo point of `start` to its end, or to its first gap. The index takes
    /// about `memory` bytes. Fails if a temporary file cannot be written.
    pub(super) fn run(
        disk: &Arc<DataDirectory>,
        wal: Wal,
        transactions: ReplayedTransactions,
        memory: u64,
        progress: &dyn Progress,
    ) -> io::Result<Self> {
        let Checkpoint { redo: start_lsn, .. } = transactions.moment;
        let mut replay = Self {
            summary: ReplaySummary {
                start_lsn,
                end_lsn: start_lsn,
                end_time: None,
                records: 0,
                complete: false,
            },
            transactions,
            gaps: Vec::new(),
            disk: disk.clone(),
            wal: wal.clone(),
            folders: ReplayedFolders::new(disk.trust.activity() != Activity::Backup),
            index: BlockIndex::new(memory),
            log_pages: HashMap::default(),
            later: None,
            newer_pages: Mutex::default(),
            costly_pages: Mutex::default(),
            has_backup_end: false,
            has_checkpoint: false,
        };
        replay.scan(&wal, LsnRange { start_lsn, end_lsn: wal.end_of_files() }, progress)?;
        replay.transactions.finish();
        let moment = &mut replay.transactions.moment;
        moment.time = moment.time.max(replay.summary.end_time);
        replay.summary.end_time = moment.time;
        if disk.trust.is_being_written() {
            replay.later = Some(Mutex::new(LaterChanges::new(wal, replay.summary.end_lsn)));
        }
        Ok(replay)
    }

    fn scan(&mut self, wal: &Wal, range: LsnRange, progress: &dyn Progress) -> io::Result<()> {
        progress.begin("Replaying the WAL", wal.len_within(range));
        let control = self.disk.recovery_control.as_ref();
        let tracks_commit_times = control.is_some_and(|control| control.track_commit_timestamp);
        let checkpoint = control.map(|control| control.check_point);
        let (mut coverage, mut is_after_gap, mut has_stopped) =
            (WalCoverage::default(), false, false);
        let collector = || BatchCollector::new(tracks_commit_times);
        let flow = wal.scan(range, &mut coverage, progress, collector, |scanned| {
            let Scanned::Batch(batch) = scanned else {
                is_after_gap = true;
                return ControlFlow::Continue(());
            };
            // Nothing is lost with the checkpoint record alone, because pg_control has a copy.
            let lacks_only_checkpoint = Some(batch.previous) == checkpoint
                && batch.previous.0.wrapping_sub(self.summary.end_lsn.0) <= LONG_HEADER_LEN as u64;
            has_stopped |= std::mem::take(&mut is_after_gap) && !lacks_only_checkpoint;
            match has_stopped {
                true => ControlFlow::Continue(()),
                false => self.add(batch).map_or_else(ControlFlow::Break, ControlFlow::Continue),
            }
        });
        flow.break_value().map_or(Ok(()), Err)?;
        let has_inner_gap = !coverage.gap_ends.is_empty();
        coverage.report(wal, range, true);
        let findings = wal.journal.take_findings();
        self.summary.complete = findings.is_empty()
            && coverage.is_unbroken()
            && self.summary.records > 0
            && (self.disk.recovery_control.as_ref()).is_none_or(|control| {
                self.has_checkpoint && self.summary.end_lsn >= control.min_recovery_point
            })
            && (self.has_backup_end || !self.disk.needs_backup_end());
        if has_inner_gap {
            self.gaps = findings;
        }
        progress.check_cancelled().map_err(io::Error::other)
    }

    fn add(&mut self, batch: ReplayBatch) -> io::Result<()> {
        let ReplayBatch { end, records, files, outcomes, writers, end_time, others, .. } = batch;
        (self.summary.end_lsn, self.summary.records) = (end, self.summary.records + records);
        self.summary.end_time = end_time.and_then(|time| time.time()).or(self.summary.end_time);
        for (file, changes) in files {
            self.index.add(file, &changes.refs)?;
            match file {
                PagedFile::Fork(locator, fork) => {
                    self.folders.extend(locator, fork, changes.block_count, changes.is_hash_index)
                }
                log => {
                    let pages = self.log_pages.entry(log).or_default();
                    for block in changes.refs.iter().map(|one| one.block) {
                        if !pages.iter().rev().take(4).any(|&known| known == block) {
                            pages.push(block);
                        }
                    }
                }
            }
        }
        let mut layout = RecordLayout::default();
        for (extent, bytes) in &others {
            let record = WalRecord::from_copy(bytes, *extent, &mut layout, self.disk.dialect);
            let record = record.expect("it was read before");
            let Ok(data) = RecordData::of(&record) else { continue };
            match &data {
                RecordData::BackupEnd(end) => {
                    self.has_backup_end |= end.startpoint == self.summary.start_lsn
                }
                RecordData::Checkpoint(checkpoint) => {
                    self.has_checkpoint |= self.disk.recovery_control.iter().any(|control| {
                        control.check_point == record.start
                            && control.checkpoint.this_timeline_id == checkpoint.this_timeline_id
                    })
                }
                // The copy needs its source's records up to here, even if later ones replace them.
                RecordData::DatabaseFileCopy(_) => self.index.spill()?,
                _ => {}
            }
            self.transactions.apply(&record, &data);
            self.folders.apply(&record, &data, &*self.disk.source);
        }
        self.transactions.add(outcomes, writers);
        Ok(())
    }
}
