//! The second pass over a btree. It reads the leaves in key order, counts the dead entries, and
//! gives the other entries to a simulated build.
//!
//! The leaves are already sorted, so no collation is needed. Keys are compared as bytes.
//! Deduplication does the same, and for suffix truncation the result is nearly always the same.

use std::convert::Infallible;

use super::build::{BtreeBuild, KeyRun};
use crate::{
    access::shared::space::{
        EntryCounts, EntryInput, IndexRebuild, MeasuredIndex, RowCursor, RowSet,
    },
    base::{
        dialect::Dialect,
        finding::Findings,
        pipeline,
        types::{BlockNumber, OffsetNumber, Tid},
    },
    cluster::{Block, Column, Faults, ForkFiles, PageReader},
    datum::Columns,
    format::{
        decode::{Leaf, Silent},
        index::{
            NULL_BITMAP_LEN, TUPLE_HEADER_LEN,
            btree::{
                BtreeKey, BtreeMetaPage, BtreeSpecial, BtreeTuple, WORD_ENTRY_LEN, plain_entry,
                word_entry,
            },
        },
        page::{BLOCK_SIZE, LinePointer, LpState, MAXALIGN, Page, maxalign},
    },
};

/// How many leaves one thread reads at a time.
const RUN_LEAVES: usize = 256;

/// The types whose equal values have equal bytes, which deduplication requires. Used when the
/// metapage lacks `btm_allequalimage`. They are bool, bytea, "char", name (stored as cstring), the
/// integers, text, oid, char(n), varchar, date, time, the timestamps, and uuid.
const EQUAL_IMAGE_TYPES: [u32; 16] =
    [16, 17, 18, 2275, 20, 21, 23, 25, 26, 1042, 1043, 1082, 1083, 1114, 1184, 2950];

/// What decides the size of a pivot tuple, as `_bt_truncate` makes it.
#[derive(Clone, Copy)]
struct PivotRules<'a> {
    /// The key columns. With `None`, the whole tuple is treated as one column.
    key_columns: Option<&'a [Column]>,
}

impl PivotRules<'_> {
    /// Returns whether two neighbouring keys are equal, and the size of the pivot that would
    /// separate them. The pivot has the columns of `right` up to the first that differs. For equal
    /// keys, it has all the columns and a heap TID.
    #[inline(always)]
    fn separate(self, left: BtreeKey, right: BtreeKey) -> (bool, usize) {
        match self.key_columns.and_then(|columns| separate_by_column(columns, left, right)) {
            Some(separated) => separated,
            None if is_same(left, right) => (true, TUPLE_HEADER_LEN + right.bytes.len() + MAXALIGN),
            None => (false, TUPLE_HEADER_LEN + right.bytes.len()),
        }
    }
}

/// Whether two keys have equal bytes. Most keys differ in their first or their last word, and a call to `memcmp`
/// would take longer than the rest of the pass.
#[inline(always)]
fn is_same(left: BtreeKey, right: BtreeKey) -> bool {
    let ends = |key: BtreeKey| {
        let (first, last) = key.bytes.first_chunk().zip(key.bytes.last_chunk())?;
        Some([u64::from_le_bytes(*first), u64::from_le_bytes(*last)])
    };
    ends(left) == ends(right) && left == right
}

/// [`PivotRules::separate`] for an index with several columns. `None` if a key is malformed.
fn separate_by_column(
    columns: &[Column],
    left: BtreeKey,
    right: BtreeKey,
) -> Option<(bool, usize)> {
    let (mut left, mut right) =
        (Columns::of_key(left, columns.len()), Columns::of_key(right, columns.len()));
    let (mut is_equal, mut keeps_null) = (true, false);
    for column in columns {
        let value = right.raw(column.storage).ok()?;
        keeps_null |= value.is_none();
        is_equal = left.raw(column.storage).ok()? == value;
        if !is_equal {
            break;
        }
    }
    let kept = maxalign(
        TUPLE_HEADER_LEN + if keeps_null { NULL_BITMAP_LEN } else { 0 } + right.position(),
    );
    Some((is_equal, kept + if is_equal { MAXALIGN } else { 0 }))
}

/// A copy of a [`BtreeKey`] that outlives its page.
#[derive(Clone, Default)]
struct OwnedKey(bool, Vec<u8>);

impl OwnedKey {
    fn of(key: BtreeKey) -> Self {
        Self(key.has_nulls, key.bytes.into())
    }

    fn key(&self) -> BtreeKey<'_> {
        BtreeKey { has_nulls: self.0, bytes: &self.1 }
    }
}

/// The entries of some leaves that are consecutive in key order.
#[derive(Default)]
struct LeafRun {
    entries: EntryCounts,
    /// The keys that are not dead. The pivot of the first is corrected later, when the last key of
    /// the previous run is known.
    keys: Vec<KeyRun>,
    first: Option<OwnedKey>,
    last: Option<OwnedKey>,
}

impl LeafRun {
    fn read(
        fork: &ForkFiles,
        leaves: &[BlockNumber],
        pivots: PivotRules,
        mut rows: Option<RowCursor>,
    ) -> (Self, Findings) {
        let (mut run, mut faults, mut pages) =
            (Self::default(), Faults::new(fork), PageReader::random(fork));
        for blocks in leaves.chunk_by(|block, next| block + 1 == *next) {
            pages.expect(blocks[0]..blocks[blocks.len() - 1] + 1);
            for &block in blocks {
                match pages.read(block, &mut faults) {
                    Block::Sound(page) => {
                        run.add_leaf(block, &page, pivots, &mut rows, &mut faults)
                    }
                    _ => run.entries.damaged_count += 1,
                }
            }
        }
        (run, faults.findings)
    }

    fn add_leaf(
        &mut self,
        block: BlockNumber,
        page: &Page,
        pivots: PivotRules,
        rows: &mut Option<RowCursor>,
        faults: &mut Faults,
    ) {
        let Some(special) = BtreeSpecial::of(page, Silent) else { return };
        let carried = self.last.take();
        let mut previous = carried.as_ref().map(OwnedKey::key);
        let words = rows.as_mut().filter(|_| pivots.key_columns.is_none());
        let words = words.and_then(|rows| WordLeaf::of(page, &special, rows));
        if let Some(WordLeaf { entries, ends }) = &words {
            self.entries += *entries;
            if let Some(ends) = ends {
                let [first, last] =
                    ends.each_ref().map(|bytes| BtreeKey { has_nulls: false, bytes });
                self.add_first_key(previous, first, 1, pivots);
                let repeat = (entries.count - entries.dead_count - 1) as u32;
                self.keys.push(KeyRun {
                    repeat,
                    ..KeyRun::new(WORD_ENTRY_LEN, (false, WORD_ENTRY_LEN), 1)
                });
                previous = Some(last);
            }
        } else {
            let keys = self.live_keys(block, page, &special, rows, faults);
            if let Some((first, last)) = keys.first().zip(keys.last()) {
                self.add_first_key(previous, first.key, first.tids.into(), pivots);
                self.add_later_keys(&keys, pivots);
                previous = Some(last.key);
            }
        }
        self.last = previous.map(OwnedKey::of);
    }

    /// Counts the entries of a leaf, and returns each key that has TIDs which are not dead.
    #[inline(never)]
    fn live_keys<'p>(
        &mut self,
        block: BlockNumber,
        page: &Page<'p>,
        special: &BtreeSpecial,
        rows: &mut Option<RowCursor>,
        faults: &mut Faults,
    ) -> Vec<LeafKey<'p>> {
        let count = special.data_item_count(page);
        let (mut keys, mut plain) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for (lp, pointer) in special.data_items(page) {
            if let Some((tid, bytes)) = plain_entry(page, pointer)
                && pointer.state() != LpState::Dead
            {
                plain.push((tid, keys.len() as u16));
                keys.push(LeafKey { key: BtreeKey { has_nulls: false, bytes }, tids: 1 });
                continue;
            }
            match BtreeTuple::at(page, pointer) {
                Ok(tuple) => {
                    let tids = count_alive(&tuple, pointer, rows, &mut self.entries) as u16;
                    keys.push(LeafKey { key: tuple.key(), tids });
                }
                Err(defect) => {
                    self.entries.damaged_count += 1;
                    faults.report(block, Some(lp), defect);
                }
            }
        }
        self.entries.count += plain.len() as u64;
        if let Some(rows) = rows {
            // A lookup misses the processor's cache. In a short loop without a branch, many wait at once.
            for &(tid, nth) in &plain {
                keys[usize::from(nth)].tids = rows.is_alive(tid).into();
            }
            for &(_, nth) in &plain {
                let LeafKey { key, tids } = keys[usize::from(nth)];
                let dead_count = u64::from(1 - tids);
                self.entries.dead_count += dead_count;
                self.entries.dead_len += dead_count * (TUPLE_HEADER_LEN + key.bytes.len()) as u64;
            }
        }
        // The next key overwrites a dead one. A branch here would often be mispredicted.
        let mut kept = 0;
        for nth in 0..keys.len() {
            let key = keys[nth];
            (keys[kept], kept) = (key, kept + usize::from(key.tids > 0));
        }
        keys.truncate(kept);
        keys
    }

    /// Adds the first live key of a leaf. `previous` is the last one of the leaves before.
    fn add_first_key(
        &mut self,
        previous: Option<BtreeKey>,
        key: BtreeKey,
        tids: usize,
        pivots: PivotRules,
    ) {
        let len = TUPLE_HEADER_LEN + key.bytes.len();
        if previous.is_none() {
            self.first = Some(OwnedKey::of(key));
        }
        let pivot = previous.map_or((false, len), |previous| pivots.separate(previous, key));
        self.keys.push(KeyRun::new(len, pivot, tids));
    }

    /// Adds all of a leaf's live `keys` but the first.
    #[inline(never)]
    fn add_later_keys(&mut self, keys: &[LeafKey], pivots: PivotRules) {
        let start = self.keys.len();
        self.keys.resize(start + keys.len(), KeyRun::default());
        let (runs, mut last, mut nth) = (&mut self.keys[start..], KeyRun::default(), 0);
        for [left, right] in keys.array_windows() {
            let len = TUPLE_HEADER_LEN + right.key.bytes.len();
            let key = KeyRun::new(len, pivots.separate(left.key, right.key), right.tids.into()).key;
            // The lengths of text keys vary, so a branch here would often be mispredicted.
            let is_repeat = key == last.key;
            last = KeyRun { key, repeat: last.repeat * u32::from(is_repeat) + 1 };
            nth += usize::from(!is_repeat);
            runs[nth] = last;
        }
        self.keys.truncate(start + nth + 1);
    }
}

/// A key on a leaf, and the number of its TIDs that are not dead.
#[derive(Clone, Copy)]
struct LeafKey<'p> {
    key: BtreeKey<'p>,
    tids: u16,
}

/// A leaf of the most common kind, which has a faster loop: each entry has a one-word key and one
/// TID, and no two live entries have the same key.
struct WordLeaf {
    entries: EntryCounts,
    /// The first and the last live key.
    ends: Option<[[u8; MAXALIGN]; 2]>,
}

impl WordLeaf {
    const MAX_ENTRIES: usize = BLOCK_SIZE / WORD_ENTRY_LEN;

    #[inline(never)]
    fn of(page: &Page, special: &BtreeSpecial, rows: &mut RowCursor) -> Option<Self> {
        let count = special.data_item_count(page);
        let (mut words, mut kept) = ([[0; MAXALIGN]; Self::MAX_ENTRIES], 0);
        let (mut block, mut alive) = (None, &[][..]);
        for (_, pointer) in special.data_items(page) {
            let (tid, word) = word_entry(page, pointer)?;
            if block != Some(tid.block) {
                (block, alive) = (Some(tid.block), rows.bytes_of(tid.block));
            }
            // The next key overwrites a dead one. A branch here would often be mispredicted.
            *words.get_mut(kept)? = *word;
            let is_killed = pointer.state() == LpState::Dead;
            kept += usize::from(RowSet::bytes_contain(alive, tid.lp) & !is_killed);
        }
        let words = &words[..kept];
        if words.array_windows().fold(false, |repeats, [left, right]| repeats | (left == right)) {
            return None;
        }
        let high_key = OffsetNumber::from(special.has_high_key());
        let killed = page.dead_line_pointers().filter(|&(lp, _)| lp > high_key).count();
        Some(Self {
            entries: EntryCounts {
                count: count as u64,
                dead_count: (count - kept) as u64,
                dead_len: ((count - kept - killed) * WORD_ENTRY_LEN) as u64,
                ..EntryCounts::default()
            },
            ends: words.first().zip(words.last()).map(|(first, last)| [*first, *last]),
        })
    }
}

/// Adds an item's TIDs to `entries`, and returns how many of them are not dead.
#[inline]
fn count_alive(
    tuple: &BtreeTuple,
    pointer: LinePointer,
    rows: &mut Option<RowCursor>,
    entries: &mut EntryCounts,
) -> usize {
    let (len, is_killed) = (tuple.tuple.bytes.len(), pointer.state() == LpState::Dead);
    let mut is_alive = |tid: Tid| !is_killed && rows.as_mut().is_none_or(|rows| rows.is_alive(tid));
    let (count, alive) = if tuple.is_posting() {
        let count = tuple.posting().len();
        entries.posting_lists += 1;
        entries.saved_len += (count * (tuple.key_end + LinePointer::LEN))
            .saturating_sub(len + LinePointer::LEN) as u64;
        (count, tuple.posting().filter(|&tid| is_alive(tid)).count())
    } else {
        (1, is_alive(tuple.tuple.t_tid).into())
    };
    entries.count += count as u64;
    if alive < count {
        entries.dead_count += (count - alive) as u64;
        entries.dead_len += match alive {
            _ if is_killed => 0,
            0 => len,
            _ => (count - alive) * Tid::LEN,
        } as u64;
    }
    alive
}

/// Counts the entries on `leaves`, which must be in key order, and predicts the size after REINDEX.
/// There is no prediction if `pg_index` does not describe the index.
pub fn read(
    index: &MeasuredIndex,
    leaves: &[BlockNumber],
    meta: Option<BtreeMetaPage>,
    input: &EntryInput,
    faults: &mut Faults,
) -> (EntryCounts, Option<IndexRebuild>) {
    let relation = index.fork.relation;
    let mut estimate_reasons = Vec::new();
    let facts = relation.index.as_ref();
    let key_columns = facts.filter(|facts| facts.indnatts > 1).and_then(|facts| {
        let columns = input.columns.and_then(|columns| columns.get(..facts.indnkeyatts.into()));
        estimate_reasons.extend(columns.is_none().then_some(
            "the columns of the index are unknown, so the size of its upper levels is a guess",
        ));
        columns
    });
    let pivots = PivotRules { key_columns };
    let may_deduplicate =
        facts.is_some_and(|facts| {
            !facts.indisunique && facts.indnatts == facts.indnkeyatts && facts.deduplicate_items
        }) && relation.storage.dialect.is_some_and(Dialect::has_btree_deduplication);
    let deduplicates = may_deduplicate
        && meta.and_then(|meta| meta.btm_allequalimage).unwrap_or_else(|| {
            estimate_reasons
                .push("the metapage does not say whether the index can be deduplicated");
            input.columns.is_some_and(|columns| {
                columns.iter().all(|column| EQUAL_IMAGE_TYPES.contains(&column.atttypid.0))
            })
        });

    let (mut entries, mut build) =
        (EntryCounts::default(), BtreeBuild::new(index.reserve() as usize, deduplicates));
    let mut last: Option<OwnedKey> = None;
    let rows = || input.table.as_ref().map(|table| table.rows.cursor(table.store, &RowSet::ANY));
    let produce = |leaves| LeafRun::read(index.fork, leaves, pivots, rows());
    let Ok(()) = pipeline::in_order::<_, _, Infallible>(
        leaves.chunks(RUN_LEAVES),
        input.threads.min(leaves.len().div_ceil(RUN_LEAVES)),
        produce,
        |(mut run, findings)| {
            if let (Some(left), Some(right), Some(keys)) = (&last, &run.first, run.keys.first_mut())
            {
                *keys = KeyRun::new(
                    keys.key.len.into(),
                    pivots.separate(left.key(), right.key()),
                    keys.key.tids.into(),
                );
            }
            run.keys.iter().for_each(|keys| build.add(*keys));
            last = run.last.or(last.take());
            entries += run.entries;
            faults.findings.extend(findings);
            Ok(())
        },
    );
    (entries, facts.map(|_| IndexRebuild { blocks: build.finish(), estimate_reasons }))
}
