//! The records that change zheap rows.

use std::ops::RangeInclusive;

use super::{
    Data,
    heap::{Delete, Update, VisibleFlags},
};
use crate::{
    base::{
        finding::Defect,
        types::{BlockNumber, OffsetNumber, Oid, UndoPtr, Xid},
    },
    format::{
        decode::{Reader, Trace, element, flags},
        wal::kind::{Zheap, Zheap2},
        zheap::{
            tuple,
            tuple::{ZheapInfomask, ZheapTupleHeader},
        },
    },
};

flags! {
    InsertFlags: u8 {
        ALL_VISIBLE_CLEARED = 0x01,
        LAST_IN_MULTI = 0x02,
        IS_SPECULATIVE = 0x04,
        CONTAINS_NEW_TUPLE = 0x08,
        CONTAINS_TPD_SLOT = 0x10,
        IS_FROZEN = 0x20,
    }
}

flags! {
    DeleteFlags: u8 {
        ALL_VISIBLE_CLEARED = 0x01,
        HAS_UNDOTUPLE = 0x02,
        CONTAINS_TPD_SLOT = 0x04,
        CONTAINS_SUBXACT = 0x08,
        IS_PARTITION_MOVE = 0x10,
    }
}

flags! {
    UpdateFlags: u16 {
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
    LockFlags: u8 {
        TRANS_SLOT_FOR_UREC = 0x01,
        CONTAINS_TPD_SLOT = 0x02,
        CONTAINS_SUBXACT = 0x04,
        FOR_UPDATE = 0x08,
    }
}

flags! { CleanFlags: u8 { CONTAINS_OFFSET = 0x01, ALLOW_PRUNING = 0x02, } }
flags! { UnusedFlags: u8 { ALLOW_PRUNING = 0x01, } }
flags! { ConfirmFlags: u8 { SUCCESS = 0x01, FAILED = 0x02, } }

element!(OffsetRange, 4, "{first}-{last}" { 0 first: OffsetNumber, 2 last: OffsetNumber, });

const UNDO_HEADER: [&str; 3] = ["reloid", "blkprev", "urec_ptr"];
const NEW_UNDO_HEADER: [&str; 3] = ["new_reloid", "new_blkprev", "new_urec_ptr"];

/// `xl_undo_header`. It has a C struct's padding, but may itself start anywhere.
fn undo_header(
    r: &mut Reader<impl Trace>,
    [reloid, blkprev, urec_ptr]: [&'static str; 3],
) -> Result<(), Defect> {
    r.field::<Oid>(reloid)?;
    r.bytes("padding", 4)?;
    r.field::<UndoPtr>(blkprev)?;
    r.field::<UndoPtr>(urec_ptr).map(drop)
}

const ROW: [&str; 3] = ["offnum", "infomask", "trans_slot_id"];

/// How the records that change a row that is already there begin. Gives its line pointer.
fn changed_row(
    r: &mut Reader<impl Trace>,
    [offnum, infomask, slot]: [&'static str; 3],
) -> Result<OffsetNumber, Defect> {
    undo_header(r, UNDO_HEADER)?;
    r.field::<Xid>("prevxid")?;
    let offnum = r.field(offnum)?;
    r.field::<ZheapInfomask>(infomask)?;
    r.field::<u16>(slot).map(|_| offnum)
}

/// With whether it was in place.
pub fn read_update(r: &mut Reader<impl Trace>) -> Result<(Update, bool), Defect> {
    let old_offnum = changed_row(r, ["old_offnum", "old_infomask", "old_trans_slot_id"])?;
    let flags: UpdateFlags = r.field("flags")?;
    let new_offnum = r.field("new_offnum")?;
    r.field_if::<i32>(flags.contains(UpdateFlags::OLD_CONTAINS_TPD_SLOT), "old_tpd_slot")?;
    if flags.contains(UpdateFlags::NON_INPLACE) {
        undo_header(r, NEW_UNDO_HEADER)?;
    }
    r.field_if::<i32>(flags.contains(UpdateFlags::NEW_CONTAINS_TPD_SLOT), "new_tpd_slot")?;
    if flags.contains(UpdateFlags::HAS_UNDOTUPLE) {
        r.rest("old tuple");
    }
    let shares = [UpdateFlags::PREFIX_FROM_OLD, UpdateFlags::SUFFIX_FROM_OLD]
        .map(|flag| flags.contains(flag));
    Ok((Update { old_offnum, new_offnum, shares }, !flags.contains(UpdateFlags::NON_INPLACE)))
}

pub fn read_delete<'a>(r: &mut Reader<'a, impl Trace>) -> Result<Delete<'a>, Defect> {
    let offnum = changed_row(r, ROW)?;
    let flags: DeleteFlags = r.field("flags")?;
    r.field_if::<i32>(flags.contains(DeleteFlags::CONTAINS_TPD_SLOT), "tpd_slot")?;
    let old_tuple = flags.contains(DeleteFlags::HAS_UNDOTUPLE).then(|| r.rest("old tuple"));
    Ok(Delete { offnum, ends_row: !flags.contains(DeleteFlags::IS_PARTITION_MOVE), old_tuple })
}

pub fn read_insert(r: &mut Reader<impl Trace>) -> Result<OffsetNumber, Defect> {
    let (offnum, flags): (_, InsertFlags) = (r.field("offnum")?, r.field("flags")?);
    if !flags.contains(InsertFlags::IS_FROZEN) {
        undo_header(r, UNDO_HEADER)?;
    }
    r.field_if::<i32>(flags.contains(InsertFlags::CONTAINS_TPD_SLOT), "tpd_slot")?;
    Ok(offnum)
}

/// One of the whole tuples in the block's data of a MULTI_INSERT.
pub fn read_next_tuple<'a>(r: &mut Reader<'a, impl Trace>) -> Result<&'a [u8], Defect> {
    let datalen: u16 = r.aligned("datalen")?;
    r.bytes("tuple", tuple::HEADER_LEN + usize::from(datalen))
}

/// Gives the line pointers.
pub fn read_multi_insert(
    r: &mut Reader<impl Trace>,
) -> Result<Vec<RangeInclusive<OffsetNumber>>, Defect> {
    undo_header(r, UNDO_HEADER)?;
    let flags: InsertFlags = r.field("flags")?;
    r.aligned::<u16>("ntuples")?;
    let nranges: u32 = r.field("nranges")?;
    let ranges = r
        .array("ranges", nranges as usize)?
        .map(|range: OffsetRange| range.first..=range.last)
        .collect();
    r.field_if::<i32>(flags.contains(InsertFlags::CONTAINS_TPD_SLOT), "tpd_slot")?;
    Ok(ranges)
}

/// The line pointer that pruning made room for, and how much room.
pub(super) fn pruning_target(r: &mut Reader<impl Trace>) -> Result<(), Defect> {
    let flags: CleanFlags = r.field("flags")?;
    r.field_if::<OffsetNumber>(flags.contains(CleanFlags::CONTAINS_OFFSET), "target_offnum")?;
    r.field_if::<u64>(flags.contains(CleanFlags::CONTAINS_OFFSET), "space_required").map(drop)
}

pub(super) fn describe(op: Zheap, data: &mut Data<impl Trace>) -> Result<(), Defect> {
    let r = &mut data.main;
    match op {
        Zheap::Insert => read_insert(r).map(drop),
        Zheap::Delete => read_delete(r).map(drop),
        Zheap::Update => read_update(r).map(drop),
        Zheap::MultiInsert => read_multi_insert(r).map(drop),
        Zheap::FreezeXactSlot | Zheap::InvalidXactSlot => {
            r.field_if::<Xid>(op == Zheap::FreezeXactSlot, "latestFrozenXid")?;
            let nslots: u16 = r.field("nslots")?;
            r.list::<i32>("slots", nslots.into())
        }
        Zheap::Lock => {
            changed_row(r, ROW)?;
            let flags: LockFlags = r.field("flags")?;
            ZheapTupleHeader::read(r)?;
            r.field::<u32>("mode")?;
            let has_slot =
                flags.intersects(LockFlags::TRANS_SLOT_FOR_UREC | LockFlags::CONTAINS_TPD_SLOT);
            r.field_if::<i32>(has_slot, "slot").map(drop)
        }
        Zheap::Clean => {
            r.field::<Xid>("latestRemovedXid")?;
            let (ndeleted, ndead): (u16, u16) = (r.field("ndeleted")?, r.field("ndead")?);
            pruning_target(r)?;
            let Some(block) = &mut data.first_block else { return Ok(()) };
            block.list::<OffsetNumber>("deleted", ndeleted.into())?;
            // The server logs twice as much as it filled in.
            block.bytes("garbage", usize::from(ndeleted) * size_of::<OffsetNumber>())?;
            block.list::<OffsetNumber>("dead", ndead.into())?;
            block.list_to_end::<OffsetNumber>("unused")
        }
    }
}

pub fn describe_second(op: Zheap2, r: &mut Reader<impl Trace>) -> Result<(), Defect> {
    match op {
        Zheap2::Confirm => {
            r.field::<OffsetNumber>("offnum")?;
            match r.field::<ConfirmFlags>("flags")?.contains(ConfirmFlags::FAILED) {
                true => r.each::<u16>(&["trans_slot_id"]),
                false => r.bytes("unset", 3).map(drop),
            }
        }
        Zheap2::Unused => {
            undo_header(r, UNDO_HEADER)?;
            r.field::<Xid>("latestRemovedXid")?;
            let nunused: u16 = r.field("nunused")?;
            r.field::<u16>("trans_slot_id")?;
            r.field::<UnusedFlags>("flags")?;
            r.list::<OffsetNumber>("unused", nunused.into())
        }
        Zheap2::Visible => {
            r.field::<Xid>("cutoff_xid")?;
            r.field::<BlockNumber>("heapBlk")?;
            r.each::<VisibleFlags>(&["flags"])
        }
    }
}
