//! Compares the entries of an index with the rows of its table. A difference can show damage in
//! either.

use std::{hint, mem, ops::Range, sync::Mutex};

use foldhash::HashMap;

use super::{
    checked_index::CheckedIndex,
    fingerprints::{FingerprintAdder, FingerprintSum, Imbalance, RowFingerprints},
    fork_result::ForkCheckResult,
    recent_changes::RecentChanges,
    reporter::CheckReporter,
    seen_rows::SeenRows,
    suspect::{Suspect, is_changed_in_wal},
};
use crate::{
    access::shared::space::{LiveRows, RowBitStore, RowCursor, RowSet},
    base::{
        finding::{Defect, Finding, defect},
        types::{BlockNumber, Count, OffsetNumber, Tid},
    },
    cluster::{Faults, ForkFiles, MapCursor},
    format::vm,
    recovery::ChangesSinceCheckpoint,
};

/// The index entries that point to a block where the table has no page.
#[derive(Default)]
struct EntriesWithoutPage {
    /// The all-zero pages that entries point to, as a bitmap in words of 64 blocks.
    zeroed: HashMap<u32, u64>,
    /// How many entries point beyond the table's end, and the lowest and highest of their blocks.
    beyond: Option<(u64, BlockNumber, BlockNumber)>,
}

impl EntriesWithoutPage {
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

/// What the scan of a table records for the check of its indexes.
#[derive(Default)]
pub struct IndexedRows {
    /// Where an entry may point.
    pub allowed: LiveRows,
    /// Where an entry must point.
    pub required: LiveRows,
    /// The last page whose LSN is before the redo point.
    pub last_old_block: Option<BlockNumber>,
}

impl IndexedRows {
    /// Adds the rows of the blocks that follow.
    pub fn append(&mut self, later: Self) {
        self.allowed.append(later.allowed);
        self.required.append(later.required);
        self.last_old_block = later.last_old_block.or(self.last_old_block);
    }
}

/// A table after its scan, as the checks of its indexes need it.
pub struct IndexedTable<'a> {
    pub fork: &'a ForkFiles<'a>,
    store: &'a RowBitStore,
    allowed: LiveRows,
    required: LiveRows,
    zeroed: Vec<Range<BlockNumber>>,
    /// No truncation since the redo point has cut the table below this block.
    last_old_block: Option<BlockNumber>,
    without_page: Mutex<EntriesWithoutPage>,
}

impl<'a> IndexedTable<'a> {
    /// `zeroed` are the table's runs of all-zero pages, in order. `store` holds the bits of `rows`.
    pub fn new(
        fork: &'a ForkFiles<'a>,
        rows: IndexedRows,
        zeroed: &[Range<BlockNumber>],
        store: &'a RowBitStore,
    ) -> Self {
        Self {
            fork,
            store,
            allowed: rows.allowed,
            required: rows.required,
            zeroed: zeroed.into(),
            last_old_block: (rows.last_old_block)
                .filter(|_| fork.relation.trust().old_pages_rule_out_truncation()),
            without_page: Mutex::default(),
        }
    }

    /// Starts one thread's comparison of the entries of `index` with this table.
    pub fn matcher(&'a self, index: &'a CheckedIndex<'a>) -> EntryMatcher<'a> {
        EntryMatcher {
            table: self,
            fingerprints: index.fingerprints.as_ref().map(RowFingerprints::adder),
            allowed: self.allowed.cursor(self.store, &RowSet::ANY),
            required: self.required.cursor(self.store, &RowSet::NONE),
            pending: (0, FingerprintSum::default()),
        }
    }

    /// One thread's lookup of the live rows, by the line pointers that their entries must point to.
    pub fn live_rows(&self) -> RowCursor<'_> {
        self.required.cursor(self.store, &RowSet::NONE)
    }

    /// Whether some of the rows' bits were lost with a temporary file.
    pub fn has_failed(&self) -> bool {
        self.store.has_failed()
    }

    /// Adds to the fingerprints of `index` the live rows that are not in `seen`. Use it for an index
    /// with several entries per row, whose fingerprints the scans leave at zero.
    pub fn add_unseen_rows(&self, seen: &SeenRows, index: &CheckedIndex) {
        let (Some(fingerprints), mut rows) = (&index.fingerprints, self.live_rows()) else {
            return;
        };
        for block in 0..self.fork.block_count() {
            let (bytes, mut sum) = (rows.bytes_of(block), FingerprintSum::default());
            let tids = (1..=bytes.len() as OffsetNumber * 8).map(|lp| Tid { block, lp });
            tids.filter(|&tid| RowSet::bytes_contain(bytes, tid.lp) && !seen.contains(tid))
                .for_each(|tid| sum.add(tid, None));
            fingerprints.add(block, sum);
        }
    }

    fn is_zeroed(&self, block: BlockNumber) -> bool {
        let run = self.zeroed.get(self.zeroed.partition_point(|run| run.end <= block));
        run.is_some_and(|run| run.contains(&block))
    }

    /// Whether the table has all-zero pages before its last used page, or fewer pages than
    /// `relpages`. All-zero pages at the end are normal after a bulk load.
    pub fn may_have_lost_pages(&self) -> bool {
        let end = self.fork.block_count();
        self.zeroed.first().is_some_and(|run| run.end < end)
            || self.fork.relation.statistics.relpages > end
    }

    /// After the scan of `index`, adds to `result` a finding for rows whose entries are missing,
    /// repeated or wrong. Returns a reason if the comparison is not possible.
    pub fn compare(
        &self,
        index: &CheckedIndex,
        fingerprints: &RowFingerprints,
        result: &mut ForkCheckResult,
    ) -> Option<&'static str> {
        if self.store.has_failed() {
            return Some("a temporary file in $TMPDIR could not be written or read");
        }
        // The WAL is read only if there is a difference to explain.
        fingerprints.imbalances().next()?;
        let storage = &self.fork.relation.storage;
        let find_difference = |wal: Option<&ChangesSinceCheckpoint>| {
            // A split keeps a btree's leaves linked, so no entry is missed if the pages agree. But
            // while a server is running, an entry can move between the reads of two pages.
            let misses_no_split = index.rules.has_linked_splits
                && !storage.trust.is_being_written()
                && wal.is_some_and(ChangesSinceCheckpoint::is_complete);
            let is_replaced = wal.is_some_and(|wal| wal.has_replaced(index.fork.relation));
            let is_scan_complete =
                result.skipped == 0 && !is_replaced && (result.recent == 0 || misses_no_split);
            let is_unchanged = |(blocks, _): &(Range<BlockNumber>, _)| {
                is_scan_complete
                    && !blocks.clone().any(|block| is_changed_in_wal((self.fork, block), wal))
            };
            let combine = |so_far: Option<Finding>, (blocks, imbalance)| {
                let next = self.describe(index, blocks, imbalance);
                Some(match so_far {
                    Some(first) if first.code == next.code => first.followed_by(next),
                    // An entry that points to the wrong row is missing in one place and repeated in
                    // another. Only one of the two is reported.
                    Some(first) if first.code < next.code => first,
                    _ => next,
                })
            };
            fingerprints.imbalances().filter(is_unchanged).fold(None, combine)
        };
        let finding = if storage.trust.may_yet_change() {
            index.changes.with_wal(find_difference)
        } else {
            find_difference(None)
        };
        let why_not = finding
            .is_none()
            .then_some("some rows and index entries differ, but changes since the last checkpoint may explain that");
        result.findings.extend(finding);
        why_not
    }

    /// The finding for one difference. Its location is in the table, and its message names the
    /// index.
    fn describe(
        &self,
        index: &CheckedIndex,
        blocks: Range<BlockNumber>,
        imbalance: Imbalance,
    ) -> Finding {
        let name = index.fork.relation.label();
        let (defect, count, lp) = match imbalance {
            Imbalance::Missing(count, lp) => {
                (defect!(IndexEntryMissing, "a live row has no entry in index {name}"), count, lp)
            }
            Imbalance::Repeated(count) => {
                (defect!(IndexEntryRepeated, "a row has two entries in index {name}"), count, None)
            }
            Imbalance::WrongKey => (
                defect!(
                    IndexKeyWrong,
                    "the values of a row differ from the key of its entry in index {name}"
                ),
                1,
                None,
            ),
        };
        let last_block = (blocks.len() > 1).then(|| blocks.end - 1);
        Finding {
            count: Some(count.into()),
            disputed_index: index.fork.relation.identity.oid,
            lp,
            last_block,
            ..Faults::new(self.fork).place(blocks.start, defect)
        }
    }

    /// Reports the pages that are all zeros or beyond the table's end, although an index or the
    /// visibility `map` shows that they had rows. Call it after the scans of all the indexes.
    pub fn lost_pages(&self, map: Option<&ForkFiles>, changes: &RecentChanges) -> ForkCheckResult {
        let (without_page, end) = (
            self.without_page.lock().expect("no thread panics while it holds the lock"),
            self.fork.block_count(),
        );
        let mut reporter = CheckReporter::new(self.fork, changes, None);
        let mut bits = MapCursor::quiet(map);
        // VACUUM truncates the file at once, but its changes to the indexes and the map reach the
        // disk later.
        let suspect = |block: BlockNumber, defect: Defect| {
            Suspect::new(block, defect)
                .needing_wal(self.last_old_block.is_none_or(|last| block > last))
        };
        let by_map = |block, cause| {
            let defect = defect!(
                PageLost,
                "{cause}, but the visibility map marks this block as all-visible"
            );
            Suspect { other: map.map(|map| (map, vm::locate(block).0)), ..suspect(block, defect) }
        };
        for block in self.zeroed.iter().cloned().flatten() {
            if without_page.has_zeroed(block) {
                reporter.report(suspect(
                    block,
                    defect!(
                        PageLost,
                        "the page is all zeros, but an index has entries for rows on it"
                    ),
                ));
            } else if bits.visibility(block).all_visible {
                reporter.report(by_map(block, "the page is all zeros"));
            }
        }
        let is_end_known = self.fork.is_surely_whole() && !self.fork.ends_inside_block();
        match without_page.beyond.filter(|_| is_end_known) {
            Some((count, _, farthest)) => {
                let entries = Count(count, "entry");
                let defect = defect!(
                    PageLost,
                    "the file ends before this block, but the table's indexes have {entries} for rows beyond the end, up to block {farthest}"
                );
                reporter.report(suspect(end, defect));
            }
            None if is_end_known && bits.visibility(end).all_visible => {
                reporter.report(by_map(end, "the file ends before this block"))
            }
            None => {}
        }
        reporter.finish()
    }
}

/// One thread's lookup of index entries in their table.
pub struct EntryMatcher<'a> {
    table: &'a IndexedTable<'a>,
    fingerprints: Option<FingerprintAdder<'a>>,
    allowed: RowCursor<'a>,
    required: RowCursor<'a>,
    /// A table block, and the sum of the latest entries that point into it. Neighbouring entries
    /// often point into the same block, so this saves updates of the shared sums.
    pending: (BlockNumber, FingerprintSum),
}

impl<'a> EntryMatcher<'a> {
    /// Looks up the entry that points to `tid`, and reports it if no row is there. `lp` is its line
    /// pointer in the index page, `is_killed` is its `LP_DEAD` mark, and `key` is a digest of its
    /// values.
    #[inline(always)]
    pub fn add_entry(
        &mut self,
        tid: Tid,
        item: (OffsetNumber, bool),
        key: Option<u64>,
        reporter: &mut CheckReporter<'a>,
    ) {
        self.match_entry(tid, item, key, reporter);
    }

    /// Like [`Self::add_entry`], and returns whether the entry's row is live.
    #[inline(always)]
    pub fn match_entry(
        &mut self,
        tid: Tid,
        (lp, is_killed): (OffsetNumber, bool),
        key: Option<u64>,
        reporter: &mut CheckReporter<'a>,
    ) -> bool {
        let is_live = self.is_live(tid);
        if is_live {
            // Index scans skip a killed entry, so it counts as missing. But killing an entry does
            // not change the LSN, so that is certain only if the files cannot change.
            if is_killed && !self.table.fork.relation.trust().may_yet_change() {
                return true;
            }
            if self.pending.0 != tid.block {
                self.flush();
                self.pending.0 = tid.block;
            }
            self.pending.1.add(tid, key);
        } else if !self.allowed.is_alive(tid) {
            self.report_dangling(tid, lp, reporter);
        }
        is_live
    }

    /// Brings what entries with these TIDs will need into the processor's cache. In this short loop, it waits for
    /// many at once.
    #[inline(always)]
    pub fn prepare_for(&mut self, tids: impl Iterator<Item = Tid>) {
        if self.table.store.has_spilled() {
            return;
        }
        let mut read = 0;
        for Tid { block, .. } in tids {
            read ^= u64::from(self.required.bytes_of(block).first().copied().unwrap_or(0));
            read ^= self.fingerprints.as_ref().map_or(0, |fingerprints| fingerprints.touch(block));
        }
        hint::black_box(read);
    }

    /// Whether an entry that points to `tid` is that of a live row.
    #[inline(always)]
    pub fn is_live(&mut self, tid: Tid) -> bool {
        self.required.is_alive(tid)
    }

    /// Whether an entry may point to `tid`.
    #[inline]
    pub fn may_point_to(&mut self, tid: Tid) -> bool {
        self.allowed.is_alive(tid)
    }

    /// An empty set with room for each live row. `None` if it would take more than `memory` bytes.
    pub fn no_rows_seen(&self, memory: u64) -> Option<SeenRows> {
        SeenRows::new(self.table.fork.block_count(), self.table.required.max_lp(), memory)
    }

    /// Subtracts the pending entries from the shared sums. It must be called after the last entry.
    #[inline(always)]
    pub fn flush(&mut self) {
        let sum = mem::take(&mut self.pending.1).negated();
        if let Some(fingerprints) = &mut self.fingerprints {
            fingerprints.add(self.pending.0, sum);
        }
    }

    /// Handles an entry that points to no row. If the whole page is missing, it is recorded as a
    /// loss of the table. Otherwise it is reported as a defect of the index.
    #[cold]
    fn report_dangling(&self, tid: Tid, lp: OffsetNumber, reporter: &mut CheckReporter<'a>) {
        let (table, relation) = (self.table, self.table.fork.relation);
        let end = table.fork.block_count();
        // The table may have lost a whole segment. A pointer further out than that is damage in the
        // index.
        let plausible_end =
            end.max(relation.statistics.relpages).saturating_add(relation.storage.segment_blocks);
        let without_page =
            || table.without_page.lock().expect("no thread panics while it holds the lock");
        let problem = match tid.block {
            _ if table.store.has_failed() => return,
            _ if reporter.is_recent => return reporter.skip(reporter.block),
            block if (end..plausible_end).contains(&block) => {
                return without_page().add_beyond(block);
            }
            block if table.is_zeroed(block) => return without_page().add_zeroed(block),
            block if block >= end => "which is far beyond the end of",
            _ => "where no row or HOT chain starts in",
        };
        let defect = defect!(
            IndexEntryDangling,
            "the index entry points to {tid}, {problem} {}",
            relation.label()
        );
        let suspect =
            Suspect { lp: (lp > 0).then_some(lp), ..Suspect::new(reporter.block, defect) };
        reporter.report(suspect.compared_with(table.fork, tid.block));
    }
}
