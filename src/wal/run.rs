//! What a cursor finds: runs of sound records, and the faults between them.

use crate::{
    base::{
        finding::Defect,
        types::{Lsn, LsnRange, counters},
    },
    format::{
        page::{MAXALIGN, maxalign},
        wal::{page::PAGE_LEN, record::Record},
    },
};

counters! {
    /// The bytes among records that belong to none.
    Overhead {
        page_header_size: u64,
        /// From the end of each record to where the next may start.
        padding_size: u64,
        /// The rest of each segment that was switched, and records that a crash cut off.
        skipped_size: u64,
    }
}

impl Overhead {
    /// Between the end of a record and the start of the next, which names it.
    #[inline(always)]
    pub(super) fn between(end: Lsn, next: Lsn) -> Self {
        let len = next.0.saturating_sub(end.0);
        let page_header_size = len.min(next.0 % PAGE_LEN as u64);
        Self { page_header_size, padding_size: 0, skipped_size: len - page_header_size }
    }
}

/// Sound records, each of which names the one before it.
#[derive(Clone, Copy, Default)]
pub struct Run {
    pub extent: LsnRange,
    /// Where the record before the first starts, and where the last does.
    pub previous: Lsn,
    pub last: Lsn,
    pub overhead: Overhead,
}

impl Run {
    /// No record starts at zero.
    #[inline(always)]
    pub fn has_begun(&self) -> bool {
        self.last != Lsn(0)
    }

    #[inline(always)]
    pub fn add(&mut self, record: &Record, data_end: u64) {
        let (start, len) = (record.start, record.bytes.len());
        if !self.has_begun() {
            (self.extent, self.previous) =
                (LsnRange { start_lsn: start, end_lsn: start }, record.header.xl_prev);
        }
        self.overhead.padding_size += (maxalign(len) - len) as u64;
        if record.end.0 - self.extent.end_lsn.0 != maxalign(len) as u64 {
            self.overhead += Overhead::between(self.extent.end_lsn, start);
            self.overhead.page_header_size += data_end - start.0 - len as u64;
            self.overhead.skipped_size += record.end.0 - data_end.next_multiple_of(MAXALIGN as u64);
        }
        (self.extent.end_lsn, self.last) = (record.end, start);
    }
}

/// Whether a fault with nothing sound after it can be the end of the WAL.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    Unwritten,
    /// It was written, if this is indeed where the record before it starts.
    Follows(Lsn),
    Damaged,
}

/// Why there is no record where one should be.
pub struct Fault {
    pub at: Lsn,
    /// Where the bad bytes are. A record may have begun some pages earlier.
    pub place: Lsn,
    pub defect: Defect,
    pub doubt: Doubt,
}

/// What [`Cursor::read`] got through.
#[derive(Default)]
pub struct Stretch {
    pub run: Option<Run>,
    /// After the run.
    pub fault: Option<Fault>,
    /// Whether a record was met that reaches the limit.
    pub is_at_limit: bool,
}
