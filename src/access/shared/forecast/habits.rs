//! What the places and the flags of a table's rows tell of how it is used.

use crate::{
    access::shared::space::{DeadTuple, DeathCause},
    base::types::{BlockNumber, counters},
};

counters! {
    Updates {
        /// Live rows that an update wrote since they were last frozen, by whether it was HOT.
        hot_rows: u64,
        cold_rows: u64,
        cold_len: u64,
        /// Dead versions whose update was not HOT: for want of room, and for an indexed column.
        left_page: u64,
        changed_key: u64,
        /// The pages that rows left, and the bytes that left them in one transaction.
        crowded_pages: u64,
        burst_len: u64,
    }
}

impl Updates {
    pub fn add_departed(&mut self, rows: &[DeadTuple]) {
        let left = || rows.iter().filter(|row| row.departure == DeathCause::LeftPage);
        self.left_page += left().count() as u64;
        self.changed_key +=
            rows.iter().filter(|row| row.departure == DeathCause::ChangedKey).count() as u64;
        if let Some(last) = left().next_back() {
            self.crowded_pages += 1;
            self.burst_len += left()
                .filter(|row| row.xmax == last.xmax)
                .map(|row| u64::from(row.len))
                .sum::<u64>();
        }
    }
}

/// A page with rows in it weighs as much as this many without.
const WEIGHT: i64 = 9;

/// Some blocks that reach to the last one read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stretch {
    pub blocks: u32,
    pub pages_with_rows: u32,
    pub rows: u64,
}

impl Stretch {
    fn emptiness(self) -> i64 {
        i64::from(self.blocks) - (WEIGHT + 1) * i64::from(self.pages_with_rows)
    }

    fn then(self, later: Self) -> Self {
        Self {
            blocks: self.blocks + later.blocks,
            pages_with_rows: self.pages_with_rows + later.pages_with_rows,
            rows: self.rows + later.rows,
        }
    }
}

/// Where the live rows end, and the tail that is emptiest for its length.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tail {
    /// One past the last block that VACUUM can never cut off.
    pub live_end: BlockNumber,
    whole: Stretch,
    pub emptiest: Stretch,
}

impl Tail {
    #[inline(always)]
    pub fn add(&mut self, block: BlockNumber, is_kept: bool, rows: u64) {
        let whole = Stretch { blocks: 1, pages_with_rows: is_kept.into(), rows };
        let (live_end, emptiest) =
            if is_kept { (block + 1, Stretch::default()) } else { (0, whole) };
        self.append(&Self { live_end, whole, emptiest });
    }

    #[inline(always)]
    pub fn append(&mut self, later: &Self) {
        let longer = self.emptiest.then(later.whole);
        self.emptiest =
            if longer.emptiness() > later.emptiest.emptiness() { longer } else { later.emptiest };
        self.whole = self.whole.then(later.whole);
        self.live_end = self.live_end.max(later.live_end);
    }
}
