//! What a cluster's remaining WAL tells of its past. It is used when the other files cannot tell.

use std::{convert::Infallible, mem, ops::ControlFlow};

use foldhash::{HashMap, HashSet};

use super::{Outcomes, changes::changes_rows, outcomes::XidSet};
use crate::{
    base::types::{BlockNumber, Fork, Locator, Lsn, Oid, Snapshot, Xid, XidStatus},
    datadir::Trust,
    format::{
        page::HEADER_LEN,
        wal::{
            data::{RecordData, prune::removal_horizon, transaction::Ending},
            kind::{RecordKind, StandbyOp, XlogOp},
            record::{BlockRef, WalRecord},
        },
    },
    wal::{RecordVisitor, Scanned, Wal, WalCoverage},
};

/// Transaction outcomes and changes to files, from one pass over all the WAL.
#[derive(Default)]
pub struct WalHistory {
    outcomes: Outcomes,
    /// `nextXid` of the last shutdown checkpoint, which a server also writes after crash recovery.
    first_xid_since_start: Option<Xid>,
    tail: UnbrokenWal,
}

/// What is known from the last part of the WAL, which runs to the end without a gap. It is
/// forgotten at each gap, because these facts need every later record.
#[derive(Default)]
struct UnbrokenWal {
    /// The transactions that wrote a record.
    writers: XidSet,
    /// Any snapshot whose xmin is this or later was taken within this part of the WAL.
    earliest_xmin: Option<Xid>,
    files: HashMap<Locator, FileHistory>,
    /// The databases that were created. Their files are unrelated to earlier files of the same
    /// names.
    new_databases: Vec<Oid>,
}

/// What the WAL did to the main fork of one relation file.
#[derive(Default)]
pub struct FileHistory {
    /// The blocks that have had rows since they were last cut off, as a bitmap in words of 64
    /// blocks.
    written: HashMap<u32, u64>,
    /// The blocks that zheap's TPD records touch. A TPD page is zeroed when it is freed.
    tpd_blocks: HashSet<BlockNumber>,
    /// The fewest blocks that any truncation kept.
    kept: Option<BlockNumber>,
    is_created: bool,
    /// The newest xid whose deleted or updated rows were pruned.
    newest_removed: Option<Xid>,
}

impl FileHistory {
    /// The blocks whose rows a record changed, except for TPD pages, in no particular order.
    pub fn written_blocks(&self) -> impl Iterator<Item = BlockNumber> {
        let all = self.written.iter().flat_map(|(&word, &bits)| {
            (0..u64::BITS).filter(move |bit| bits >> bit & 1 == 1).map(move |bit| word * 64 + bit)
        });
        all.filter(|block| !self.tpd_blocks.contains(block))
    }

    /// Whether a record changed the block's rows, and no later truncation removed the block.
    pub fn was_written(&self, block: BlockNumber) -> bool {
        self.written.get(&(block / 64)).is_some_and(|bits| bits >> (block % 64) & 1 == 1)
    }

    /// Whether the WAL reaches back to the file's creation, and puts no row in it.
    pub fn was_always_empty(&self) -> bool {
        self.is_created && self.kept.is_none() && self.written.is_empty()
    }

    fn truncate(&mut self, kept: BlockNumber) {
        self.kept = Some(self.kept.map_or(kept, |least| least.min(kept)));
        self.written.retain(|&word, _| word <= kept / 64);
        self.written.entry(kept / 64).and_modify(|bits| *bits &= (1 << (kept % 64)) - 1);
    }

    fn merge(&mut self, later: Self) {
        if later.is_created {
            return *self = later;
        }
        later.kept.into_iter().for_each(|kept| self.truncate(kept));
        later
            .written
            .into_iter()
            .for_each(|(nth, bits)| *self.written.entry(nth).or_default() |= bits);
        self.tpd_blocks.extend(later.tpd_blocks);
        self.newest_removed = combine(self.newest_removed, later.newest_removed, Xid::newer);
    }
}

fn combine(a: Option<Xid>, b: Option<Xid>, choose: fn(Xid, Xid) -> Xid) -> Option<Xid> {
    a.into_iter().chain(b).reduce(choose)
}

impl WalHistory {
    /// Scans all of `wal`, or the part before the moment that `--at` names.
    pub(super) fn read(wal: &Wal) -> Self {
        // If the cluster was shut down, records after its last checkpoint are not its own history.
        let last = wal.control.as_ref().filter(|_| wal.trust.is_some_and(Trust::is_shut_down));
        let last = last.map_or(Lsn(u64::MAX), |control| control.check_point);
        let target = wal.trust.filter(|trust| trust.is_in_past()).and_then(Trust::redo);
        let last = target.map_or(last, |target| Lsn(target.0 - 1));
        let (mut all, mut coverage) = (Self::default(), WalCoverage::default());
        let reader = || HistoryReader { batch: Self::default(), last };
        let ControlFlow::Continue(()) =
            wal.scan::<_, Infallible>(wal.extent(), &mut coverage, &(), reader, |scanned| {
                match scanned {
                    Scanned::Batch(later) => all.merge(later),
                    Scanned::Gap(_) => all.tail = UnbrokenWal::default(),
                }
                ControlFlow::Continue(())
            });
        coverage.report(wal, wal.extent(), true);
        let reaches_end = coverage.extent.is_some_and(|extent| {
            wal.control.is_some() && coverage.gap_ends.iter().all(|&end| end < extent.end_lsn)
        });
        if reaches_end { all } else { Self { tail: UnbrokenWal::default(), ..all } }
    }

    fn merge(&mut self, later: Self) {
        self.outcomes.merge(later.outcomes);
        self.first_xid_since_start = later.first_xid_since_start.or(self.first_xid_since_start);
        let (tail, later) = (&mut self.tail, later.tail);
        tail.writers.merge(later.writers);
        tail.earliest_xmin = combine(tail.earliest_xmin, later.earliest_xmin, Xid::older);
        later.new_databases.into_iter().for_each(|database| tail.forget(database));
        for (locator, file) in later.files {
            tail.files.entry(locator).or_default().merge(file);
        }
    }

    fn add_main_data(&mut self, record: &WalRecord) {
        let tail = &mut self.tail;
        match RecordData::of(record) {
            Ok(RecordData::StorageCreate(create)) => {
                let created = FileHistory { is_created: true, ..FileHistory::default() };
                tail.files.insert(create.rlocator, created);
            }
            Ok(RecordData::StorageTruncate(truncate)) => {
                tail.files.entry(truncate.rlocator).or_default().truncate(truncate.blkno)
            }
            Ok(RecordData::DatabaseFileCopy(create)) => tail.add_database(create.db_id),
            Ok(RecordData::DatabaseWalLog(create)) => tail.add_database(create.db_id),
            Ok(RecordData::Checkpoint(shutdown)) => {
                tail.note_xmin(*self.first_xid_since_start.insert(shutdown.next_xid.xid()))
            }
            Ok(RecordData::RunningXacts(running)) => tail.note_xmin(running.next_xid),
            _ => {}
        }
    }

    /// How the transaction ended, if its commit or abort record is in the WAL.
    pub fn outcome_of(&self, xid: Xid) -> Option<XidStatus> {
        self.outcomes.of(xid).filter(|&status| status != XidStatus::Prepared)
    }

    /// The transactions and subtransactions whose commit record is in the WAL.
    pub fn committed(&self) -> &XidSet {
        &self.outcomes.committed
    }

    /// Whether the transaction's commit, if it had one, would have to be in this WAL.
    pub fn would_have_commit_of(&self, xid: Xid) -> bool {
        self.tail.writers.contains(xid)
    }

    /// Whether the server has been started again since the transaction began.
    pub fn has_restart_after(&self, xid: Xid) -> bool {
        self.first_xid_since_start.is_some_and(|first| xid.precedes(first))
    }

    /// What the WAL since its last gap did to a file. `None` if nothing of interest.
    pub fn file(&self, locator: Locator) -> Option<&FileHistory> {
        self.tail.files.get(&locator)
    }

    /// Whether pruning has removed a version that `snapshot` may have seen. `None` if the WAL does
    /// not go back far enough to tell.
    pub fn has_pruned(&self, locator: Locator, snapshot: &Snapshot) -> Option<bool> {
        let file = self.file(locator);
        let removed = file.and_then(|file| file.newest_removed);
        let has_pruned = removed.is_some_and(|xid| !xid.precedes(snapshot.xmin));
        let is_covered = file.is_some_and(|file| file.is_created)
            || self.tail.earliest_xmin.is_some_and(|xmin| !snapshot.xmin.precedes(xmin));
        (has_pruned || is_covered).then_some(has_pruned)
    }
}

impl UnbrokenWal {
    fn add_database(&mut self, database: Oid) {
        self.forget(database);
        self.new_databases.push(database);
    }

    fn forget(&mut self, database: Oid) {
        self.files.retain(|locator, _| locator.reldatabase != database);
    }

    fn note_xmin(&mut self, xmin: Xid) {
        self.earliest_xmin = combine(self.earliest_xmin, Some(xmin), Xid::older);
    }

    fn add_blocks(&mut self, record: &WalRecord) {
        let is_of_table = |block: &&BlockRef| block.fork == Fork::Main && !block.locator.is_undo();
        let removed = removal_horizon(record);
        for block in record.blocks().iter().filter(is_of_table) {
            // Copying a file logs its empty pages too. Their hole starts right after the header.
            let has_rows = changes_rows(record)
                && (record.record_type.kind != RecordKind::Xlog(XlogOp::Fpi)
                    || block
                        .image
                        .is_some_and(|image| usize::from(image.hole_offset) > HEADER_LEN));
            if has_rows {
                let file = self.files.entry(block.locator).or_default();
                *file.written.entry(block.block / 64).or_default() |= 1 << (block.block % 64);
            } else if let RecordKind::Tpd(_) = record.record_type.kind {
                self.files.entry(block.locator).or_default().tpd_blocks.insert(block.block);
            } else if removed.is_some() {
                let file = self.files.entry(block.locator).or_default();
                file.newest_removed = combine(file.newest_removed, removed, Xid::newer);
            }
        }
    }
}

struct HistoryReader {
    batch: WalHistory,
    /// Records that start after this LSN are ignored.
    last: Lsn,
}

impl RecordVisitor for HistoryReader {
    type Batch = WalHistory;

    fn visit(&mut self, record: &WalRecord) -> ControlFlow<()> {
        if record.start > self.last {
            return ControlFlow::Continue(());
        }
        let WalHistory { outcomes, tail, .. } = &mut self.batch;
        tail.writers.extend(record.header.xl_xid.valid().into_iter());
        tail.add_blocks(record);
        match record.record_type.kind {
            RecordKind::Storage(_)
            | RecordKind::Database(_)
            | RecordKind::Xlog(XlogOp::CheckpointShutdown)
            | RecordKind::Standby(StandbyOp::RunningXacts) => self.batch.add_main_data(record),
            _ => {
                if let Some(ending) = Ending::of(record) {
                    tail.note_xmin(Xid(ending.xid.0.wrapping_add(1)));
                    outcomes.add_ending(&ending);
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn take(&mut self) -> WalHistory {
        mem::take(&mut self.batch)
    }
}
