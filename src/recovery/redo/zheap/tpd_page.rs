//! Redo for a TPD page, and for the metapage that lists the TPD pages.

use super::{change::ZheapChange, data_page::compact, slot_use::SlotUse};
use crate::{
    base::{
        finding::{Defect, defect},
        types::{BlockNumber, FullXid, INVALID_BLOCK, OffsetNumber},
    },
    format::{
        decode::Silent,
        page::{LinePointer, LpState, Page, PageBytes, edit::PageEditor},
        wal::{
            data::{BlockData, LeafArray, RecordData, zheap::ZheapSlotList},
            kind::{RecordKind, TpdOp},
        },
        zheap::{
            self, TransInfo, ZheapMetaPage,
            tpd::{self, TpdEntry, TpdEntryEditor, TpdSpecial},
        },
    },
    recovery::redo::change::{BlockChange, unexpected_block},
};

/// The entry that each data page was last known to point to.
#[derive(Clone, Default)]
pub struct KnownEntries(Vec<(BlockNumber, OffsetNumber)>);

impl KnownEntries {
    /// Notes the entry that a record adds to the page.
    pub fn follow(&mut self, change: &ZheapChange) {
        let BlockChange { block, main, .. } = &change.change;
        if let (RecordData::TpdAllocateEntry(new), 0) = (main, block.id) {
            self.set(change.change.number_of(1).unwrap_or(INVALID_BLOCK), new.offnum);
        }
    }

    fn set(&mut self, data_block: BlockNumber, lp: OffsetNumber) {
        self.0.retain(|&(block, known)| block != data_block && known != lp);
        self.0.push((data_block, lp));
    }

    /// The entry of a data page. A page that was emptied leaves its entry behind, and may get a second one.
    fn find(
        &mut self,
        change: &ZheapChange,
        page: &Page,
        data_block: BlockNumber,
    ) -> Result<OffsetNumber, Defect> {
        if let Some(&(_, lp)) = self.0.iter().rfind(|(block, _)| *block == data_block) {
            return Ok(lp);
        }
        let is_own = |entry: &TpdEntry| entry.blkno == data_block && !entry.is_deleted();
        let mut own = tpd::entries(page).filter(|(_, entry)| entry.as_ref().is_ok_and(is_own));
        let lp = match (own.next(), own.next()) {
            (Some(_), Some(_)) => {
                let data_page = change.other_page(data_block, change.change.record.end)?;
                zheap::tpd_pointer_of(&Page::new(&data_page)).map(|entry| entry.lp)
            }
            (only, _) => only.map(|(lp, _)| lp),
        };
        let lp = lp.ok_or_else(|| {
            defect!(PageNotRebuilt, "the page has no TPD entry for block {data_block}")
        })?;
        self.set(data_block, lp);
        Ok(lp)
    }
}

/// Applies a record that has no image of the page.
pub fn redo(
    change: &ZheapChange,
    entries: &mut KnownEntries,
    bytes: &mut PageBytes,
) -> Result<(), Defect> {
    let BlockChange { record, block, main, data } = &change.change;
    if let (RecordData::TpdFreePage(_), 1) = (main, block.id) {
        bytes.fill(0);
        return Ok(());
    } else if block.will_init {
        PageEditor::init(bytes, &TpdSpecial::UNLINKED.to_bytes());
    }
    let page = &mut PageEditor::open(bytes)?.with_items(tpd::ITEM_RULES);
    let mut special = TpdSpecial::of(&page.page(), Silent)
        .ok_or_else(|| defect!(PageNotRebuilt, "the page is not a TPD page"))?;
    match (main, data) {
        (RecordData::TpdAllocateEntry(new), BlockData::TpdEntry(entry)) => {
            special.tpd_prevblkno = new.prevblk;
            page.place(new.offnum, &[entry])?;
        }
        (RecordData::TpdAllocateEntry(new), data) if block.id > 0 => {
            special.tpd_nextblkno = if block.id == 3 { new.nextblk } else { special.tpd_nextblkno };
            for lp in removed_entries(data) {
                TpdEntryEditor::open(page.item_mut(lp)?)?.mark_deleted();
            }
        }
        (RecordData::TpdClean(clean), data) => {
            let unused = LinePointer::new(LpState::Unused, 0, 0);
            removed_entries(data).try_for_each(|lp| page.set_pointer(lp, unused))?;
            compact(page, Some(&clean.target))?;
            if tpd::entries(&page.page()).next().is_none() {
                page.remove_all();
            }
        }
        (RecordData::TpdFreePage(freed), _) if block.id == 0 => {
            special.tpd_nextblkno = freed.nextblkno
        }
        (RecordData::TpdFreePage(freed), _) => special.tpd_prevblkno = freed.prevblkno,
        (_, BlockData::TpdUpdatedEntry(new)) => page.write_in_place(new.offnum, new.entry)?,
        _ if record.record_type.kind == RecordKind::Tpd(TpdOp::CleanAllEntries) => {
            page.remove_all()
        }
        _ => {
            special.tpd_latest_fxid =
                special.tpd_latest_fxid.max(edit_slots(change, entries, page)?)
        }
    }
    page.special_mut().copy_from_slice(&special.to_bytes());
    Ok(())
}

fn removed_entries(data: &BlockData) -> impl Iterator<Item = OffsetNumber> {
    match data {
        BlockData::TpdRemoved(removed) => removed.offsets.iter(),
        _ => LeafArray::default().iter(),
    }
}

/// Applies a record that changes a data page together with its entry. Returns the xid that it gave a slot.
fn edit_slots(
    change: &ZheapChange,
    entries: &mut KnownEntries,
    page: &mut PageEditor,
) -> Result<FullXid, Defect> {
    let (BlockChange { record, block, main, .. }, slots) = (&change.change, change.slots);
    let nth = |slot: u32| slot.wrapping_sub(slots + 1) as usize;
    let mut edit = |data_block, edit: &dyn Fn(&mut TpdEntryEditor) -> Result<(), Defect>| {
        let lp = entries.find(change, &page.page(), data_block)?;
        let entry = &mut TpdEntryEditor::open(page.item_mut(lp)?)?;
        match entry.blkno {
            owner if owner == data_block => edit(entry),
            owner => {
                Err(defect!(PageNotRebuilt, "TPD entry {lp} is of block {owner}, not {data_block}"))
            }
        }
    };
    let data_block = change.change.number_of(0).ok_or_else(|| unexpected_block(block))?;
    let free = |entry: &mut TpdEntryEditor, list: &ZheapSlotList, is_frozen| {
        list.slots.iter().try_for_each(|nth| {
            let place = entry.slot_mut(nth.cast_unsigned() as usize)?;
            *place = TransInfo::freed(place, is_frozen).to_bytes();
            Ok(())
        })
    };
    let set = |entry: &mut TpdEntryEditor, slot: u32, info: TransInfo| {
        entry.slot_mut(nth(slot)).map(|place| *place = info.to_bytes())
    };
    match main {
        RecordData::ZheapFreezeXactSlot(freeze) => {
            edit(data_block, &|entry| free(entry, &freeze.slots, true))?
        }
        RecordData::ZheapInvalidXactSlot(list) => {
            edit(data_block, &|entry| free(entry, list, false))?
        }
        RecordData::UndoResetSlot(reset) => {
            let info = TransInfo { fxid: FullXid(0), urec_ptr: reset.urec_ptr };
            edit(data_block, &|entry| set(entry, reset.trans_slot_id.cast_unsigned(), info))?
        }
        RecordData::UndoPage(rollback) => edit(data_block, &|entry| {
            if let (Some(slot), Some(fxid), Some(urec_ptr)) =
                (rollback.trans_slot_id, rollback.fxid, rollback.urec_ptr)
            {
                set(entry, slot.cast_unsigned(), TransInfo { fxid, urec_ptr })?;
            }
            rollback.tpd_offset_map.map_or(Ok(()), |map| entry.replace_map(map))
        })?,
        _ => {
            // An update names two TPD pages only if its two tuples have their entries on different pages.
            let uses = SlotUse::all_in(&change.change).into_iter().flatten();
            let uses = uses.filter_map(|one| Some((one, one.tpd_slot(slots)?))).zip(2..);
            let has_two_pages = record.block(3).is_some_and(|other| !other.locator.is_undo());
            for ((used, slot), _) in uses.filter(|&(_, id)| !has_two_pages || id == block.id) {
                edit(used.block, &|entry| {
                    used.each_stamped(|lp| entry.set_map(lp, slot))?;
                    set(entry, slot, TransInfo { fxid: change.fxid, urec_ptr: used.urec_ptr })
                })?;
            }
            return Ok(change.fxid);
        }
    }
    Ok(FullXid(0))
}

/// Writes the metapage anew.
pub fn redo_metapage(change: &ZheapChange, bytes: &mut PageBytes) -> Result<(), Defect> {
    let BlockData::ZheapMetadata(list) = &change.change.data else {
        return Err(unexpected_block(change.change.block));
    };
    let meta = ZheapMetaPage::new(list.first_used_tpd_page, list.last_used_tpd_page);
    PageEditor::init(bytes, &[]).set_contents(&meta.to_bytes())
}
