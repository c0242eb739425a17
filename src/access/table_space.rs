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

/// One thread's reader of one table.
pub trait SpaceReader {
    /// Accounts for every byte of a page whose header is sound. `None`, with a fault reported,
    /// when it is not a page of this engine.
    fn account(
        &mut self,
        block: BlockNumber,
        page: &Page,
        faults: &mut Faults,
    ) -> Option<PageUsage>;

    /// Of the page last accounted for, where an index entry would find a row that is not dead.
    fn live_rows(&self) -> &RowSet;

    /// Of that page, which is given again, in the order of their line pointers.
    fn departed(&mut self, block: BlockNumber, page: &Page) -> &[DeadTuple];

    /// Over the pages accounted for.
    fn particulars(self: Box<Self>) -> TableFigures;
}

/// A few of the transactions that are changing a table.
#[derive(Debug, Default)]
pub struct OpenXids(pub Vec<Xid>);

impl OpenXids {
    pub fn add(&mut self, xid: Xid) {
        if self.0.len() < 64 && !self.0.contains(&xid) {
            self.0.push(xid);
        }
    }
}

/// What a table's reader counts beside space. An engine leaves another's figures empty.
#[derive(Debug, Default)]
pub struct TableFigures {
    pub hot_chains: ChainLengths,
    pub zheap: ZheapFigures,
    /// Being inserted or deleted.
    pub uncommitted_rows: u64,
    pub open_xids: OpenXids,
}

impl TableFigures {
    pub fn merge(&mut self, other: &Self) {
        self.hot_chains.merge(&other.hot_chains);
        self.zheap += other.zheap;
        other.open_xids.0.iter().for_each(|&xid| self.open_xids.add(xid));
        self.uncommitted_rows += other.uncommitted_rows;
    }
}
