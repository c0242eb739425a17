//! zheap's pages at any LSN, from the index alone. Redo needs that for the page beside the one that it
//! changes, and undo for the tuples that were overwritten.

use std::{collections::BTreeMap, io};

use super::{
    index::{BlockIndex, PagedFile, RecordRef, read_ahead},
    reading::{is_damaged, read_settled},
};
use crate::{
    base::{
        finding::{Defect, defect},
        types::{FullXid, Lsn, LsnRange, UndoPtr},
    },
    datadir::{DataDirectory, layout::segment_path},
    format::{
        page::{BLOCK_SIZE, Page, PageBytes},
        wal::record::WalRecord,
        zheap::SLOT_COUNTS,
    },
    recovery::redo::{PageAddress, PageRedo, zheap::ZheapCluster},
    wal::{RecordFetcher, Wal},
};

/// A data page may need its TPD page, and that page an earlier state of the data page. Real WAL goes no
/// deeper than this.
const MAX_DEPTH: u8 = 6;

/// Gets a record, and the page before that record if it is known.
pub type PageBeforeVisitor<'a> = &'a mut dyn FnMut(&WalRecord, Option<&PageBytes>);

/// The discard pointer of each undo log for which the WAL has one.
pub struct DiscardPointers(pub BTreeMap<u32, u64>);

impl DiscardPointers {
    /// Whether the WAL shows that the undo at `pointer` has been discarded.
    #[inline]
    pub fn has_discarded(&self, pointer: UndoPtr) -> bool {
        self.0.get(&pointer.log()).is_some_and(|&discard| pointer.offset() < discard)
    }
}

/// The pages of a zheap cluster. Its index must have all records.
#[derive(Clone, Copy)]
pub struct ZheapPages<'a> {
    pub disk: &'a DataDirectory,
    pub wal: &'a Wal,
    pub index: &'a BlockIndex,
    /// The number of transaction slots on a page.
    pub slots: Option<usize>,
    pub recent_xid: FullXid,
    /// Whether every page will be brought to the end of the WAL. A page on disk that is too new is then
    /// good enough, because the later records set whatever it gets wrong.
    pub goes_to_end: bool,
    /// `Some` if redo is to make each page's undo, as far as it has not been discarded.
    pub discard_pointers: Option<&'a DiscardPointers>,
    /// How many pages are waiting for this one.
    pub depth: u8,
}

impl<'a> ZheapPages<'a> {
    /// `slots_in_wal` stands in for the number of slots in `pg_control`.
    pub fn new(
        disk: &'a DataDirectory,
        wal: &'a Wal,
        index: &'a BlockIndex,
        slots_in_wal: Option<usize>,
        recent_xid: FullXid,
    ) -> Self {
        let stated =
            disk.recovery_control.as_ref().and_then(|control| control.zheap_page_trans_slots);
        let slots = stated
            .map(|slots| slots as usize)
            .filter(|slots| SLOT_COUNTS.contains(slots))
            .or(slots_in_wal);
        Self {
            disk,
            wal,
            index,
            slots,
            recent_xid,
            goes_to_end: false,
            discard_pointers: None,
            depth: 0,
        }
    }

    /// The last record that has the whole page and starts before `lsn`, and the first that starts later.
    fn whole_around(
        &self,
        address: PageAddress,
        lsn: Lsn,
        end_lsn: Lsn,
    ) -> io::Result<[Option<Lsn>; 2]> {
        let [mut earlier, mut later] = [None; 2];
        self.visit_refs(address, LsnRange { start_lsn: Lsn(0), end_lsn }, &mut |refs| {
            for start in refs.iter().filter(|one| one.replaces_page()).map(|one| one.start) {
                if start < lsn { earlier = Some(start) } else { later = later.or(Some(start)) }
            }
        })?;
        Ok([earlier, later])
    }

    fn visit_refs(
        &self,
        address: PageAddress,
        lsns: LsnRange,
        visit: &mut dyn FnMut(&[RecordRef]),
    ) -> io::Result<()> {
        self.index.visit_block(
            PagedFile::Fork(address.locator, address.fork),
            address.block,
            lsns,
            visit,
        )
    }

    /// Applies the records within `lsns` to `page`, which is an error while it is unknown.
    fn apply(
        &self,
        address: PageAddress,
        lsns: LsnRange,
        page: &mut Result<Box<PageBytes>, Defect>,
        visit: PageBeforeVisitor,
    ) -> io::Result<()> {
        let (mut fetcher, mut redo) = (RecordFetcher::new(self.wal), PageRedo::default());
        let cluster = &Self { depth: self.depth + 1, discard_pointers: None, ..*self };
        self.visit_refs(address, lsns, &mut |refs| {
            for (nth, one) in refs.iter().enumerate() {
                let applied = fetcher
                    .get(one.start, one.len(), || read_ahead(&refs[nth..]))
                    .and_then(|record| {
                        visit(&record, page.as_deref().ok());
                        if page.is_err() && one.replaces_page() {
                            (*page, redo) = (Ok(Box::new([0; BLOCK_SIZE])), PageRedo::default());
                        }
                        page.iter_mut()
                            .try_for_each(|page| redo.apply(&record, address, page, Some(cluster)))
                    });
                applied.unwrap_or_else(|defect| *page = Err(defect));
            }
        })
    }

    /// Visits the page's records within `lsns`. It uses nothing but the WAL.
    pub fn visit_before(
        &self,
        address: PageAddress,
        lsns: LsnRange,
        visit: PageBeforeVisitor,
    ) -> io::Result<()> {
        let [earlier, _] = self.whole_around(address, lsns.start_lsn, lsns.start_lsn)?;
        let all = LsnRange { start_lsn: earlier.unwrap_or(lsns.start_lsn), ..lsns };
        self.apply(address, all, &mut Err(not_in_wal(address)), &mut |record, page| {
            if record.start >= lsns.start_lsn {
                visit(record, page)
            }
        })
    }

    /// The page on disk, if it is sound and is not newer than `latest`.
    fn stored(&self, address: PageAddress, latest: Lsn) -> Result<Box<PageBytes>, Defect> {
        let (segment_blocks, trust) = (self.disk.segment_blocks(), self.disk.trust);
        let path = segment_path(
            address.locator,
            address.fork,
            address.block / segment_blocks,
            self.disk.dialect,
        );
        let (mut page, offset) = (
            Box::new([0; BLOCK_SIZE]),
            u64::from(address.block % segment_blocks) * BLOCK_SIZE as u64,
        );
        let read = self
            .disk
            .source
            .open(&path)
            .and_then(|file| read_settled(&*file, &mut *page, offset, trust));
        let is_usable = matches!(read, Ok(BLOCK_SIZE))
            && !is_damaged(&page, address.block, trust)
            && (self.goes_to_end || Page::new(&page).header.pd_lsn <= latest);
        if is_usable { Ok(page) } else { Err(not_in_wal(address)) }
    }
}

fn not_in_wal(address: PageAddress) -> Defect {
    defect!(
        PageNotRebuilt,
        "it needs block {} as it was then, which neither the WAL nor the disk has",
        address.block
    )
}

impl ZheapCluster for ZheapPages<'_> {
    fn slots(&self) -> Option<usize> {
        self.slots
    }

    fn recent_xid(&self) -> FullXid {
        self.recent_xid
    }

    fn wants_undo(&self, pointer: UndoPtr) -> bool {
        self.discard_pointers.is_some_and(|discards| !discards.has_discarded(pointer))
    }

    fn page_within(
        &self,
        address: PageAddress,
        [earliest, latest]: [Lsn; 2],
    ) -> Result<Box<PageBytes>, Defect> {
        let failure = |error| Defect::from_io(&error);
        let mut page = Err(not_in_wal(address));
        let (start_lsn, end_lsn) =
            match self.whole_around(address, earliest, latest).map_err(failure)? {
                _ if self.depth > MAX_DEPTH => return page,
                [Some(earlier), _] => (earlier, earliest),
                [None, Some(later)] => (later, Lsn(later.0 + 1)),
                [None, None] => {
                    let stored = self.stored(address, latest)?;
                    let lsn = Page::new(&stored).header.pd_lsn;
                    page = Ok(stored);
                    (lsn, earliest)
                }
            };
        self.apply(address, LsnRange { start_lsn, end_lsn }, &mut page, &mut |_, _| {})
            .map_err(failure)?;
        page
    }
}
