//! Reads the transaction slots of a zheap data page, including the slots in its TPD entry.

use std::ops::ControlFlow;

use serde::Serialize;

use crate::{
    base::{
        finding::{Defect, defect},
        types::{
            BlockNumber, Fork, FullXid, Locator, OffsetNumber, Tid, UndoPtr, XidStatus, named,
        },
    },
    cluster::{Block, ChainEnd, Faults, ForkFiles, PageReader, StatusReader, UndoReader},
    format::{
        decode::Silent,
        page::{LpState, Page},
        zheap,
        zheap::{TransInfo, tpd, undo::UndoRecord},
    },
    recovery::{PageAddress, Replay},
};

/// A transaction slot: the transaction that holds it, and that transaction's latest undo record for
/// the page.
#[derive(Clone, Copy, Debug)]
pub struct TransactionSlot {
    /// The slot number, from 1. Numbers above the page's own count are in the TPD entry.
    pub id: u32,
    pub info: TransInfo,
    /// `None` if no transaction holds the slot.
    pub status: Option<XidStatus>,
}

impl TransactionSlot {
    /// Whether every change that was made through the slot is committed.
    #[inline]
    pub fn is_committed_or_free(&self) -> bool {
        matches!(self.status, None | Some(XidStatus::Committed))
    }
}

/// Whether the TPD entry that a data page points to exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TpdState {
    Valid,
    /// The entry was pruned. This is normal, and the tuples that used it count as frozen.
    Stale,
    /// The entry is damaged or missing, or may not have been written to disk yet.
    Unreadable,
}

named!(TpdState { Valid => "valid", Stale => "stale", Unreadable => "unreadable" });

/// The TPD entry that a page's last transaction slot points to.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TpdLink {
    pub block: BlockNumber,
    pub lp: OffsetNumber,
    pub state: TpdState,
}

/// What the slot number in a tuple or a line pointer refers to.
#[derive(Clone, Copy, Debug)]
pub enum SlotRef {
    /// The change is visible to every snapshot.
    Frozen,
    /// An index into [`PageSlots::slots`].
    Slot(usize),
    /// The slot is in a TPD entry that cannot be read.
    Unknown,
}

/// The transaction slots of one page. Each `load` replaces the page and reuses the memory.
pub struct PageSlots<'a> {
    fork: &'a ForkFiles<'a>,
    tpd_pages: PageReader<'a>,
    statuses: StatusReader<'a>,
    /// The replay that makes the pages, and the table's file in it.
    replay: Option<(&'a Replay, Locator)>,
    /// `None` until the undo logs are first needed.
    undo: Option<UndoReader<'a>>,
    block: BlockNumber,
    oldest_with_undo: FullXid,
    /// The page's own slots, without the one that points to the TPD entry, followed by the TPD
    /// entry's slots.
    pub slots: Vec<TransactionSlot>,
    /// The number of slots in the page's special space.
    pub on_page: usize,
    pub tpd: Option<TpdLink>,
    /// The TPD entry's slot number for each line pointer.
    map: Vec<u32>,
}

impl<'a> PageSlots<'a> {
    /// A reader for one thread. Call [`Self::load`] before anything else.
    pub fn new(fork: &'a ForkFiles<'a>) -> Self {
        let logs = &fork.relation.logs;
        Self {
            fork,
            tpd_pages: PageReader::random(fork),
            statuses: fork.relation.statuses(),
            oldest_with_undo: logs.transactions.oldest_with_undo().unwrap_or_default(),
            replay: logs.wal.replay().zip(fork.relation.locator()),
            undo: None,
            block: 0,
            slots: Vec::new(),
            on_page: 0,
            tpd: None,
            map: Vec::new(),
        }
    }

    /// Reads the slots of `page`, which must be a data page, and looks up their transactions.
    pub fn load(&mut self, block: BlockNumber, page: &Page) {
        self.block = block;
        self.slots.clear();
        let own = TransInfo::all_in(&page.bytes[page.special()]);
        self.slots.extend(own.zip(1..).map(|(info, id)| TransactionSlot {
            id,
            info,
            status: None,
        }));
        self.on_page = self.slots.len();
        self.tpd = self.slots.pop_if(|_| zheap::has_tpd_slot(page)).map(|last| {
            let Tid { block: tpd_block, lp } = last.info.as_tpd_pointer();
            TpdLink { block: tpd_block, lp, state: self.load_entry(block, page, tpd_block, lp) }
        });
        for slot in &mut self.slots {
            slot.status = slot_status(slot.info, self.oldest_with_undo, &mut self.statuses);
        }
    }

    /// Appends the slots of the TPD entry at `tpd_block` and `lp`, if that entry belongs to
    /// `block`.
    fn load_entry(
        &mut self,
        block: BlockNumber,
        page: &Page,
        tpd_block: BlockNumber,
        lp: OffsetNumber,
    ) -> TpdState {
        let may_be_ahead = self.fork.relation.trust().is_ahead_of_checkpoint(page);
        let if_absent = if may_be_ahead { TpdState::Unreadable } else { TpdState::Stale };
        if !self.fork.has_block(tpd_block) {
            let is_past_end = tpd_block >= self.fork.block_count() && self.fork.is_surely_whole();
            return if is_past_end { if_absent } else { TpdState::Unreadable };
        }
        // Damage to the TPD page is reported when the scan reaches that page.
        let tpd_page = match self.tpd_pages.peek(tpd_block) {
            Block::Sound(tpd_page) if tpd::TpdSpecial::of(&tpd_page, Silent).is_some() => tpd_page,
            Block::Sound(_) | Block::New(_) => return if_absent,
            Block::Damaged(_) | Block::Unreadable => return TpdState::Unreadable,
        };
        let pointer =
            tpd_page.line_pointer(lp).filter(|pointer| pointer.state() == LpState::Normal);
        match pointer.map(|pointer| tpd::TpdEntry::at(&tpd_page, pointer)) {
            Some(Ok(entry)) if entry.blkno == block && !entry.is_deleted() => {
                self.map.clear();
                self.map.extend(entry.map());
                self.slots.extend(
                    entry
                        .slots()
                        .zip(self.on_page as u32 + 1..)
                        .map(|(info, id)| TransactionSlot { id, info, status: None }),
                );
                TpdState::Valid
            }
            Some(Err(_)) => TpdState::Unreadable,
            _ => if_absent,
        }
    }

    /// Visits the undo chain of the slot at `index`, newest record first. Returns false if a record
    /// that was needed cannot be read.
    pub fn walk(
        &mut self,
        index: usize,
        faults: &mut Faults,
        visit: impl FnMut(UndoPtr, &UndoRecord) -> ControlFlow<()>,
    ) -> bool {
        match self.walk_chain(index, visit) {
            ChainEnd::Stopped | ChainEnd::Start | ChainEnd::Discarded => true,
            ChainEnd::Lost => false,
            ChainEnd::Broken(defect) => {
                faults.report(self.block, None, defect);
                false
            }
        }
    }

    fn walk_chain(
        &mut self,
        index: usize,
        mut visit: impl FnMut(UndoPtr, &UndoRecord) -> ControlFlow<()>,
    ) -> ChainEnd {
        let mut start = self.slots[index].info.urec_ptr;
        if let Some((replay, locator)) = self.replay {
            let address = PageAddress { locator, fork: Fork::Main, block: self.block };
            let undo = replay.undo_of_page(address).unwrap_or_default();
            for (pointer, record) in undo.chain(start) {
                if visit(pointer, &record).is_break() {
                    return ChainEnd::Stopped;
                }
                start = record.head.urec_blkprev;
            }
            match start.valid() {
                None => return ChainEnd::Start,
                Some(pointer) if replay.has_discarded(pointer) => return ChainEnd::Discarded,
                Some(_) => {}
            }
        }
        let block = self.block;
        self.undo().map_or(ChainEnd::Lost, |undo| undo.walk_chain(start, block, visit))
    }

    /// Whether undo shows that no uncommitted transaction has changed `lp` through the TPD entry.
    fn is_left_alone_in_tpd(&mut self, lp: OffsetNumber) -> bool {
        (self.on_page - 1..self.slots.len()).all(|index| {
            let (slot, mut has_row) = (self.slots[index], false);
            let visit = |_, record: &UndoRecord| {
                has_row |= record.head.urec_xid == slot.info.fxid.xid()
                    && record.rows().is_some_and(|rows| rows.contains(&lp));
                ControlFlow::Continue(())
            };
            slot.is_committed_or_free()
                || matches!(self.walk_chain(index, visit), ChainEnd::Start | ChainEnd::Discarded)
                    && !has_row
        })
    }

    /// The reader of the undo logs, which the first call opens. `None` if there are none.
    pub fn undo(&mut self) -> Option<&mut UndoReader<'a>> {
        if self.undo.is_none() {
            self.undo = self.fork.relation.logs.undo().map(|undo| undo.reader());
        }
        self.undo.as_mut()
    }

    /// A mask with bit N set if every change through the page's slot N is committed. Bit 0, which
    /// stands for frozen, is always set.
    pub fn committed_slot_mask(&self) -> u32 {
        let own = self
            .slots
            .iter()
            .filter(|slot| slot.is_committed_or_free() && slot.id as usize <= self.on_page);
        own.fold(1, |bits, slot| bits | 1 << slot.id)
    }

    /// Like [`Self::resolve`], for a tuple that was saved in undo. `tpd_slot` is the full slot
    /// number, if the slot was in the TPD entry when the tuple was saved.
    pub fn resolve_saved(&self, stored: u8, tpd_slot: Option<i32>) -> SlotRef {
        // When the TPD entry was created, the page's last slot became the entry's first slot.
        let has_moved = self.tpd.is_some() && usize::from(stored) == self.on_page;
        let id = tpd_slot.map_or(u32::from(stored) + u32::from(has_moved), i32::cast_unsigned);
        match self.slots.iter().position(|slot| slot.id == id) {
            Some(index) => SlotRef::Slot(index),
            None if id > 0 && self.tpd.is_some_and(|link| link.state == TpdState::Unreadable) => {
                SlotRef::Unknown
            }
            None => SlotRef::Frozen,
        }
    }

    /// Finds the slot for the number `stored` in the item at `lp`, following the TPD map if needed.
    /// Fails if there is no such slot. `is_reused` is the item's flag for a reused slot.
    pub fn resolve(
        &mut self,
        lp: OffsetNumber,
        stored: u8,
        is_reused: bool,
    ) -> Result<SlotRef, Defect> {
        let (stored, on_page) = (usize::from(stored), self.on_page);
        match self.tpd.filter(|_| stored == on_page).map(|link| link.state) {
            _ if stored == 0 => Ok(SlotRef::Frozen),
            _ if stored > on_page => Err(defect!(
                SlotInvalid,
                "the item uses transaction slot {stored}, but the page has only {on_page} slots"
            )),
            None => Ok(SlotRef::Slot(stored - 1)),
            Some(TpdState::Stale) => Ok(SlotRef::Frozen),
            Some(TpdState::Unreadable) => Ok(SlotRef::Unknown),
            Some(TpdState::Valid) => {
                let id = self.map.get(usize::from(lp) - 1).map_or(0, |&id| id as usize);
                // The slot that points to the entry has a number, but is not in `slots`.
                let last_id = self.slots.len() + 1;
                if (on_page + 1..=last_id).contains(&id) {
                    return Ok(SlotRef::Slot(id - 2));
                } else if id > last_id && (is_reused || self.is_left_alone_in_tpd(lp)) {
                    // A rollback has restored a number from a larger entry, which has been pruned.
                    return Ok(SlotRef::Frozen);
                }
                Err(defect!(
                    SlotInvalid,
                    "the item's transaction slot in the TPD map is {id}, but the TPD entry has slots {} to {last_id}",
                    on_page + 1
                ))
            }
        }
    }
}

/// The status of the transaction that holds a slot. `None` if the slot is free. A transaction older
/// than `oldest_with_undo` counts as committed, because `pg_xact` may no longer have it.
#[inline]
pub fn slot_status(
    info: TransInfo,
    oldest_with_undo: FullXid,
    statuses: &mut StatusReader,
) -> Option<XidStatus> {
    let xid = info.fxid.xid().valid()?;
    Some(if info.fxid < oldest_with_undo { XidStatus::Committed } else { statuses.status(xid) })
}
