//! Which transaction slot a record writes through, on each of its data pages.

use crate::{
    base::types::{BlockNumber, OffsetNumber, UndoPtr},
    format::wal::data::{
        RecordData,
        zheap::{XlZheapMultiInsert, XlZheapUnused, ZheapLockFlags},
    },
    recovery::redo::change::BlockChange,
};

/// A transaction's use of a slot of one data page.
#[derive(Clone, Copy)]
pub struct SlotUse<'c, 'a> {
    pub block: BlockNumber,
    /// The full slot number. `None` if it is a slot on the page that only the new tuple's header names.
    pub slot: Option<u32>,
    /// What the slot points to afterwards.
    pub urec_ptr: UndoPtr,
    stamped: StampedItems<'c, 'a>,
}

/// The items that get the slot's number.
#[derive(Clone, Copy)]
enum StampedItems<'c, 'a> {
    /// Zero stands for no item.
    Few([OffsetNumber; 2]),
    Inserted(&'c XlZheapMultiInsert<'a>),
    Unused(&'c XlZheapUnused<'a>),
}

impl<'c, 'a> SlotUse<'c, 'a> {
    /// The use of the page of the old tuple, or of the record's only data page. Then the use of another
    /// page by the new tuple.
    #[inline]
    pub fn all_in(change: &'c BlockChange<'a>) -> [Option<Self>; 2] {
        let block = change.number_of(0).unwrap_or_default();
        let of = |slot: Option<u32>, urec_ptr, lps| Self {
            block,
            slot,
            urec_ptr,
            stamped: StampedItems::Few(lps),
        };
        let (full, named) =
            (|slot: Option<i32>| slot.map(i32::cast_unsigned), |id: u16| Some(id.into()));
        let only = match &change.main {
            RecordData::ZheapInsert(insert) => (insert.undo.as_ref())
                .map(|undo| of(full(insert.tpd_slot), undo.urec_ptr, [insert.offnum, 0])),
            RecordData::ZheapMultiInsert(insert) if insert.has_undo() => Some(Self {
                stamped: StampedItems::Inserted(insert),
                ..of(full(insert.tpd_slot), insert.undo.urec_ptr, [0; 2])
            }),
            RecordData::ZheapDelete(delete) => {
                Some(of(named(delete.trans_slot_id), delete.undo.urec_ptr, [delete.offnum, 0]))
            }
            RecordData::ZheapUpdate(update) => {
                let old = |urec_ptr, lps| of(named(update.old_trans_slot_id), urec_ptr, lps);
                let only_old = old(update.undo.urec_ptr, [update.old_offnum, 0]);
                match (&update.new_undo, change.number_of(1)) {
                    (None, _) => Some(only_old),
                    (Some(new), None) => {
                        Some(old(new.urec_ptr, [update.old_offnum, update.new_offnum]))
                    }
                    (Some(new), Some(block)) => {
                        let new =
                            of(full(update.new_tpd_slot), new.urec_ptr, [update.new_offnum, 0]);
                        return [Some(Self { block, ..only_old }), Some(new)];
                    }
                }
            }
            RecordData::ZheapLock(lock) => {
                let own =
                    lock.slot.filter(|_| lock.flags.contains(ZheapLockFlags::TRANS_SLOT_FOR_UREC));
                let lp =
                    if lock.flags.contains(ZheapLockFlags::FOR_UPDATE) { lock.offnum } else { 0 };
                Some(of(full(own).or(named(lock.trans_slot_id)), lock.undo.urec_ptr, [lp, 0]))
            }
            RecordData::ZheapUnused(unused) => Some(Self {
                stamped: StampedItems::Unused(unused),
                ..of(named(unused.trans_slot_id), unused.undo.urec_ptr, [0; 2])
            }),
            _ => None,
        };
        [only, None]
    }

    /// The use of the block that `change` is for, if that is a data page.
    #[inline]
    pub fn of_own_block(change: &'c BlockChange<'a>) -> Option<Self> {
        Self::all_in(change).into_iter().flatten().find(|one| one.block == change.block.block)
    }

    /// The slot's number, if it is in a TPD entry. A page has `slots` slots of its own.
    #[inline]
    pub fn tpd_slot(&self, slots: u32) -> Option<u32> {
        self.slot.filter(|&slot| slot > slots)
    }

    /// Visits the items that get the slot's number.
    #[inline]
    pub fn each_stamped<E>(
        &self,
        visit: impl FnMut(OffsetNumber) -> Result<(), E>,
    ) -> Result<(), E> {
        match self.stamped {
            StampedItems::Few(lps) => lps.into_iter().filter(|&lp| lp != 0).try_for_each(visit),
            StampedItems::Inserted(insert) => insert.line_pointers().try_for_each(visit),
            StampedItems::Unused(unused) => unused.unused.iter().try_for_each(visit),
        }
    }
}
