//! The zheap forks' records of undo logs, rollbacks and TPD pages.

use super::zheap::pruning_target;
use crate::{
    base::{
        finding::Defect,
        types::{BlockNumber, FullXid, OffsetNumber, Oid, UndoPtr, Xid},
    },
    format::{
        decode::{Reader, Trace, flags},
        wal::kind::{Tpd, UndoLog, ZUndo},
        zheap::undo_log::UndoLogMeta,
    },
};

flags! {
    RollbackFlags: u8 {
        CONTAINS_TPD_SLOT = 0x01,
        CLEAR_VISIBILITY_MAP = 0x02,
        CONTAINS_TPD_OFFSET_MAP = 0x04,
        INIT_PAGE = 0x08,
    }
}

flags! { AllocateFlags: u8 { OLD_TPD_BUF_EQ_LAST_TPD_BUF = 0x01, } }

/// Positions in these records are offsets, without the log's number.
pub fn log(op: UndoLog, r: &mut Reader<impl Trace>) -> Result<(), Defect> {
    match op {
        UndoLog::Create => r.each::<u32>(&["logno", "tablespace", "persistence"]),
        UndoLog::Extend | UndoLog::Rewind => {
            r.field::<u32>("logno")?;
            r.each::<u64>(&[if op == UndoLog::Extend { "end" } else { "insert" }])
        }
        UndoLog::Attach => {
            r.field::<Xid>("xid")?;
            r.field::<u32>("logno")?;
            r.each::<Oid>(&["dbid"])
        }
        UndoLog::Discard => {
            r.field::<u32>("logno")?;
            r.each::<u64>(&["discard", "end"])?;
            r.field::<Xid>("latestxid")?;
            r.align(8)
        }
        UndoLog::Meta => {
            UndoLogMeta::read(r)?;
            r.field::<u32>("logno")?;
            r.each::<Xid>(&["xid"])
        }
        UndoLog::Switch => r.each::<UndoPtr>(&["prevlogurp"]),
    }
}

pub fn rollback(op: ZUndo, r: &mut Reader<impl Trace>) -> Result<(), Defect> {
    if op == ZUndo::ResetSlot {
        r.field::<UndoPtr>("urec_ptr")?;
        r.field::<i32>("trans_slot_id")?;
        return r.each::<RollbackFlags>(&["flags"]);
    }
    let flags: RollbackFlags = r.field("flags")?;
    if flags.contains(RollbackFlags::CONTAINS_TPD_SLOT) {
        r.field::<UndoPtr>("urec_ptr")?;
        r.field::<FullXid>("fxid")?;
        r.field::<i32>("trans_slot_id")?;
    }
    if flags.contains(RollbackFlags::CONTAINS_TPD_OFFSET_MAP) {
        r.rest("TPD map");
    }
    Ok(())
}

pub fn progress(r: &mut Reader<impl Trace>) -> Result<(), Defect> {
    r.field::<UndoPtr>("urec_ptr")?;
    r.field::<u32>("progress")?;
    r.align(8)
}

pub fn tpd(op: Tpd, r: &mut Reader<impl Trace>) -> Result<(), Defect> {
    match op {
        Tpd::AllocateEntry => {
            r.each::<BlockNumber>(&["prevblk", "nextblk"])?;
            r.field::<OffsetNumber>("offnum")?;
            r.each::<AllocateFlags>(&["flags"])
        }
        Tpd::Clean => pruning_target(r),
        Tpd::FreePage => r.each::<BlockNumber>(&["prevblkno", "nextblkno"]),
        Tpd::ClearLocation | Tpd::InplaceUpdateEntry | Tpd::CleanAllEntries => Ok(()),
    }
}
