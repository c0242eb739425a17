//! A zheap data page's transaction slots, with those in its TPD entry.

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::{
        finding::{Defect, defect},
        types::{BlockNumber, FullXid, OffsetNumber, Tid, UndoPtr, XidStatus, named},
    },
    cluster::{Block, ChainEnd, Faults, ForkFiles, PageReader, StatusReader, UndoReader},
    format::{
        decode::Silent,
        page::{LpState, Page},
        zheap,
        zheap::{TransInfo, tpd, undo::UndoRecord},
    },
    source::ForkSegment,
};

#[derive(Clone, Copy, Debug)]
pub struct Slot {
    /// From 1. Those above the page's count are in the TPD entry.
    pub id: u32,
    pub info: TransInfo,
    /// `None` when no transaction holds it.
    pub status: Option<XidStatus>,
}

impl Slot {
    /// Whether all that was written through it is committed.
    #[inline(always)]
    pub fn is_settled(&self) -> bool {
        matches!(self.status, None | Some(XidStatus::Committed))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TpdState {
    Valid,
    /// The entry was pruned, which is normal: the tuples that used it are frozen.
    Stale,
    Unreadable,
}

named!(TpdState { Valid => "valid", Stale => "stale", Unreadable => "unreadable" });

/// Where a page's last slot points.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct TpdLink {
    pub block: BlockNumber,
    pub lp: OffsetNumber,
    pub state: TpdState,
}

/// What the slot number in a tuple or a line pointer leads to.
#[derive(Clone, Copy, Debug)]
pub enum SlotRef {
    /// Visible to all.
    Frozen,
    /// An index into [`PageSlots::slots`].
    Slot(usize),
    /// It is in a TPD entry that cannot be read.
    Unknown,
}

/// Holds one page's slots at a time, reusing its memory.
pub struct PageSlots<'a> {
    fork: &'a ForkFiles<'a>,
    tpd_pages: PageReader<'a>,
    statuses: StatusReader<'a>,
    /// Opened for the first chain that is walked.
    pub undo: Option<UndoReader<'a>>,
    block: BlockNumber,
    oldest_with_undo: FullXid,
    /// The page's own, less any that points at the TPD entry; then the entry's.
    pub slots: Vec<Slot>,
    /// How many the page has room for.
    pub on_page: usize,
    pub tpd: Option<TpdLink>,
    map: Vec<u32>,
}

impl<'a> PageSlots<'a> {
    pub fn new(fork: &'a ForkFiles<'a>) -> Self {
        let logs = &fork.relation.logs;
        Self {
            fork,
            tpd_pages: PageReader::random(fork),
            statuses: fork.relation.statuses(),
            oldest_with_undo: logs.transactions.oldest_with_undo().unwrap_or_default(),
            undo: None,
            block: 0,
            slots: Vec::new(),
            on_page: 0,
            tpd: None,
            map: Vec::new(),
        }
    }

    /// `page` must be a data page.
    pub fn load(&mut self, block: BlockNumber, page: &Page) {
        self.block = block;
        self.slots.clear();
        let own = TransInfo::all_in(&page.bytes[page.special()]);
        self.slots.extend(own.zip(1..).map(|(info, id)| Slot { id, info, status: None }));
        self.on_page = self.slots.len();
        self.tpd = self.slots.pop_if(|_| zheap::has_tpd_slot(page)).map(|last| {
            let Tid { block: tpd_block, lp } = last.info.as_tpd_pointer();
            TpdLink { block: tpd_block, lp, state: self.load_entry(block, page, tpd_block, lp) }
        });
        for slot in &mut self.slots {
            slot.status = slot_status(slot.info, self.oldest_with_undo, &mut self.statuses);
        }
    }

    fn load_entry(
        &mut self,
        block: BlockNumber,
        page: &Page,
        tpd_block: BlockNumber,
        lp: OffsetNumber,
    ) -> TpdState {
        let may_be_ahead = self.fork.relation.trust().is_ahead_of_checkpoint(page);
        let absent = if may_be_ahead { TpdState::Unreadable } else { TpdState::Stale };
        if ForkSegment::holding(&self.fork.segments, tpd_block).is_none() {
            let is_past_end = tpd_block >= self.fork.block_count() && self.fork.is_surely_whole();
            return if is_past_end { absent } else { TpdState::Unreadable };
        }
        // The scan reports that page's damage when it comes to it.
        let tpd_page = match self.tpd_pages.peek(tpd_block) {
            Block::Sound(tpd_page) if tpd::TpdSpecial::of(&tpd_page, Silent).is_some() => tpd_page,
            Block::Sound(_) | Block::New(_) => return absent,
            Block::Damaged(_) | Block::Unreadable => return TpdState::Unreadable,
        };
        let pointer =
            tpd_page.line_pointer(lp).filter(|pointer| pointer.state() == LpState::Normal);
        match pointer.map(|pointer| tpd::TpdEntry::at(&tpd_page, pointer)) {
            Some(Ok(entry)) if entry.blkno == block && !entry.is_deleted() => {
                self.map.clear();
                self.map.extend(entry.map());
                self.slots.extend(
                    entry.slots().zip(self.on_page as u32 + 1..).map(|(info, id)| Slot {
                        id,
                        info,
                        status: None,
                    }),
                );
                TpdState::Valid
            }
            Some(Err(_)) => TpdState::Unreadable,
            _ => absent,
        }
    }

    /// Follows a slot's undo chain, and says whether it could be followed as far as it was wanted.
    pub fn walk(
        &mut self,
        index: usize,
        faults: &mut Faults,
        visit: impl FnMut(UndoPtr, &UndoRecord) -> ControlFlow<()>,
    ) -> bool {
        if self.undo.is_none() {
            self.undo = self.fork.relation.logs.undo().map(|undo| undo.reader());
        }
        let start = self.slots[index].info.urec_ptr;
        match self.undo.as_mut().map(|undo| undo.walk_chain(start, self.block, visit)) {
            Some(ChainEnd::Stopped | ChainEnd::Start | ChainEnd::Discarded) => true,
            Some(ChainEnd::Lost) | None => false,
            Some(ChainEnd::Broken(defect)) => {
                faults.report(self.block, None, defect);
                false
            }
        }
    }

    /// A bit for each stored slot number that needs no closer look: bit 0 for frozen, and so on.
    pub fn settled_numbers(&self) -> u32 {
        let own =
            self.slots.iter().filter(|slot| slot.is_settled() && slot.id as usize <= self.on_page);
        own.fold(1, |bits, slot| bits | 1 << slot.id)
    }

    /// For a tuple in undo. `tpd_slot` is its slot's full number, if that was in the TPD entry by then.
    pub fn resolve_saved(&self, stored: u8, tpd_slot: Option<i32>) -> SlotRef {
        // The page's last slot became the entry's first when the entry was made.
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

    pub fn resolve(&self, lp: OffsetNumber, stored: u8) -> Result<SlotRef, Defect> {
        let (stored, on_page) = (usize::from(stored), self.on_page);
        match self.tpd.filter(|_| stored == on_page).map(|link| link.state) {
            _ if stored == 0 => Ok(SlotRef::Frozen),
            _ if stored > on_page => {
                Err(defect!(SlotInvalid, "it names slot {stored}, and the page has {on_page}"))
            }
            None => Ok(SlotRef::Slot(stored - 1)),
            Some(TpdState::Stale) => Ok(SlotRef::Frozen),
            Some(TpdState::Unreadable) => Ok(SlotRef::Unknown),
            Some(TpdState::Valid) => {
                let id = self.map.get(usize::from(lp) - 1).map_or(0, |&id| id as usize);
                // The slot that points at the entry has a number but no place in `slots`.
                let last_id = self.slots.len() + 1;
                if (on_page + 1..=last_id).contains(&id) {
                    return Ok(SlotRef::Slot(id - 2));
                }
                Err(defect!(
                    SlotInvalid,
                    "the TPD map gives it slot {id}, and the entry has {} to {last_id}",
                    on_page + 1
                ))
            }
        }
    }
}

/// A transaction without undo is older than `pg_xact` need remember.
#[inline]
pub fn slot_status(
    info: TransInfo,
    oldest_with_undo: FullXid,
    statuses: &mut StatusReader,
) -> Option<XidStatus> {
    let xid = info.fxid.xid().valid()?;
    Some(if info.fxid < oldest_with_undo { XidStatus::Committed } else { statuses.status(xid) })
}
