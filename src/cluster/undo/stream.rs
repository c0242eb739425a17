//! Reading an undo log from start to end, and finding the next valid record after damage.

use std::ops::ControlFlow;

use super::{
    Undo, UndoLog,
    reader::{LogCursor, RecordFailure},
};
use crate::{
    base::{
        finding::defect,
        types::{Oid, UndoPtr, Xid},
    },
    format::zheap::{
        undo::{RM_ZHEAP_ID, TransactionHeader, UndoRecord},
        undo_log,
    },
};

/// The transaction that an undo record belongs to. A transaction's records are consecutive in a
/// log.
#[derive(Clone, Copy, Debug)]
pub struct UndoTransaction {
    pub xid: Xid,
    pub first_record: UndoPtr,
    /// `None` if the transaction's first record is lost.
    pub header: Option<TransactionHeader>,
}

impl UndoTransaction {
    /// The database that the transaction wrote to. `None` if its first record is lost.
    pub fn database(&self) -> Option<Oid> {
        self.header.map(|header| header.urec_dbid)
    }
}

impl Undo {
    /// Visits each readable record of a log, in order. Unless `visit` stops it, returns whether the
    /// records led from the discard pointer to the insert pointer without a break.
    pub fn stream<B>(
        &self,
        log: &UndoLog,
        visit: impl FnMut(UndoPtr, &UndoRecord, &UndoTransaction) -> ControlFlow<B>,
    ) -> ControlFlow<B, bool> {
        self.stream_until(log, log.extent().end, visit)
    }

    /// Like [`Self::stream`], for the records before the one at `end`.
    pub(super) fn stream_until<B>(
        &self,
        log: &UndoLog,
        end: u64,
        mut visit: impl FnMut(UndoPtr, &UndoRecord, &UndoTransaction) -> ControlFlow<B>,
    ) -> ControlFlow<B, bool> {
        let extent = log.extent().start..end;
        let blocks = undo_log::block_of(extent.start)..undo_log::block_of(extent.end) + 1;
        let mut cursor = LogCursor::new(self, log, blocks);
        let mut offset = extent.start;
        let mut transaction: Option<UndoTransaction> = None;
        let mut is_complete = log.meta.is_some();
        while offset < extent.end {
            let failure = match cursor.record(offset) {
                Ok(record)
                    if undo_log::advance(offset, record.head.len)
                        <= undo_log::advance(extent.end, 0) =>
                {
                    let (pointer, head) = (UndoPtr::new(log.number, offset), record.head);
                    let continued = transaction.filter(|current| {
                        current.xid == head.urec_xid && head.transaction.is_none()
                    });
                    let begun = UndoTransaction {
                        xid: head.urec_xid,
                        first_record: pointer,
                        header: head.transaction,
                    };
                    visit(pointer, &record, transaction.insert(continued.unwrap_or(begun)))?;
                    offset = undo_log::advance(offset, head.len);
                    continue;
                }
                Ok(_) if end < log.extent().end => RecordFailure::Torn(defect!(
                    UndoRecordTorn,
                    "it runs into the next record, at {}",
                    UndoPtr::new(log.number, end)
                )),
                Ok(_) => RecordFailure::Torn(defect!(
                    UndoRecordTorn,
                    "it runs past the log's insert pointer"
                )),
                Err(failure) => failure,
            };
            is_complete = false;
            // Without a checkpoint, it is normal that the files start inside a record and end in
            // zeros.
            let is_expected = log.meta.is_none()
                && (transaction.is_none()
                    || matches!(failure, RecordFailure::Absent(_))
                    || cursor.page_from(offset).is_ok_and(|rest| rest[0] == 0));
            let resumed = self.next_sound_record(&mut cursor, offset, extent.end);
            if !is_expected {
                self.report_failure(log, offset, failure, resumed);
            }
            match resumed {
                Some(resumed) => offset = resumed,
                None => break,
            }
        }
        ControlFlow::Continue(is_complete)
    }

    /// The offset of the first valid record between `after` and `end`. A record is recognised by
    /// its first three bytes, its structure, and the length at its end.
    fn next_sound_record(&self, cursor: &mut LogCursor, after: u64, end: u64) -> Option<u64> {
        let log = cursor.log;
        let mut offset = undo_log::advance(after, 1);
        while offset < end {
            offset = match cursor
                .page_from(offset)
                .map(|rest| memchr::memchr(RM_ZHEAP_ID, rest).unwrap_or(rest.len()))
            {
                Ok(0) if cursor.record(offset).is_ok() => return Some(offset),
                Ok(skipped) => undo_log::advance(offset, skipped.max(1)),
                Err(failure) => {
                    let block = undo_log::block_of(offset);
                    let next_segment = log
                        .segments
                        .get(log.segments.partition_point(|segment| segment.blocks.start <= block));
                    if log.meta.is_some() {
                        self.report_failure(log, offset, failure, None);
                    }
                    undo_log::start_of(next_segment?.blocks.start)
                }
            };
        }
        None
    }
}
