//! The map of a data page's TPD entry, as far as the data page's own records show it.

use std::convert::Infallible;

use super::{change::ZheapChange, slot_use::SlotUse};
use crate::{
    base::{
        finding::{Defect, defect},
        types::{OffsetNumber, Tid},
    },
    format::{
        decode::Reader,
        page::{Page, PageBytes},
        wal::{
            data::{BlockData, RecordData},
            image::restore_image,
        },
        zheap::{self, tpd::TpdEntry},
    },
};

/// The full slot number of each line pointer.
#[derive(Clone, Default)]
pub struct KnownTpdMap {
    /// From line pointer 1 on. Zero if no record has set it.
    slots: Vec<u32>,
    /// Whether the elements that no record has set are filled in too.
    is_whole: bool,
}

impl KnownTpdMap {
    /// Notes what a record does to the map. `page` is the data page after the record.
    #[inline]
    pub fn follow(&mut self, change: &ZheapChange, page: &PageBytes) -> Result<(), Defect> {
        match &change.change.main {
            RecordData::TpdAllocateEntry(new) => {
                let (record, main) = (change.change.record, &change.change.main);
                let image =
                    record.block(0).and_then(|tpd| restore_image(record, tpd)).transpose()?;
                let entry = match (BlockData::of(record, main, 0)?, &image) {
                    (BlockData::TpdEntry(bytes), _) => TpdEntry::read(&mut Reader::new(bytes))?,
                    (_, image) => {
                        let entry = image.as_ref().and_then(|image| entry_at(image, new.offnum));
                        entry
                            .ok_or_else(|| defect!(PageNotRebuilt, "it lacks the new TPD entry"))?
                    }
                };
                *self = Self { slots: entry.map().collect(), is_whole: true };
            }
            RecordData::UndoPage(rollback) => {
                if let Some(map) = rollback.tpd_offset_map {
                    let slots = elements_of(map, Page::new(page).line_pointer_count());
                    *self = Self { slots, is_whole: true };
                }
            }
            _ => {
                if let Some(used) = SlotUse::of_own_block(&change.change)
                    && let Some(slot) = used.tpd_slot(change.slots)
                {
                    let Ok(()) = used.each_stamped::<Infallible>(|lp| {
                        self.set(lp, slot);
                        Ok(())
                    });
                }
            }
        }
        Ok(())
    }

    fn set(&mut self, lp: OffsetNumber, slot: u32) {
        if let Some(nth) = usize::from(lp).checked_sub(1) {
            self.slots.resize(self.slots.len().max(nth + 1), 0);
            self.slots[nth] = slot;
        }
    }

    /// The slot of the item at `lp`, which names the last slot of `page`.
    pub fn slot_of(
        &mut self,
        lp: OffsetNumber,
        change: &ZheapChange,
        page: &Page,
    ) -> Result<u32, Defect> {
        let known = |map: &Self| map.slots.get(usize::from(lp) - 1).copied().unwrap_or(0);
        if known(self) == 0 && !self.is_whole {
            let missing = || defect!(PageNotRebuilt, "the page has no TPD entry");
            let Tid { block, lp } = zheap::tpd_pointer_of(page).ok_or_else(missing)?;
            // No record has changed these elements since the first, and the map of that time is the cheapest.
            let tpd_page = change.other_page(block, change.since)?;
            let entry =
                entry_at(&tpd_page, lp).filter(|entry| entry.blkno == change.change.block.block);
            for (nth, slot) in entry.ok_or_else(missing)?.map().enumerate() {
                if self.slots.get(nth).is_none_or(|&known| known == 0) {
                    self.set(nth as OffsetNumber + 1, slot);
                }
            }
            self.is_whole = true;
        }
        Ok(known(self))
    }
}

fn entry_at(page: &PageBytes, lp: OffsetNumber) -> Option<TpdEntry<'_>> {
    let page = Page::new(page);
    TpdEntry::at(&page, page.line_pointer(lp)?).ok()
}

/// A rollback logs the map without the width of its elements. They have four bytes only in an entry with
/// about 250 slots, and then each has two zero bytes, and there is one for each of the `count` line pointers.
fn elements_of(map: &[u8], count: usize) -> Vec<u32> {
    let (wide, rest) = map.as_chunks::<4>();
    let is_wide = rest.is_empty()
        && wide.len() >= count
        && wide.iter().all(|one| one[1] < 2 && one[2..] == [0; 2]);
    match is_wide {
        true => wide.iter().copied().map(u32::from_le_bytes).collect(),
        false => map.iter().copied().map(u32::from).collect(),
    }
}
