//! The state of each row on a zheap data page, decided through slots, TPD and undo.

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

/// What the page itself says of a row: its tuple's header, or a deleted line pointer.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub slot: u8,
    pub is_slot_reused: bool,
    /// Its state if its writer committed.
    outcome: RowState,
}

impl From<ZheapTupleHeader> for Stamp {
    #[inline(always)]
    fn from(header: ZheapTupleHeader) -> Self {
        let outcome = match header.t_infomask {
            infomask if !infomask.is_gone() => RowState::Live,
            infomask if infomask.contains(ZheapInfomask::ZHEAP_UPDATED) => RowState::Updated,
            _ => RowState::Deleted,
        };
        Self { slot: header.slot(), is_slot_reused: header.is_slot_reused(), outcome }
    }
}

impl From<ZheapLinePointer> for Stamp {
    fn from(stub: ZheapLinePointer) -> Self {
        Self {
            slot: stub.slot(),
            is_slot_reused: stub.is_slot_reused(),
            outcome: RowState::Deleted,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// That of the bytes on the page.
    pub state: RowState,
    /// Whether a fresh snapshot sees a row here.
    pub is_visible: Option<bool>,
    /// Whether the version that it sees has been overwritten, and is in undo.
    pub is_in_undo: bool,
}

/// What a transaction that has not committed did to one row.
#[derive(Clone, Copy, Default)]
struct Change {
    inserted: bool,
    replaced: bool,
    overwrote: bool,
}

/// Holds one page at a time, reusing its memory.
pub struct PageRows<'a> {
    pub slots: PageSlots<'a>,
    /// By line pointer.
    changes: Vec<Change>,
    /// By slot: `None` until its holder's undo is read, and then whether all of it could be.
    traced: Vec<Option<bool>>,
}

impl<'a> PageRows<'a> {
    pub fn new(fork: &'a ForkFiles<'a>) -> Self {
        Self { slots: PageSlots::new(fork), changes: Vec::new(), traced: Vec::new() }
    }

    pub fn load(&mut self, block: BlockNumber, page: &Page) {
        self.slots.load(block, page);
        self.changes.clear();
        self.traced.clear();
        if !self.slots.slots.iter().all(|slot| slot.is_settled()) {
            self.changes.resize(page.line_pointer_count() + 1, Change::default());
            self.traced.resize(self.slots.slots.len(), None);
        }
    }

    pub fn row(
        &mut self,
        lp: OffsetNumber,
        stamp: Stamp,
        faults: &mut Faults,
    ) -> Result<Row, Defect> {
        let row = |state, is_visible| Row { state, is_visible, is_in_undo: false };
        let settled = row(stamp.outcome, Some(stamp.outcome == RowState::Live));
        let unknown = row(RowState::Unknown, None);
        // A slot passes to another transaction only once its holder has committed.
        let index = match self.slots.resolve(lp, stamp.slot)? {
            SlotRef::Slot(index)
                if !stamp.is_slot_reused && !self.slots.slots[index].is_settled() =>
            {
                index
            }
            SlotRef::Unknown if !stamp.is_slot_reused => return Ok(unknown),
            _ => return Ok(settled),
        };
        let is_whole = self.trace(index, faults);
        let change = self.changes[usize::from(lp)];
        let is_aborted = match self.slots.slots[index].status {
            _ if !is_whole && !change.inserted => return Ok(unknown),
            // The holder has only locked this row.
            _ if !change.inserted && !change.replaced => return Ok(settled),
            Some(XidStatus::Unknown) => return Ok(unknown),
            status => status == Some(XidStatus::Aborted),
        };
        let state = match (is_aborted, change.inserted || change.overwrote) {
            (true, true) => RowState::Aborted,
            (true, false) => RowState::Live,
            (false, _) if change.inserted || stamp.outcome == RowState::Live => RowState::Inserting,
            (false, _) => RowState::Deleting,
        };
        Ok(Row {
            state,
            is_visible: Some(!change.inserted),
            is_in_undo: change.overwrote && !change.inserted,
        })
    }

    /// Reads what the holder of a slot did to the page, once for all its rows.
    fn trace(&mut self, index: usize, faults: &mut Faults) -> bool {
        if let Some(is_whole) = self.traced[index] {
            return is_whole;
        }
        let xid = self.slots.slots[index].info.fxid.xid();
        let mut changes = std::mem::take(&mut self.changes);
        let is_whole = self.slots.walk(index, faults, |_, record| {
            if record.head.urec_xid != xid {
                return ControlFlow::Break(());
            }
            let kind = record.head.urec_type;
            for change in rows_of(record, &mut changes) {
                change.inserted |= kind.is_insert();
                change.replaced |= kind.saves_version();
                change.overwrote |= kind == UndoRecordType::InplaceUpdate;
            }
            ControlFlow::Continue(())
        });
        self.changes = changes;
        *self.traced[index].insert(is_whole)
    }

    /// The writer of each row whose slot was reused, by line pointer, as far as undo still tells.
    /// `wanted` gives the index of each such row's slot.
    pub fn former_writers(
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
                for row in rows_of(record, &mut writers)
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

/// The elements of a list by line pointer that a record made or changed.
fn rows_of<'r, T>(record: &UndoRecord, by_lp: &'r mut [T]) -> &'r mut [T] {
    let last = by_lp.len().saturating_sub(1);
    let rows = record.rows().and_then(|rows| {
        by_lp.get_mut(usize::from(*rows.start())..=usize::from(*rows.end()).min(last))
    });
    rows.unwrap_or_default()
}
