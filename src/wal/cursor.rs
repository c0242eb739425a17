//! One thread's walk over the records that start in a range. After damage, it searches for the next
//! sound record.

use std::ops::ControlFlow;

use super::{
    Wal,
    pages::{MissingPage, WalPages},
    run::{ReadOutcome, RecordRun, WalFault, WalFaultKind},
};
use crate::{
    base::{
        finding::{Code, defect},
        types::{Lsn, LsnRange},
    },
    format::{
        decode::{Reader, leaf_at},
        page::{MAXALIGN, maxalign},
        wal::{
            crc,
            kind::{RecordKind, WalRecordType, XlogOp},
            page::{LONG_HEADER_LEN, PAGE_LEN, SHORT_HEADER_LEN, WalPageHeader},
            record::{HEADER_LEN, MAX_LEN, RecordLayout, WalRecord, WalRecordHeader},
        },
    },
};

const PAGE: u64 = PAGE_LEN as u64;

/// A position in the WAL, with the buffers for reading from it.
pub struct RecordCursor<'a> {
    wal: &'a Wal,
    pages: WalPages<'a>,
    /// Only the records that start in this range are visited.
    range: LsnRange,
    /// Records that end after this LSN are not visited.
    pub limit: Lsn,
    position: u64,
    /// Whether `position` is only a guess, because damage hides where the records start.
    is_lost: bool,
    /// Where the first record of the current page starts.
    page_entry: u64,
    /// The bytes of a record that spans pages.
    assembled: Vec<u8>,
    layout: RecordLayout,
    /// Every record type, by its index. A table is quicker than the branches that tell the types
    /// apart.
    types: Vec<WalRecordType>,
}

impl<'a> RecordCursor<'a> {
    /// The cursor has nothing to read until `seek` gives it a range.
    pub fn new(wal: &'a Wal) -> Self {
        Self {
            wal,
            pages: WalPages::new(wal),
            range: LsnRange::default(),
            limit: Lsn(u64::MAX),
            position: 0,
            is_lost: false,
            page_entry: 0,
            assembled: Vec::new(),
            layout: RecordLayout::default(),
            types: WalRecordType::all(wal.writer.dialect).collect(),
        }
    }

    /// Moves to the page on which `range` starts, to read the records that start in the range.
    pub fn seek(&mut self, range: LsnRange) {
        (self.range, self.position, self.is_lost) = (range, page_of(range.start_lsn.0), false);
        self.pages.expected_end = range.end_lsn.0;
    }

    /// Whether the whole range has been read.
    pub fn is_done(&self) -> bool {
        self.position >= self.range.end_lsn.0
    }

    /// Visits records up to the next fault, or until `visit` breaks off.
    #[inline(always)]
    pub fn read(&mut self, mut visit: impl FnMut(&WalRecord) -> ControlFlow<()>) -> ReadOutcome {
        let (mut run, mut is_at_limit) = (RecordRun::default(), false);
        let mut fault = None;
        while !self.is_done() {
            let (start, was_lost) = (self.position, self.is_lost);
            let step = if start.is_multiple_of(PAGE) {
                self.enter_page().map(|()| None)
            } else {
                self.step()
            };
            let data_end = match step {
                Ok(Some(data_end)) => data_end,
                Ok(None) => continue,
                Err(_) if was_lost => continue,
                Err(found) => {
                    // If the file ends within the record, report that, and not the CRC that fails.
                    let cut = self.pages.cut_short(page_of(self.position - 1));
                    fault =
                        Some(*cut.map_or(found, |missing| missing.fault(start, self.position - 1)));
                    break;
                }
            };
            let bytes = record_bytes(&self.pages, &self.assembled, start, data_end);
            let header = WalRecordHeader::of(bytes.first_chunk().expect("the length was checked"));
            if run.has_begun() && run.last != header.xl_prev {
                // This record does not follow the last one, so it starts the next run.
                (self.position, self.page_entry) = (start, start);
                break;
            }
            let record_type = self.types[WalRecordType::index_of(header.xl_rmid, header.xl_info)];
            if record_type.kind == RecordKind::Xlog(XlogOp::Switch) {
                self.position = data_end.next_multiple_of(self.wal.writer.segment_len);
            }
            let (start, end, dialect) = (Lsn(start), Lsn(self.position), self.wal.writer.dialect);
            let record =
                WalRecord { start, end, header, record_type, layout: &self.layout, bytes, dialect };
            is_at_limit = end >= self.limit;
            if data_end > self.limit.0 {
                self.position = u64::MAX;
            } else if start >= self.range.start_lsn {
                run.add(&record, data_end);
                if visit(&record).is_break()
                    || self.read_along_page(&mut run, &mut visit).is_break()
                {
                    break;
                }
            }
        }
        ReadOutcome { run: run.has_begun().then_some(run), fault, is_at_limit }
    }

    /// The inner loop. It visits the records that follow `run` on the same page. It stops at the
    /// first record that is unusual in any way, and leaves that record to [`Self::step`].
    #[inline(never)]
    fn read_along_page(
        &mut self,
        run: &mut RecordRun,
        visit: &mut impl FnMut(&WalRecord) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let address = page_of(self.position);
        if self.position == address
            || address + PAGE > self.range.end_lsn.0
            || address + PAGE >= self.limit.0
        {
            return ControlFlow::Continue(());
        }
        let mut rest = &self.pages.at(address)[(self.position - address) as usize..];
        let (mut start, mut last, mut padding_size) = (Lsn(self.position), run.last, 0);
        let (dialect, mut flow) = (self.wal.writer.dialect, ControlFlow::Continue(()));
        while let Some(header) =
            rest.first_chunk().map(WalRecordHeader::of).filter(|_| flow.is_continue())
        {
            let len = header.xl_tot_len as usize;
            let Some((padded, next)) = rest.split_at_checked(maxalign(len)) else { break };
            let (bytes, record_type) = (
                &padded[..len],
                self.types[WalRecordType::index_of(header.xl_rmid, header.xl_info)],
            );
            if len < HEADER_LEN
                || header.xl_prev != last
                || header.xl_crc != crc::compute(bytes)
                || record_type.kind == RecordKind::Xlog(XlogOp::Switch)
                || self.layout.read(Reader::new(bytes), dialect).is_err()
            {
                break;
            }
            let end = Lsn(start.0 + padded.len() as u64);
            flow = visit(&WalRecord {
                start,
                end,
                header,
                record_type,
                layout: &self.layout,
                bytes,
                dialect,
            });
            (rest, last, start, padding_size) =
                (next, start, end, padding_size + padded.len() - len);
        }
        (self.position, run.extent.end_lsn, run.last) = (start.0, start, last);
        run.overhead.padding_size += padding_size as u64;
        flow
    }

    /// Moves to the first record that starts on the page. If the page header is damaged, the record
    /// is searched for.
    fn enter_page(&mut self) -> Result<(), Box<WalFault>> {
        let address = self.position;
        let header = self.header_at(address, address);
        self.is_lost = header.is_err();
        let offset = match &header {
            Ok(header) => header.len() + maxalign(header.continued_len()),
            Err(fault) if fault.defect.code() != Code::WalPageDamaged => PAGE_LEN,
            Err(_)
                if WalPageHeader::of(self.pages.at(address))
                    .is_older_page(Lsn(address), &self.wal.writer) =>
            {
                PAGE_LEN
            }
            Err(_) if address.is_multiple_of(self.wal.writer.segment_len) => LONG_HEADER_LEN,
            Err(_) => SHORT_HEADER_LEN,
        };
        self.position += offset.min(PAGE_LEN) as u64;
        self.page_entry = self.position;
        header.map(drop)
    }

    /// The verified header of the page at `address`. A fault is charged to the record that starts
    /// at `at`.
    fn header_at(&mut self, address: u64, at: u64) -> Result<WalPageHeader, Box<WalFault>> {
        let (place, writer) = (Lsn(address), &self.wal.writer);
        let header = WalPageHeader::of(
            self.pages.get(address).map_err(|missing| missing.fault(at, address))?,
        );
        header.verify(place, writer).map(|()| header).map_err(|defect| {
            MissingPage { defect, may_be_end: header.is_unwritten(place, writer) }
                .fault(at, address)
        })
    }

    /// Reads the record at `position` and moves past it. Returns where its bytes end, or `None` if
    /// there is no record to visit there.
    #[inline(always)]
    fn step(&mut self) -> Result<Option<u64>, Box<WalFault>> {
        let (start, was_lost) = (self.position, self.is_lost);
        // If no record is found here, the search goes on at the next aligned position.
        (self.position, self.is_lost) = (start + MAXALIGN as u64, true);
        let page = self.pages.get(page_of(start)).map_err(|missing| missing.fault(start, start))?;
        let rest = &page[(start % PAGE) as usize..];
        let len = leaf_at::<u32>(rest, 0) as usize;
        let xl_prev =
            rest.first_chunk::<HEADER_LEN>().map(|header| WalRecordHeader::of(header).xl_prev);
        // Old records in a recycled segment have valid CRCs, but their xl_prev is far behind.
        let segment_len = self.wal.writer.segment_len;
        let is_near = |xl_prev: Lsn| start.wrapping_sub(xl_prev.0) < segment_len;
        let is_possible = (HEADER_LEN..=MAX_LEN).contains(&len);
        if was_lost && !(is_possible && xl_prev.is_none_or(is_near)) {
            return Ok(None);
        }
        if !is_possible {
            return Err(bad_record(start, xl_prev, format_args!("claims a length of {len}")));
        }
        let data_end = match len <= rest.len() {
            true => start + len as u64,
            false => match self.assemble(start, len, xl_prev)? {
                Some(data_end) => data_end,
                None => return Ok(None),
            },
        };
        let bytes = record_bytes(&self.pages, &self.assembled, start, data_end);
        let header = WalRecordHeader::of(bytes.first_chunk().expect("the length was checked"));
        let (stored, computed, xl_prev) = (header.xl_crc, crc::compute(bytes), header.xl_prev);
        if stored != computed {
            let fault = format_args!("has the CRC {stored:08X}, but its bytes give {computed:08X}");
            return Err(bad_record(start, Some(xl_prev), fault));
        }
        if xl_prev.0 >= start || !is_near(xl_prev) && (was_lost || !self.is_first_on_page(start)) {
            return Err(bad_record(
                start,
                None,
                format_args!("names {xl_prev} as the one before it"),
            ));
        }
        if let Err(defect) = self.layout.read(Reader::new(bytes), self.wal.writer.dialect) {
            return Err(bad_record(
                start,
                Some(xl_prev),
                format_args!("is malformed: {}", defect.message()),
            ));
        }
        (self.position, self.is_lost) = (data_end.next_multiple_of(MAXALIGN as u64), false);
        if page_of(self.position) != page_of(start) {
            self.page_entry = self.position;
        }
        Ok(Some(data_end))
    }

    /// Whether the record is the first on its page. Only such a record can lie far from its
    /// `xl_prev`: it may follow a switch or a record as long as a segment, or be the first record
    /// of all.
    fn is_first_on_page(&self, start: u64) -> bool {
        start == self.page_entry
    }

    /// Gathers a record from the pages that it spans, and returns where it ends. The buffer grows
    /// only as each page confirms the length. `None` for a record that a crash cut off and that the
    /// server then abandoned.
    #[inline(never)]
    fn assemble(
        &mut self,
        start: u64,
        len: usize,
        xl_prev: Option<Lsn>,
    ) -> Result<Option<u64>, Box<WalFault>> {
        let mut address = page_of(start);
        self.assembled.clear();
        self.assembled.extend(&self.pages.at(address)[(start % PAGE) as usize..]);
        loop {
            address += PAGE;
            let left = len - self.assembled.len();
            self.pages.expected_end = self.range.end_lsn.0.max(address + left as u64);
            let header = self.header_at(address, start)?;
            if header.abandons_record(self.wal.writer.dialect) {
                self.position = address;
                return Ok(None);
            }
            if header.continued_len() != left {
                let claimed = header.continued_len();
                let fault = format_args!(
                    "claims a length of {len}, but the page at {} has {claimed} more of it, not {left}",
                    Lsn(address)
                );
                return Err(bad_record(start, xl_prev, fault));
            }
            let body = &self.pages.at(address)[header.len()..];
            self.assembled.extend(&body[..left.min(body.len())]);
            if left <= body.len() {
                let data_end = address + (header.len() + left) as u64;
                self.position = data_end.next_multiple_of(MAXALIGN as u64);
                return Ok(Some(data_end));
            }
            self.position = address + PAGE;
        }
    }
}

#[inline]
fn page_of(position: u64) -> u64 {
    position - position % PAGE
}

/// The bytes of the record that was just read.
#[inline(always)]
fn record_bytes<'a>(pages: &'a WalPages, assembled: &'a [u8], start: u64, end: u64) -> &'a [u8] {
    let address = page_of(start);
    let (start, end) = ((start - address) as usize, (end - address) as usize);
    if end <= PAGE_LEN { &pages.at(address)[start..end] } else { assembled }
}

#[cold]
fn bad_record(start: u64, xl_prev: Option<Lsn>, fault: std::fmt::Arguments) -> Box<WalFault> {
    let at = Lsn(start);
    let defect = defect!(WalRecordDamaged, "the record at {at} {fault}");
    Box::new(WalFault {
        at,
        place: at,
        defect,
        kind: xl_prev.map_or(WalFaultKind::Unwritten, WalFaultKind::Follows),
    })
}

impl MissingPage {
    #[cold]
    fn fault(self, at: u64, place: u64) -> Box<WalFault> {
        let kind = if self.may_be_end { WalFaultKind::Unwritten } else { WalFaultKind::Damaged };
        Box::new(WalFault { at: Lsn(at), place: Lsn(place), defect: self.defect, kind })
    }
}
