//! What an index holds, and what REINDEX would make of it.
//!
//! A first pass looks only at each page's frame. Unless the report is to be quick, a second reads
//! the entries, asks the table which point at dead rows, and packs the rest as a build would.

mod btree;
mod btree_build;
mod btree_entries;
mod chains;
mod hash;
mod hash_build;
mod live_rows;
mod page_scan;
mod record;

pub use btree::BtreeFigures;
pub use chains::is_half_built;
pub use hash::HashFigures;
pub use live_rows::{Cursor as RowCursor, LiveRows, Store};
pub use page_scan::PageScan;
pub use record::{IndexRecord, MethodFigures};

use crate::{
    base::types::{BlockNumber, counters},
    cluster::{Column, Relation},
};

/// What the second pass needs to know of an index's table.
pub struct TableFacts<'a> {
    pub relation: &'a Relation,
    pub columns: Option<&'a [Column]>,
    pub block_count: BlockNumber,
    pub rows: &'a LiveRows,
    pub store: &'a Store,
    /// Why some of its rows could not be told live or dead.
    pub doubts: Vec<&'static str>,
}

/// What the second pass is given.
pub struct Depth<'a> {
    /// `None` when the table cannot be read.
    pub table: Option<TableFacts<'a>>,
    pub columns: Option<&'a [Column]>,
}

counters! {
    /// What the second pass counts.
    Entries {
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
