//! Counting which of a table's updates were HOT, and why the others were not.

use crate::{
    access::shared::space::{DeadTuple, DeathCause},
    base::types::counters,
};

counters! {
    /// What a table's tuples show about its updates: how many were HOT, and why the others were
    /// not.
    UpdatePattern {
        /// Live rows, not yet frozen, that a HOT update wrote.
        hot_rows: u64,
        /// Live rows, not yet frozen, that an update which was not HOT wrote.
        non_hot_rows: u64,
        /// The bytes of those rows.
        non_hot_len: u64,
        /// Dead tuples whose new version went to another page.
        moved_to_other_page: u64,
        /// Dead tuples whose new version stayed on the page, but changed an indexed column.
        changed_key: u64,
        /// The pages from which an update moved a row to another page.
        overflowed_pages: u64,
        /// The sum, over those pages, of the bytes that one transaction moved off the page.
        moved_len: u64,
    }
}

impl UpdatePattern {
    /// Counts the dead tuples of one page.
    pub fn add_dead(&mut self, rows: &[DeadTuple]) {
        let left = || rows.iter().filter(|row| row.cause == DeathCause::MovedToOtherPage);
        self.moved_to_other_page += left().count() as u64;
        self.changed_key +=
            rows.iter().filter(|row| row.cause == DeathCause::ChangedKey).count() as u64;
        if let Some(last) = left().next_back() {
            self.overflowed_pages += 1;
            self.moved_len += left()
                .filter(|row| row.xmax == last.xmax)
                .map(|row| u64::from(row.len))
                .sum::<u64>();
        }
    }
}
