//! The records that change zheap rows. Their parts follow one another without alignment.

use super::{
    heap::VisibleFlags,
    layout::layout,
    views::{LeafArray, ReadView},
    visit::{FieldVisitor, Visit},
};
use crate::{
    base::{
        finding::Defect,
        types::{BlockNumber, OffsetNumber, Oid, UndoPtr, Xid},
    },
    format::{
        decode::{Reader, Trace, element, flags},
        zheap::tuple::{HEADER_LEN, ZheapInfomask, ZheapTupleHeader},
    },
};

flags! {
    ZheapInsertFlags: u8 {
        ALL_VISIBLE_CLEARED = 0x01,
        LAST_IN_MULTI = 0x02,
        IS_SPECULATIVE = 0x04,
        CONTAINS_NEW_TUPLE = 0x08,
        CONTAINS_TPD_SLOT = 0x10,
        IS_FROZEN = 0x20,
    }
}

flags! {
    ZheapDeleteFlags: u8 {
        ALL_VISIBLE_CLEARED = 0x01,
        HAS_UNDOTUPLE = 0x02,
        CONTAINS_TPD_SLOT = 0x04,
        CONTAINS_SUBXACT = 0x08,
        IS_PARTITION_MOVE = 0x10,
    }
}

flags! {
    ZheapUpdateFlags: u16 {
        OLD_ALL_VISIBLE_CLEARED = 0x01,
        NEW_ALL_VISIBLE_CLEARED = 0x02,
        PREFIX_FROM_OLD = 0x04,
        SUFFIX_FROM_OLD = 0x08,
        NON_INPLACE = 0x10,
        HAS_UNDOTUPLE = 0x20,
        OLD_CONTAINS_TPD_SLOT = 0x40,
        NEW_CONTAINS_TPD_SLOT = 0x80,
        CONTAINS_SUBXACT = 0x100,
    }
}

flags! {
    ZheapLockFlags: u8 {
        TRANS_SLOT_FOR_UREC = 0x01,
        CONTAINS_TPD_SLOT = 0x02,
        CONTAINS_SUBXACT = 0x04,
        FOR_UPDATE = 0x08,
    }
}

flags! { ZheapCleanFlags: u8 { CONTAINS_OFFSET = 0x01, ALLOW_PRUNING = 0x02, } }
flags! { ZheapUnusedFlags: u8 { ALLOW_PRUNING = 0x01, } }
flags! { ZheapConfirmFlags: u8 { SUCCESS = 0x01, FAILED = 0x02, } }

element! {
    /// The line pointers from `first` to `last`, both included.
    OffsetRange, 4, "{first}-{last}" { 0 first: OffsetNumber, 2 last: OffsetNumber, }
}

/// The names under which the fields of an [`XlUndoHeader`] are printed.
type UndoHeaderNames = &'static [&'static str; 3];

const UNDO: UndoHeaderNames = &["reloid", "blkprev", "urec_ptr"];
const NEW_UNDO: UndoHeaderNames = &["new_reloid", "new_blkprev", "new_urec_ptr"];

/// `xl_undo_header`: where the undo of a change is. It has the padding of a C struct, but may itself
/// start anywhere. An UPDATE can have two, so the names of the fields vary.
#[derive(Clone)]
pub struct XlUndoHeader {
    pub reloid: Oid,
    /// The transaction's previous undo record for this block.
    pub blkprev: UndoPtr,
    /// The undo record that this change wrote.
    pub urec_ptr: UndoPtr,
    names: UndoHeaderNames,
}

impl XlUndoHeader {
    fn read(r: &mut Reader<impl Trace>, names: UndoHeaderNames) -> Result<Self, Defect> {
        let reloid = r.field(names[0])?;
        r.bytes("padding", 4)?;
        Ok(Self { reloid, blkprev: r.field(names[1])?, urec_ptr: r.field(names[2])?, names })
    }
}

impl Visit for XlUndoHeader {
    fn visit(&self, _: &'static str, visitor: &mut impl FieldVisitor) {
        visitor.value(self.names[0], self.reloid);
        visitor.value(self.names[1], self.blkprev);
        visitor.value(self.names[2], self.urec_ptr);
    }
}

impl Visit for ZheapTupleHeader {
    fn visit(&self, _: &'static str, visitor: &mut impl FieldVisitor) {
        visitor.value("t_infomask2", self.t_infomask2);
        visitor.value("t_infomask", self.t_infomask);
        visitor.value("t_hoff", self.t_hoff);
    }
}

layout! {
    /// `xl_zheap_insert` and what follows it. The whole tuple is the data of block 0.
    pub struct XlZheapInsert {
        offnum: OffsetNumber,
        flags: ZheapInsertFlags,
        undo: Option<XlUndoHeader> = XlUndoHeader::read(UNDO)
            where !flags.contains(ZheapInsertFlags::IS_FROZEN),
        tpd_slot: Option<i32> where flags.contains(ZheapInsertFlags::CONTAINS_TPD_SLOT),
    }

    /// `xl_zheap_multi_insert`, with the parts around it. The tuples are the data of block 0.
    pub struct XlZheapMultiInsert<'a> {
        undo: XlUndoHeader = XlUndoHeader::read(UNDO),
        flags: ZheapInsertFlags,
        ntuples: u16 = aligned(),
        nranges: u32,
        ranges: LeafArray<'a, OffsetRange> = view(nranges),
        tpd_slot: Option<i32> where flags.contains(ZheapInsertFlags::CONTAINS_TPD_SLOT),
    }

    /// One of the tuples of a MULTI_INSERT.
    pub struct ZheapInsertedTuple<'a> {
        /// The tuple's length without its fixed header.
        datalen: u16 = aligned(),
        tuple: &'a [u8] = bytes(HEADER_LEN + usize::from(datalen)),
    }

    /// `xl_zheap_delete`, with the parts around it.
    pub struct XlZheapDelete<'a> {
        undo: XlUndoHeader = XlUndoHeader::read(UNDO),
        prevxid: Xid,
        offnum: OffsetNumber,
        infomask: ZheapInfomask,
        trans_slot_id: u16,
        flags: ZheapDeleteFlags,
        tpd_slot: Option<i32> where flags.contains(ZheapDeleteFlags::CONTAINS_TPD_SLOT),
        old_tuple as "old tuple": Option<&'a [u8]> = bytes_to_end()
            where flags.contains(ZheapDeleteFlags::HAS_UNDOTUPLE),
    }

    /// `xl_zheap_update`, with the parts around it. Block 0 is the new tuple's page. Block 1 is the
    /// old tuple's, if that is another page.
    pub struct XlZheapUpdate<'a> {
        undo: XlUndoHeader = XlUndoHeader::read(UNDO),
        prevxid: Xid,
        old_offnum: OffsetNumber,
        old_infomask: ZheapInfomask,
        old_trans_slot_id: u16,
        flags: ZheapUpdateFlags,
        new_offnum: OffsetNumber,
        old_tpd_slot: Option<i32> where flags.contains(ZheapUpdateFlags::OLD_CONTAINS_TPD_SLOT),
        new_undo: Option<XlUndoHeader> = XlUndoHeader::read(NEW_UNDO)
            where flags.contains(ZheapUpdateFlags::NON_INPLACE),
        new_tpd_slot: Option<i32> where flags.contains(ZheapUpdateFlags::NEW_CONTAINS_TPD_SLOT),
        old_tuple as "old tuple": Option<&'a [u8]> = bytes_to_end()
            where flags.contains(ZheapUpdateFlags::HAS_UNDOTUPLE),
    }

    /// The data of block 0 of an UPDATE.
    pub struct ZheapUpdatedTuple<'a>(flags: ZheapUpdateFlags) {
        /// How many bytes at the start of the columns are left out, because the old tuple has them.
        prefixlen: Option<u16> where flags.contains(ZheapUpdateFlags::PREFIX_FROM_OLD),
        /// How many bytes at the end of the columns are left out for that reason.
        suffixlen: Option<u16> where flags.contains(ZheapUpdateFlags::SUFFIX_FROM_OLD),
        tuple: &'a [u8] = bytes_to_end(),
    }

    /// `xl_zheap_lock`, with the parts around it.
    pub struct XlZheapLock {
        undo: XlUndoHeader = XlUndoHeader::read(UNDO),
        prev_xid as "prevxid": Xid,
        offnum: OffsetNumber,
        infomask: ZheapInfomask,
        trans_slot_id: u16,
        flags: ZheapLockFlags,
        old_header: ZheapTupleHeader = ZheapTupleHeader::read(),
        /// A `LockTupleMode`.
        mode: u32,
        /// The locker's own slot, or the tuple's earlier TPD slot, as `flags` says.
        slot: Option<i32> where flags
            .intersects(ZheapLockFlags::TRANS_SLOT_FOR_UREC | ZheapLockFlags::CONTAINS_TPD_SLOT),
    }

    /// `xl_zheap_freeze_xact_slot`: transaction slots whose changes everyone sees are freed.
    pub struct XlZheapFreezeXactSlot<'a> {
        latest_frozen_xid as "latestFrozenXid": Xid,
        slots: ZheapSlotList<'a> = ZheapSlotList::read(),
    }

    /// The transaction slots that are freed or reused. It is all the data of INVALID_XACT_SLOT.
    pub struct ZheapSlotList<'a> {
        nslots: u16,
        /// Counted from 0. If the record has a block 1, they are slots of the TPD entry.
        slots: LeafArray<'a, i32> = view(nslots),
    }

    /// `xl_zheap_clean`: a page is pruned.
    pub struct XlZheapClean {
        latest_removed_xid as "latestRemovedXid": Xid,
        ndeleted: u16,
        ndead: u16,
        target: PruningTarget = PruningTarget::read(),
    }

    /// The line pointer that pruning made room for, and how many bytes it needs.
    pub struct PruningTarget {
        flags: ZheapCleanFlags,
        target_offnum: Option<OffsetNumber> where flags.contains(ZheapCleanFlags::CONTAINS_OFFSET),
        space_required: Option<u64> where flags.contains(ZheapCleanFlags::CONTAINS_OFFSET),
    }

    /// The data of block 0 of a CLEAN.
    pub struct ZheapCleanedItems<'a>(clean: &XlZheapClean) {
        /// The server logs twice as many of these as it filled in.
        deleted: LeafArray<'a, OffsetNumber> = view(clean.ndeleted)
            => bytes("garbage", usize::from(clean.ndeleted) * size_of::<OffsetNumber>()),
        dead: LeafArray<'a, OffsetNumber> = view(clean.ndead),
        unused: LeafArray<'a, OffsetNumber> = view_to_end(),
    }

    /// `xl_zheap_confirm`: a speculative insertion succeeded or failed.
    pub struct XlZheapConfirm {
        offnum: OffsetNumber,
        flags: ZheapConfirmFlags,
        /// After a success, the server leaves this field and its padding unset.
        trans_slot_id: Option<u16> = aligned() where flags.contains(ZheapConfirmFlags::FAILED)
            => bytes("unset", if trans_slot_id.is_some() { 0 } else { 3 }),
    }

    /// `xl_zheap_unused`, with the parts around it: VACUUM frees dead line pointers.
    pub struct XlZheapUnused<'a> {
        undo: XlUndoHeader = XlUndoHeader::read(UNDO),
        latest_removed_xid as "latestRemovedXid": Xid,
        nunused: u16,
        trans_slot_id: u16,
        flags: ZheapUnusedFlags,
        unused: LeafArray<'a, OffsetNumber> = view(nunused),
    }

    /// `xl_zheap_visible`. Its only block is the page of the visibility map.
    pub struct XlZheapVisible {
        cutoff_xid: Xid,
        heap_blk as "heapBlk": BlockNumber,
        flags: VisibleFlags,
    }
}

impl XlZheapMultiInsert<'_> {
    /// False for COPY FREEZE, whose `undo` means nothing.
    pub fn has_undo(&self) -> bool {
        !self.flags.contains(ZheapInsertFlags::IS_FROZEN)
    }

    /// The line pointer of each tuple.
    pub fn line_pointers(&self) -> impl Iterator<Item = OffsetNumber> {
        self.ranges.iter().flat_map(|range| range.first..=range.last)
    }
}
