//! What a table engine must tell about its pages.

mod carve;
mod direct;
mod heap;
mod hot;
mod row_set;
mod schema;
mod sieve;
mod space;
mod toast;
mod values;
mod version;
mod zheap;

pub use carve::{Carver, Headers};
pub use direct::{Direct, Fields};
pub use hot::{ChainLengths, HotChains};
pub use row_set::RowSet;
pub use schema::{Schema, columns_of};
pub use space::{PageUsage, Space, Usage};
pub use toast::{CHUNK_LEN, Chunk, HEAP_CHUNK_HEADER_LEN, Toast, ZHEAP_CHUNK_HEADER_LEN};
pub use values::{OwnedValues, Value, Values};
pub use version::{Origin, Version, Wanted};
pub use zheap::{
    PageRows, PageSlots, SlotRef, SlotUse, Stamp, TpdLink, TpdState, ZheapFigures, slot_status,
    trail::{Beginning, Content, PageTrails, Trail},
};

use crate::{
    base::types::{BlockNumber, OffsetNumber, Xid},
    cluster::{Engine, Faults, ForkFiles},
    format::page::Page,
};

/// One thread's reader of one table.
pub trait Table {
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
    fn departed(&mut self, block: BlockNumber, page: &Page) -> &[Departed];

    /// Over the pages accounted for.
    fn particulars(self: Box<Self>) -> Particulars;
}

/// A row version that no later snapshot will see.
#[derive(Clone, Copy, Debug)]
pub struct Departed {
    pub lp: OffsetNumber,
    /// Zero where only its line pointer is left.
    pub len: u16,
    /// Older snapshots than this may still see it. `None` if none can.
    pub xmax: Option<Xid>,
    pub departure: Departure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    /// By an update that was not HOT, to another page or on its own.
    LeftPage,
    ChangedKey,
    HotUpdate,
    Other,
}

/// A few of the transactions that are changing a table.
#[derive(Debug, Default)]
pub struct OpenXids(pub Vec<Xid>);

impl OpenXids {
    fn add(&mut self, xid: Xid) {
        if self.0.len() < 64 && !self.0.contains(&xid) {
            self.0.push(xid);
        }
    }
}

/// What a table's reader counts beside space. An engine leaves another's figures empty.
#[derive(Debug, Default)]
pub struct Particulars {
    pub hot_chains: ChainLengths,
    pub zheap: ZheapFigures,
    /// Being inserted or deleted.
    pub uncommitted_rows: u64,
    pub open_xids: OpenXids,
}

impl Particulars {
    pub fn merge(&mut self, other: &Self) {
        self.hot_chains.merge(&other.hot_chains);
        self.zheap += other.zheap;
        other.open_xids.0.iter().for_each(|&xid| self.open_xids.add(xid));
        self.uncommitted_rows += other.uncommitted_rows;
    }
}

/// `None` for an engine that is not a table's, or is an extension's.
pub fn reader<'a>(engine: Engine, fork: &'a ForkFiles<'a>) -> Option<Box<dyn Table + 'a>> {
    match engine {
        Engine::Heap => Some(Box::new(heap::Heap::new(fork.relation))),
        Engine::Zheap => Some(Box::new(zheap::Zheap::new(fork))),
        _ => None,
    }
}
