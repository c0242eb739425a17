//! Decides the state of each row on a zheap data page, from its transaction slot and undo.

use std::ops::ControlFlow;

use super::slots::{PageSlots, SlotRef};
use crate::{
    base::{
        finding::Defect,
        types::{BlockNumber, OffsetNumber, Xid, XidStatus},
    },
    cluster::{Faults, ForkFiles, RowState},
    format::{
        page::Page,
        zheap::{
            ZheapLinePointer,
            tuple::{ZheapInfomask, ZheapTupleHeader},
            undo::{UndoRecord, UndoRecordType},
        },
    },
};

/// What the page itself records about the last change to a row, in the tuple header or in a deleted
/// line pointer.
#[derive(Clone, Copy)]
pub struct LastWrite {
    pub slot: u8,
    pub is_slot_reused: bool,
    /// The row's state if that change is committed.
    state_if_committed: RowState,
}

impl From<ZheapTupleHeader> for LastWrite {
    #[inline]
    fn from(header: ZheapTupleHeader) -> Self {
        let state_if_committed = match header.t_infomask {
            infomask if !infomask.is_gone() => RowState::Live,
            infomask if infomask.contains(ZheapInfomask::ZHEAP_UPDATED) => RowState::Updated,
            _ => RowState::Deleted,
        };
        Self { slot: header.slot(), is_slot_reused: header.is_slot_reused(), state_if_committed }
    }
}

impl From<ZheapLinePointer> for LastWrite {
    fn from(pointer: ZheapLinePointer) -> Self {
        Self {
            slot: pointer.slot(),
            is_slot_reused: pointer.is_slot_reused(),
            state_if_committed: RowState::Deleted,
        }
    }
}

/// The state of the row at one line pointer.
#[derive(Clone, Copy, Debug)]
pub struct ZheapRowState {
    /// The state of the version that is on the page.
    pub state: RowState,
    /// Whether a new snapshot sees a row here. `None` if that is unknown.
    pub is_visible: Option<bool>,
    /// Whether the version that a new snapshot sees has been overwritten, and is now in undo.
    pub is_in_undo: bool,
}

/// What a transaction that has not committed did to one row.
#[derive(Clone, Copy, Default)]
struct UncommittedChange {
    inserted: bool,
    /// It deleted or updated the row.
    replaced: bool,
    /// It updated the row in place.
    overwrote: bool,
}

/// Decides row states for one page at a time. Each `load` replaces the page and reuses the memory.
pub struct RowStateReader<'a> {
    pub slots: PageSlots<'a>,
    /// Indexed by line pointer.
    changes: Vec<UncommittedChange>,
    /// For each slot, whether all its holder's undo could be read. `None` until that is tried.
    is_undo_readable: Vec<Option<bool>>,
}

impl<'a> RowStateReader<'a> {
    /// A reader for one thread. Call [`Self::load`] before anything else.
    pub fn new(fork: &'a ForkFiles<'a>) -> Self {
        Self { slots: PageSlots::new(fork), changes: Vec::new(), is_undo_readable: Vec::new() }
    }

    /// Starts on `page`, which must be a data page.
    pub fn load(&mut self, block: BlockNumber, page: &Page) {
        self.slots.load(block, page);
        self.changes.clear();
        self.is_undo_readable.clear();
        if !self.slots.slots.iter().all(|slot| slot.is_committed_or_free()) {
            self.changes.resize(page.line_pointer_count() + 1, UncommittedChange::default());
            self.is_undo_readable.resize(self.slots.slots.len(), None);
        }
    }

    /// The state of the row at `lp`. Undo is read only if the slot's holder has not committed.
    /// Fails if the slot number is invalid.
    pub fn row(
        &mut self,
        lp: OffsetNumber,
        last_write: LastWrite,
        faults: &mut Faults,
    ) -> Result<ZheapRowState, Defect> {
        let row = |state, is_visible| ZheapRowState { state, is_visible, is_in_undo: false };
        let committed = row(
            last_write.state_if_committed,
            Some(last_write.state_if_committed == RowState::Live),
        );
        let unknown = row(RowState::Unknown, None);
        // A slot is reused only after its holder has committed.
        let index = match self.slots.resolve(lp, last_write.slot, last_write.is_slot_reused)? {
            SlotRef::Slot(index)
                if !last_write.is_slot_reused
                    && !self.slots.slots[index].is_committed_or_free() =>
            {
                index
            }
            SlotRef::Unknown if !last_write.is_slot_reused => return Ok(unknown),
            _ => return Ok(committed),
        };
        let is_complete = self.read_changes(index, faults);
        let change = self.changes[usize::from(lp)];
        let is_aborted = match self.slots.slots[index].status {
            _ if !is_complete && !change.inserted => return Ok(unknown),
            // The holder has only locked this row.
            _ if !change.inserted && !change.replaced => return Ok(committed),
            Some(XidStatus::Unknown) => return Ok(unknown),
            status => status == Some(XidStatus::Aborted),
        };
        let state = match (is_aborted, change.inserted || change.overwrote) {
            (true, true) => RowState::Aborted,
            (true, false) => RowState::Live,
            (false, _) if change.inserted || last_write.state_if_committed == RowState::Live => {
                RowState::Inserting
            }
            (false, _) => RowState::Deleting,
        };
        Ok(ZheapRowState {
            state,
            is_visible: Some(!change.inserted),
            is_in_undo: change.overwrote && !change.inserted,
        })
    }

    /// Reads from undo what the holder of a slot did to all the page's rows. Returns false if some
    /// of that undo cannot be read. The result is cached.
    fn read_changes(&mut self, index: usize, faults: &mut Faults) -> bool {
        if let Some(is_complete) = self.is_undo_readable[index] {
            return is_complete;
        }
        let xid = self.slots.slots[index].info.fxid.xid();
        let mut changes = std::mem::take(&mut self.changes);
        let is_complete = self.slots.walk(index, faults, |_, record| {
            if record.head.urec_xid != xid {
                return ControlFlow::Break(());
            }
            let kind = record.head.urec_type;
            for change in affected_rows(record, &mut changes) {
                change.inserted |= kind.is_insert();
                change.replaced |= kind.saves_version();
                change.overwrote |= kind == UndoRecordType::InplaceUpdate;
            }
            ControlFlow::Continue(())
        });
        self.changes = changes;
        *self.is_undo_readable[index].insert(is_complete)
    }

    /// Finds in undo the last writer of each row whose slot was reused. `wanted` has the slot index
    /// of each such row. `wanted` and the result are indexed by line pointer.
    pub fn writers_from_undo(
        &mut self,
        wanted: &[Option<usize>],
        faults: &mut Faults,
    ) -> Vec<Option<Xid>> {
        let mut writers: Vec<_> = wanted.iter().map(|&slot| (slot, None)).collect();
        for index in 0..self.slots.slots.len() {
            let mut left = wanted.iter().filter(|&&slot| slot == Some(index)).count();
            if left == 0 {
                continue;
            }
            self.slots.walk(index, faults, |_, record| {
                for row in affected_rows(record, &mut writers)
                    .iter_mut()
                    .filter(|row| **row == (Some(index), None))
                {
                    row.1 = Some(record.head.urec_xid);
                    left -= 1;
                }
                if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
        }
        writers.into_iter().map(|(_, writer)| writer).collect()
    }
}

/// The elements of `by_lp`, which is indexed by line pointer, for the rows that `record` inserted
/// or changed.
fn affected_rows<'r, T>(record: &UndoRecord, by_lp: &'r mut [T]) -> &'r mut [T] {
    let last = by_lp.len().saturating_sub(1);
    let rows = record.rows().and_then(|rows| {
        by_lp.get_mut(usize::from(*rows.start())..=usize::from(*rows.end()).min(last))
    });
    rows.unwrap_or_default()
}
