//! The versions that one place on a zheap page has held, from its tuple back through undo.

use std::ops::{ControlFlow, RangeInclusive};

use super::slots::{PageSlots, SlotRef};
use crate::{
    access::shared::rows::{Origin, Version},
    base::{
        finding::Defect,
        types::{BlockNumber, OffsetNumber, Tid, UndoPtr, Xid, XidStatus},
    },
    cluster::{Faults, ForkFiles, RowState, StatusReader},
    format::{
        page::Page,
        zheap::{
            ZheapLinePointer, ZheapLpState,
            tuple::{ITEM_RULES, ZheapInfomask, ZheapTupleHeader},
            undo::{SavedTuple, UndoRecord, UndoRecordHeader, UndoRecordType},
        },
    },
};

#[derive(Clone, Debug)]
pub enum Content {
    Row(Vec<u8>, Origin),
    Deleted,
    /// To another place, if undo still tells which.
    Moved(Option<Tid>),
    OtherPartition,
}

/// What a transaction left at the place. `xid` is `None` when all can see that.
#[derive(Clone, Debug)]
pub struct Step {
    pub xid: Option<Xid>,
    pub status: XidStatus,
    pub content: Content,
}

/// What lies before the oldest step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Beginning {
    Inserted,
    /// By an update, whose record is the one before this.
    MovedIn(UndoPtr),
    /// No snapshot needs what came before, so its undo is discarded.
    Settled,
    Unreadable,
}

pub struct Trail {
    /// Newest first.
    pub steps: Vec<Step>,
    pub beginning: Beginning,
}

impl Trail {
    /// Its rows, oldest first.
    pub fn versions(&self, ctid: Tid) -> impl Iterator<Item = (Version, &[u8])> {
        use XidStatus::{Aborted, Committed, InProgress, Prepared, Unknown};
        self.steps.iter().enumerate().rev().filter_map(move |(nth, step)| {
            let Content::Row(bytes, origin) = &step.content else { return None };
            let next = nth.checked_sub(1).map(|next| &self.steps[next]);
            let state = match (step.status, next.map(|next| (next.status, &next.content))) {
                (Aborted, _) => RowState::Aborted,
                (InProgress | Prepared, _) => RowState::Inserting,
                (_, Some((Committed, Content::Deleted))) => RowState::Deleted,
                (_, Some((Committed, _))) => RowState::Updated,
                (Unknown, _) | (_, Some((Unknown, _))) => RowState::Unknown,
                (_, Some((InProgress | Prepared, _))) => RowState::Deleting,
                (_, None | Some((Aborted, _))) => RowState::Live,
            };
            let (xmin, xmax) = (step.xid, next.and_then(|next| next.xid));
            Some((
                Version { ctid: Some(ctid), state, xmin, xmax, is_frozen: false, origin: *origin },
                bytes.as_slice(),
            ))
        })
    }
}

/// An undo record that made, changed or took over rows.
struct Link {
    pointer: UndoPtr,
    head: UndoRecordHeader,
    rows: RangeInclusive<OffsetNumber>,
    new_ctid: Option<Tid>,
    /// The slot of the saved tuple: as its header has it, and in full if that is in a TPD entry.
    slots: Option<(u8, Option<i32>)>,
    tuple: Vec<u8>,
}

impl Link {
    fn of(pointer: UndoPtr, record: &UndoRecord) -> Option<Self> {
        let (head, lp) = (record.head, record.head.urec_offset);
        let header = match record.saved {
            SavedTuple::Nothing => None,
            SavedTuple::Header(header) => Some(header),
            SavedTuple::Tuple(tuple) => Some(tuple.header),
        };
        Some(Self {
            pointer,
            head,
            // Unlike other locks, this one gives the tuple its slot.
            rows: record
                .rows()
                .or((head.urec_type == UndoRecordType::LockForUpdate).then_some(lp..=lp))?,
            new_ctid: record.payload.new_ctid,
            slots: header.map(|header| (header.slot(), record.payload.tpd_slot)),
            tuple: record.tuple_bytes().to_vec(),
        })
    }
}

/// A slot's records, newest first, and whether those are all that are kept.
type Chain = (Vec<Link>, bool);

/// Holds one page at a time, with the undo of the slots that have been asked for.
pub struct PageTrails<'a> {
    pub slots: PageSlots<'a>,
    statuses: StatusReader<'a>,
    chains: Vec<Option<Chain>>,
}

impl<'a> PageTrails<'a> {
    pub fn new(fork: &'a ForkFiles<'a>) -> Self {
        let statuses = fork.relation.statuses();
        Self { slots: PageSlots::new(fork), statuses, chains: Vec::new() }
    }

    pub fn load(&mut self, block: BlockNumber, page: &Page) {
        self.slots.load(block, page);
        self.chains.clear();
        self.chains.resize_with(self.slots.slots.len(), || None);
    }

    /// `None` where there is no row, for any snapshot.
    pub fn trail(
        &mut self,
        page: &Page,
        lp: OffsetNumber,
        faults: &mut Faults,
    ) -> Result<Option<Trail>, Defect> {
        let Some(pointer) = page.line_pointer(lp) else { return Ok(None) };
        // A tuple that is gone still has the bytes of its last version.
        let (mut content, mut remains, stored, is_reused) = match ZheapLinePointer(pointer).state()
        {
            ZheapLpState::Deleted => (
                Content::Deleted,
                None,
                ZheapLinePointer(pointer).slot(),
                ZheapLinePointer(pointer).is_slot_reused(),
            ),
            ZheapLpState::Normal => {
                let (header, row) = (
                    ZheapTupleHeader::at(page, pointer)?,
                    Content::Row(page.item(pointer, ITEM_RULES)?.to_vec(), Origin::Page),
                );
                let (content, remains) = match header.t_infomask & ZheapInfomask::ZHEAP_MOVED {
                    gone if gone.is_empty() => (row, None),
                    ZheapInfomask::ZHEAP_DELETED => (Content::Deleted, Some(row)),
                    ZheapInfomask::ZHEAP_UPDATED => (Content::Moved(None), Some(row)),
                    _ => (Content::OtherPartition, Some(row)),
                };
                (content, remains, header.slot(), header.is_slot_reused())
            }
            _ => return Ok(None),
        };
        let mut slot = self.slots.resolve(lp, stored)?;
        let holder = match slot {
            SlotRef::Slot(index) if !is_reused => Some(self.slots.slots[index]),
            _ => None,
        };
        let (mut steps, mut wanted) = (Vec::new(), None::<Xid>);
        // How far each slot's chain has been used. None is gone over twice, so the walk ends.
        let mut passed = vec![0; self.chains.len()];
        let beginning = loop {
            let index = match slot {
                SlotRef::Slot(index) if wanted.is_none_or(Xid::is_normal) => index,
                SlotRef::Unknown => break Beginning::Unreadable,
                _ => break Beginning::Settled,
            };
            self.read_chain(index, faults);
            let (links, is_whole) = self.chains[index].as_ref().expect("it was just read");
            let is_next = |link: &Link| {
                link.rows.contains(&lp) && wanted.is_none_or(|xid| xid == link.head.urec_xid)
            };
            let Some(skipped) = links[passed[index]..].iter().position(is_next) else {
                break if *is_whole { Beginning::Settled } else { Beginning::Unreadable };
            };
            passed[index] += skipped + 1;
            let Link { pointer, head, new_ctid, slots, tuple, .. } = &links[passed[index] - 1];
            if head.urec_type != UndoRecordType::LockForUpdate {
                let older = Content::Row(
                    tuple.clone(),
                    if remains.take().is_some() { Origin::Page } else { Origin::Undo },
                );
                let left = std::mem::replace(&mut content, older);
                let left = if new_ctid.is_some() { Content::Moved(*new_ctid) } else { left };
                steps.push(Step {
                    xid: Some(head.urec_xid),
                    status: self.statuses.status(head.urec_xid),
                    content: left,
                });
            }
            let Some((stored, tpd_slot)) = *slots else {
                let beginning = if head.urec_prevxid == head.urec_xid {
                    Beginning::MovedIn(*pointer)
                } else {
                    Beginning::Inserted
                };
                return Ok(Some(Trail { steps, beginning }));
            };
            (wanted, slot) = (Some(head.urec_prevxid), self.slots.resolve_saved(stored, tpd_slot));
        };
        // Without its undo, a row is as good as its writer, and a slot passes on only after a commit.
        let (xid, status) = match holder.filter(|_| steps.is_empty()) {
            _ if beginning == Beginning::Settled => (
                holder
                    .filter(|_| steps.is_empty() && remains.is_some())
                    .and_then(|holder| holder.info.fxid.xid().valid()),
                XidStatus::Committed,
            ),
            Some(holder) if holder.is_settled() => {
                (holder.info.fxid.xid().valid(), XidStatus::Committed)
            }
            None if !steps.is_empty() => {
                (wanted, wanted.map_or(XidStatus::Unknown, |xid| self.statuses.status(xid)))
            }
            None if is_reused => (None, XidStatus::Committed),
            holder => {
                (holder.and_then(|holder| holder.info.fxid.xid().valid()), XidStatus::Unknown)
            }
        };
        steps.push(Step { xid, status, content });
        steps.extend(remains.map(|content| Step {
            xid: None,
            status: XidStatus::Committed,
            content,
        }));
        Ok(Some(Trail { steps, beginning }))
    }

    /// Where the row came from that an update put in a new place.
    pub fn moved_from(&mut self, insertion: UndoPtr, to: Tid) -> Option<Tid> {
        let record = self.slots.undo.as_mut()?.record_before(insertion)?;
        (record.payload.new_ctid == Some(to))
            .then_some(Tid { block: record.head.urec_block, lp: record.head.urec_offset })
    }

    fn read_chain(&mut self, index: usize, faults: &mut Faults) {
        if self.chains[index].is_some() {
            return;
        }
        let mut links = Vec::new();
        let is_whole = self.slots.walk(index, faults, |pointer, record| {
            links.extend(Link::of(pointer, record));
            ControlFlow::Continue(())
        });
        self.chains[index] = Some((links, is_whole));
    }
}
