//! A table's page as far as the WAL alone shows it, and the rows that the WAL deletes.

use super::{
    loose_tuples::LooseTuples,
    redo::{PageAddress, heap::new_header, redo},
};
use crate::{
    base::types::{OffsetNumber, Tid, Xid},
    format::{
        self, heap,
        page::{BLOCK_SIZE, Page, PageBytes},
        wal::{
            data::{
                RecordData,
                heap::{HeapDeleteFlags, LoggedTuple},
                zheap::ZheapDeleteFlags,
            },
            image::restore_image,
            kind::{HeapOp, RecordKind, ZheapOp},
            record::{BlockRef, WalRecord},
        },
    },
};

/// One page of a table's main fork, after the records that were applied so far.
pub enum PageInWal {
    /// A heap page that a record initialised, or of which a record had an image. Redo keeps it up to
    /// date.
    Whole(Box<PageBytes>),
    /// A page on which redo cannot work.
    Partial(LooseTuples),
}

impl Default for PageInWal {
    fn default() -> Self {
        Self::Partial(LooseTuples::default())
    }
}

impl PageInWal {
    /// Applies `record` to its `block`, which is this page. Returns the line pointers of the tuples
    /// that the record writes, or has in an image.
    pub fn apply(&mut self, record: &WalRecord, block: &BlockRef) -> Vec<OffsetNumber> {
        if let Some(image) = restore_image(record, block) {
            *self = image.map(Self::of_image).unwrap_or_default();
            return self.tuples().map(|(lp, _)| lp).collect();
        }
        if block.will_init {
            *self = Self::Whole(Box::new([0; BLOCK_SIZE]));
        }
        let add_to = |tuples: &mut LooseTuples| {
            let mut written = Vec::new();
            tuples.apply_and_visit(record, block, &mut |lp| written.push(lp));
            written
        };
        match self {
            Self::Partial(tuples) => add_to(tuples),
            Self::Whole(page) => match redo(record, PageAddress::of(block), page) {
                Ok(()) => written_by(record, block),
                // The record is zheap's, or the WAL lacks an earlier change to the page.
                Err(_) => {
                    let mut tuples = LooseTuples::default();
                    let written = add_to(&mut tuples);
                    *self = Self::Partial(tuples);
                    written
                }
            },
        }
    }

    fn of_image(image: PageBytes) -> Self {
        match Page::new(&image) {
            page if page.special().is_empty() => Self::Whole(Box::new(image)),
            page => Self::Partial(LooseTuples::of(&page)),
        }
    }

    /// The tuple at a line pointer, if it is known.
    pub fn tuple(&self, lp: OffsetNumber) -> Option<&[u8]> {
        match self {
            Self::Whole(page) => {
                let page = Page::new(page);
                page.normal_item(page.line_pointer(lp)?, heap::ITEM_RULES)
            }
            Self::Partial(tuples) => tuples.get(lp),
        }
    }

    /// All the tuples that are known, with their line pointers.
    pub fn tuples(&self) -> Box<dyn Iterator<Item = (OffsetNumber, &[u8])> + '_> {
        match self {
            Self::Whole(page) => Box::new(format::tuples_in(Page::new(page))),
            Self::Partial(tuples) => Box::new(tuples.iter()),
        }
    }
}

/// The line pointers of the tuples that a heap record writes to `block`.
fn written_by(record: &WalRecord, block: &BlockRef) -> Vec<OffsetNumber> {
    match RecordData::of(record).ok().filter(|_| block.id == 0) {
        Some(RecordData::HeapInsert(insert)) => vec![insert.offnum],
        Some(RecordData::HeapMultiInsert(insert)) => insert.line_pointers().collect(),
        Some(RecordData::HeapUpdate(update)) => vec![update.new_offnum],
        Some(RecordData::HeapInplace(inplace)) => vec![inplace.offnum],
        _ => Vec::new(),
    }
}

fn heap_tuple(logged: LoggedTuple, t_xmin: Xid, t_ctid: Tid) -> Vec<u8> {
    [&new_header(logged, t_xmin, t_ctid).to_bytes()[..], logged.body].concat()
}

/// The row that a record deletes, with its tuple if the record has that. A move to another
/// partition and a failed speculative insertion are logged as deletions too, but delete no row.
pub fn deleted_by(record: &WalRecord) -> Option<(Tid, Option<Vec<u8>>)> {
    if !matches!(
        record.record_type.kind,
        RecordKind::Heap(HeapOp::Delete) | RecordKind::Zheap(ZheapOp::Delete)
    ) {
        return None;
    }
    let block = record.block(0)?.block;
    let keeps_row = HeapDeleteFlags::IS_SUPER | HeapDeleteFlags::IS_PARTITION_MOVE;
    match RecordData::of(record).ok()? {
        RecordData::HeapDelete(delete) if !delete.flags.intersects(keeps_row) => {
            let tid = Tid { block, lp: delete.offnum };
            let is_whole = delete.flags.contains(HeapDeleteFlags::CONTAINS_OLD_TUPLE);
            let logged = delete.old_tuple.filter(|_| is_whole);
            Some((tid, logged.map(|logged| heap_tuple(logged, Xid::INVALID, tid))))
        }
        RecordData::ZheapDelete(delete)
            if !delete.flags.contains(ZheapDeleteFlags::IS_PARTITION_MOVE) =>
        {
            Some((Tid { block, lp: delete.offnum }, delete.old_tuple.map(Vec::from)))
        }
        _ => None,
    }
}
