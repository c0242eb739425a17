//! Redo for a zheap page that holds tuples.

use super::{change::ZheapChange, slot_use::SlotUse, tpd_map::KnownTpdMap};
use crate::{
    base::{
        finding::{Defect, defect},
        types::{FullXid, OffsetNumber, Tid},
    },
    format::{
        decode::Reader,
        page::{
            LinePointer, LpState, PageBytes, PageFlags,
            edit::{ItemOrder, PageEditor},
        },
        wal::{
            data::{
                BlockData, RecordData,
                undo::RollbackFlags,
                zheap::{
                    PruningTarget, XlZheapUpdate, ZheapCleanFlags, ZheapCleanedItems,
                    ZheapConfirmFlags, ZheapSlotList, ZheapUnusedFlags, ZheapUpdatedTuple,
                },
            },
            kind::{RecordKind, TpdOp},
        },
        zheap::{
            self, TransInfo, ZheapLinePointer, ZheapLpState,
            tuple::{HEADER_LEN, ITEM_RULES, ZheapInfomask, ZheapTupleHeader},
        },
    },
    recovery::redo::{
        change::{BlockChange, unexpected_block},
        heap::with_shared_columns,
    },
};

/// Applies a record that has no image of the page.
pub fn redo(
    change: &ZheapChange,
    map: &mut KnownTpdMap,
    bytes: &mut PageBytes,
) -> Result<(), Defect> {
    let (BlockChange { record, block, main, data }, slots) = (&change.change, change.slots);
    if block.will_init {
        zheap::init_page(bytes, slots as usize);
    }
    let page = &mut PageEditor::open(bytes)?.with_items(ITEM_RULES);
    if zheap::slots_of(&page.page()) != Some(slots as usize) {
        return Err(defect!(
            PageNotRebuilt,
            "the page is not a data page with {slots} transaction slots"
        ));
    }
    let stamp = |page: &mut PageEditor, lp, infomask, slot: u16| {
        edit_tuple(page, lp, |header| {
            header.t_infomask = infomask;
            header.set_slot(slot.min(slots as u16) as u8);
        })
    };
    // The line pointer whose new tuple names the slot, if the record does not.
    let mut new_lp = 0;
    match (main, data) {
        (RecordData::ZheapInsert(insert), BlockData::ZheapTuple(tuple)) => {
            new_lp = insert.offnum;
            page.place(new_lp, &[tuple])?;
        }
        (RecordData::ZheapMultiInsert(insert), BlockData::ZheapTuples(tuples)) => {
            let mut tuples = tuples.clone();
            for lp in insert.line_pointers() {
                page.place(lp, &[tuples.next().ok_or_else(|| unexpected_block(block))??.tuple])?;
                new_lp = lp;
            }
        }
        (RecordData::ZheapDelete(delete), _) => {
            page.mark_prunable(record.header.xl_xid);
            stamp(page, delete.offnum, delete.infomask, delete.trans_slot_id)?;
        }
        (RecordData::ZheapUpdate(update), data) => {
            if update.new_undo.is_some() && (block.id == 1 || record.block(1).is_none()) {
                page.mark_prunable(record.header.xl_xid);
                stamp(page, update.old_offnum, update.old_infomask, update.old_trans_slot_id)?;
            }
            match data {
                BlockData::ZheapUpdatedTuple(new) => write_new_version(change, page, update, new)?,
                _ if block.id == 0 => return Err(unexpected_block(block)),
                _ => {}
            }
            new_lp = update.new_offnum;
        }
        (RecordData::ZheapLock(lock), _) => {
            stamp(page, lock.offnum, lock.infomask, lock.trans_slot_id)?
        }
        (RecordData::ZheapFreezeXactSlot(freeze), _) => {
            free_slots(change, map, page, &freeze.slots, true)?
        }
        (RecordData::ZheapInvalidXactSlot(list), _) => free_slots(change, map, page, list, false)?,
        (RecordData::ZheapClean(clean), data) => {
            if let BlockData::ZheapCleaned(items) = data {
                prune(page, items)?;
            }
            if clean.target.flags.contains(ZheapCleanFlags::ALLOW_PRUNING) {
                compact(page, Some(&clean.target))?;
            }
        }
        (RecordData::ZheapConfirm(confirm), _) if confirm.flags == ZheapConfirmFlags::SUCCESS => {
            edit_tuple(page, confirm.offnum, |header| {
                header.t_infomask -= ZheapInfomask::ZHEAP_SPECULATIVE_INSERT
            })?
        }
        (RecordData::ZheapConfirm(failure), _) => {
            let slot = failure.trans_slot_id.unwrap_or(0).min(slots as u16) as u8;
            page.set_pointer(failure.offnum, ZheapLinePointer::pending(LpState::Dead, slot))?;
        }
        (RecordData::ZheapUnused(unused), _) => {
            let pointer = ZheapLinePointer::pending(
                LpState::Unused,
                unused.trans_slot_id.min(slots as u16) as u8,
            );
            unused.unused.iter().try_for_each(|lp| page.set_pointer(lp, pointer))?;
            if unused.flags.contains(ZheapUnusedFlags::ALLOW_PRUNING) {
                compact(page, None)?;
            }
        }
        (RecordData::UndoResetSlot(reset), _) => {
            let info = TransInfo { fxid: FullXid(0), urec_ptr: reset.urec_ptr };
            set_own_slot(page, reset.trans_slot_id.cast_unsigned(), info);
        }
        (RecordData::TpdAllocateEntry(new), _) => {
            let block = change.change.number_of(0).ok_or_else(|| unexpected_block(block))?;
            set_last_slot(page, Some(Tid { block, lp: new.offnum }));
        }
        _ if record.record_type.kind == RecordKind::Tpd(TpdOp::ClearLocation) => {
            release_items(page, true, |_, slot, _| Ok(slot == slots))?;
            set_last_slot(page, None);
        }
        _ => return Err(unexpected_block(block)),
    }
    if let Some(SlotUse { slot, urec_ptr, .. }) = SlotUse::of_own_block(&change.change) {
        let slot =
            slot.map_or_else(|| header_at(page, new_lp).map(|header| header.slot().into()), Ok)?;
        set_own_slot(page, slot, TransInfo { fxid: change.fxid, urec_ptr });
    }
    Ok(())
}

/// A rollback that leaves no item logs the page first, and initialises it afterwards.
pub fn finish_image(change: &ZheapChange, bytes: &mut PageBytes) {
    if let RecordData::UndoPage(rollback) = &change.change.main
        && rollback.flags.contains(RollbackFlags::INIT_PAGE)
    {
        zheap::init_page(bytes, change.slots as usize);
    }
}

fn header_at(page: &PageEditor, lp: OffsetNumber) -> Result<ZheapTupleHeader, Defect> {
    ZheapTupleHeader::read(&mut Reader::new(page.item(lp)?))
}

/// Changes the header of the tuple at `lp`.
#[inline]
pub fn edit_tuple(
    page: &mut PageEditor,
    lp: OffsetNumber,
    edit: impl FnOnce(&mut ZheapTupleHeader),
) -> Result<(), Defect> {
    let tuple = page.item_mut(lp)?;
    let mut header = ZheapTupleHeader::read(&mut Reader::new(tuple))?;
    edit(&mut header);
    tuple[..HEADER_LEN].copy_from_slice(&header.to_bytes());
    Ok(())
}

/// The tuple that an update writes. `None` if it shares bytes with the `old` tuple, and that is unknown or
/// too short.
pub fn whole_tuple(new: &ZheapUpdatedTuple, old: Option<&[u8]>) -> Option<Vec<u8>> {
    fn split(tuple: &[u8]) -> Option<(&[u8], &[u8])> {
        tuple.split_at_checked((*tuple.get(HEADER_LEN - 1)?).into())
    }
    match [new.prefixlen, new.suffixlen] {
        [None, None] => Some(new.tuple.to_vec()),
        shared_lens => with_shared_columns(split(new.tuple)?, split(old?)?.1, shared_lens),
    }
}

fn write_new_version(
    change: &ZheapChange,
    page: &mut PageEditor,
    update: &XlZheapUpdate,
    new: &ZheapUpdatedTuple,
) -> Result<(), Defect> {
    let old = page.item(update.old_offnum);
    let tuple = whole_tuple(new, old.as_deref().ok())
        .ok_or_else(|| unexpected_block(change.change.block))?;
    if update.new_undo.is_some() {
        return page.place(update.new_offnum, &[&tuple]);
    }
    if tuple.len() < old?.len() {
        page.mark_prunable(change.fxid.xid());
    }
    page.write_in_place(update.old_offnum, &tuple)
}

/// Sets a slot, unless it is in the TPD entry.
fn set_own_slot(page: &mut PageEditor, slot: u32, info: TransInfo) {
    let has_pointer = zheap::has_tpd_slot(&page.page());
    let all = page.special_mut().as_chunks_mut().0;
    let count = all.len() - usize::from(has_pointer);
    if let Some(place) = all[..count].get_mut((slot as usize).wrapping_sub(1)) {
        *place = info.to_bytes();
    }
}

/// Makes the last slot point to a TPD entry, or else frees it.
fn set_last_slot(page: &mut PageEditor, entry: Option<Tid>) {
    let info = entry.map_or(TransInfo::default(), TransInfo::of_tpd_pointer);
    *page.special_mut().last_chunk_mut().expect("a data page has slots") = info.to_bytes();
    page.set_flag(PageFlags::PD_PAGE_HAS_TPD_SLOT, entry.is_some());
}

/// FREEZE_XACT_SLOT and INVALID_XACT_SLOT.
fn free_slots(
    change: &ZheapChange,
    map: &mut KnownTpdMap,
    page: &mut PageEditor,
    list: &ZheapSlotList,
    is_frozen: bool,
) -> Result<(), Defect> {
    let is_listed = |nth: u32| list.slots.iter().any(|listed| listed.cast_unsigned() == nth);
    if change.change.record.block(1).is_some() {
        return release_items(page, is_frozen, |lp, slot, page| {
            let nth = (slot == change.slots)
                .then(|| map.slot_of(lp, change, &page.page()))
                .transpose()?;
            Ok(nth.is_some_and(|full| is_listed(full.wrapping_sub(change.slots + 1))))
        });
    }
    let listed = (1..=change.slots)
        .filter(|slot| is_listed(slot - 1))
        .fold(0_u32, |bits, slot| bits | 1 << slot);
    release_items(page, is_frozen, |_, slot, _| {
        Ok(listed.checked_shr(slot).is_some_and(|bits| bits & 1 == 1))
    })?;
    let slots = page.special_mut().as_chunks_mut::<{ TransInfo::LEN }>().0.iter_mut();
    for (place, _) in slots.zip(1..).filter(|(_, slot)| listed >> slot & 1 == 1) {
        *place = TransInfo::freed(place, is_frozen).to_bytes();
    }
    Ok(())
}

/// `zheap_freeze_or_invalidate_tuples`. `is_freed` gets each item that names a slot, with that slot's number.
#[inline]
fn release_items(
    page: &mut PageEditor,
    is_frozen: bool,
    mut is_freed: impl FnMut(OffsetNumber, u32, &PageEditor) -> Result<bool, Defect>,
) -> Result<(), Defect> {
    for lp in 1..=page.count() {
        let pointer = ZheapLinePointer(page.pointer(lp)?);
        let slot = match pointer.state() {
            ZheapLpState::Unused | ZheapLpState::Dead => continue,
            ZheapLpState::Pending | ZheapLpState::Deleted => pointer.slot(),
            ZheapLpState::Normal => header_at(page, lp)?.slot(),
        };
        if slot == 0 || !is_freed(lp, slot.into(), page)? {
            continue;
        }
        match (pointer.state(), is_frozen) {
            (ZheapLpState::Normal, true) => edit_tuple(page, lp, |header| header.set_slot(0)),
            (ZheapLpState::Normal, false) => edit_tuple(page, lp, |header| {
                header.t_infomask |= ZheapInfomask::ZHEAP_INVALID_XACT_SLOT
            }),
            (ZheapLpState::Deleted, true) => {
                page.set_pointer(lp, LinePointer::new(LpState::Dead, 0, 0))
            }
            (ZheapLpState::Deleted, false) => {
                page.set_pointer(lp, ZheapLinePointer::deleted(slot, false, true))
            }
            _ => page.set_pointer(lp, LinePointer::new(LpState::Unused, 0, 0)),
        }?;
    }
    Ok(())
}

/// `zheap_page_prune_execute`.
fn prune(page: &mut PageEditor, items: &ZheapCleanedItems) -> Result<(), Defect> {
    for lp in items.deleted {
        let header = header_at(page, lp)?;
        let pointer = ZheapLinePointer::deleted(
            header.slot(),
            header.t_infomask.is_gone(),
            header.is_slot_reused(),
        );
        page.set_pointer(lp, pointer)?;
    }
    for (lps, state) in [(items.dead, LpState::Dead), (items.unused, LpState::Unused)] {
        lps.iter().try_for_each(|lp| page.set_pointer(lp, LinePointer::new(state, 0, 0)))?;
    }
    Ok(())
}

/// `ZPageRepairFragmentation`, and its twin for TPD pages. The server also takes the slot number from an
/// unused line pointer whose VACUUM has committed by then. That changes nothing for a reader, and is left out.
pub fn compact(page: &mut PageEditor, target: Option<&PruningTarget>) -> Result<(), Defect> {
    let grown = target.and_then(|target| target.target_offnum.zip(target.space_required));
    let grown =
        grown.map(|(lp, extra)| (lp, usize::from(u16::try_from(extra).unwrap_or(u16::MAX))));
    page.compact_and_grow(ItemOrder::LastFirst, grown)?;
    let has_unused =
        page.page().line_pointers().any(|(_, pointer)| pointer.state() == LpState::Unused);
    page.set_flag(PageFlags::PD_HAS_FREE_LINES, has_unused);
    Ok(())
}
