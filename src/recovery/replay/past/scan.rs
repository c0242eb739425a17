//! The one pass over all the WAL that a cluster has, and what it leaves in memory.

use std::{
    convert::Infallible,
    io,
    ops::{ControlFlow, Range},
    sync::{Arc, Mutex},
};

use super::lives::FolderLives;
use crate::{
    base::{
        finding::Finding,
        progress::Progress,
        scratch::SpillingLog,
        types::{Lsn, LsnRange, Oid, Tid, TimestampTz, UndoPtr, Xid},
    },
    datadir::DataDirectory,
    format::{
        control::Checkpoint,
        wal::{
            data::{RecordData, logged_time},
            record::WalRecord,
        },
    },
    recovery::{
        outcomes::XidSet,
        replay::{
            batch::{BatchCollector, BatchOptions, ReplayBatch},
            ended::EndedTuples,
            index::{BlockIndex, PagedFile},
            later::LaterChanges,
            log_pages::LogPages,
            undo::{UndoEvents, stored_tuple},
            zheap_pages::ZheapPages,
        },
    },
    wal::{RecordCopies, Scanned, Wal, WalCoverage, WalReach},
};

/// What the WAL has up to the end of one batch.
#[derive(Clone, Copy, Default)]
pub(super) struct WalMark {
    pub lsn: Lsn,
    pub records: u64,
    pub newest_writer: Option<Xid>,
}

/// The unbroken WAL around a cluster's files, indexed so that any moment in it can be read.
pub struct WalPast {
    /// The directory as it is on disk.
    pub disk: Arc<DataDirectory>,
    pub wal: Wal,
    pub lsns: LsnRange,
    /// The earliest and the latest time that the WAL shows.
    pub times: Option<(TimestampTz, TimestampTz)>,
    /// Whether the WAL reaches the moment that the files show. If not, unknown changes lie between.
    pub is_joined: bool,
    /// The damage at which this WAL ends, if it does not end normally.
    pub damage_at_end: Vec<Finding>,
    /// This transaction and all later ones began within this WAL. `None` if no record tells.
    pub first_whole_xid: Option<Xid>,
    /// The end of the last checkpoint before the cluster had any object of its users.
    pub end_of_initdb: Option<Lsn>,
    /// Whether `wal_level` was `minimal` at some time, so that new files may not be in the WAL.
    pub may_be_minimal: bool,
    pub ended: EndedTuples,
    pub(super) first_checkpoint: Option<Checkpoint>,
    pub(in crate::recovery::replay) index: Arc<BlockIndex>,
    pub(in crate::recovery::replay) log_pages: LogPages,
    pub(in crate::recovery::replay) undo: Arc<UndoEvents>,
    /// About how many bytes its index takes.
    pub(in crate::recovery::replay) memory: u64,
    pub(super) lives: FolderLives,
    pub(super) writers: XidSet,
    pub(super) marks: Vec<WalMark>,
    /// `None` unless a server is running.
    pub(in crate::recovery::replay) later: Option<Arc<Mutex<LaterChanges>>>,
    /// Copies of the commits, the aborts, and the other records that change no page of a relation.
    events: SpillingLog,
    event_batches: Vec<Range<u64>>,
    has_backup_end: bool,
}

impl WalPast {
    /// Reads `wal`, and keeps the part without gaps in which the files' redo point lies. The index
    /// takes about `memory` bytes. Fails if a temporary file cannot be written.
    pub(super) fn read(
        disk: &Arc<DataDirectory>,
        wal: &Wal,
        memory: u64,
        progress: &dyn Progress,
    ) -> io::Result<Self> {
        let range = LsnRange { end_lsn: wal.end_of_files(), ..wal.extent() };
        progress.begin("Reading the WAL", wal.len_within(range));
        let control = disk.recovery_control.as_ref();
        let tracks_commit_times = control.is_some_and(|control| control.track_commit_timestamp);
        let options = BatchOptions { tracks_commit_times, is_for_past: true, target: None };
        let redo = disk.trust.redo().unwrap_or(Lsn(u64::MAX));
        let (mut past, mut coverage) = (Self::empty(disk, wal, memory), WalCoverage::default());
        let collector = || BatchCollector::new(options);
        let flow = wal.scan(range, &mut coverage, progress, collector, |scanned| match scanned {
            Scanned::Gap(gap) if gap.lsns.end_lsn > redo && !past.marks.is_empty() => {
                ControlFlow::Break(Ok(()))
            }
            Scanned::Gap(_) => {
                past = Self::empty(disk, wal, memory);
                ControlFlow::Continue(())
            }
            Scanned::Batch(batch) => match past.add(batch) {
                Ok(()) => ControlFlow::Continue(()),
                failure => ControlFlow::Break(failure),
            },
        });
        let is_whole = flow.break_value().transpose()?.is_none();
        progress.check_cancelled().map_err(io::Error::other)?;
        let LsnRange { start_lsn, end_lsn } = past.lsns;
        coverage.report(wal, range, is_whole);
        past.damage_at_end = wal.journal.take_findings();
        past.damage_at_end
            .retain(|finding| finding.lsns.is_some_and(|lsns| lsns.start_lsn >= end_lsn));
        // The files of a crashed or running server may be from after any damage.
        let has_known_end = disk.backup.is_some() || disk.trust.is_shut_down();
        past.is_joined = (past.has_backup_end || !disk.needs_backup_end())
            && (has_known_end || past.damage_at_end.is_empty())
            && control.is_none_or(|control| {
                start_lsn <= redo
                    && end_lsn > control.check_point
                    && end_lsn >= control.min_recovery_point
            });
        if disk.trust.is_being_written() {
            past.later = Some(Arc::new(Mutex::new(LaterChanges::new(wal.clone(), end_lsn, None))));
        }
        Ok(past)
    }

    fn empty(disk: &Arc<DataDirectory>, wal: &Wal, memory: u64) -> Self {
        Self {
            disk: disk.clone(),
            wal: wal.clone(),
            lsns: LsnRange::default(),
            times: None,
            is_joined: false,
            damage_at_end: Vec::new(),
            first_whole_xid: None,
            end_of_initdb: None,
            may_be_minimal: disk.is_wal_minimal(),
            ended: EndedTuples::new(memory / 8),
            first_checkpoint: None,
            index: Arc::new(BlockIndex::of_all_records(memory)),
            log_pages: LogPages::default(),
            undo: Arc::default(),
            memory,
            lives: FolderLives::default(),
            writers: XidSet::default(),
            marks: Vec::new(),
            later: None,
            events: SpillingLog::default(),
            event_batches: Vec::new(),
            has_backup_end: false,
        }
    }

    fn add(&mut self, batch: ReplayBatch) -> io::Result<()> {
        if self.marks.is_empty() {
            self.lsns.start_lsn = batch.start;
        }
        let last = self.marks.last().copied().unwrap_or_default();
        let newest_writer =
            batch.writers.last_of_each_word().chain(last.newest_writer).reduce(Xid::newer);
        self.marks.push(WalMark {
            lsn: batch.end,
            records: last.records + batch.records,
            newest_writer,
        });
        self.lsns.end_lsn = batch.end;
        self.writers.merge(batch.writers);
        batch.ended_tuples.into_iter().for_each(|key| self.ended.insert(key));
        Arc::get_mut(&mut self.undo).expect("it is shared only after the pass").add(batch.undo);
        let index = Arc::get_mut(&mut self.index).expect("it is shared only after the pass");
        for (file, changes) in batch.files {
            index.add(file, &changes.refs)?;
            match file {
                PagedFile::Fork(locator, fork) => {
                    self.lives.add_blocks(locator, fork, changes.refs[0].start, changes.block_count)
                }
                PagedFile::Undo(_) => {}
                log => self.log_pages.add(log, &changes.refs),
            }
        }
        let ControlFlow::Continue(()) =
            batch.others.each::<Infallible>(self.disk.dialect, |record| {
                self.add_event(record);
                ControlFlow::Continue(())
            });
        self.event_batches.push(self.events.append(&batch.others.0)?);
        Ok(())
    }

    fn add_event(&mut self, record: &WalRecord) {
        let Ok(data) = RecordData::of(record) else { return };
        self.lives.add(record, &data);
        let mut next_xid = None;
        match data {
            RecordData::Checkpoint(_) => {
                let Ok(checkpoint) = Checkpoint::read(&mut record.main_data(), record.dialect)
                else {
                    return;
                };
                // Its time and its counters are from its redo point.
                if checkpoint.redo < self.lsns.start_lsn {
                    return;
                }
                self.first_checkpoint.get_or_insert(checkpoint);
                next_xid = Some(checkpoint.next_xid.xid());
                if checkpoint.next_oid < Oid::FIRST_NORMAL && checkpoint.next_xid.epoch() == 0 {
                    self.end_of_initdb = Some(record.end);
                }
            }
            RecordData::RunningXacts(running) => next_xid = Some(running.next_xid),
            RecordData::ParameterChange(change) => self.may_be_minimal |= change.wal_level == 0,
            RecordData::BackupEnd(end) => {
                self.has_backup_end |= Some(end.startpoint) == self.disk.trust.redo()
            }
            _ => {}
        }
        self.first_whole_xid = self.first_whole_xid.into_iter().chain(next_xid).reduce(Xid::older);
        if let Some(time) = logged_time(record) {
            let (earliest, latest) = self.times.unwrap_or((time, time));
            self.times = Some((earliest.min(time), latest.max(time)));
        }
    }

    /// Passes the commits, the aborts and the other events to `visit` in order, until it returns
    /// `Break`.
    pub fn each_event<T>(
        &self,
        mut visit: impl FnMut(&WalRecord) -> ControlFlow<T>,
    ) -> io::Result<Option<T>> {
        for batch in &self.event_batches {
            let copies = RecordCopies(self.events.read(batch.clone())?);
            if let ControlFlow::Break(found) = copies.each(self.disk.dialect, &mut visit) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// The LSNs and the times that this WAL covers.
    pub fn reach(&self) -> WalReach {
        let (start_time, end_time) =
            self.times.map(|(start, end)| (start.time(), end.time())).unwrap_or_default();
        WalReach { lsns: self.lsns, start_time, end_time }
    }

    /// `None` unless the cluster is a zheap fork's.
    pub(super) fn zheap_pages(&self) -> Option<ZheapPages<'_>> {
        let recent_xid = self.first_checkpoint.or(self.disk.moment).unwrap_or_default().next_xid;
        let pages =
            || ZheapPages::new(&self.disk, &self.wal, &self.index, self.undo.slots, recent_xid);
        self.disk.dialect.is_zheap().then(pages)
    }

    /// The tuple that a zheap transaction saved in undo at `pointer`, if the disk still has it.
    pub fn tuple_in_undo(&self, pointer: UndoPtr, writer_and_row: (Xid, Tid)) -> Option<Vec<u8>> {
        stored_tuple(&self.disk, &self.undo, pointer, writer_and_row)
    }

    /// Whether the transaction may have written records before this WAL begins.
    pub fn may_predate_wal(&self, xid: Xid) -> bool {
        self.first_whole_xid.is_none_or(|first| xid.precedes(first))
    }
}
