//! Reading single records again, after a scan has found where they are.

use super::Wal;
use crate::{
    base::{
        finding::{Defect, defect},
        types::{Lsn, LsnRange},
    },
    format::{
        decode::leaf_at,
        page::MAXALIGN,
        wal::{
            crc,
            page::{LONG_HEADER_LEN, PAGE_LEN, SHORT_HEADER_LEN},
            record::{MAX_LEN, RecordLayout, WalRecord},
        },
    },
};

const PAGE: u64 = PAGE_LEN as u64;

/// One thread's buffers for reading records by their LSN.
pub struct RecordFetcher<'a> {
    wal: &'a Wal,
    /// Bytes of the WAL as they are stored, with page headers.
    window: Vec<u8>,
    window_lsns: LsnRange,
    record: Vec<u8>,
    layout: RecordLayout,
}

impl<'a> RecordFetcher<'a> {
    /// [`Wal::allow_random_access`] should have been called.
    pub fn new(wal: &'a Wal) -> Self {
        let (window, window_lsns, record, layout) = Default::default();
        Self { wal, window, window_lsns, record, layout }
    }

    /// The record of `len` bytes at `start`. If the file must be read, it is read up to the LSN that
    /// `read_to` gives, for the sake of the next calls. Fails if the record is no longer there.
    pub fn get(
        &mut self,
        start: Lsn,
        len: usize,
        read_to: impl Fn() -> Lsn,
    ) -> Result<WalRecord<'_>, Defect> {
        self.record.clear();
        let mut position = start.0;
        while self.record.len() < len {
            if position.is_multiple_of(PAGE) {
                let is_first = position.is_multiple_of(self.wal.writer.segment_len);
                position += if is_first { LONG_HEADER_LEN } else { SHORT_HEADER_LEN } as u64;
            }
            let left = (len - self.record.len()) as u64;
            let end = position + left.min(PAGE - position % PAGE);
            if position < self.window_lsns.start_lsn.0 || end > self.window_lsns.end_lsn.0 {
                let with_headers = left + (left / PAGE + 1) * SHORT_HEADER_LEN as u64;
                self.fill(position, end, read_to().0.max(position + with_headers))?;
            }
            let offset = (position - self.window_lsns.start_lsn.0) as usize;
            self.record.extend(&self.window[offset..][..(end - position) as usize]);
            position = end;
        }
        let end_lsn = Lsn(position.next_multiple_of(MAXALIGN as u64));
        let (extent, dialect) = (LsnRange { start_lsn: start, end_lsn }, self.wal.writer.dialect);
        // A recycled segment may have a newer record at the same offset.
        let is_same = |record: &WalRecord| {
            record.header.xl_prev < start && record.header.xl_crc == crc::compute(record.bytes)
        };
        let record = WalRecord::from_copy(&self.record, extent, &mut self.layout, dialect);
        record.filter(is_same).ok_or_else(|| gone(self.wal, start))
    }

    /// Like [`Self::get`], for a record whose length is not known.
    pub fn get_by_start(&mut self, start: Lsn) -> Result<WalRecord<'_>, Defect> {
        // `xl_tot_len` comes first, and is never split between pages.
        self.fill(start.0, start.0 + 4, start.0 + PAGE)?;
        let len = leaf_at::<u32>(&self.window, 0) as usize;
        self.get(start, len.min(MAX_LEN), Lsn::default)
    }

    /// Reads from `start` to `wanted_end`, within one segment. Fails if that stops before `end`.
    fn fill(&mut self, start: u64, end: u64, wanted_end: u64) -> Result<(), Defect> {
        self.window_lsns = LsnRange::default();
        let segment = self.wal.segment_at(Lsn(start)).ok_or_else(|| gone(self.wal, Lsn(start)))?;
        let offset = start - segment.extent.start_lsn.0;
        let len = (wanted_end - start).min(self.wal.writer.segment_len - offset) as usize;
        if self.window.len() < len {
            self.window.resize(len, 0);
        }
        match segment.file.read_at(&mut self.window[..len], offset) {
            Ok(read) if start + read as u64 >= end => {
                self.window_lsns =
                    LsnRange { start_lsn: Lsn(start), end_lsn: Lsn(start + read as u64) };
                Ok(())
            }
            _ => Err(gone(self.wal, Lsn(start))),
        }
    }
}

#[cold]
fn gone(wal: &Wal, lsn: Lsn) -> Defect {
    defect!(
        WalSegmentMissing,
        "the page needs the WAL at {lsn}, but {} was removed or overwritten during this command",
        wal.path_of(lsn)
    )
}
