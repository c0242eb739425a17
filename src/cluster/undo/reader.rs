//! Reading undo records at their pointers, a page at a time, and following their chains.

use std::ops::{ControlFlow, Range};

use super::{Undo, UndoLog};
use crate::{
    base::{
        finding::{Code, Defect, defect},
        types::{BlockNumber, UndoPtr},
    },
    datadir::{ChecksumVerdict, Checksums, checksum_mismatch},
    format::{
        decode::{Reader, Silent},
        page::{BLOCK_SIZE, HEADER_LEN, Page},
        zheap::{
            undo::{Head, MAX_HEAD_LEN, Record},
            undo_log,
        },
    },
    source::{BlockReader, Segment},
};

/// A chain hops between the logs of the sessions that wrote it. Each open log costs a descriptor.
const OPEN_LOGS: usize = 16;

/// Why there is no record at an offset.
pub(super) enum Miss {
    /// No file holds this offset.
    Absent(u64),
    Unreadable(u64, Defect),
    Torn(Defect),
}

/// The bytes of one log, without its page headers.
pub(super) struct LogCursor<'a> {
    undo: &'a Undo,
    pub log: &'a UndoLog,
    blocks: BlockReader<'a>,
    verified: Option<BlockNumber>,
    /// The record last asked for.
    buffer: Vec<u8>,
}

impl<'a> LogCursor<'a> {
    pub fn new(undo: &'a Undo, log: &'a UndoLog, expected: Range<BlockNumber>) -> Self {
        Self {
            undo,
            log,
            blocks: BlockReader::new(&*undo.source, &log.segments, expected),
            verified: None,
            buffer: Vec::new(),
        }
    }

    /// The rest of the page from an offset.
    pub fn page_from(&mut self, offset: u64) -> Result<&[u8], Miss> {
        let block = undo_log::block_of(offset);
        Segment::holding(&self.log.segments, block).ok_or(Miss::Absent(offset))?;
        let bytes = self.blocks.get(block).map_err(|defect| Miss::Unreadable(offset, defect))?;
        // Outside the valid part, a recycled segment has old pages with the checksums of old places.
        let is_valid = self.log.meta.is_some_and(|meta| undo_log::start_of(block) < meta.insert);
        if is_valid
            && self.undo.trust.checksums() == Checksums::On
            && self.verified.replace(block) != Some(block)
        {
            let page = Page::new(bytes);
            if Checksums::On.judge(&page, block) == ChecksumVerdict::Invalid {
                self.undo.report(
                    self.log,
                    undo_log::start_of(block),
                    checksum_mismatch(&page, block),
                );
            }
        }
        Ok(&bytes[(offset as usize % BLOCK_SIZE).max(HEADER_LEN)..])
    }

    /// Extends the buffer, which starts at `offset`, to `len` bytes.
    fn gather(&mut self, offset: u64, len: usize) -> Result<(), Miss> {
        let mut buffer = std::mem::take(&mut self.buffer);
        let mut outcome = Ok(());
        while outcome.is_ok() && buffer.len() < len {
            let rest = self.page_from(undo_log::advance(offset, buffer.len()));
            outcome = rest
                .map(|rest| buffer.extend_from_slice(&rest[..rest.len().min(len - buffer.len())]));
        }
        self.buffer = buffer;
        outcome
    }

    pub fn record(&mut self, offset: u64) -> Result<Record<'_>, Miss> {
        self.buffer.clear();
        let read_head = |bytes: &[u8]| Head::read(&mut Reader::new(bytes));
        // The next page is touched only if the record goes on there, since it may not exist.
        let head = match read_head(self.page_from(offset)?) {
            Err(defect) if defect.code() == Code::Truncated => {
                self.gather(offset, MAX_HEAD_LEN)?;
                read_head(&self.buffer)
            }
            head => head,
        };
        let len = head.map_err(Miss::Torn)?.len;
        if len > usize::from(u16::MAX) {
            return Err(Miss::Torn(defect!(
                UndoRecordTorn,
                "it claims {len} bytes, and a length has 16 bits"
            )));
        }
        self.gather(offset, len)?;
        Record::read(&self.buffer[..len], Silent).map_err(Miss::Torn)
    }
}

impl Undo {
    /// `resumed` is where reading went on, if it did.
    pub(super) fn report_miss(&self, log: &UndoLog, offset: u64, miss: Miss, resumed: Option<u64>) {
        match miss {
            Miss::Absent(at) => self.report_missing(log, at),
            Miss::Unreadable(at, defect) => self.report(log, at, defect),
            Miss::Torn(defect) => {
                let [pointer, resumed] = [Some(offset), resumed]
                    .map(|offset| offset.map(|offset| UndoPtr::new(log.number, offset)));
                let (pointer, cause) = (pointer.unwrap_or_default(), defect.message());
                let resumed = resumed.map_or(String::new(), |resumed| {
                    format!("; the next sound record is at {resumed}")
                });
                self.report(
                    log,
                    offset,
                    defect!(UndoRecordTorn, "the record at {pointer} is torn: {cause}{resumed}"),
                );
            }
        }
    }
}

/// How a walk down a chain ended.
#[derive(Debug, PartialEq, Eq)]
pub enum ChainEnd {
    /// The visitor had seen enough.
    Stopped,
    /// At a zero pointer.
    Start,
    /// At undo that no snapshot needs any more, which is the usual end.
    Discarded,
    /// At a record that cannot be read. The journal says why.
    Lost,
    /// At a pointer that cannot be right.
    Broken(Defect),
}

/// One thread's reader of records in any order.
pub struct UndoReader<'a> {
    undo: &'a Undo,
    /// The most recently used is last.
    cursors: Vec<LogCursor<'a>>,
    /// For each log, the last offset that the current chain met.
    met: Vec<UndoPtr>,
}

impl<'a> UndoReader<'a> {
    pub(super) fn new(undo: &'a Undo) -> Self {
        Self { undo, cursors: Vec::new(), met: Vec::new() }
    }

    fn cursor(&mut self, log: &'a UndoLog) -> &mut LogCursor<'a> {
        match self.cursors.iter().rposition(|cursor| cursor.log.number == log.number) {
            Some(index) => self.cursors[index..].rotate_left(1),
            None => {
                if self.cursors.len() == OPEN_LOGS {
                    self.cursors.remove(0);
                }
                self.cursors.push(LogCursor::new(self.undo, log, 0..0));
            }
        }
        self.cursors.last_mut().expect("one was just put there")
    }

    /// Whether anything had been written there by the last checkpoint.
    pub fn verify(&self, pointer: UndoPtr) -> Result<(), Defect> {
        let is_beyond = (self.undo.logs.get(&pointer.log()))
            .is_none_or(|log| log.meta.is_some_and(|meta| pointer.offset() >= meta.insert));
        if is_beyond && self.undo.has_checkpoint && self.undo.is_discarded(pointer) != Some(true) {
            return Err(defect!(
                UndoChainBroken,
                "an undo chain leads to {pointer}, where nothing was ever written"
            ));
        }
        Ok(())
    }

    /// Visits the records of one slot of a page, newest first.
    pub fn walk_chain(
        &mut self,
        start: UndoPtr,
        block: BlockNumber,
        mut visit: impl FnMut(UndoPtr, &Record) -> ControlFlow<()>,
    ) -> ChainEnd {
        let undo = self.undo;
        self.met.clear();
        let mut next = start;
        while let Some(pointer) = next.valid() {
            if undo.is_discarded(pointer) == Some(true) {
                return ChainEnd::Discarded;
            }
            if let Err(defect) = self.step_back_to(pointer) {
                return ChainEnd::Broken(defect);
            }
            if let (Err(defect), false) = (self.verify(pointer), undo.trust.may_yet_change()) {
                return ChainEnd::Broken(defect);
            }
            let Some(log) = undo.logs.get(&pointer.log()) else {
                return ChainEnd::Lost;
            };
            let record = match self.cursor(log).record(pointer.offset()) {
                Ok(record) => record,
                Err(miss) => {
                    undo.report_miss(log, pointer.offset(), miss, None);
                    return ChainEnd::Lost;
                }
            };
            if record.head.urec_block != block {
                let other = record.head.urec_block;
                return match undo.excuse(log, pointer.offset()) {
                    Some(_) => ChainEnd::Lost,
                    None => ChainEnd::Broken(defect!(
                        UndoChainBroken,
                        "an undo chain leads to {pointer}, a record of block {other}"
                    )),
                };
            }
            if visit(pointer, &record).is_break() {
                return ChainEnd::Stopped;
            }
            next = record.head.urec_blkprev;
        }
        ChainEnd::Start
    }

    /// The record before another in its log. Each ends with its length.
    pub fn record_before(&mut self, pointer: UndoPtr) -> Option<Record<'_>> {
        let cursor = self.cursor(self.undo.logs.get(&pointer.log())?);
        cursor.buffer.clear();
        cursor
            .gather(undo_log::retreat(pointer.offset(), size_of::<u16>())?, size_of::<u16>())
            .ok()?;
        let len = u16::from_le_bytes(*cursor.buffer.first_chunk()?);
        cursor.record(undo_log::retreat(pointer.offset(), len.into())?).ok()
    }

    /// A chain goes back in time, so within each log it must go down. That ends any cycle.
    fn step_back_to(&mut self, pointer: UndoPtr) -> Result<(), Defect> {
        match self.met.binary_search_by_key(&pointer.log(), |met| met.log()) {
            Ok(index) if self.met[index] <= pointer => {
                return Err(defect!(
                    UndoChainBroken,
                    "an undo chain has a cycle: it comes from {} round to {pointer}",
                    self.met[index]
                ));
            }
            Ok(index) => self.met[index] = pointer,
            Err(index) => self.met.insert(index, pointer),
        }
        Ok(())
    }
}
