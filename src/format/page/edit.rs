//! Changing a page as the server does, for WAL replay.
//!
//! The bytes end up where the server puts them, so that a rebuilt page equals the server's page.
//! Every method checks its arguments, because they come from the WAL.

use std::{cmp::Reverse, ops::Range};

use super::{
    BLOCK_SIZE, HEADER_LEN, ItemRules, LAYOUT_VERSION, LinePointer, LpState, MAXALIGN, Page,
    PageBytes, PageFlags, maxalign,
};
use crate::{
    base::{
        finding::{Defect, defect},
        types::{Lsn, OffsetNumber, Xid},
    },
    format::{
        checksum,
        decode::{Leaf, leaf_at},
    },
};

const PD_CHECKSUM: usize = 8;
const PD_FLAGS: usize = 10;
const PD_LOWER: usize = 12;
const PD_UPPER: usize = 14;
const PD_SPECIAL: usize = 16;
const PD_PAGESIZE_VERSION: usize = 18;
const PD_PRUNE_XID: usize = 20;

const ANY_ITEM: ItemRules = ItemRules { min_len: 1, alignment: MAXALIGN };

/// In which order [`PageEditor::compact`] packs the items, from the end of the page downwards.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ItemOrder {
    AsStored,
    ByLinePointer,
    /// By line pointer, from the last.
    LastFirst,
}

/// A page whose header is valid, and stays valid.
pub struct PageEditor<'a>(&'a mut PageBytes, ItemRules);

/// Sets `pd_lsn`, unless the page is new. A new page must stay all zeros.
pub fn set_lsn(page: &mut PageBytes, lsn: Lsn) {
    if leaf_at::<u16>(page, PD_UPPER) != 0 {
        page[..8].copy_from_slice(&lsn.0.rotate_left(32).to_le_bytes());
    }
}

/// `PageSetChecksumInplace`.
pub fn set_checksum(page: &mut PageBytes, block: u32) {
    if leaf_at::<u16>(page, PD_UPPER) != 0 {
        let checksum = checksum::compute(page, block);
        page[PD_CHECKSUM..PD_FLAGS].copy_from_slice(&checksum.to_le_bytes());
    }
}

impl<'a> PageEditor<'a> {
    /// Fails if the page's header is invalid.
    pub fn open(bytes: &'a mut PageBytes) -> Result<Self, Defect> {
        Page::new(bytes).header.verify(BLOCK_SIZE)?;
        Ok(Self(bytes, ANY_ITEM))
    }

    /// `PageInit`: makes `bytes` a page without items. The length of `special` must be a multiple
    /// of 8.
    pub fn init(bytes: &'a mut PageBytes, special: &[u8]) -> Self {
        let start = BLOCK_SIZE - special.len();
        bytes.fill(0);
        bytes[start..].copy_from_slice(special);
        let mut page = Self(bytes, ANY_ITEM);
        page.set_offset(PD_LOWER, HEADER_LEN);
        page.set_offset(PD_UPPER, start);
        page.set_offset(PD_SPECIAL, start);
        page.set_offset(PD_PAGESIZE_VERSION, BLOCK_SIZE | usize::from(LAYOUT_VERSION));
        page
    }

    /// The same page, if its items are not aligned to 8 bytes. That is so only in zheap.
    pub fn with_items(self, rules: ItemRules) -> Self {
        Self(self.0, rules)
    }

    fn aligned(&self, len: usize) -> usize {
        (len + self.1.alignment - 1) & !(self.1.alignment - 1)
    }

    /// The page as it is now.
    pub fn page(&self) -> Page<'_> {
        Page::new(self.0)
    }

    fn offset(&self, field: usize) -> usize {
        leaf_at::<u16>(self.0, field).into()
    }

    fn set_offset(&mut self, field: usize, value: usize) {
        self.0[field..field + 2].copy_from_slice(&(value as u16).to_le_bytes());
    }

    /// Sets or clears bits of `pd_flags`.
    pub fn set_flag(&mut self, flag: PageFlags, is_set: bool) {
        let mut flags = self.page().header.pd_flags;
        flags.set(flag, is_set);
        self.set_offset(PD_FLAGS, flags.bits().into());
    }

    /// `PageSetPrunable`: keeps in `pd_prune_xid` the oldest xid that may have left a dead tuple.
    pub fn mark_prunable(&mut self, xid: Xid) {
        let oldest = self.page().header.pd_prune_xid.valid().map_or(xid, |old| old.older(xid));
        self.set_prune_xid(oldest);
    }

    /// Sets `pd_prune_xid`. A deleted GIN page keeps its `deleteXid` there.
    pub fn set_prune_xid(&mut self, xid: Xid) {
        self.0[PD_PRUNE_XID..HEADER_LEN].copy_from_slice(&xid.0.to_le_bytes());
    }

    /// The special space.
    pub fn special_mut(&mut self) -> &mut [u8] {
        let start = self.offset(PD_SPECIAL);
        &mut self.0[start..]
    }

    /// For a page without items, such as a metapage: the bytes between the header and the special
    /// space.
    pub fn contents_mut(&mut self) -> &mut [u8] {
        let end = self.offset(PD_SPECIAL);
        &mut self.0[HEADER_LEN..end]
    }

    /// Writes `contents` after the header of a page without items, and moves `pd_lower` past them.
    pub fn set_contents(&mut self, contents: &[u8]) -> Result<(), Defect> {
        let end = HEADER_LEN + contents.len();
        self.require_room(end, self.offset(PD_UPPER))?;
        self.0[HEADER_LEN..end].copy_from_slice(contents);
        self.set_offset(PD_LOWER, end);
        Ok(())
    }

    /// The number of line pointers.
    pub fn count(&self) -> OffsetNumber {
        ((self.offset(PD_LOWER) - HEADER_LEN) / LinePointer::LEN) as OffsetNumber
    }

    fn place_of(lp: OffsetNumber) -> Range<usize> {
        let end = HEADER_LEN + usize::from(lp) * LinePointer::LEN;
        end - LinePointer::LEN..end
    }

    fn set_count(&mut self, count: OffsetNumber) {
        self.set_offset(PD_LOWER, Self::place_of(count).end);
    }

    /// Fails if the page has no such line pointer.
    pub fn pointer(&self, lp: OffsetNumber) -> Result<LinePointer, Defect> {
        match self.count() {
            count if (1..=count).contains(&lp) => Ok(self.pointer_at(lp)),
            count => Err(defect!(
                PageNotRebuilt,
                "the record needs line pointer {lp}, but the page has {count}"
            )),
        }
    }

    fn pointer_at(&self, lp: OffsetNumber) -> LinePointer {
        LinePointer::from_le(&self.0[Self::place_of(lp)])
    }

    fn write_pointer(&mut self, lp: OffsetNumber, pointer: LinePointer) {
        self.0[Self::place_of(lp)].copy_from_slice(&pointer.0.to_le_bytes());
    }

    /// Replaces an existing line pointer. Its item stays on the page until [`Self::compact`].
    pub fn set_pointer(&mut self, lp: OffsetNumber, pointer: LinePointer) -> Result<(), Defect> {
        self.pointer(lp)?;
        self.write_pointer(lp, pointer);
        Ok(())
    }

    fn item_range(&self, lp: OffsetNumber) -> Result<Range<usize>, Defect> {
        let pointer = self.pointer(lp)?;
        self.page().item(pointer, self.1)?;
        Ok(pointer.range())
    }

    /// The item at `lp`. Fails if that line pointer has no item.
    pub fn item(&self, lp: OffsetNumber) -> Result<&[u8], Defect> {
        Ok(&self.0[self.item_range(lp)?])
    }

    /// Like [`Self::item`], to change the item without changing its length.
    pub fn item_mut(&mut self, lp: OffsetNumber) -> Result<&mut [u8], Defect> {
        let range = self.item_range(lp)?;
        Ok(&mut self.0[range])
    }

    fn require_room(&self, needed: usize, room: usize) -> Result<(), Defect> {
        if needed <= room {
            return Ok(());
        }
        Err(defect!(PageNotRebuilt, "the page is {} bytes too full for the record", needed - room))
    }

    /// Copies an item to the end of the free space, and leaves at least `spare` bytes free.
    fn store(&mut self, parts: &[&[u8]], spare: usize) -> Result<LinePointer, Defect> {
        let (len, upper) = (parts.iter().map(|part| part.len()).sum(), self.offset(PD_UPPER));
        self.require_room(self.aligned(len) + spare, upper - self.offset(PD_LOWER))?;
        let (start, mut end) = (upper - self.aligned(len), upper - self.aligned(len));
        for part in parts {
            self.0[end..][..part.len()].copy_from_slice(part);
            end += part.len();
        }
        self.0[end..upper].fill(0);
        self.set_offset(PD_UPPER, start);
        Ok(LinePointer::new(LpState::Normal, start as u16, len as u16))
    }

    /// Adds an item, made of `parts`, at `lp`. The line pointers from `lp` on move up by one.
    pub fn insert(&mut self, lp: OffsetNumber, parts: &[&[u8]]) -> Result<(), Defect> {
        let count = self.count();
        if lp != count + 1 {
            self.pointer(lp)?;
        }
        let (pointer, place) = (self.store(parts, LinePointer::LEN)?, Self::place_of(lp));
        self.0.copy_within(place.start..Self::place_of(count).end, place.end);
        self.write_pointer(lp, pointer);
        self.set_count(count + 1);
        Ok(())
    }

    /// Adds an item after the last.
    pub fn append(&mut self, item: &[u8]) -> Result<(), Defect> {
        self.insert(self.count() + 1, &[item])
    }

    /// Adds a heap tuple or a BRIN summary at `lp`, which must be unused, or be the next after the last.
    pub fn place(&mut self, lp: OffsetNumber, parts: &[&[u8]]) -> Result<(), Defect> {
        if lp > self.count() {
            return self.insert(lp, parts);
        }
        if self.pointer(lp)?.state() != LpState::Unused {
            return Err(defect!(PageNotRebuilt, "line pointer {lp} is already in use"));
        }
        let pointer = self.store(parts, 0)?;
        self.write_pointer(lp, pointer);
        Ok(())
    }

    /// Adds a heap tuple at `lp`, whatever that line pointer holds. Any line pointers that must be
    /// added before it are unused.
    pub fn replace_pointer(&mut self, lp: OffsetNumber, tuple: &[u8]) -> Result<(), Defect> {
        let (count, unused) = (self.count(), LinePointer::new(LpState::Unused, 0, 0));
        let spare = usize::from(lp.saturating_sub(count)) * LinePointer::LEN;
        let pointer = self.store(&[tuple], spare)?;
        (count + 1..=lp).for_each(|added| self.write_pointer(added, unused));
        self.set_count(count.max(lp));
        self.set_pointer(lp, pointer)
    }

    /// Makes the item at `lp` take `len` bytes, and returns where it then starts. Its end stays, and
    /// the items that are stored before it move.
    fn resize(&mut self, lp: OffsetNumber, len: usize) -> Result<usize, Defect> {
        let (old, upper) = (self.item_range(lp)?, self.offset(PD_UPPER));
        let (old_room, new_room) = (maxalign(old.len()), maxalign(len));
        self.require_room(new_room, old_room + upper - self.offset(PD_LOWER))?;
        let moved = |offset: usize| offset + old_room - new_room;
        if old_room != new_room {
            self.0.copy_within(upper..old.start, moved(upper));
            self.set_offset(PD_UPPER, moved(upper));
            for other in 1..=self.count() {
                let pointer = self.pointer_at(other);
                let (start, len) = (pointer.range().start, pointer.lp_len());
                if len > 0 && (upper..old.start).contains(&start) {
                    self.write_pointer(
                        other,
                        LinePointer::new(pointer.state(), moved(start) as u16, len),
                    );
                }
            }
        }
        Ok(moved(old.start))
    }

    /// `PageIndexTupleOverwrite`: replaces the item at `lp`. The items stay in the same order.
    pub fn overwrite(&mut self, lp: OffsetNumber, item: &[u8]) -> Result<(), Defect> {
        let (start, state) = (self.resize(lp, item.len())?, self.pointer_at(lp).state());
        self.0[start..][..item.len()].copy_from_slice(item);
        self.write_pointer(lp, LinePointer::new(state, start as u16, item.len() as u16));
        Ok(())
    }

    /// Writes an item where the item at `lp` starts, and moves nothing. If it is longer, an earlier
    /// [`Self::compact_and_grow`] must have left room.
    pub fn write_in_place(&mut self, lp: OffsetNumber, item: &[u8]) -> Result<(), Defect> {
        let start = self.item_range(lp)?.start;
        self.require_room(start + item.len(), self.offset(PD_SPECIAL))?;
        self.0[start..][..item.len()].copy_from_slice(item);
        self.write_pointer(lp, LinePointer::new(LpState::Normal, start as u16, item.len() as u16));
        Ok(())
    }

    /// Removes all items and line pointers.
    pub fn remove_all(&mut self) {
        self.set_count(0);
        self.set_offset(PD_UPPER, self.offset(PD_SPECIAL));
    }

    /// `PageIndexTupleDelete`: removes one item. The line pointers after `lp` move down by one.
    pub fn remove_one(&mut self, lp: OffsetNumber) -> Result<(), Defect> {
        self.resize(lp, 0)?;
        let (count, place) = (self.count(), Self::place_of(lp));
        self.0.copy_within(place.end..Self::place_of(count).end, place.start);
        self.set_count(count - 1);
        Ok(())
    }

    /// `PageIndexTupleDeleteNoCompact`: removes one item. Its line pointer becomes unused, or goes
    /// if it is the last.
    pub fn vacate(&mut self, lp: OffsetNumber) -> Result<(), Defect> {
        self.resize(lp, 0)?;
        self.write_pointer(lp, LinePointer::new(LpState::Unused, 0, 0));
        if lp == self.count() {
            self.set_count(lp - 1);
        }
        Ok(())
    }

    /// Removes index items together with their line pointers. `lps` must be in ascending order.
    pub fn remove(
        &mut self,
        lps: impl Iterator<Item = OffsetNumber>,
        order: ItemOrder,
    ) -> Result<(), Defect> {
        let (mut lps, mut kept) = (lps.peekable(), 0);
        for lp in 1..=self.count() {
            if lps.next_if_eq(&lp).is_none() {
                kept += 1;
                self.write_pointer(kept, self.pointer_at(lp));
            }
        }
        if let Some(lp) = lps.next() {
            return Err(defect!(PageNotRebuilt, "the page has no item {lp} to remove"));
        }
        self.set_count(kept);
        self.compact(order)
    }

    /// Packs the items together at the end of the page, so that all free space is in one piece.
    pub fn compact(&mut self, order: ItemOrder) -> Result<(), Defect> {
        self.compact_and_grow(order, None)
    }

    /// Like [`Self::compact`], and leaves some spare bytes after the item at one line pointer.
    pub fn compact_and_grow(
        &mut self,
        order: ItemOrder,
        grown: Option<(OffsetNumber, usize)>,
    ) -> Result<(), Defect> {
        let before = *self.0;
        let page = Page::new(&before);
        let mut stored = Vec::with_capacity(page.line_pointer_count());
        for (lp, pointer) in page.line_pointers() {
            if pointer.lp_len() > 0 {
                stored.push((lp, pointer));
            }
        }
        match order {
            ItemOrder::AsStored => {
                stored.sort_unstable_by_key(|(_, pointer)| Reverse(pointer.lp_off()))
            }
            ItemOrder::ByLinePointer => {}
            ItemOrder::LastFirst => stored.reverse(),
        }
        let (lower, mut upper) = (self.offset(PD_LOWER), self.offset(PD_SPECIAL));
        // Items that are neighbours before and afterwards move in one copy. These bytes will start at `upper`.
        let mut run = upper..upper;
        for (lp, pointer) in stored {
            let item = page.item(pointer, self.1)?;
            let (start, len) = (pointer.range().start, self.aligned(item.len()));
            let spare = grown.filter(|(own, _)| *own == lp).map_or(0, |(_, spare)| spare);
            let room = self.aligned(item.len() + spare);
            self.require_room(room, upper - lower)?;
            if start + len != run.start || room != len {
                self.move_items(&before, run.clone(), upper);
                run.end = start + len;
            }
            (run.start, upper) = (start, upper - room);
            let moved = LinePointer::new(pointer.state(), upper as u16, pointer.lp_len());
            self.write_pointer(lp, moved);
        }
        self.move_items(&before, run, upper);
        self.set_offset(PD_UPPER, upper);
        Ok(())
    }

    #[inline]
    fn move_items(&mut self, before: &PageBytes, old: Range<usize>, start: usize) {
        if start != old.start {
            self.0[start..start + old.len()].copy_from_slice(&before[old]);
        }
    }

    /// Removes the unused line pointers at the end, but keeps at least `kept` line pointers.
    pub fn drop_unused_pointers(&mut self, kept: OffsetNumber) {
        while self.count() > kept && self.pointer_at(self.count()).state() == LpState::Unused {
            self.set_count(self.count() - 1);
        }
    }
}
