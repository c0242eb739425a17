//! What reading an index's entries needs, and what it gives.

use super::live_rows::{LiveRows, Store};
use crate::{
    access::shared::forecast::RebuildRules,
    base::types::{BlockNumber, counters},
    cluster::{Column, Relation},
};

/// What the second pass needs to know of an index's table.
pub struct TableFacts<'a> {
    pub relation: &'a Relation,
    pub columns: Option<&'a [Column]>,
    pub block_count: BlockNumber,
    pub rules: RebuildRules,
    pub rows: &'a LiveRows,
    pub store: &'a Store,
    /// Why some of its rows could not be told live or dead.
    pub doubts: Vec<&'static str>,
}

/// What the second pass is given.
pub struct EntryInput<'a> {
    /// `None` when the table cannot be read.
    pub table: Option<TableFacts<'a>>,
    /// How many threads may read this index, while others are read beside it.
    pub threads: usize,
    pub columns: Option<&'a [Column]>,
}

counters! {
    /// What the second pass counts.
    EntryCounts {
        /// Heap TIDs.
        count: u64,
        dead_count: u64,
        /// The bytes that removing the dead ones would free, apart from killed items.
        dead_len: u64,
        posting_lists: u64,
        /// Against storing each TID of a posting list as an item of its own.
        saved_len: u64,
        damaged_count: u64,
    }
}

/// The size after REINDEX.
pub struct Rebuild {
    pub blocks: u64,
    /// Why it is only an estimate.
    pub doubts: Vec<&'static str>,
}
