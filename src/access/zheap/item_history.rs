//! The history of one line pointer on a zheap page, read from its tuple backwards through undo.

use std::ops::{ControlFlow, RangeInclusive};

use super::slots::{PageSlots, SlotRef};
use crate::{
    access::shared::rows::{RowVersion, VersionOrigin},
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

/// What a line pointer held after a change.
#[derive(Clone, Debug)]
pub enum ItemContent {
    /// A tuple, and where it was found.
    Row(Vec<u8>, VersionOrigin),
    Deleted,
    /// An update moved the row to another ctid. `None` if undo no longer records which.
    Moved(Option<Tid>),
    OtherPartition,
}

/// What one transaction left at the line pointer.
#[derive(Clone, Debug)]
pub struct ItemChange {
    /// `None` if the xid is no longer recorded.
    pub xid: Option<Xid>,
    pub status: XidStatus,
    pub content: ItemContent,
}

/// What came before the oldest known change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemHistoryStart {
    Inserted,
    /// An update moved the row here. The pointer is to the insertion's undo record, which follows
    /// the update's record.
    MovedIn(UndoPtr),
    /// No snapshot needs any older version, so the undo has been discarded.
    UndoDiscarded,
    Unreadable,
}

/// The changes to one line pointer, as far back as undo records them.
pub struct ItemHistory {
    /// Newest first. Never empty.
    pub changes: Vec<ItemChange>,
    pub start: ItemHistoryStart,
}

impl ItemHistory {
    /// The row versions with their tuples, oldest first.
    pub fn versions(&self, ctid: Tid) -> impl Iterator<Item = (RowVersion, &[u8])> {
        use XidStatus::{Aborted, Committed, InProgress, Prepared, Unknown};
        self.changes.iter().enumerate().rev().filter_map(move |(nth, change)| {
            let ItemContent::Row(bytes, origin) = &change.content else { return None };
            let next = nth.checked_sub(1).map(|next| &self.changes[next]);
            let state = match (change.status, next.map(|next| (next.status, &next.content))) {
                (Aborted, _) => RowState::Aborted,
                (InProgress | Prepared, _) => RowState::Inserting,
                (_, Some((Committed, ItemContent::Deleted))) => RowState::Deleted,
                (_, Some((Committed, _))) => RowState::Updated,
                (Unknown, _) | (_, Some((Unknown, _))) => RowState::Unknown,
                (_, Some((InProgress | Prepared, _))) => RowState::Deleting,
                (_, None | Some((Aborted, _))) => RowState::Live,
            };
            let (xmin, xmax) = (change.xid, next.and_then(|next| next.xid));
            Some((
                RowVersion {
                    ctid: Some(ctid),
                    state,
                    xmin,
                    xmax,
                    is_frozen: false,
                    origin: *origin,
                },
                bytes.as_slice(),
            ))
        })
    }
}

/// An undo record that inserted or changed rows, or that gave them its transaction slot.
struct ChainRecord {
    pointer: UndoPtr,
    head: UndoRecordHeader,
    rows: RangeInclusive<OffsetNumber>,
    new_ctid: Option<Tid>,
    /// The saved tuple's slot number as its header has it, and the full number if the slot is in a
    /// TPD entry. `None` if no tuple was saved, as for an insertion.
    slots: Option<(u8, Option<i32>)>,
    tuple: Vec<u8>,
}

impl ChainRecord {
    /// `None` for a record that affects no row's history.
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
            // Unlike other locks, `LockForUpdate` changes the tuple's slot.
            rows: record
                .rows()
                .or((head.urec_type == UndoRecordType::LockForUpdate).then_some(lp..=lp))?,
            new_ctid: record.payload.new_ctid,
            slots: header.map(|header| (header.slot(), record.payload.tpd_slot)),
            tuple: record.tuple_bytes().to_vec(),
        })
    }
}

/// A slot's undo records, newest first, and whether all its undiscarded records could be read.
type SlotChain = (Vec<ChainRecord>, bool);

/// Reads the histories of the items on one page at a time. Each slot's undo chain is read when it
/// is first needed.
pub struct ItemHistoryReader<'a> {
    pub slots: PageSlots<'a>,
    statuses: StatusReader<'a>,
    chains: Vec<Option<SlotChain>>,
}

impl<'a> ItemHistoryReader<'a> {
    /// A reader for one thread. Call [`Self::load`] before anything else.
    pub fn new(fork: &'a ForkFiles<'a>) -> Self {
        let statuses = fork.relation.statuses();
        Self { slots: PageSlots::new(fork), statuses, chains: Vec::new() }
    }

    /// Starts on `page`, which must be a data page.
    pub fn load(&mut self, block: BlockNumber, page: &Page) {
        self.slots.load(block, page);
        self.chains.clear();
        self.chains.resize_with(self.slots.slots.len(), || None);
    }

    /// The history of the item at `lp`. `None` if the item has no row for any snapshot.
    pub fn history_of(
        &mut self,
        page: &Page,
        lp: OffsetNumber,
        faults: &mut Faults,
    ) -> Result<Option<ItemHistory>, Defect> {
        let Some(pointer) = page.line_pointer(lp) else { return Ok(None) };
        // A deleted or moved tuple still holds the bytes of the row's last version.
        let (mut content, mut last_version, stored, is_reused) = match ZheapLinePointer(pointer)
            .state()
        {
            ZheapLpState::Deleted => (
                ItemContent::Deleted,
                None,
                ZheapLinePointer(pointer).slot(),
                ZheapLinePointer(pointer).is_slot_reused(),
            ),
            ZheapLpState::Normal => {
                let (header, row) = (
                    ZheapTupleHeader::at(page, pointer)?,
                    ItemContent::Row(page.item(pointer, ITEM_RULES)?.to_vec(), VersionOrigin::Page),
                );
                let (content, last_version) = match header.t_infomask & ZheapInfomask::ZHEAP_MOVED {
                    gone if gone.is_empty() => (row, None),
                    ZheapInfomask::ZHEAP_DELETED => (ItemContent::Deleted, Some(row)),
                    ZheapInfomask::ZHEAP_UPDATED => (ItemContent::Moved(None), Some(row)),
                    _ => (ItemContent::OtherPartition, Some(row)),
                };
                (content, last_version, header.slot(), header.is_slot_reused())
            }
            _ => return Ok(None),
        };
        let mut slot = self.slots.resolve(lp, stored, is_reused)?;
        let holder = match slot {
            SlotRef::Slot(index) if !is_reused => Some(self.slots.slots[index]),
            _ => None,
        };
        let (mut changes, mut wanted_xid) = (Vec::new(), None::<Xid>);
        // How many records of each slot's chain have been consumed. No record is used twice, so the
        // loop ends.
        let mut consumed = vec![0; self.chains.len()];
        let start = loop {
            let index = match slot {
                SlotRef::Slot(index) if wanted_xid.is_none_or(Xid::is_normal) => index,
                SlotRef::Unknown => break ItemHistoryStart::Unreadable,
                _ => break ItemHistoryStart::UndoDiscarded,
            };
            self.read_chain(index, faults);
            let (records, is_complete) = self.chains[index].as_ref().expect("it was just read");
            let is_next = |record: &ChainRecord| {
                record.rows.contains(&lp)
                    && wanted_xid.is_none_or(|xid| xid == record.head.urec_xid)
            };
            let Some(skipped) = records[consumed[index]..].iter().position(is_next) else {
                break if *is_complete {
                    ItemHistoryStart::UndoDiscarded
                } else {
                    ItemHistoryStart::Unreadable
                };
            };
            consumed[index] += skipped + 1;
            let ChainRecord { pointer, head, new_ctid, slots, tuple, .. } =
                &records[consumed[index] - 1];
            if head.urec_type != UndoRecordType::LockForUpdate {
                let older = ItemContent::Row(
                    tuple.clone(),
                    if last_version.take().is_some() {
                        VersionOrigin::Page
                    } else {
                        VersionOrigin::Undo
                    },
                );
                let result = std::mem::replace(&mut content, older);
                let result =
                    if new_ctid.is_some() { ItemContent::Moved(*new_ctid) } else { result };
                changes.push(ItemChange {
                    xid: Some(head.urec_xid),
                    status: self.statuses.status(head.urec_xid),
                    content: result,
                });
            }
            let Some((stored, tpd_slot)) = *slots else {
                let start = if head.urec_prevxid == head.urec_xid {
                    ItemHistoryStart::MovedIn(*pointer)
                } else {
                    ItemHistoryStart::Inserted
                };
                return Ok(Some(ItemHistory { changes, start }));
            };
            (wanted_xid, slot) =
                (Some(head.urec_prevxid), self.slots.resolve_saved(stored, tpd_slot));
        };
        // The oldest change has no undo record, so its status is that of the transaction that wrote
        // it. A slot is reused only after its holder has committed.
        let (xid, status) = match holder.filter(|_| changes.is_empty()) {
            _ if start == ItemHistoryStart::UndoDiscarded => (
                holder
                    .filter(|_| changes.is_empty() && last_version.is_some())
                    .and_then(|holder| holder.info.fxid.xid().valid()),
                XidStatus::Committed,
            ),
            Some(holder) if holder.is_committed_or_free() => {
                (holder.info.fxid.xid().valid(), XidStatus::Committed)
            }
            None if !changes.is_empty() => {
                (wanted_xid, wanted_xid.map_or(XidStatus::Unknown, |xid| self.statuses.status(xid)))
            }
            None if is_reused => (None, XidStatus::Committed),
            holder => {
                (holder.and_then(|holder| holder.info.fxid.xid().valid()), XidStatus::Unknown)
            }
        };
        changes.push(ItemChange { xid, status, content });
        changes.extend(last_version.map(|content| ItemChange {
            xid: None,
            status: XidStatus::Committed,
            content,
        }));
        Ok(Some(ItemHistory { changes, start }))
    }

    /// The old ctid of a row that an update moved to `to`. `insertion` is the pointer in
    /// [`ItemHistoryStart::MovedIn`].
    pub fn moved_from(&mut self, insertion: UndoPtr, to: Tid) -> Option<Tid> {
        let record = self.slots.undo()?.record_before(insertion)?;
        (record.payload.new_ctid == Some(to))
            .then_some(Tid { block: record.head.urec_block, lp: record.head.urec_offset })
    }

    fn read_chain(&mut self, index: usize, faults: &mut Faults) {
        if self.chains[index].is_some() {
            return;
        }
        let mut records = Vec::new();
        let is_complete = self.slots.walk(index, faults, |pointer, record| {
            records.extend(ChainRecord::of(pointer, record));
            ControlFlow::Continue(())
        });
        self.chains[index] = Some((records, is_complete));
    }
}
