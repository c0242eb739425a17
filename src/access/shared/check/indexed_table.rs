//! A table as its indexes see it, and what their entries show to be wrong with either.

use std::{collections::BTreeMap, mem, ops::Range, sync::Mutex};

use super::{
    checked_index::CheckedIndex,
    fingerprints::{Imbalance, RowFingerprints, Sum},
    inquiry::{Inquiry, Outcome, Suspect, is_logged},
    recent_changes::RecentChanges,
};
use crate::{
    access::shared::space::{LiveRows, RowCursor, RowSet, Store},
    base::{
        finding::{Defect, Finding, defect},
        types::{BlockNumber, Count, OffsetNumber, Tid},
    },
    cluster::{Faults, ForkFiles, MapCursor},
    format::vm,
    recovery::ChangesSinceCheckpoint,
};

/// The entries that point where the table has no page.
#[derive(Default)]
struct Losses {
    /// A bit for each of 64 pages of zeros.
    zeroed: BTreeMap<u32, u64>,
    /// How many point beyond its end, and the nearest and the farthest block.
    beyond: Option<(u64, BlockNumber, BlockNumber)>,
}

impl Losses {
    fn add_zeroed(&mut self, block: BlockNumber) {
        *self.zeroed.entry(block / u64::BITS).or_default() |= 1 << (block % u64::BITS);
    }

    fn add_beyond(&mut self, block: BlockNumber) {
        let (count, nearest, farthest) = self.beyond.unwrap_or((0, block, block));
        self.beyond = Some((count + 1, nearest.min(block), farthest.max(block)));
    }

    fn has_zeroed(&self, block: BlockNumber) -> bool {
        self.zeroed
            .get(&(block / u64::BITS))
            .is_some_and(|bits| bits >> (block % u64::BITS) & 1 == 1)
    }
}

/// What a table's scan leaves for the check of its indexes.
#[derive(Default)]
pub struct IndexedRows {
    /// Where an entry may point.
    pub targets: LiveRows,
    /// Where an entry must point.
    pub required: LiveRows,
    /// The last page that is older than the redo point. No truncation since has reached below it.
    pub last_old_block: Option<BlockNumber>,
}

impl IndexedRows {
    /// Adds those of the next run of blocks.
    pub fn append(&mut self, later: Self) {
        self.targets.append(later.targets);
        self.required.append(later.required);
        self.last_old_block = later.last_old_block.or(self.last_old_block);
    }
}

pub struct IndexedTable<'a> {
    fork: &'a ForkFiles<'a>,
    store: &'a Store,
    targets: LiveRows,
    required: LiveRows,
    zeroed: Vec<Range<BlockNumber>>,
    last_old_block: Option<BlockNumber>,
    losses: Mutex<Losses>,
}

impl<'a> IndexedTable<'a> {
    pub fn new(
        fork: &'a ForkFiles<'a>,
        rows: IndexedRows,
        zeroed: &[Range<BlockNumber>],
        store: &'a Store,
    ) -> Self {
        Self {
            fork,
            store,
            targets: rows.targets,
            required: rows.required,
            zeroed: zeroed.into(),
            last_old_block: rows.last_old_block,
            losses: Mutex::default(),
        }
    }

    pub fn probe(&'a self, index: &'a CheckedIndex<'a>) -> Probe<'a> {
        Probe {
            table: self,
            ledger: index.ledger.as_ref(),
            targets: self.targets.cursor(self.store, &RowSet::ANY),
            required: self.required.cursor(self.store, &RowSet::NONE),
            pending: (0, Sum::default()),
        }
    }

    fn is_zeroed(&self, block: BlockNumber) -> bool {
        let run = self.zeroed.get(self.zeroed.partition_point(|run| run.end <= block));
        run.is_some_and(|run| run.contains(&block))
    }

    /// Zeros at the end are what a bulk load leaves.
    pub fn may_have_lost_pages(&self) -> bool {
        let end = self.fork.block_count();
        self.zeroed.first().is_some_and(|run| run.end < end)
            || self.fork.relation.statistics.relpages > end
    }

    /// Adds a finding for the rows that an index lacks, or says why that cannot be told.
    pub fn compare(
        &self,
        index: &CheckedIndex,
        ledger: &RowFingerprints,
        outcome: &mut Outcome,
    ) -> Option<&'static str> {
        if self.store.has_failed() {
            return Some("a file in $TMPDIR failed");
        }
        // Only a difference is worth reading the WAL for.
        ledger.imbalances().next()?;
        let storage = &self.fork.relation.storage;
        let judge = |wal: Option<&ChangesSinceCheckpoint>| {
            // A split keeps a btree's leaves linked, so no entry can slip between pages that agree.
            // In a directory in use, it can between two reads.
            let is_traceable = index.entries.has_linked_splits
                && !storage.trust.is_being_written()
                && wal.is_some_and(ChangesSinceCheckpoint::is_complete);
            let is_replaced = wal.is_some_and(|wal| wal.has_replaced(index.fork.relation));
            let is_steady =
                outcome.skipped == 0 && !is_replaced && (outcome.recent == 0 || is_traceable);
            let is_unchanged = |(blocks, _): &(Range<BlockNumber>, _)| {
                is_steady && !blocks.clone().any(|block| is_logged((self.fork, block), wal))
            };
            let gravest = |worst: Option<Finding>, (blocks, imbalance)| {
                let next = self.describe(index, blocks, imbalance);
                Some(match worst {
                    Some(first) if first.code == next.code => first.followed_by(next),
                    // An entry that points at the wrong row is missing in one place and repeated in another.
                    Some(first) if first.code < next.code => first,
                    _ => next,
                })
            };
            ledger.imbalances().filter(is_unchanged).fold(None, gravest)
        };
        let finding =
            if storage.trust.may_yet_change() { index.flux.with_wal(judge) } else { judge(None) };
        let obstacle = finding
            .is_none()
            .then_some("some rows and entries differ, but they were being changed");
        outcome.findings.extend(finding);
        obstacle
    }

    /// Its place is in the table.
    fn describe(
        &self,
        index: &CheckedIndex,
        blocks: Range<BlockNumber>,
        imbalance: Imbalance,
    ) -> Finding {
        let name = index.fork.relation.label();
        let (defect, count, lp) = match imbalance {
            Imbalance::Missing(count, lp) => {
                (defect!(IndexEntryMissing, "a live row here has no entry in {name}"), count, lp)
            }
            Imbalance::Repeated(count) => {
                (defect!(IndexEntryRepeated, "a row here has two entries in {name}"), count, None)
            }
            Imbalance::WrongKey => (
                defect!(IndexKeyWrong, "a row here has other values than its entry in {name}"),
                1,
                None,
            ),
        };
        let last_block = (blocks.len() > 1).then(|| blocks.end - 1);
        Finding {
            count: Some(count.into()),
            lp,
            last_block,
            ..Faults::new(self.fork).place(blocks.start, defect)
        }
    }

    /// The pages that its indexes or its visibility map know of, and that are zeros or not there.
    pub fn lost_pages(&self, map: Option<&ForkFiles>, flux: &RecentChanges) -> Outcome {
        let (losses, end) =
            (self.losses.lock().expect("no holder panics"), self.fork.block_count());
        let mut inquiry = Inquiry::new(self.fork, flux, None);
        let mut bits = MapCursor::quiet(map);
        // VACUUM cuts a tail off the file at once, and what pointed there reaches the disk later.
        let suspect = |block: BlockNumber, defect: Defect| {
            Suspect::new(block, defect)
                .needing_wal(self.last_old_block.is_none_or(|last| block > last))
        };
        let by_map = |block, cause| {
            let defect = defect!(PageLost, "{cause}, and the visibility map has it as all-visible");
            Suspect { other: map.map(|map| (map, vm::locate(block).0)), ..suspect(block, defect) }
        };
        for block in self.zeroed.iter().cloned().flatten() {
            if losses.has_zeroed(block) {
                inquiry.raise(suspect(
                    block,
                    defect!(PageLost, "the page is all zeros, and an index points at rows on it"),
                ));
            } else if bits.visibility(block).all_visible {
                inquiry.raise(by_map(block, "the page is all zeros"));
            }
        }
        let is_known = self.fork.is_surely_whole() && !self.fork.ends_inside_block();
        match losses.beyond.filter(|_| is_known) {
            Some((count, _, farthest)) => {
                let entries = Count(count, "time");
                let defect = defect!(
                    PageLost,
                    "the file ends before this block, and its indexes point beyond {entries}, as far as block {farthest}"
                );
                inquiry.raise(suspect(end, defect));
            }
            None if is_known && bits.visibility(end).all_visible => {
                inquiry.raise(by_map(end, "the file ends before this block"))
            }
            None => {}
        }
        inquiry.finish()
    }
}

/// One thread's way from an index's entries to their table.
pub struct Probe<'a> {
    table: &'a IndexedTable<'a>,
    ledger: Option<&'a RowFingerprints>,
    targets: RowCursor<'a>,
    required: RowCursor<'a>,
    /// Neighbouring entries often point into the same block.
    pending: (BlockNumber, Sum),
}

impl<'a> Probe<'a> {
    /// `lp` is the entry's own, and `key` a digest of its values.
    #[inline(always)]
    pub fn entry(
        &mut self,
        tid: Tid,
        (lp, is_killed): (OffsetNumber, bool),
        key: Option<u64>,
        inquiry: &mut Inquiry<'a>,
    ) {
        if self.required.is_alive(tid) {
            // Scans pass over it. Killing moves no LSN, so only after a shutdown is that surely wrong.
            if is_killed && !self.table.fork.relation.trust().may_yet_change() {
                return;
            }
            if self.pending.0 != tid.block {
                self.flush();
                self.pending.0 = tid.block;
            }
            self.pending.1.add(tid, key);
        } else if !self.targets.is_alive(tid) {
            self.dangles(tid, lp, inquiry);
        }
    }

    #[inline(always)]
    pub fn flush(&mut self) {
        let sum = mem::take(&mut self.pending.1).negated();
        self.ledger.into_iter().for_each(|ledger| ledger.add(self.pending.0, sum));
    }

    #[cold]
    fn dangles(&self, tid: Tid, lp: OffsetNumber, inquiry: &mut Inquiry<'a>) {
        let (table, relation) = (self.table, self.table.fork.relation);
        let end = table.fork.block_count();
        // A file can lose a whole segment, but one wild pointer is the index's fault.
        let reach =
            end.max(relation.statistics.relpages).saturating_add(relation.storage.segment_blocks);
        let losses = || table.losses.lock().expect("no holder panics");
        let problem = match tid.block {
            _ if table.store.has_failed() => return,
            _ if inquiry.is_recent => return inquiry.skip(inquiry.block),
            block if (end..reach).contains(&block) => return losses().add_beyond(block),
            block if table.is_zeroed(block) => return losses().add_zeroed(block),
            block if block >= end => "far beyond the end of",
            _ => "where no row starts in",
        };
        let defect =
            defect!(IndexEntryDangling, "it points at {tid}, {problem} {}", relation.label());
        inquiry.raise(Suspect::new(inquiry.block, defect).at(lp).against(table.fork, tid.block));
    }
}
