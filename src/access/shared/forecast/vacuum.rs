//! Plain VACUUM with any xmin horizon: which dead rows it removes, and where it truncates the file.

use crate::{
    access::shared::space::DeadTuple,
    base::types::{BlockNumber, Xid},
};

/// The totals of some dead rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct DeadRowTotals {
    pub rows: u64,
    pub len: u64,
    /// The bytes of the rows with their padding.
    pub aligned_len: u64,
    /// One past the last block that has any of the rows.
    pub end: BlockNumber,
}

impl DeadRowTotals {
    fn plus(self, other: &Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            len: self.len + other.len,
            aligned_len: self.aligned_len + other.aligned_len,
            end: self.end.max(other.end),
        }
    }
}

/// The dead rows of a table, grouped so that those which any holder keeps can be summed.
#[derive(Clone, Debug, Default)]
pub struct DeadRows {
    /// Group `n` has the rows that the `n` oldest holder xids keep, and the others do not.
    groups: Vec<DeadRowTotals>,
    /// The oldest transaction that deleted or updated one of the rows.
    pub oldest_xmax: Option<Xid>,
    /// The number of pages that have a dead row or a dead line pointer.
    pub pages: u64,
    /// One past the last of those pages.
    pub end: BlockNumber,
}

/// How many of `holder_xids` keep a row that `xid` deleted: those that are not newer than `xid`.
fn group_of(holder_xids: &[Xid], xid: Xid) -> usize {
    holder_xids.partition_point(|&holder_xid| !xid.precedes(holder_xid))
}

impl DeadRows {
    /// Adds the dead rows of one page, whose tuples start at multiples of `alignment`.
    /// `holder_xids` has every xid that a holder keeps, oldest first.
    #[inline]
    pub fn add(
        &mut self,
        rows: &[DeadTuple],
        alignment: usize,
        block: BlockNumber,
        holder_xids: &[Xid],
    ) {
        for rows in rows.chunk_by(|row, next| row.xmax == next.xmax) {
            let (xmax, alignment_mask) = (rows[0].xmax, alignment as u64 - 1);
            let mut totals = DeadRowTotals { end: block + 1, ..DeadRowTotals::default() };
            for len in rows.iter().map(|row| u64::from(row.len)) {
                totals.rows += u64::from(len > 0);
                totals.len += len;
                totals.aligned_len += (len + alignment_mask) & !alignment_mask;
            }
            if let Some(xmax) = xmax.filter(|_| totals.rows > 0) {
                self.oldest_xmax = Some(self.oldest_xmax.map_or(xmax, |oldest| oldest.older(xmax)));
            }
            self.add_to_group(xmax.map_or(0, |xmax| group_of(holder_xids, xmax)), &totals);
        }
    }

    #[inline]
    fn add_to_group(&mut self, group: usize, totals: &DeadRowTotals) {
        if self.groups.len() <= group {
            self.groups.resize(group + 1, DeadRowTotals::default());
        }
        self.groups[group] = self.groups[group].plus(totals);
    }

    /// Adds the dead rows of later blocks.
    pub fn append(&mut self, later: &Self) {
        later
            .groups
            .iter()
            .enumerate()
            .for_each(|(group, totals)| self.add_to_group(group, totals));
        self.oldest_xmax = self.oldest_xmax.into_iter().chain(later.oldest_xmax).reduce(Xid::older);
        (self.pages, self.end) = (self.pages + later.pages, self.end.max(later.end));
    }

    /// The totals over all the dead rows, whether or not a holder keeps them.
    pub fn all(&self) -> DeadRowTotals {
        self.groups.iter().fold(DeadRowTotals::default(), DeadRowTotals::plus)
    }

    /// The dead rows that VACUUM must keep with this xmin horizon, which must be one of
    /// `holder_xids`. With no horizon, it keeps none.
    pub fn pinned_by(&self, horizon: Option<Xid>, holder_xids: &[Xid]) -> DeadRowTotals {
        let first = horizon.map_or(usize::MAX, |horizon| group_of(holder_xids, horizon));
        self.groups.iter().skip(first).fold(DeadRowTotals::default(), DeadRowTotals::plus)
    }
}

/// `SKIP_PAGES_THRESHOLD`: VACUUM skips a run of all-visible pages that is at least this long.
const SKIPPED_RUN: u32 = 32;

/// `REL_TRUNCATE_MINIMUM`: VACUUM truncates fewer pages only if they are a sixteenth of the table.
const MIN_TAIL: u32 = 1000;

/// The number of blocks that VACUUM leaves in a table of `blocks` blocks, in which all blocks from
/// `kept` on are empty. See `should_attempt_truncation`.
pub fn blocks_after_truncation(
    blocks: BlockNumber,
    kept: BlockNumber,
    mut is_all_visible: impl FnMut(BlockNumber) -> bool,
) -> BlockNumber {
    // VACUUM decides by the last page with rows that it has read. If it skips the last pages with
    // rows, the empty tail seems longer than it is.
    let before =
        (0..kept).rev().take(MIN_TAIL as usize).take_while(|&block| is_all_visible(block)).count()
            as u32;
    let after = (kept..blocks)
        .take(SKIPPED_RUN as usize)
        .take_while(|&block| is_all_visible(block))
        .count() as u32;
    let tail = blocks - if before + after >= SKIPPED_RUN { kept - before } else { kept };
    if tail >= MIN_TAIL || tail >= blocks / 16 { kept } else { blocks }
}
