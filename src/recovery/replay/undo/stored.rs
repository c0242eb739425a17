//! Undo as it lies on disk.

use super::events::UndoEvents;
use crate::{
    base::types::{BlockNumber, Oid, Tid, UndoPtr, Xid},
    datadir::{DataDirectory, layout::undo_folder},
    format::{
        decode::{Reader, Silent},
        page::{BLOCK_SIZE, HEADER_LEN, PageBytes},
        zheap::{
            undo::{MAX_HEADER_LEN, UndoRecord, UndoRecordHeader},
            undo_log::{self, SEGMENT_LEN, UndoSegmentName},
        },
    },
    recovery::replay::reading::read_settled,
    source::join,
};

/// A page of a log whose files are in `folder`. `None` if the disk does not have it.
pub fn stored_page(
    disk: &DataDirectory,
    folder: &str,
    log: u32,
    block: BlockNumber,
) -> Option<Box<PageBytes>> {
    let (offset, mut page) = (u64::from(block) * BLOCK_SIZE as u64, Box::new([0; BLOCK_SIZE]));
    let file =
        disk.source.open(&join(folder, &UndoSegmentName::holding(log, offset).to_string())).ok()?;
    let len = read_settled(&*file, &mut *page, offset % SEGMENT_LEN, disk.trust).ok()?;
    (len == BLOCK_SIZE).then_some(page)
}

/// The bytes of the undo record at `pointer`, if the disk still has the record that `xid` wrote there for the
/// row at `tid`. They may have been discarded, and a server often does not even write such undo.
pub fn stored_record(
    disk: &DataDirectory,
    events: &UndoEvents,
    pointer: UndoPtr,
    (xid, tid): (Xid, Tid),
) -> Option<Vec<u8>> {
    let history = events.logs.get(&pointer.log());
    let folder =
        history.map_or_else(|| undo_folder(Oid(0), disk.dialect), |log| log.folder(disk.dialect));
    let fill = |bytes: &mut Vec<u8>, len: usize| {
        while bytes.len() < len {
            let offset = undo_log::advance(pointer.offset(), bytes.len());
            let page = stored_page(disk, &folder, pointer.log(), undo_log::block_of(offset))?;
            bytes.extend(&page[(offset as usize % BLOCK_SIZE).max(HEADER_LEN)..]);
        }
        Some(())
    };
    let mut bytes = Vec::new();
    fill(&mut bytes, MAX_HEADER_LEN);
    let head = UndoRecordHeader::read(&mut Reader::new(&bytes)).ok()?;
    fill(&mut bytes, head.len)?;
    bytes.truncate(head.len);
    let is_own = (head.urec_xid, head.urec_block, head.urec_offset) == (xid, tid.block, tid.lp);
    (is_own
        && UndoRecord::read(&bytes, Silent)
            .is_ok_and(|record| record.head.urec_type.saves_version()))
    .then_some(bytes)
}

/// The tuple that [`stored_record`] has saved.
pub fn stored_tuple(
    disk: &DataDirectory,
    events: &UndoEvents,
    pointer: UndoPtr,
    writer_and_row: (Xid, Tid),
) -> Option<Vec<u8>> {
    let bytes = stored_record(disk, events, pointer, writer_and_row)?;
    Some(UndoRecord::read(&bytes, Silent).ok()?.tuple_bytes().to_vec())
}
