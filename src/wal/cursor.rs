//! One thread's walk over the records that start in a range, finding its way again after damage.

use std::ops::ControlFlow;

use super::{
    Wal,
    pages::{Absence, Pages},
    run::{Doubt, Fault, Run, Stretch},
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
            kind::{Kind, RecordType, XlogOp},
            page::{LONG_HEADER_LEN, PAGE_LEN, PageHeader, PageInfo, SHORT_HEADER_LEN},
            record::{HEADER_LEN, Header, Layout, MAX_LEN, Record},
        },
    },
};

const PAGE: u64 = PAGE_LEN as u64;

pub struct Cursor<'a> {
    wal: &'a Wal,
    pages: Pages<'a>,
    /// Records that start before it are passed over, and so are those that end after `limit`.
    range: LsnRange,
    pub limit: Lsn,
    position: u64,
    /// Whether `position` is only a place to try, since damage hid where records start.
    is_lost: bool,
    /// Where the first record of the page at hand starts.
    page_entry: u64,
    /// A record that spans pages.
    assembled: Vec<u8>,
    layout: Layout,
    /// By their index. A table is quicker than the branches that tell them apart.
    types: Vec<RecordType>,
}

impl<'a> Cursor<'a> {
    pub fn new(wal: &'a Wal) -> Self {
        Self {
            wal,
            pages: Pages::new(wal),
            range: LsnRange::default(),
            limit: Lsn(u64::MAX),
            position: 0,
            is_lost: false,
            page_entry: 0,
            assembled: Vec::new(),
            layout: Layout::default(),
            types: RecordType::all(wal.writer.dialect).collect(),
        }
    }

    pub fn aim(&mut self, range: LsnRange) {
        (self.range, self.position, self.is_lost) = (range, page_of(range.start_lsn.0), false);
        self.pages.expected_end = range.end_lsn.0;
    }

    pub fn is_done(&self) -> bool {
        self.position >= self.range.end_lsn.0
    }

    /// Visits records up to the next fault, or until `visit` breaks off.
    #[inline(always)]
    pub fn read(&mut self, mut visit: impl FnMut(&Record) -> ControlFlow<()>) -> Stretch {
        let (mut run, mut is_at_limit) = (Run::default(), false);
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
                    // A record that its file cuts off fails its CRC, but that is not the cause.
                    let cut = self.pages.cut_short(page_of(self.position - 1));
                    fault =
                        Some(*cut.map_or(found, |absence| absence.fault(start, self.position - 1)));
                    break;
                }
            };
            let bytes = held(&self.pages, &self.assembled, start, data_end);
            let header = Header::of(bytes.first_chunk().expect("the length was checked"));
            if run.has_begun() && run.last != header.xl_prev {
                // It starts the next run.
                (self.position, self.page_entry) = (start, start);
                break;
            }
            let record_type = self.types[RecordType::index_of(header.xl_rmid, header.xl_info)];
            if record_type.kind == Kind::Xlog(XlogOp::Switch) {
                self.position = data_end.next_multiple_of(self.wal.writer.segment_len);
            }
            let (start, end, dialect) = (Lsn(start), Lsn(self.position), self.wal.writer.dialect);
            let record =
                Record { start, end, header, record_type, layout: &self.layout, bytes, dialect };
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
        Stretch { run: run.has_begun().then_some(run), fault, is_at_limit }
    }

    /// The inner loop. It takes the records that follow `run` on its page, and leaves to [`Self::step`]
    /// the first that is anything but usual.
    #[inline(never)]
    fn read_along_page(
        &mut self,
        run: &mut Run,
        visit: &mut impl FnMut(&Record) -> ControlFlow<()>,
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
        while let Some(header) = rest.first_chunk().map(Header::of).filter(|_| flow.is_continue()) {
            let len = header.xl_tot_len as usize;
            let Some((padded, next)) = rest.split_at_checked(maxalign(len)) else { break };
            let (bytes, record_type) =
                (&padded[..len], self.types[RecordType::index_of(header.xl_rmid, header.xl_info)]);
            if len < HEADER_LEN
                || header.xl_prev != last
                || header.xl_crc != crc::compute(bytes)
                || record_type.kind == Kind::Xlog(XlogOp::Switch)
                || self.layout.read(Reader::new(bytes), dialect).is_err()
            {
                break;
            }
            let end = Lsn(start.0 + padded.len() as u64);
            flow = visit(&Record {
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

    /// Moves to the first record that starts on the page. Without a sound header, it is searched for.
    fn enter_page(&mut self) -> Result<(), Box<Fault>> {
        let address = self.position;
        let header = self.header_at(address, address);
        self.is_lost = header.is_err();
        let offset = match &header {
            Ok(header) => header.len() + maxalign(header.continued_len()),
            Err(fault) if fault.defect.code() != Code::WalPageDamaged => PAGE_LEN,
            Err(_)
                if PageHeader::of(self.pages.at(address))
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

    fn header_at(&mut self, address: u64, at: u64) -> Result<PageHeader, Box<Fault>> {
        let (place, writer) = (Lsn(address), &self.wal.writer);
        let header =
            PageHeader::of(self.pages.get(address).map_err(|absence| absence.fault(at, address))?);
        header.verify(place, writer).map(|()| header).map_err(|defect| {
            Absence { defect, is_natural: header.is_unwritten(place, writer) }.fault(at, address)
        })
    }

    /// Reads the record at `position` and moves past it. Gives where its bytes end.
    #[inline(always)]
    fn step(&mut self) -> Result<Option<u64>, Box<Fault>> {
        let (start, was_lost) = (self.position, self.is_lost);
        // Unless more is learned, a search goes on from the next place where a record could start.
        (self.position, self.is_lost) = (start + MAXALIGN as u64, true);
        let page = self.pages.get(page_of(start)).map_err(|absence| absence.fault(start, start))?;
        let rest = &page[(start % PAGE) as usize..];
        let len = leaf_at::<u32>(rest, 0) as usize;
        let xl_prev = rest.first_chunk::<HEADER_LEN>().map(|header| Header::of(header).xl_prev);
        // What a recycled segment left behind has sound CRCs, but lies a segment or more from home.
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
        let bytes = held(&self.pages, &self.assembled, start, data_end);
        let header = Header::of(bytes.first_chunk().expect("the length was checked"));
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

    /// Only such a record can follow a switch or a record as long as a segment, or be the first of all.
    fn is_first_on_page(&self, start: u64) -> bool {
        start == self.page_entry
    }

    /// Gathers a record from the pages that it spans, and gives where it ends. The buffer grows only
    /// as each page confirms the length. `None` for one that a crash cut off and the server gave up.
    #[inline(never)]
    fn assemble(
        &mut self,
        start: u64,
        len: usize,
        xl_prev: Option<Lsn>,
    ) -> Result<Option<u64>, Box<Fault>> {
        let mut address = page_of(start);
        self.assembled.clear();
        self.assembled.extend(&self.pages.at(address)[(start % PAGE) as usize..]);
        loop {
            address += PAGE;
            let left = len - self.assembled.len();
            self.pages.expected_end = self.range.end_lsn.0.max(address + left as u64);
            let header = self.header_at(address, start)?;
            if header.xlp_info.contains(PageInfo::XLP_FIRST_IS_OVERWRITE_CONTRECORD) {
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

#[inline(always)]
fn page_of(position: u64) -> u64 {
    position - position % PAGE
}

/// The bytes of the record that was just read.
#[inline(always)]
fn held<'a>(pages: &'a Pages, assembled: &'a [u8], start: u64, end: u64) -> &'a [u8] {
    let address = page_of(start);
    let (start, end) = ((start - address) as usize, (end - address) as usize);
    if end <= PAGE_LEN { &pages.at(address)[start..end] } else { assembled }
}

#[cold]
fn bad_record(start: u64, xl_prev: Option<Lsn>, fault: std::fmt::Arguments) -> Box<Fault> {
    let at = Lsn(start);
    let defect = defect!(WalRecordDamaged, "the record at {at} {fault}");
    Box::new(Fault {
        at,
        place: at,
        defect,
        doubt: xl_prev.map_or(Doubt::Unwritten, Doubt::Follows),
    })
}

impl Absence {
    #[cold]
    fn fault(self, at: u64, place: u64) -> Box<Fault> {
        let doubt = if self.is_natural { Doubt::Unwritten } else { Doubt::Damaged };
        Box::new(Fault { at: Lsn(at), place: Lsn(place), defect: self.defect, doubt })
    }
}
