//! Which pages the WAL has changed since the redo point. On disk they may be old, new or torn.

use std::{mem, ops::ControlFlow};

use foldhash::{HashMap, HashSet};

use super::Outcomes;
use crate::{
    base::{
        finding::Finding,
        progress::Progress,
        types::{BlockNumber, DatabaseKey, Fork, Locator, Lsn, LsnRange, Oid, Xid},
    },
    datadir::{DataDirectory, JobError, Trust},
    format::wal::{
        data::{RecordData, transaction::Ending},
        kind::{
            ClogOp, Heap2Op, HeapOp, MultiXactOp, RecordKind, StandbyOp, TransactionOp, XlogOp,
            Zheap2Op, ZheapOp,
        },
        record::WalRecord,
    },
    wal::{RecordVisitor, Wal},
};

/// Whether a record can change which rows a page has. Locks, hint bits, pruning, freezing and
/// the statistics that VACUUM writes in place cannot.
pub(super) fn changes_rows(record: &WalRecord) -> bool {
    matches!(
        record.record_type.kind,
        RecordKind::Heap(
            HeapOp::Insert | HeapOp::Delete | HeapOp::Update | HeapOp::HotUpdate | HeapOp::Confirm
        ) | RecordKind::Heap2(Heap2Op::MultiInsert)
            | RecordKind::Xlog(XlogOp::Fpi)
            | RecordKind::Sequence(_)
            | RecordKind::Zheap(
                ZheapOp::Insert | ZheapOp::Delete | ZheapOp::Update | ZheapOp::MultiInsert
            )
            | RecordKind::Zheap2(Zheap2Op::Confirm)
    )
}

/// For each block of a main fork, where the last record that changed its rows ends.
pub type RowChanges = HashMap<BlockNumber, Lsn>;

/// What a part of the WAL changed. Each thread fills one, and they are merged in order.
#[derive(Default)]
struct ChangeSet {
    /// By file, fork and group of 64 blocks: a bit for each block that changed.
    blocks: HashMap<(Locator, u8, u32), u64>,
    /// The files that occur in `blocks`.
    files: HashSet<Locator>,
    /// `None` unless the command asked for rows to be tracked.
    rows: Option<HashMap<Locator, RowChanges>>,
    /// For each truncated file, the first block that was cut off. It is 0 if the file was created
    /// or dropped.
    truncations: HashMap<Locator, BlockNumber>,
    /// The databases that were created or dropped.
    databases: HashSet<Oid>,
    /// The relations that had an ACCESS EXCLUSIVE lock, as for nearly any change of definition.
    locked: HashSet<DatabaseKey>,
    outcomes: Outcomes,
    oldest_xid: Option<Xid>,
    ends_backup: bool,
    truncates_logs: bool,
}

impl ChangeSet {
    fn new(tracks_rows: bool) -> Self {
        Self { rows: tracks_rows.then(HashMap::default), ..Self::default() }
    }

    fn note_truncation(&mut self, file: Locator, first: BlockNumber) {
        self.truncations
            .entry(file)
            .and_modify(|earlier| *earlier = first.min(*earlier))
            .or_insert(first);
    }

    fn note_xid(&mut self, xid: Xid) {
        if xid.is_normal() {
            self.oldest_xid = Some(self.oldest_xid.map_or(xid, |oldest| oldest.older(xid)));
        }
    }

    fn add_main_data(&mut self, record: &WalRecord) {
        match RecordData::of(record) {
            Ok(RecordData::StorageCreate(create)) => self.note_truncation(create.rlocator, 0),
            Ok(RecordData::StorageTruncate(truncate)) => {
                self.note_truncation(truncate.rlocator, truncate.blkno)
            }
            Ok(RecordData::DatabaseFileCopy(create)) => self.databases.extend([create.db_id]),
            Ok(RecordData::DatabaseWalLog(create)) => self.databases.extend([create.db_id]),
            Ok(RecordData::DatabaseDrop(drop)) => self.databases.extend([drop.db_id]),
            Ok(RecordData::StandbyLocks(list)) => {
                self.locked.extend(list.locks.iter().map(|lock| (lock.db, lock.rel)))
            }
            Ok(RecordData::Prepare(prepare)) => self
                .outcomes
                .prepared
                .extend(prepare.header.subxacts.iter().chain([prepare.header.xid])),
            _ => {}
        }
    }

    fn merge(&mut self, later: Self) {
        for (key, bits) in later.blocks {
            *self.blocks.entry(key).or_default() |= bits;
            self.files.insert(key.0);
        }
        for (file, blocks) in later.rows.into_iter().flatten() {
            self.rows.get_or_insert_default().entry(file).or_default().extend(blocks);
        }
        self.locked.extend(later.locked);
        self.outcomes.merge(later.outcomes);
        self.truncates_logs |= later.truncates_logs;
        later.truncations.into_iter().for_each(|(key, first)| self.note_truncation(key, first));
        self.databases.extend(later.databases);
        later.oldest_xid.into_iter().for_each(|xid| self.note_xid(xid));
        self.ends_backup |= later.ends_backup;
    }
}

impl RecordVisitor for ChangeSet {
    type Batch = Self;

    fn visit(&mut self, record: &WalRecord) -> ControlFlow<()> {
        self.note_xid(record.header.xl_xid);
        for page in record.blocks() {
            let key = (page.locator, page.fork as u8, page.block / u64::BITS);
            *self.blocks.entry(key).or_default() |= 1 << (page.block % u64::BITS);
            if let Some(rows) = &mut self.rows
                && page.fork == Fork::Main
                && changes_rows(record)
            {
                rows.entry(page.locator).or_default().insert(page.block, record.end);
            }
        }
        match record.record_type.kind {
            RecordKind::Storage(_)
            | RecordKind::Database(_)
            | RecordKind::Standby(StandbyOp::Lock)
            | RecordKind::Transaction(TransactionOp::Prepare) => self.add_main_data(record),
            RecordKind::Xlog(XlogOp::BackupEnd) => self.ends_backup = true,
            RecordKind::Clog(ClogOp::Truncate) | RecordKind::MultiXact(MultiXactOp::TruncateId) => {
                self.truncates_logs = true
            }
            _ => {
                if let Some(ending) = Ending::of(record) {
                    self.note_xid(ending.xid);
                    self.outcomes.add_ending(&ending);
                    ending.dropped.iter().for_each(|locator| self.note_truncation(locator, 0));
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn take(&mut self) -> Self {
        mem::replace(self, Self::new(self.rows.is_some()))
    }
}

/// What the WAL that recovery would replay has changed.
pub struct ChangesSinceCheckpoint {
    wal: Wal,
    redo: Lsn,
    /// Where the next read starts. `None` before the first.
    read_to: Option<Lsn>,
    changed: ChangeSet,
    is_unbroken: bool,
    /// If so, `redo` is the end of the replay, and there need not be a later record.
    is_replayed: bool,
    needs_backup_end: bool,
    /// What is wrong with this WAL.
    pub findings: Vec<Finding>,
}

impl ChangesSinceCheckpoint {
    /// Reads nothing yet. Fails if the redo point is unknown.
    pub(super) fn new(
        wal: Wal,
        directory: &DataDirectory,
        tracks_rows: bool,
    ) -> Result<Self, JobError> {
        let cause = "pg_control is missing or damaged, so the redo point is unknown";
        let path = wal.path_of(wal.extent().start_lsn);
        let redo = directory.trust.redo().ok_or(JobError::NoWal { path, cause })?;
        let is_replayed = directory.trust.is_replayed();
        let is_read = is_replayed && !directory.trust.is_rewound();
        Ok(Self {
            redo,
            wal,
            read_to: is_read.then_some(redo),
            is_replayed,
            changed: ChangeSet::new(tracks_rows),
            is_unbroken: true,
            needs_backup_end: directory.needs_backup_end(),
            findings: Vec::new(),
        })
    }

    /// Reads the WAL on the first call. If a server is running, later calls read what it has added.
    /// A server logs a change before it writes the page, so afterwards every change seen in the
    /// files so far is explained.
    pub(super) fn catch_up(&mut self, progress: &dyn Progress) {
        if self.read_to.is_some() && !self.wal.trust.is_some_and(Trust::is_being_written) {
            return;
        }
        let end_lsn = self.end();
        let range = LsnRange { start_lsn: self.read_to.unwrap_or(self.redo), end_lsn };
        progress.begin("Reading the WAL", self.wal.len_within(range));
        let tracks_rows = self.changed.rows.is_some();
        let reader = || ChangeSet::new(tracks_rows);
        let mut coverage =
            self.wal.fold(range, progress, reader, |batch| self.changed.merge(batch));
        coverage.report(&self.wal, range, true);
        self.findings.extend(self.wal.journal.take_findings());
        self.is_unbroken &= coverage.is_unbroken();
        let end = coverage.extent.map_or(range.start_lsn, |extent| extent.end_lsn);
        self.read_to = Some(coverage.hole.unwrap_or(end));
    }

    /// Where the WAL's files end now.
    fn end(&mut self) -> Lsn {
        if self.wal.trust.is_some_and(Trust::is_being_written) {
            self.wal.refresh().ok();
        }
        self.wal.end_of_files()
    }

    /// Whether all the WAL that recovery would replay has been read.
    pub fn is_complete(&self) -> bool {
        self.findings.is_empty()
            && self.is_unbroken
            && self.read_to.is_some_and(|end| end > self.redo || self.is_replayed)
            && (self.changed.ends_backup || !self.needs_backup_end)
    }

    /// The oldest transaction that has written WAL since the redo point.
    pub fn oldest_xid(&self) -> Option<Xid> {
        self.changed.oldest_xid
    }

    /// Moves out the transaction outcomes that have been read so far.
    pub(super) fn take_outcomes(&mut self) -> Outcomes {
        Outcomes { is_complete: self.is_complete(), ..mem::take(&mut self.changed.outcomes) }
    }

    /// Whether old segments of `pg_xact` or `pg_multixact` were removed.
    pub fn truncates_logs(&self) -> bool {
        self.changed.truncates_logs
    }

    /// Whether the database was created or dropped.
    pub fn has_replaced_database(&self, database: Oid) -> bool {
        self.changed.databases.contains(&database)
    }

    /// Whether the file was created, emptied or dropped.
    pub fn has_replaced_file(&self, file: Locator) -> bool {
        self.changed.truncations.get(&file) == Some(&0)
            || self.has_replaced_database(file.reldatabase)
    }

    /// Whether any record changes, creates, truncates or drops the file.
    pub fn has_touched_file(&self, file: Locator) -> bool {
        let ChangeSet { files, truncations, .. } = &self.changed;
        self.has_replaced_file(file) || files.contains(&file) || truncations.contains_key(&file)
    }

    /// Whether a record changes the block, or cuts it off.
    pub fn has_changed_block(&self, file: Locator, fork: Fork, block: BlockNumber) -> bool {
        let ChangeSet { blocks, truncations, .. } = &self.changed;
        let bits = blocks.get(&(file, fork as u8, block / u64::BITS)).unwrap_or(&0);
        bits >> (block % u64::BITS) & 1 == 1
            || truncations.get(&file).is_some_and(|&first| block >= first || fork != Fork::Main)
            || self.has_replaced_database(file.reldatabase)
    }

    /// Whether the relation had an ACCESS EXCLUSIVE lock. `wal_level = minimal` logs no locks.
    pub fn has_locked_relation(&self, relation: DatabaseKey) -> bool {
        self.changed.locked.contains(&relation)
    }

    /// For each block of the file whose rows changed, where the last such record ends.
    pub fn row_changes(&self, file: Locator) -> Option<&RowChanges> {
        self.changed.rows.as_ref().expect("the command asked for rows to be tracked").get(&file)
    }
}
