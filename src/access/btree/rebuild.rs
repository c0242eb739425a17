//! The second pass over a btree: its leaves in key order, turned into what a build would be fed.
//!
//! The order is already there, so no collation is needed. Keys are compared as bytes, which is what
//! deduplication does, and for suffix truncation is nearly always the same.

use std::convert::Infallible;

use super::build::{Build, Keys};
use crate::{
    access::shared::space::{EntryCounts, EntryInput, MeasuredIndex, Rebuild, RowCursor, RowSet},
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
                BtreeKey, BtreeMetaPage, BtreeSpecial, BtreeTuple, WORD_ENTRY_LEN, word_entry,
            },
        },
        page::{BLOCK_SIZE, LinePointer, LpState, MAXALIGN, Page, maxalign},
    },
};

const PIECE_LEAVES: usize = 256;

/// The types whose equal values are equal bytes, for when the metapage does not say: bool, bytea,
/// "char", name (stored as cstring), the integers, text, oid, char(n), varchar, date, time, the timestamps, and uuid.
const EQUAL_IMAGE_TYPES: [u32; 16] =
    [16, 17, 18, 2275, 20, 21, 23, 25, 26, 1042, 1043, 1082, 1083, 1114, 1184, 2950];

/// What decides the size of a high key.
#[derive(Clone, Copy)]
struct Shape<'a> {
    /// The key columns; or `None` to take the whole tuple for one column.
    key_columns: Option<&'a [Column]>,
}

impl Shape<'_> {
    /// Whether two neighbours have equal keys, and the size of the pivot that would part them: the
    /// columns of `right` up to the first that differs, or all and a heap TID.
    #[inline(always)]
    fn part(self, left: BtreeKey, right: BtreeKey) -> (bool, usize) {
        match self.key_columns.and_then(|columns| part_by_column(columns, left, right)) {
            Some(parted) => parted,
            None if is_same(left, right) => (true, TUPLE_HEADER_LEN + right.bytes.len() + MAXALIGN),
            None => (false, TUPLE_HEADER_LEN + right.bytes.len()),
        }
    }
}

/// Most keys are one word, for which a call to `memcmp` would take longer than the rest of the pass.
#[inline(always)]
fn is_same(left: BtreeKey, right: BtreeKey) -> bool {
    match (<[u8; MAXALIGN]>::try_from(left.bytes), <[u8; MAXALIGN]>::try_from(right.bytes)) {
        (Ok(first), Ok(second)) => first == second && left.has_nulls == right.has_nulls,
        _ => left == right,
    }
}

fn part_by_column(columns: &[Column], left: BtreeKey, right: BtreeKey) -> Option<(bool, usize)> {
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

/// Some consecutive leaves.
#[derive(Default)]
struct Piece {
    entries: EntryCounts,
    /// The first does not know yet how it differs from the last of the piece before.
    keys: Vec<Keys>,
    first: Option<OwnedKey>,
    last: Option<OwnedKey>,
}

impl Piece {
    fn read(
        fork: &ForkFiles,
        leaves: &[BlockNumber],
        shape: Shape,
        mut rows: Option<RowCursor>,
    ) -> (Self, Findings) {
        let (mut piece, mut faults, mut pages) =
            (Self::default(), Faults::new(fork), PageReader::random(fork));
        for run in leaves.chunk_by(|block, next| block + 1 == *next) {
            pages.expect(run[0]..run[run.len() - 1] + 1);
            for &block in run {
                match pages.read(block, &mut faults) {
                    Block::Sound(page) => {
                        piece.add_leaf(block, &page, shape, &mut rows, &mut faults)
                    }
                    _ => piece.entries.damaged_count += 1,
                }
            }
        }
        (piece, faults.findings)
    }

    fn add_leaf(
        &mut self,
        block: BlockNumber,
        page: &Page,
        shape: Shape,
        rows: &mut Option<RowCursor>,
        faults: &mut Faults,
    ) {
        let Some(special) = BtreeSpecial::of(page, Silent) else { return };
        let carried = self.last.take();
        let mut previous = carried.as_ref().map(OwnedKey::key);
        let words = rows.as_mut().filter(|_| shape.key_columns.is_none());
        let words = words.and_then(|rows| WordLeaf::of(page, &special, rows));
        if let Some(WordLeaf { entries, ends }) = &words {
            self.entries += *entries;
            if let Some(ends) = ends {
                let [first, last] =
                    ends.each_ref().map(|bytes| BtreeKey { has_nulls: false, bytes });
                self.add_key(previous, first, 1, shape);
                let repeat = (entries.count - entries.dead_count - 1) as u32;
                self.keys
                    .push(Keys { repeat, ..Keys::new(WORD_ENTRY_LEN, (false, WORD_ENTRY_LEN), 1) });
                previous = Some(last);
            }
        } else {
            for (lp, pointer) in special.data_items(page) {
                match BtreeTuple::at(page, pointer) {
                    Ok(tuple) => {
                        let tids = count_alive(&tuple, pointer, rows, &mut self.entries);
                        if tids > 0 {
                            self.add_key(previous, tuple.key(), tids, shape);
                            previous = Some(tuple.key());
                        }
                    }
                    Err(defect) => {
                        self.entries.damaged_count += 1;
                        faults.report(block, Some(lp), defect);
                    }
                }
            }
        }
        self.last = previous.map(OwnedKey::of);
    }

    #[inline(always)]
    fn add_key(&mut self, previous: Option<BtreeKey>, key: BtreeKey, tids: usize, shape: Shape) {
        let len = TUPLE_HEADER_LEN + key.bytes.len();
        match previous {
            Some(previous) => self.push(Keys::new(len, shape.part(previous, key), tids)),
            None => {
                self.first = Some(OwnedKey::of(key));
                // Not through `push`, so that the next is not taken for a repeat of it.
                self.keys.extend([Keys::new(len, (false, len), tids), Keys::default()]);
            }
        }
    }

    #[inline(always)]
    fn push(&mut self, keys: Keys) {
        match self.keys.last_mut() {
            Some(last) if last.item == keys.item => last.repeat += 1,
            _ => self.keys.push(keys),
        }
    }
}

/// A leaf of the commonest kind, which is worth a loop of its own: each entry is one word of
/// key and one TID, and no two that are alive are equal.
struct WordLeaf {
    entries: EntryCounts,
    /// The first and the last key that is alive.
    ends: Option<[[u8; MAXALIGN]; 2]>,
}

impl WordLeaf {
    const MOST_ENTRIES: usize = BLOCK_SIZE / WORD_ENTRY_LEN;

    #[inline(never)]
    fn of(page: &Page, special: &BtreeSpecial, rows: &mut RowCursor) -> Option<Self> {
        let count = special.data_item_count(page);
        let (mut words, mut kept) = ([[0; MAXALIGN]; Self::MOST_ENTRIES], 0);
        let (mut block, mut alive) = (None, &[][..]);
        for (_, pointer) in special.data_items(page) {
            let (tid, word) = word_entry(page, pointer)?;
            if block != Some(tid.block) {
                (block, alive) = (Some(tid.block), rows.bytes_of(tid.block));
            }
            // A dead one is written over by the next. No branch could foresee which they are.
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

/// Counts an item's TIDs, and gives the number that are not dead.
#[inline(always)]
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

/// `leaves` are in key order.
pub fn read(
    index: &MeasuredIndex,
    leaves: &[BlockNumber],
    meta: Option<BtreeMetaPage>,
    depth: &EntryInput,
    faults: &mut Faults,
) -> (EntryCounts, Option<Rebuild>) {
    let relation = index.fork.relation;
    let mut doubts = Vec::new();
    let facts = relation.index.as_ref();
    let key_columns =
        facts.filter(|facts| facts.indnatts > 1).and_then(|facts| {
            let columns = depth.columns.and_then(|columns| columns.get(..facts.indnkeyatts.into()));
            doubts.extend(columns.is_none().then_some(
                "its columns are unknown, and they decide the size of its upper levels",
            ));
            columns
        });
    let shape = Shape { key_columns };
    let may_deduplicate =
        facts.is_some_and(|facts| {
            !facts.indisunique && facts.indnatts == facts.indnkeyatts && facts.deduplicate_items
        }) && relation.storage.dialect.is_some_and(Dialect::has_btree_deduplication);
    let deduplicates = may_deduplicate
        && meta.and_then(|meta| meta.btm_allequalimage).unwrap_or_else(|| {
            doubts.push("its metapage does not say whether it can be deduplicated");
            depth.columns.is_some_and(|columns| {
                columns.iter().all(|column| EQUAL_IMAGE_TYPES.contains(&column.atttypid.0))
            })
        });

    let (mut entries, mut build) =
        (EntryCounts::default(), Build::new(index.reserve() as usize, deduplicates));
    let mut last: Option<OwnedKey> = None;
    let rows = || depth.table.as_ref().map(|table| table.rows.cursor(table.store, &RowSet::ANY));
    let produce = |leaves| Piece::read(index.fork, leaves, shape, rows());
    let Ok(()) = pipeline::in_order::<_, _, Infallible>(
        leaves.chunks(PIECE_LEAVES),
        depth.threads.min(leaves.len().div_ceil(PIECE_LEAVES)),
        produce,
        |(mut piece, findings)| {
            if let (Some(left), Some(right), Some(keys)) =
                (&last, &piece.first, piece.keys.first_mut())
            {
                *keys = Keys::new(
                    keys.item.len.into(),
                    shape.part(left.key(), right.key()),
                    keys.item.tids.into(),
                );
            }
            piece.keys.iter().for_each(|keys| build.add(*keys));
            last = piece.last.or(last.take());
            entries += piece.entries;
            faults.findings.extend(findings);
            Ok(())
        },
    );
    (entries, facts.map(|_| Rebuild { blocks: build.finish(), doubts }))
}
