//! What the redo of zheap's pages has in common.

use crate::{
    base::{
        finding::Defect,
        types::{BlockNumber, FullXid, Lsn, UndoPtr},
    },
    format::page::PageBytes,
    recovery::redo::{address::PageAddress, change::BlockChange},
};

/// What zheap's redo needs to know of the cluster.
pub trait ZheapCluster {
    /// The number of transaction slots on a page. `None` if neither `pg_control` nor an image tells.
    fn slots(&self) -> Option<usize>;

    /// Any recent xid, for its epoch.
    fn recent_xid(&self) -> FullXid;

    /// Whether redo should make the undo record at `pointer` along with its page.
    fn wants_undo(&self, pointer: UndoPtr) -> bool;

    /// A page as it was at some moment between two LSNs.
    fn page_within(&self, address: PageAddress, lsns: [Lsn; 2]) -> Result<Box<PageBytes>, Defect>;
}

/// One block of a zheap record, with what is needed to apply it.
pub struct ZheapChange<'a> {
    pub change: BlockChange<'a>,
    pub cluster: &'a dyn ZheapCluster,
    /// The number of transaction slots on a page.
    pub slots: u32,
    pub fxid: FullXid,
    /// The end of the first record that was applied to the page.
    pub since: Lsn,
}

impl ZheapChange<'_> {
    /// Another block of the same file, at some moment from `earliest` to the end of the record.
    pub fn other_page(&self, block: BlockNumber, earliest: Lsn) -> Result<Box<PageBytes>, Defect> {
        let address = PageAddress { block, ..PageAddress::of(self.change.block) };
        self.cluster.page_within(address, [earliest, self.change.record.end])
    }
}
