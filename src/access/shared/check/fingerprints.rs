//! Whether an index has each row of its table once, with the row's own key.
//!
//! The table adds a fingerprint of each row to its block's sum, and the index takes one away for each
//! entry. That needs no sorting, and where a sum is not zero it tells the block and what is wrong.

use std::{
    ops::Range,
    sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed},
};

use crate::base::types::{BlockNumber, OffsetNumber, Tid};

#[derive(Clone, Copy, Default)]
pub struct Sum {
    /// From the low end: their count in 16 bits, their line pointers in 16, and a hash of their TIDs.
    rows: u64,
    keys: u32,
    has_unknown_key: bool,
}

/// The finishing step of MurmurHash3.
#[inline(always)]
fn scramble(word: u64) -> u64 {
    let word = (word ^ word >> 33).wrapping_mul(0xFF51_AFD7_ED55_8CCD);
    let word = (word ^ word >> 33).wrapping_mul(0xC4CE_B9FE_1A85_EC53);
    word ^ word >> 33
}

#[inline(always)]
fn fingerprint(tid: Tid) -> u64 {
    scramble(u64::from(tid.block) << 16 | u64::from(tid.lp)) << 32 | u64::from(tid.lp) << 16 | 1
}

impl Sum {
    /// `key` is a digest of its values.
    #[inline(always)]
    pub fn add(&mut self, tid: Tid, key: Option<u64>) {
        let row = fingerprint(tid);
        self.rows = self.rows.wrapping_add(row);
        self.keys = self.keys.wrapping_add(scramble(row ^ key.unwrap_or(0)) as u32);
        self.has_unknown_key |= key.is_none();
    }

    pub fn negated(self) -> Self {
        Self { rows: self.rows.wrapping_neg(), keys: self.keys.wrapping_neg(), ..self }
    }
}

#[derive(Default)]
struct Group {
    rows: AtomicU64,
    keys: AtomicU32,
    has_unknown_key: AtomicBool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Imbalance {
    /// So many rows have no entry. Where it is one, its line pointer may be known.
    Missing(u16, Option<OffsetNumber>),
    Repeated(u16),
    WrongKey,
}

pub struct RowFingerprints {
    groups: Vec<Group>,
    /// Where a sum for each block would not fit in memory, `1 << shift` of them share one.
    shift: u32,
    block_count: BlockNumber,
}

impl RowFingerprints {
    pub const GROUP_LEN: u64 = size_of::<Group>() as u64;

    pub fn new(block_count: BlockNumber, memory: u64) -> Self {
        let most = (memory / Self::GROUP_LEN).max(1024);
        let shift = u64::from(block_count).div_ceil(most).next_power_of_two().ilog2();
        let groups = (0..block_count.div_ceil(1 << shift)).map(|_| Group::default()).collect();
        Self { groups, shift, block_count }
    }

    #[inline(always)]
    pub fn add(&self, block: BlockNumber, sum: Sum) {
        let Some(group) = self.groups.get((block >> self.shift) as usize).filter(|_| sum.rows != 0)
        else {
            return;
        };
        group.rows.fetch_add(sum.rows, Relaxed);
        if sum.has_unknown_key {
            group.has_unknown_key.store(true, Relaxed);
        } else {
            group.keys.fetch_add(sum.keys, Relaxed);
        }
    }

    pub fn imbalances(&self) -> impl Iterator<Item = (Range<BlockNumber>, Imbalance)> {
        self.groups.iter().zip(0_u32..).filter_map(|(group, number)| {
            let (rows, block) = (group.rows.load(Relaxed), number << self.shift);
            let lp = (rows >> 16) as OffsetNumber;
            let imbalance = match rows as i16 {
                _ if rows == 0
                    && (group.keys.load(Relaxed) == 0 || group.has_unknown_key.load(Relaxed)) =>
                {
                    return None;
                }
                _ if rows == 0 => Imbalance::WrongKey,
                count @ ..0 => Imbalance::Repeated(count.unsigned_abs()),
                count => Imbalance::Missing(
                    count.max(1) as u16,
                    (rows == fingerprint(Tid { block, lp })).then_some(lp),
                ),
            };
            Some((block..block.saturating_add(1 << self.shift).min(self.block_count), imbalance))
        })
    }
}
