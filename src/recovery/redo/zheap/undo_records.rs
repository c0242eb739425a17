//! The undo records that a WAL record stands for. The WAL has where they are, but not their bytes.

use crate::{
    base::types::{BlockNumber, OffsetNumber, Oid, Tid, UndoPtr, Xid},
    format::{
        page::Page,
        wal::{
            data::{
                RecordData,
                zheap::{
                    XlUndoHeader, XlZheapMultiInsert, ZheapDeleteFlags, ZheapInsertFlags,
                    ZheapLockFlags, ZheapUpdateFlags,
                },
            },
            image::restore_image,
            record::WalRecord,
        },
        zheap::{
            self, TransInfo,
            tuple::ZheapInfomask,
            undo::{NewUndoRecord, TRANSACTION_HEADER_LEN, TransactionHeader, UndoRecordType},
            undo_log,
        },
    },
};

/// The length of the undo record for one range of a MULTI_INSERT.
const RANGE_RECORD_LEN: usize = 48;

/// The WAL has neither a speculative token nor the number of a subtransaction. Like the server's recovery,
/// take 1.
const UNLOGGED_NUMBER: u32 = 1;

/// A WAL record that wrote undo.
pub struct LoggedUndo<'r, 'a> {
    record: &'r WalRecord<'r>,
    main: &'r RecordData<'a>,
    header: &'r XlUndoHeader,
}

/// The tuple that a delete or an update saves in undo.
pub struct SavedVersion<'a> {
    pub tid: Tid,
    /// The transaction that wrote it.
    pub prevxid: Xid,
    pub urec_ptr: UndoPtr,
    /// The record has the tuple if its page needed an image, or if `full_page_writes` is off.
    pub logged: Option<&'a [u8]>,
}

impl<'r, 'a> LoggedUndo<'r, 'a> {
    /// `None` if the record wrote no undo.
    #[inline]
    pub fn of(record: &'r WalRecord, main: &'r RecordData<'a>) -> Option<Self> {
        let header = match main {
            RecordData::ZheapInsert(insert) => insert.undo.as_ref()?,
            RecordData::ZheapMultiInsert(insert) if insert.has_undo() => &insert.undo,
            RecordData::ZheapDelete(delete) => &delete.undo,
            RecordData::ZheapUpdate(update) => &update.undo,
            RecordData::ZheapLock(lock) => &lock.undo,
            RecordData::ZheapUnused(unused) => &unused.undo,
            _ => return None,
        };
        Some(Self { record, main, header })
    }

    /// Where one of its undo records is.
    pub fn pointer(&self) -> UndoPtr {
        self.header.urec_ptr
    }

    /// The OID of its table.
    pub fn table(&self) -> Oid {
        self.header.reloid
    }

    /// The previous undo record of the same slot, on the page of its first undo record.
    pub fn blkprev(&self) -> UndoPtr {
        self.header.blkprev
    }

    /// Where its first undo record is, if that does or does not begin a transaction.
    pub fn first_pointer(&self, begins_transaction: bool) -> UndoPtr {
        let last = self.header.urec_ptr;
        let earlier_len = match self.main {
            RecordData::ZheapMultiInsert(XlZheapMultiInsert { nranges: count @ 2.., .. }) => {
                (*count as usize - 1) * RANGE_RECORD_LEN
                    + usize::from(begins_transaction) * TRANSACTION_HEADER_LEN
            }
            _ => return last,
        };
        UndoPtr::new(last.log(), undo_log::step_back(last.offset(), earlier_len).unwrap_or(0))
    }

    /// `None` unless the record is a delete or an update.
    pub fn saved_version(&self) -> Option<SavedVersion<'a>> {
        let (id, lp, prevxid, logged) = match self.main {
            RecordData::ZheapDelete(delete) => (0, delete.offnum, delete.prevxid, delete.old_tuple),
            RecordData::ZheapUpdate(update) => {
                (1, update.old_offnum, update.prevxid, update.old_tuple)
            }
            _ => return None,
        };
        let block = self.record.block(id).or(self.record.block(0))?.block;
        Some(SavedVersion {
            tid: Tid { block, lp },
            prevxid,
            urec_ptr: self.header.urec_ptr,
            logged,
        })
    }

    /// Passes each undo record and its place to `write`. `saved` is the tuple of [`Self::saved_version`]. The first
    /// record gets a transaction header if there is an `epoch`. A page has `slots` transaction slots.
    pub fn make(
        &self,
        saved: &[u8],
        epoch: Option<u32>,
        slots: u32,
        write: &mut dyn FnMut(UndoPtr, &NewUndoRecord),
    ) {
        let Some(page) = self.record.block(0) else { return };
        let (xid, mut pointer) = (self.record.header.xl_xid, self.first_pointer(epoch.is_some()));
        let transaction = epoch.map(|epoch| new_transaction(epoch, page.locator.reldatabase));
        let first = NewUndoRecord {
            transaction,
            ..self.plain(self.header, UndoRecordType::Insert, page.block, 0)
        };
        let subxact = |is_set: bool| is_set.then_some(UNLOGGED_NUMBER);
        let of_row = |urec_type, prevxid, Tid { block, lp }, tuple| NewUndoRecord {
            urec_type,
            urec_prevxid: prevxid,
            urec_block: block,
            urec_offset: lp,
            tuple,
            ..first
        };
        let old = self.saved_version().map_or(Tid { block: page.block, lp: 0 }, |saved| saved.tid);
        match self.main {
            RecordData::ZheapInsert(insert) => {
                let is_speculative = insert.flags.contains(ZheapInsertFlags::IS_SPECULATIVE);
                let token = UNLOGGED_NUMBER.to_le_bytes();
                let payload = if is_speculative { &token[..] } else { &[] };
                write(pointer, &NewUndoRecord { urec_offset: insert.offnum, payload, ..first })
            }
            RecordData::ZheapMultiInsert(insert) => {
                let mut next = NewUndoRecord { urec_type: UndoRecordType::MultiInsert, ..first };
                for range in insert.ranges {
                    let payload = [range.first, range.last].map(u16::to_le_bytes);
                    let record = NewUndoRecord { payload: payload.as_flattened(), ..next };
                    write(pointer, &record);
                    let end = UndoPtr::new(
                        pointer.log(),
                        undo_log::advance(pointer.offset(), record.len()),
                    );
                    (next.urec_blkprev, next.transaction, pointer) = (pointer, None, end);
                }
            }
            RecordData::ZheapDelete(delete) => {
                let subxact = subxact(delete.flags.contains(ZheapDeleteFlags::CONTAINS_SUBXACT));
                let record = of_row(UndoRecordType::Delete, delete.prevxid, old, saved);
                write(pointer, &NewUndoRecord { tpd_slot: delete.tpd_slot, subxact, ..record })
            }
            RecordData::ZheapUpdate(update) => {
                let record = NewUndoRecord {
                    tpd_slot: update.old_tpd_slot,
                    subxact: subxact(update.flags.contains(ZheapUpdateFlags::CONTAINS_SUBXACT)),
                    ..of_row(UndoRecordType::InplaceUpdate, update.prevxid, old, saved)
                };
                let Some(header) = &update.new_undo else { return write(pointer, &record) };
                let payload = &Tid { block: page.block, lp: update.new_offnum }.to_bytes();
                write(
                    pointer,
                    &NewUndoRecord { urec_type: UndoRecordType::Update, payload, ..record },
                );
                let new = self.plain(header, UndoRecordType::Insert, page.block, update.new_offnum);
                write(
                    header.urec_ptr,
                    &NewUndoRecord { urec_prevxid: xid, tpd_slot: update.new_tpd_slot, ..new },
                )
            }
            RecordData::ZheapLock(lock) => {
                let urec_type = match lock.flags.contains(ZheapLockFlags::FOR_UPDATE) {
                    _ if lock.infomask.contains(ZheapInfomask::ZHEAP_MULTI_LOCKERS) => {
                        UndoRecordType::MultiLockOnly
                    }
                    true => UndoRecordType::LockForUpdate,
                    false => UndoRecordType::LockOnly,
                };
                let keeps_slot = lock.flags.contains(ZheapLockFlags::TRANS_SLOT_FOR_UREC);
                let earlier_slot =
                    if keeps_slot { Some(lock.trans_slot_id.into()) } else { lock.slot };
                let header = lock.old_header.to_bytes();
                write(
                    pointer,
                    &NewUndoRecord {
                        payload: &lock.mode.to_le_bytes(),
                        tpd_slot: earlier_slot.filter(|slot| slot.cast_unsigned() > slots),
                        subxact: subxact(lock.flags.contains(ZheapLockFlags::CONTAINS_SUBXACT)),
                        tuple: &header,
                        ..of_row(urec_type, lock.prev_xid, Tid { lp: lock.offnum, ..old }, &[])
                    },
                )
            }
            RecordData::ZheapUnused(unused) => {
                let payload: Vec<_> = unused.unused.iter().flat_map(u16::to_le_bytes).collect();
                let record = of_row(UndoRecordType::ItemIdUnused, xid, old, &[]);
                write(pointer, &NewUndoRecord { urec_cid: u32::MAX, payload: &payload, ..record })
            }
            _ => {}
        }
    }

    /// A record without a payload. Command ids are not logged, and stay zero.
    fn plain(
        &self,
        header: &XlUndoHeader,
        urec_type: UndoRecordType,
        block: BlockNumber,
        lp: OffsetNumber,
    ) -> NewUndoRecord<'static> {
        NewUndoRecord {
            urec_type,
            urec_reloid: header.reloid,
            urec_prevxid: Xid::FROZEN,
            urec_xid: self.record.header.xl_xid,
            urec_cid: 0,
            urec_blkprev: header.blkprev,
            urec_block: block,
            urec_offset: lp,
            transaction: None,
            payload: &[],
            tpd_slot: None,
            subxact: None,
            tuple: &[],
        }
    }
}

/// The transaction slots of a page after a rollback. Empty for any other record. The record does not say whose
/// rollback it is, but only that transaction's slot points to older undo than before.
pub fn slots_after_rollback(record: &WalRecord, main: &RecordData) -> Vec<TransInfo> {
    let RecordData::UndoPage(rollback) = main else { return Vec::new() };
    let image = record.block(0).and_then(|block| restore_image(record, block)?.ok());
    let mut slots = Vec::new();
    if let Some(page) = image.as_ref().map(Page::new) {
        let count =
            zheap::slots_of(&page).map_or(0, |all| all - usize::from(zheap::has_tpd_slot(&page)));
        slots.extend(TransInfo::all_in(&page.bytes[page.special()]).take(count));
    }
    slots.extend(
        rollback.fxid.zip(rollback.urec_ptr).map(|(fxid, urec_ptr)| TransInfo { fxid, urec_ptr }),
    );
    slots
}

fn new_transaction(urec_xidepoch: u32, urec_dbid: Oid) -> TransactionHeader {
    let (urec_progress, urec_prevurp, urec_next) = Default::default();
    TransactionHeader { urec_progress, urec_xidepoch, urec_dbid, urec_prevurp, urec_next }
}
