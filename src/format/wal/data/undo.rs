//! The zheap forks' records of undo logs, rollbacks and TPD pages.
//!
//! A position of type `u64` in these records is an offset in an undo log, without the log's number.

use super::{
    layout::layout,
    views::{LeafArray, ReadView},
    zheap::PruningTarget,
};
use crate::{
    base::types::{BlockNumber, FullXid, OffsetNumber, Oid, UndoPtr, Xid},
    format::decode::flags,
};

flags! {
    RollbackFlags: u8 {
        CONTAINS_TPD_SLOT = 0x01,
        CLEAR_VISIBILITY_MAP = 0x02,
        CONTAINS_TPD_OFFSET_MAP = 0x04,
        INIT_PAGE = 0x08,
    }
}

flags! { TpdAllocateFlags: u8 { OLD_TPD_BUF_EQ_LAST_TPD_BUF = 0x01, } }

layout! {
    /// `xl_undolog_create`: a new undo log.
    pub struct XlUndologCreate {
        logno: u32,
        tablespace: Oid,
        persistence: u32,
    }

    /// `xl_undolog_extend`: segment files are added to a log, up to `end`.
    pub struct XlUndologExtend {
        logno: u32,
        end: u64 = aligned(),
    }

    /// `xl_undolog_attach`: a transaction starts to write to a log.
    pub struct XlUndologAttach {
        xid: Xid,
        logno: u32,
        dbid: Oid,
    }

    /// `xl_undolog_discard`: the undo before `discard` is no longer needed.
    pub struct XlUndologDiscard {
        logno: u32,
        discard: u64 = aligned(),
        end: u64,
        latestxid: Xid => align(8),
    }

    /// `xl_undolog_rewind`: a log's insert position moves back.
    pub struct XlUndologRewind {
        logno: u32,
        insert: u64 = aligned(),
    }

    /// `UndoLogMetaData`: the state of a log, as WAL and the files in `pg_undo` hold it.
    pub struct UndoLogMetaData {
        status: u32,
        tablespace: Oid,
        persistence: u32,
        insert: u64 = aligned(),
        end: u64,
        discard: u64,
        last_xact_start: u64,
        is_first_rec: bool => align(8),
    }

    /// `xl_undolog_meta`: the whole state of a log.
    pub struct XlUndologMeta {
        meta: UndoLogMetaData = UndoLogMetaData::read(),
        logno: u32,
        xid: Xid,
    }

    /// SWITCH: a transaction's undo continues in another log.
    pub struct XlUndologSwitch {
        prevlogurp: UndoPtr,
    }

    /// UNDO PAGE: the changes to one page are rolled back. Block 0 always has an image of the result.
    pub struct XlZundoPage<'a> {
        flags: RollbackFlags,
        urec_ptr: Option<UndoPtr> where flags.contains(RollbackFlags::CONTAINS_TPD_SLOT),
        fxid: Option<FullXid> where flags.contains(RollbackFlags::CONTAINS_TPD_SLOT),
        trans_slot_id: Option<i32> where flags.contains(RollbackFlags::CONTAINS_TPD_SLOT),
        tpd_offset_map as "TPD map": Option<&'a [u8]> = bytes_to_end()
            where flags.contains(RollbackFlags::CONTAINS_TPD_OFFSET_MAP),
    }

    /// `xl_zundo_reset_slot`: a rollback changes only a transaction slot.
    pub struct XlZundoResetSlot {
        urec_ptr: UndoPtr,
        trans_slot_id: i32,
        flags: RollbackFlags,
    }

    /// `xl_undoapply_progress`: how far the rollback of a transaction has come.
    pub struct XlUndoapplyProgress {
        /// The transaction's first undo record.
        urec_ptr: UndoPtr,
        progress: u32 => align(8),
    }

    /// `xl_tpd_allocate_entry`. The new entry is the data of block 0, and block 1 is its data page.
    pub struct XlTpdAllocateEntry {
        prevblk: BlockNumber,
        nextblk: BlockNumber,
        offnum: OffsetNumber,
        flags: TpdAllocateFlags,
    }

    /// `xl_zheap_metadata`: the data of the metapage's block, when the list of TPD pages changes.
    pub struct XlZheapMetadata {
        first_used_tpd_page: BlockNumber,
        last_used_tpd_page: BlockNumber,
    }

    /// `xl_tpd_clean`: a TPD page is pruned.
    pub struct XlTpdClean {
        target: PruningTarget = PruningTarget::read(),
    }

    /// The data of a TPD page's block: the line pointers of entries that were pruned or outgrown.
    pub struct TpdRemovedEntries<'a> {
        offsets: LeafArray<'a, OffsetNumber> = view_to_end(),
    }

    /// The data of block 0 of INPLACE UPDATE TPD ENTRY.
    pub struct TpdUpdatedEntry<'a> {
        offnum: OffsetNumber,
        entry: &'a [u8] = bytes_to_end(),
    }

    /// `xl_tpd_free_page`. Block 1 is freed, blocks 0 and 2 are its neighbours, and block 3 is the
    /// metapage.
    pub struct XlTpdFreePage {
        prevblkno: BlockNumber,
        nextblkno: BlockNumber,
    }
}
