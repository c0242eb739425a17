//! What a cursor finds: runs of sound records, and the faults between them.

use crate::{
    base::{
        finding::Defect,
        types::{Lsn, LsnRange, counters},
    },
    format::{
        page::{MAXALIGN, maxalign},
        wal::{page::PAGE_LEN, record::WalRecord},
    },
};

counters! {
    /// The bytes of WAL that belong to no record.
    WalOverhead {
        page_header_size: u64,
        /// From the end of each record to where the next may start.
        padding_size: u64,
        /// The rest of each segment that was switched, and records that a crash cut off.
        skipped_size: u64,
    }
}

impl WalOverhead {
    /// The bytes between the end of a record and the start of the next, when no record is missing
    /// there.
    #[inline]
    pub(super) fn between(end: Lsn, next: Lsn) -> Self {
        let len = next.0.saturating_sub(end.0);
        let page_header_size = len.min(next.0 % PAGE_LEN as u64);
        Self { page_header_size, padding_size: 0, skipped_size: len - page_header_size }
    }
}

/// Consecutive sound records. The `xl_prev` of each points at the record before it.
#[derive(Clone, Copy, Default)]
pub struct RecordRun {
    pub extent: LsnRange,
    /// The `xl_prev` of the first record.
    pub previous: Lsn,
    /// Where the last record starts.
    pub last: Lsn,
    pub overhead: WalOverhead,
}

impl RecordRun {
    /// Whether it has a record. No record starts at LSN zero.
    #[inline]
    pub fn has_begun(&self) -> bool {
        self.last != Lsn(0)
    }

    /// Appends a record whose last byte is just before `data_end`.
    #[inline]
    pub fn add(&mut self, record: &WalRecord, data_end: u64) {
        let (start, len) = (record.start, record.bytes.len());
        if !self.has_begun() {
            (self.extent, self.previous) =
                (LsnRange { start_lsn: start, end_lsn: start }, record.header.xl_prev);
        }
        self.overhead.padding_size += (maxalign(len) - len) as u64;
        if record.end.0 - self.extent.end_lsn.0 != maxalign(len) as u64 {
            self.overhead += WalOverhead::between(self.extent.end_lsn, start);
            self.overhead.page_header_size += data_end - start.0 - len as u64;
            self.overhead.skipped_size += record.end.0 - data_end.next_multiple_of(MAXALIGN as u64);
        }
        (self.extent.end_lsn, self.last) = (record.end, start);
    }
}

/// What a fault means if no sound record follows it: the normal end of the WAL, or damage.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WalFaultKind {
    /// The server may never have written there.
    Unwritten,
    /// A record with this `xl_prev` was written there, provided that the last sound record starts
    /// at that LSN.
    Follows(Lsn),
    /// It cannot be the normal end.
    Damaged,
}

/// Why there is no record where one should be.
pub struct WalFault {
    /// Where the record should start.
    pub at: Lsn,
    /// Where the bad bytes are. The record may have begun some pages earlier.
    pub place: Lsn,
    pub defect: Defect,
    pub kind: WalFaultKind,
}

/// What one call of `RecordCursor::read` found.
#[derive(Default)]
pub struct ReadOutcome {
    pub run: Option<RecordRun>,
    /// The fault that ended the run.
    pub fault: Option<WalFault>,
    /// Whether a record was found that reaches the cursor's limit.
    pub is_at_limit: bool,
}
