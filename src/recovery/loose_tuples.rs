//! The tuples that records write to a page on which redo cannot work.
//!
//! Redo needs the whole page. The WAL has no image of a page if it begins after that image, or if
//! `full_page_writes` was off. It still has the tuples that were written since.

use std::ops::Range;

use super::redo::{
    BlockChange,
    heap::{NewTuple, new_tuples},
    zheap::whole_tuple,
};
use crate::{
    base::types::OffsetNumber,
    format::{
        self,
        decode::leaf_at,
        heap::TupleHeader,
        page::{BLOCK_SIZE, Page},
        wal::{
            data::{BlockData, RecordData},
            record::{BlockRef, WalRecord},
        },
    },
};

/// Some of the tuples of one page, by line pointer.
#[derive(Clone, Default)]
pub struct LooseTuples {
    /// The tuples, and what is left of the tuples that they replaced.
    bytes: Vec<u8>,
    /// For each line pointer from 0, where its tuple is in `bytes`. Empty if it has none.
    places: Vec<Range<u32>>,
    replaced_len: usize,
}

impl LooseTuples {
    /// All the tuples of `page`.
    pub fn of(page: &Page) -> Self {
        Self::with(format::tuples_in(*page))
    }

    fn with<'a>(all: impl Iterator<Item = (OffsetNumber, &'a [u8])>) -> Self {
        let mut tuples = Self { bytes: Vec::with_capacity(BLOCK_SIZE), ..Self::default() };
        all.for_each(|(lp, tuple)| tuples.insert(lp, &[tuple]));
        tuples
    }

    /// The tuples as bytes for [`Self::from_bytes`]. Each follows its line pointer and its length.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (lp, tuple) in self.iter() {
            bytes.extend([lp.into(), tuple.len() as u32].map(u32::to_le_bytes).as_flattened());
            bytes.extend(tuple);
        }
        bytes
    }

    /// Reads what [`Self::to_bytes`] gave.
    pub fn from_bytes(mut bytes: &[u8]) -> Self {
        Self::with(std::iter::from_fn(|| {
            let head = bytes.split_off(..8)?;
            Some((leaf_at(head, 0), bytes.split_off(..leaf_at::<u32>(head, 4) as usize)?))
        }))
    }

    /// The tuple that was last written to a line pointer.
    #[inline]
    pub fn get(&self, lp: OffsetNumber) -> Option<&[u8]> {
        let place = self.places.get(usize::from(lp)).filter(|place| !place.is_empty())?;
        Some(&self.bytes[place.start as usize..place.end as usize])
    }

    /// Gives a line pointer the tuple that is made of `parts`.
    pub fn insert(&mut self, lp: OffsetNumber, parts: &[&[u8]]) {
        self.remove(lp);
        if self.replaced_len > BLOCK_SIZE {
            *self = Self::with(self.iter());
        }
        let start = self.bytes.len() as u32;
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
        self.places.resize(self.places.len().max(usize::from(lp) + 1), 0..0);
        self.places[usize::from(lp)] = start..self.bytes.len() as u32;
    }

    /// Forgets the tuple at a line pointer.
    pub fn remove(&mut self, lp: OffsetNumber) {
        let place = self.places.get_mut(usize::from(lp)).map(std::mem::take);
        self.replaced_len += place.map_or(0, |place| place.len());
    }

    /// The tuples, with their line pointers.
    pub fn iter(&self) -> impl Iterator<Item = (OffsetNumber, &[u8])> {
        (0..self.places.len())
            .filter_map(|lp| Some((lp as OffsetNumber, self.get(lp as OffsetNumber)?)))
    }

    /// Adds the tuples that `record` writes to its `block`. A tuple that cannot be rebuilt only removes
    /// the earlier tuple, which must not stand in for it.
    pub fn apply(&mut self, record: &WalRecord, block: &BlockRef) {
        self.apply_and_visit(record, block, &mut |_| {});
    }

    /// Like [`Self::apply`], and passes the line pointer of each new tuple to `visit`. `None` if the
    /// record writes no tuple, or is cut short.
    pub fn apply_and_visit(
        &mut self,
        record: &WalRecord,
        block: &BlockRef,
        visit: &mut dyn FnMut(OffsetNumber),
    ) -> Option<()> {
        let change = BlockChange::of(record, block).ok().filter(|_| block.id == 0)?;
        let mut write = |tuples: &mut Self, lp, parts: Option<&[&[u8]]>| match parts {
            Some(parts) => {
                tuples.insert(lp, parts);
                visit(lp)
            }
            None => tuples.remove(lp),
        };
        match (&change.main, change.data) {
            (RecordData::HeapInplace(inplace), BlockData::HeapColumns(columns)) => {
                let old = self.get(inplace.offnum)?;
                let header = old.get(..TupleHeader::of(old)?.t_hoff.into())?.to_vec();
                write(self, inplace.offnum, Some(&[&header, columns]))
            }
            (RecordData::ZheapInsert(insert), BlockData::ZheapTuple(tuple)) => {
                write(self, insert.offnum, Some(&[tuple]))
            }
            (RecordData::ZheapMultiInsert(insert), BlockData::ZheapTuples(mut tuples)) => {
                for lp in insert.line_pointers() {
                    write(self, lp, Some(&[tuples.next()?.ok()?.tuple]));
                }
            }
            (RecordData::ZheapUpdate(update), BlockData::ZheapUpdatedTuple(new)) => {
                let tuple = whole_tuple(&new, self.get(update.old_offnum).or(update.old_tuple));
                write(
                    self,
                    update.new_offnum,
                    tuple.as_deref().map(|tuple| [tuple]).as_ref().map(|parts| &parts[..]),
                )
            }
            (_, data) => {
                for NewTuple { header, body } in
                    new_tuples(BlockChange { data, ..change }, |lp| self.get(lp))?
                {
                    let head = header.to_bytes();
                    let parts = body.as_deref().map(|body| [&head[..], body]);
                    write(self, header.t_ctid.lp, parts.as_ref().map(|parts| &parts[..]));
                }
            }
        }
        Some(())
    }
}

/// The line pointers of `block` to which a record writes a tuple, and the one whose tuple it ends. An update in
/// place does both to one line pointer.
pub fn added_and_ended(
    record: &WalRecord,
    block: &BlockRef,
) -> (Vec<OffsetNumber>, Option<OffsetNumber>) {
    let (added, ended) = match RecordData::of(record) {
        Ok(RecordData::HeapInsert(insert)) => (vec![insert.offnum], None),
        Ok(RecordData::HeapMultiInsert(insert)) => (insert.line_pointers().collect(), None),
        Ok(RecordData::HeapDelete(delete)) => (Vec::new(), Some(delete.offnum)),
        Ok(RecordData::HeapUpdate(update)) => (vec![update.new_offnum], Some(update.old_offnum)),
        Ok(RecordData::ZheapInsert(insert)) => (vec![insert.offnum], None),
        Ok(RecordData::ZheapMultiInsert(insert)) => (insert.line_pointers().collect(), None),
        Ok(RecordData::ZheapDelete(delete)) => (Vec::new(), Some(delete.offnum)),
        Ok(RecordData::ZheapUpdate(update)) => (vec![update.new_offnum], Some(update.old_offnum)),
        _ => (Vec::new(), None),
    };
    // Only an update has both tuples, and its block 1 is the old tuple's page.
    let old_id = u8::from(!added.is_empty() && record.block(1).is_some());
    (if block.id == 0 { added } else { Vec::new() }, ended.filter(|_| block.id == old_id))
}
