//! The pass over the WAL that puts the places of the changed tuples in the order of the commits.

use std::{
    io, mem,
    ops::{ControlFlow, Range},
};

use foldhash::HashMap;

use super::options::ChangesOptions;
use crate::{
    base::{
        progress::Progress,
        scratch::SpillingLog,
        types::{Locator, Lsn, LsnRange, Oid, Tid, TimestampTz, Xid},
    },
    datadir::JobError,
    format::{
        decode::{join_fields, leaf_at},
        wal::{
            data::{
                RecordData,
                heap::{HeapDeleteFlags, HeapInsertFlags},
                transaction::{Ending, end_time},
            },
            kind::{Heap2Op, HeapOp, RecordKind, StorageOp},
            record::WalRecord,
        },
    },
    recovery::WalPast,
    wal::{RecordVisitor, Scanned, WalCoverage},
};

/// The length of a [`Commit`] or a [`TupleChange`] in a log.
const ENTRY_LEN: usize = 32;
/// How many entries are read from a log at a time: 1 MB.
const ENTRIES_AT_A_TIME: u64 = 1 << 15;
/// The changes of the open transactions get this share of `--memory`.
const PENDING_SHARE: u64 = 16;

type PackedEntry = [u8; ENTRY_LEN];

/// The commit record of a top-level transaction.
#[derive(Clone, Copy, Debug)]
pub struct Commit {
    pub xid: Xid,
    pub lsn: Lsn,
    pub time: TimestampTz,
    /// Whether the user's options choose it. Any other commit is needed only for its DDL.
    pub(super) is_chosen: bool,
    pub(super) change_count: u64,
}

/// Where the tuples of one change are. Without either tuple, the change emptied the file in place.
#[derive(Clone, Copy)]
pub struct TupleChange {
    pub lsn: Lsn,
    pub file: Locator,
    pub old: Option<Tid>,
    pub new: Option<Tid>,
}

impl Commit {
    fn to_entry(self) -> PackedEntry {
        let (head, count) =
            ([self.xid.0, self.is_chosen.into()].map(u32::to_le_bytes), self.change_count);
        join_fields(&[
            head.as_flattened(),
            &self.lsn.0.to_le_bytes(),
            &self.time.0.to_le_bytes(),
            &count.to_le_bytes(),
        ])
    }

    fn of_entry(entry: &PackedEntry) -> Self {
        let (xid, is_chosen, lsn) = (leaf_at(entry, 0), entry[4] == 1, leaf_at(entry, 8));
        Self { xid, is_chosen, lsn, time: leaf_at(entry, 16), change_count: leaf_at(entry, 24) }
    }
}

impl TupleChange {
    #[inline]
    fn to_entry(self) -> PackedEntry {
        let Locator { reltablespace, reldatabase, relfilenode } = self.file;
        let file = [reltablespace.0, reldatabase.0, relfilenode.0].map(u32::to_le_bytes);
        let tids =
            [self.old, self.new].map(|tid| tid.unwrap_or(Tid { block: 0, lp: 0 }).to_bytes());
        join_fields(&[&self.lsn.0.to_le_bytes(), file.as_flattened(), tids.as_flattened()])
    }

    #[inline]
    fn of_entry(entry: &PackedEntry) -> Self {
        let [reltablespace, reldatabase, relfilenode] =
            [8, 12, 16].map(|at| leaf_at::<Oid>(entry, at));
        let [old, new] =
            [20, 26].map(|at| Some(leaf_at::<Tid>(entry, at)).filter(|tid| tid.lp != 0));
        Self {
            lsn: leaf_at(entry, 0),
            file: Locator { reltablespace, reldatabase, relfilenode },
            old,
            new,
        }
    }
}

/// What one thread finds in its piece of the WAL.
#[derive(Default)]
struct LoggedChanges {
    changes: Vec<PackedEntry>,
    events: Vec<LoggedEvent>,
    ended_xids: Vec<Xid>,
}

enum LoggedEvent {
    /// A transaction or subtransaction made this many of the next `changes`.
    Changes(Xid, usize),
    /// Those of `ended_xids` committed with this record, or else aborted.
    End(Option<Commit>, Range<usize>),
}

impl LoggedChanges {
    #[inline]
    fn add(&mut self, record: &WalRecord, file: Locator, old: Option<Tid>, new: Option<Tid>) {
        self.changes.push(TupleChange { lsn: record.start, file, old, new }.to_entry());
        match self.events.last_mut() {
            Some(LoggedEvent::Changes(xid, count)) if *xid == record.header.xl_xid => *count += 1,
            _ => self.events.push(LoggedEvent::Changes(record.header.xl_xid, 1)),
        }
    }

    fn add_rows(&mut self, record: &WalRecord) -> Option<()> {
        let data = RecordData::of(record).ok()?;
        if let RecordData::StorageTruncate(truncate) = data {
            let is_emptied = truncate.blkno == 0 && record.header.xl_xid.is_normal();
            return is_emptied.then(|| self.add(record, truncate.rlocator, None, None));
        }
        let (file, block) = record.block(0).map(|first| (first.locator, first.block))?;
        let at = |lp| Some(Tid { block, lp });
        match data {
            // A speculative insertion counts only when it is confirmed.
            RecordData::HeapInsert(insert)
                if !insert.flags.contains(HeapInsertFlags::IS_SPECULATIVE) =>
            {
                self.add(record, file, None, at(insert.offnum))
            }
            RecordData::HeapConfirm(confirm) => self.add(record, file, None, at(confirm.offnum)),
            RecordData::HeapMultiInsert(insert) => {
                insert.line_pointers().for_each(|lp| self.add(record, file, None, at(lp)))
            }
            RecordData::HeapDelete(delete) if !delete.flags.contains(HeapDeleteFlags::IS_SUPER) => {
                self.add(record, file, at(delete.offnum), None)
            }
            RecordData::HeapUpdate(update) => {
                let old = Tid {
                    block: record.block(1).map_or(block, |old| old.block),
                    lp: update.old_offnum,
                };
                self.add(record, file, Some(old), at(update.new_offnum))
            }
            _ => {}
        }
        Some(())
    }
}

impl RecordVisitor for LoggedChanges {
    type Batch = Self;

    #[inline]
    fn visit(&mut self, record: &WalRecord) -> ControlFlow<()> {
        use HeapOp::{Confirm, Delete, HotUpdate, Insert, Update};
        if let RecordKind::Heap(Insert | Delete | Update | HotUpdate | Confirm)
        | RecordKind::Heap2(Heap2Op::MultiInsert)
        | RecordKind::Storage(StorageOp::Truncate) = record.record_type.kind
        {
            self.add_rows(record);
        } else if let Some((ending, time)) = Ending::of(record).zip(end_time(record)) {
            let commit = Commit {
                xid: ending.xid,
                lsn: record.start,
                time,
                is_chosen: false,
                change_count: 0,
            };
            let first = self.ended_xids.len();
            self.ended_xids.extend(ending.xids());
            self.events.push(LoggedEvent::End(
                ending.is_commit.then_some(commit),
                first..self.ended_xids.len(),
            ));
        }
        Self::until_full(self.changes.len() * ENTRY_LEN)
    }

    fn take(&mut self) -> Self {
        mem::take(self)
    }
}

/// The changes of one transaction or subtransaction that has not ended.
#[derive(Default)]
struct OpenChanges {
    /// The older changes, each part with the number of the spill that wrote it.
    spilled: Vec<(usize, Range<u64>)>,
    recent: Vec<PackedEntry>,
}

/// The changes of all such transactions.
#[derive(Default)]
struct OpenTransactions {
    by_xid: HashMap<Xid, OpenChanges>,
    recent_count: usize,
    spills: usize,
    spilled: SpillingLog,
}

impl OpenTransactions {
    fn add(&mut self, xid: Xid, changes: &[PackedEntry], max_recent: usize) -> io::Result<()> {
        self.by_xid.entry(xid).or_default().recent.extend(changes);
        self.recent_count += changes.len();
        if self.recent_count > max_recent {
            for open in self.by_xid.values_mut().filter(|open| !open.recent.is_empty()) {
                let place = self.spilled.append(mem::take(&mut open.recent).as_flattened())?;
                open.spilled.push((self.spills, place));
            }
            (self.recent_count, self.spills) = (0, self.spills + 1);
        }
        Ok(())
    }

    /// Removes the changes of a transaction and its subtransactions.
    fn remove(&mut self, xids: &[Xid]) -> OpenChanges {
        let mut parts = xids.iter().filter_map(|xid| self.by_xid.remove(xid));
        let mut all = parts.next().unwrap_or_default();
        for part in parts {
            all.spilled.extend(part.spilled);
            all.recent.extend(part.recent);
        }
        self.recent_count -= all.recent.len();
        all
    }

    /// Appends `commit` to `log`, and then its changes in the order of the WAL.
    fn write(
        &self,
        mut commit: Commit,
        mut changes: OpenChanges,
        log: &mut SpillingLog,
    ) -> io::Result<()> {
        let spilled_len: u64 =
            changes.spilled.iter().map(|(_, place)| place.end - place.start).sum();
        commit.change_count = spilled_len / ENTRY_LEN as u64 + changes.recent.len() as u64;
        log.append(&commit.to_entry())?;
        let mut append = |entries: &mut [PackedEntry]| {
            entries.sort_by_key(|entry| leaf_at::<u64>(entry, 0));
            log.append(entries.as_flattened()).map(drop)
        };
        changes.spilled.sort_by_key(|(spill, _)| *spill);
        for parts in changes.spilled.chunk_by(|a, b| a.0 == b.0) {
            let mut bytes = Vec::new();
            for (_, place) in parts {
                bytes.extend(self.spilled.read(place.clone())?);
            }
            append(bytes.as_chunks_mut().0)?;
        }
        append(&mut changes.recent)
    }
}

/// The commits from the first that the user chose to the last, each followed by its changes.
#[derive(Default)]
pub struct CommitLog {
    log: SpillingLog,
    /// Where the last chosen commit's changes end.
    chosen_len: u64,
    /// The xids that the user named and that did not commit, each with whether it aborted.
    pub uncommitted: Vec<(Xid, bool)>,
}

impl CommitLog {
    /// Reads the WAL of `past`. `period` is the options' `since` and `until`.
    pub fn read(
        past: &WalPast,
        options: &ChangesOptions,
        period: [Option<TimestampTz>; 2],
        progress: &dyn Progress,
    ) -> Result<Self, JobError> {
        let start_lsn = past.end_of_initdb.unwrap_or(past.lsns.start_lsn);
        let range = LsnRange {
            start_lsn,
            end_lsn: options.end.unwrap_or(Lsn(u64::MAX)).min(past.lsns.end_lsn),
        };
        progress.begin("Ordering the changes", past.wal.len_within(range));
        let mut commits = Self {
            uncommitted: options.xids.iter().map(|&xid| (xid, false)).collect(),
            ..Self::default()
        };
        let (mut open, mut coverage) = (OpenTransactions::default(), WalCoverage::default());
        let max_recent = (options.memory / PENDING_SHARE) as usize / ENTRY_LEN;
        let mut add = |LoggedChanges { changes, events, ended_xids }| {
            let mut changes = changes.as_slice();
            events.into_iter().try_for_each(|event| match event {
                LoggedEvent::Changes(xid, count) => open.add(
                    xid,
                    changes.split_off(..count).expect("they were counted"),
                    max_recent,
                ),
                LoggedEvent::End(commit, xids) => {
                    let is_in_range = |commit: Commit| {
                        options.start.is_none_or(|start| commit.lsn >= start)
                            && period[0].is_none_or(|since| commit.time >= since)
                            && period[1].is_none_or(|until| commit.time <= until)
                    };
                    let xids = &ended_xids[xids];
                    let is_named = options.xids.is_empty()
                        || options.xids.iter().any(|xid| xids.contains(xid));
                    let commit = commit.map(|commit| Commit {
                        is_chosen: is_named && is_in_range(commit),
                        ..commit
                    });
                    commits.end(commit, xids, &mut open)
                }
            })
        };
        let flow =
            past.wal.scan(range, &mut coverage, progress, LoggedChanges::default, |scanned| {
                match scanned {
                    Scanned::Batch(batch) => add(batch).map_or_else(
                        |error| ControlFlow::Break(JobError::NoScratch(error)),
                        ControlFlow::Continue,
                    ),
                    Scanned::Gap(gap) => ControlFlow::Break(JobError::Unsuitable {
                        name: gap.path.clone(),
                        cause: "was overwritten during this command".into(),
                        advice:
                            "Copy pg_wal to a safe place at once, and name that copy with --wal."
                                .into(),
                    }),
                }
            });
        progress.check_cancelled()?;
        flow.break_value().map_or(Ok(commits), Err)
    }

    /// Ends `xids` with a commit, or else with an abort.
    fn end(
        &mut self,
        commit: Option<Commit>,
        xids: &[Xid],
        open: &mut OpenTransactions,
    ) -> io::Result<()> {
        let changes = open.remove(xids);
        self.uncommitted.retain_mut(|(xid, has_aborted)| {
            *has_aborted |= xids.contains(xid);
            !(commit.is_some() && xids.contains(xid))
        });
        let Some(commit) = commit.filter(|commit| commit.is_chosen || self.chosen_len > 0) else {
            return Ok(());
        };
        open.write(commit, changes, &mut self.log)?;
        self.chosen_len = if commit.is_chosen { self.log.len() } else { self.chosen_len };
        Ok(())
    }

    /// The bytes that [`Self::reader`] goes through.
    pub fn len(&self) -> u64 {
        self.chosen_len
    }

    /// A reader from the first commit on.
    pub fn reader<'a>(&'a self, progress: &'a dyn Progress) -> CommitReader<'a> {
        CommitReader { commits: self, progress, buffer: Vec::new(), position: 0, read_to: 0 }
    }
}

/// Reads a [`CommitLog`] in order.
pub struct CommitReader<'a> {
    commits: &'a CommitLog,
    progress: &'a dyn Progress,
    buffer: Vec<u8>,
    position: usize,
    read_to: u64,
}

impl CommitReader<'_> {
    #[inline]
    fn next_entry(&mut self) -> Result<Option<&PackedEntry>, JobError> {
        if self.position == self.buffer.len() {
            self.progress.advance(self.buffer.len() as u64);
            self.progress.check_cancelled()?;
            let end =
                self.commits.chosen_len.min(self.read_to + ENTRIES_AT_A_TIME * ENTRY_LEN as u64);
            self.buffer = self.commits.log.read(self.read_to..end).map_err(JobError::NoScratch)?;
            (self.position, self.read_to) = (0, end);
        }
        let entry = self.buffer[self.position..].first_chunk();
        self.position += entry.map_or(0, |_| ENTRY_LEN);
        Ok(entry)
    }

    /// The next commit. All the changes of the commit before must have been read.
    pub fn next_commit(&mut self) -> Result<Option<Commit>, JobError> {
        Ok(self.next_entry()?.map(Commit::of_entry))
    }

    /// The next of the commit's `change_count` changes.
    #[inline]
    pub fn next_change(&mut self) -> Result<TupleChange, JobError> {
        Ok(TupleChange::of_entry(self.next_entry()?.expect("a commit counts its changes")))
    }
}
