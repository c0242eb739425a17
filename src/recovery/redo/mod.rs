//! Redo: what one WAL record does to one page.
//!
//! An UPDATE that moves a row to another page, for example, changes up to four pages: the two heap
//! pages, and their pages of the visibility map. [`visit_changed_pages`] lists them. [`redo`] is
//! then called for each page by itself, perhaps on different threads, and only for the pages that
//! somebody reads. It needs nothing but the page and the record, except in `zheap`.

mod address;
mod brin;
mod btree;
mod change;
mod gin;
mod gist;
mod hash;
pub(super) mod heap;
mod prune;
mod spgist;
#[cfg(test)]
mod tests;
mod visibility_map;
pub(super) mod zheap;

pub use address::{PageAddress, PageUse};
pub use change::{BlockChange, edit_header};

use self::{
    change::unexpected_block,
    zheap::{PageUndo, ZheapBlockRole, ZheapCluster, ZheapRedo},
};
use crate::{
    base::{
        finding::{Code, Defect, defect},
        types::Fork,
    },
    format::{
        page::{
            BLOCK_SIZE, Page, PageBytes,
            edit::{self, PageEditor},
        },
        sequence,
        wal::{
            data::{BlockData, RecordData},
            image::restore_image,
            kind::RecordKind,
            record::{BlockRef, WalRecord},
        },
    },
};

/// Visits each page of a relation that `record` changes. A page may be visited twice.
#[inline]
pub fn visit_changed_pages(record: &WalRecord, mut visit: impl FnMut(PageAddress, PageUse)) {
    for block in record.blocks().iter().filter(|block| !block.locator.is_undo()) {
        visit(PageAddress::of(block), PageUse::of(block));
    }
    for change in visibility_map::changes(record).into_iter().flatten() {
        let page = change.map_page();
        if record.blocks().iter().all(|block| PageAddress::of(block) != page) {
            visit(page, PageUse::ClearsBits);
        }
    }
}

/// Applies the records of one page in order. Unlike [`redo`], it can apply zheap's records too.
#[derive(Clone, Default)]
pub struct PageRedo(ZheapRedo);

impl PageRedo {
    /// Like [`redo`]. `cluster` is `None` unless the cluster is a zheap fork's.
    #[inline]
    pub fn apply(
        &mut self,
        record: &WalRecord,
        address: PageAddress,
        page: &mut PageBytes,
        cluster: Option<&dyn ZheapCluster>,
    ) -> Result<(), Defect> {
        let Some(cluster) = cluster else { return redo(record, address, page) };
        let block = record.blocks().iter().find(|block| PageAddress::of(block) == address);
        let Some((block, role)) =
            block.and_then(|block| Some((block, ZheapBlockRole::of(record, block)?)))
        else {
            self.0.note(record);
            return redo(record, address, page);
        };
        let is_restored = block.image.is_some_and(|image| image.is_applied);
        if is_restored {
            redo(record, address, page)?;
        }
        let outcome = self.0.apply((record, block, role), cluster, page, is_restored);
        edit::set_lsn(page, record.end);
        outcome.map_err(|defect| explain(record, &defect))
    }

    /// The undo records that the cluster wanted.
    pub fn into_undo(self) -> PageUndo {
        self.0.undo
    }
}

/// Applies any record to a page, with no other page at hand, and makes the record's undo.
#[cfg(any(test, fuzzing))]
pub fn redo_alone(
    record: &WalRecord,
    address: PageAddress,
    page: &mut PageBytes,
) -> Result<(), Defect> {
    use crate::{
        base::types::{FullXid, Lsn, UndoPtr},
        format::wal::data::RecordData,
    };

    struct NoOtherPages;

    impl ZheapCluster for NoOtherPages {
        fn slots(&self) -> Option<usize> {
            Some(4)
        }

        fn recent_xid(&self) -> FullXid {
            FullXid(0)
        }

        fn wants_undo(&self, _: UndoPtr) -> bool {
            true
        }

        fn page_within(&self, _: PageAddress, _: [Lsn; 2]) -> Result<Box<PageBytes>, Defect> {
            Err(defect!(PageNotRebuilt, "there is no other page"))
        }
    }

    if let Ok(main) = RecordData::of(record)
        && let Some(undo) = zheap::undo_records::LoggedUndo::of(record, &main)
    {
        undo.make(&[], Some(0), 4, &mut |_, new| new.push(&mut Vec::new()));
    }
    PageRedo::default().apply(record, address, page, Some(&NoOtherPages))
}

/// Applies `record` to `page`, which is at `address`. The checksum is not updated. After a failure,
/// the page's contents mean nothing.
pub fn redo(record: &WalRecord, address: PageAddress, page: &mut PageBytes) -> Result<(), Defect> {
    let block = record.blocks().iter().find(|block| PageAddress::of(block) == address);
    let image = block.filter(|block| block.image.is_some_and(|image| image.is_applied));
    let outcome = match (image.and_then(|block| restore_image(record, block)), block) {
        (Some(restored), block) => restored.and_then(|restored| {
            *page = restored;
            let unfinished = block.filter(|block| gist::completes_split_of(record, block));
            unfinished.map_or(Ok(()), |block| edit_page(record, block, page))
        }),
        _ if address.fork == Fork::Vm => {
            visibility_map::redo(record, address, page);
            Ok(())
        }
        (None, Some(block)) => edit_page(record, block, page),
        (None, None) => Ok(()),
    };
    if block.is_some() {
        edit::set_lsn(page, record.end);
    }
    outcome.map_err(|defect| explain(record, &defect))
}

#[cold]
fn explain(record: &WalRecord, defect: &Defect) -> Defect {
    let (rmgr, name, start) = (record.record_type.rmgr, record.record_type, record.start);
    match defect.code() {
        Code::WalNotReplayed => defect.clone(),
        _ => defect!(
            PageNotRebuilt,
            "the {rmgr}/{name} record at {start} cannot be replayed: {}",
            defect.message()
        ),
    }
}

fn edit_page(record: &WalRecord, block: &BlockRef, page: &mut PageBytes) -> Result<(), Defect> {
    let change = BlockChange::of(record, block)?;
    match record.record_type.kind {
        RecordKind::Heap(_) | RecordKind::Heap2(_) => heap::redo(change, page),
        RecordKind::Btree(_) => btree::redo(change, page),
        RecordKind::Hash(_) => hash::redo(change, page),
        RecordKind::Gin(_) => gin::redo(change, page),
        RecordKind::Gist(_) => gist::redo(change, page),
        RecordKind::SpGist(_) => spgist::redo(change, page),
        RecordKind::Brin(_) => brin::redo(change, page),
        RecordKind::Sequence(_) => redo_sequence(change, page),
        RecordKind::Generic(_) => redo_generic(change, page),
        // With `full_page_writes = off`, FPI_FOR_HINT has no image.
        RecordKind::Xlog(_) => Ok(()),
        _ => Err(defect!(
            WalNotReplayed,
            "the WAL has changes to the page, and pgstrata cannot replay {} records",
            record.record_type.rmgr
        )),
    }
}

fn redo_sequence(change: BlockChange, page: &mut PageBytes) -> Result<(), Defect> {
    match change.main {
        RecordData::Sequence(state) => {
            PageEditor::init(page, &sequence::SPECIAL).append(state.tuple)
        }
        _ => Err(unexpected_block(change.block)),
    }
}

fn redo_generic(change: BlockChange, page: &mut PageBytes) -> Result<(), Defect> {
    let BlockData::GenericFragments(fragments) = change.data else { return Ok(()) };
    for fragment in fragments {
        let fragment = fragment?;
        let (start, len) = (usize::from(fragment.offset), fragment.data.len());
        let place = page.get_mut(start..start + len).ok_or_else(|| {
            defect!(PageNotRebuilt, "{len} bytes at {start} do not fit in {BLOCK_SIZE} bytes")
        })?;
        place.copy_from_slice(fragment.data);
    }
    // The record does not say what the free space holds.
    let gap = Page::new(page).gap();
    page[gap].fill(0);
    Ok(())
}
