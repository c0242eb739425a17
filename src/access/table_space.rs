//! What a table's access method tells about the space on its pages.

use super::{
    shared::space::{ChainLengths, DeadTuple, PageUsage, RowSet},
    zheap::figures::ZheapFigures,
};
use crate::{
    base::types::{BlockNumber, Xid},
    cluster::Faults,
    format::page::Page,
};

/// Accounts for the space on a table's pages. Each thread has its own reader.
pub trait SpaceReader {
    /// Accounts for every byte of a page whose header is sound. Reports a fault and returns `None`
    /// if the page is not of this access method, or if its tuples overlap.
    fn account(
        &mut self,
        block: BlockNumber,
        page: &Page,
        faults: &mut Faults,
    ) -> Option<PageUsage>;

    /// The line pointers of the last page at which an index entry would find a row that is not
    /// dead.
    fn live_rows(&self) -> &RowSet;

    /// The dead tuples of the last page, in line pointer order. `block` and `page` must be those of
    /// the last call to [`Self::account`].
    fn dead_tuples(&mut self, block: BlockNumber, page: &Page) -> &[DeadTuple];

    /// The other figures that were counted, over all the pages.
    fn into_figures(self: Box<Self>) -> TableFigures;
}

/// Up to 64 of the open transactions that have changed a table.
#[derive(Debug, Default)]
pub struct OpenXids(pub Vec<Xid>);

impl OpenXids {
    /// Adds `xid`, unless it is listed already or the list is full.
    pub fn add(&mut self, xid: Xid) {
        if self.0.len() < 64 && !self.0.contains(&xid) {
            self.0.push(xid);
        }
    }
}

/// What a [`SpaceReader`] counts besides space. Each access method fills only its own figures.
#[derive(Debug, Default)]
pub struct TableFigures {
    pub hot_chains: ChainLengths,
    pub zheap: ZheapFigures,
    /// Rows that an open transaction is inserting or deleting.
    pub uncommitted_rows: u64,
    pub open_xids: OpenXids,
}

impl TableFigures {
    /// Adds the figures of other pages of the same table.
    pub fn merge(&mut self, other: &Self) {
        self.hot_chains.merge(&other.hot_chains);
        self.zheap += other.zheap;
        other.open_xids.0.iter().for_each(|&xid| self.open_xids.add(xid));
        self.uncommitted_rows += other.uncommitted_rows;
    }
}
