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
            undo::{MAX_HEADER_LEN, UndoRecord, UndoRecordHeader},
            undo_log::{self, UndoLogMeta},
        },
    },
    source::{BlockReader, ForkSegment},
};

/// A chain moves between the logs of the sessions that wrote it. Each open log uses a file
/// descriptor.
const MAX_OPEN_LOGS: usize = 16;

/// Why there is no record at an offset.
pub(super) enum RecordFailure {
    /// No file holds this offset.
    Absent(u64),
    /// Reading the page at this offset failed.
    Unreadable(u64, Defect),
    /// The bytes are not a valid record.
    Torn(Defect),
}

/// Reads the bytes of one log, skipping the page headers.
pub(super) struct LogCursor<'a> {
    undo: &'a Undo,
    pub log: &'a UndoLog,
    blocks: BlockReader<'a>,
    /// The block whose checksum was verified last.
    verified: Option<BlockNumber>,
    /// The bytes of the record that was read last.
    buffer: Vec<u8>,
}

impl<'a> LogCursor<'a> {
    /// A cursor that reads the blocks in `expected` fastest in order. It can read any other block
    /// too.
    pub fn new(undo: &'a Undo, log: &'a UndoLog, expected: Range<BlockNumber>) -> Self {
        Self {
            undo,
            log,
            blocks: BlockReader::new(&*undo.source, &log.segments, expected),
            verified: None,
            buffer: Vec::new(),
        }
    }

    /// The bytes from `offset` to the end of its page. A wrong checksum is reported, but does not
    /// fail the call.
    pub fn page_from(&mut self, offset: u64) -> Result<&[u8], RecordFailure> {
        let block = undo_log::block_of(offset);
        ForkSegment::holding(&self.log.segments, block).ok_or(RecordFailure::Absent(offset))?;
        let bytes =
            self.blocks.get(block).map_err(|defect| RecordFailure::Unreadable(offset, defect))?;
        // Beyond the insert pointer, a recycled segment has old pages with checksums for other
        // blocks.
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
    fn fill_buffer(&mut self, offset: u64, len: usize) -> Result<(), RecordFailure> {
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

    /// Reads the record that starts at `offset`, and may continue on later pages.
    pub fn record(&mut self, offset: u64) -> Result<UndoRecord<'_>, RecordFailure> {
        self.buffer.clear();
        let read_head = |bytes: &[u8]| UndoRecordHeader::read(&mut Reader::new(bytes));
        // The next page may not exist, so it is read only if the record continues there.
        let head = match read_head(self.page_from(offset)?) {
            Err(defect) if defect.code() == Code::Truncated => {
                self.fill_buffer(offset, MAX_HEADER_LEN)?;
                read_head(&self.buffer)
            }
            head => head,
        };
        let len = head.map_err(RecordFailure::Torn)?.len;
        if len > usize::from(u16::MAX) {
            return Err(RecordFailure::Torn(defect!(
                UndoRecordTorn,
                "its length is {len} bytes, but a record can have at most 65535"
            )));
        }
        self.fill_buffer(offset, len)?;
        UndoRecord::read(&self.buffer[..len], Silent).map_err(RecordFailure::Torn)
    }
}

impl Undo {
    /// A reader for one thread to follow undo pointers with.
    pub fn reader(&self) -> UndoReader<'_> {
        UndoReader { undo: self, cursors: Vec::new(), last_visited: Vec::new() }
    }

    /// Reports why the record at `offset` could not be read. `resumed` is the offset of the next
    /// valid record, if one was found.
    pub(super) fn report_failure(
        &self,
        log: &UndoLog,
        offset: u64,
        failure: RecordFailure,
        resumed: Option<u64>,
    ) {
        match failure {
            RecordFailure::Absent(at) => self.report_missing(log, at),
            RecordFailure::Unreadable(at, defect) => self.report(log, at, defect),
            RecordFailure::Torn(defect) => {
                let (pointer, cause) = (UndoPtr::new(log.number, offset), defect.message());
                let resumed = resumed.map_or(String::new(), |resumed| {
                    format!("; the next sound record is at {}", UndoPtr::new(log.number, resumed))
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
    /// The visitor stopped the walk.
    Stopped,
    /// At a null pointer, which follows the oldest record of the chain.
    Start,
    /// At undo that was discarded because no snapshot needs it. This is the usual end.
    Discarded,
    /// At a record that cannot be read. The journal says why.
    Lost,
    /// At a pointer that cannot be right.
    Broken(Defect),
}

/// One thread's reader of records in any order.
pub struct UndoReader<'a> {
    undo: &'a Undo,
    /// The open logs. The most recently used is last.
    cursors: Vec<LogCursor<'a>>,
    /// For each log, the last pointer that the current chain visited. Sorted by log.
    last_visited: Vec<UndoPtr>,
}

impl<'a> UndoReader<'a> {
    fn cursor(&mut self, log: &'a UndoLog) -> &mut LogCursor<'a> {
        match self.cursors.iter().rposition(|cursor| cursor.log.number == log.number) {
            Some(index) => self.cursors[index..].rotate_left(1),
            None => {
                if self.cursors.len() == MAX_OPEN_LOGS {
                    self.cursors.remove(0);
                }
                self.cursors.push(LogCursor::new(self.undo, log, 0..0));
            }
        }
        self.cursors.last_mut().expect("one was just put there")
    }

    /// Fails if nothing had been written at `pointer` by the end of the replay, or else by the last checkpoint.
    pub fn verify(&self, pointer: UndoPtr) -> Result<(), Defect> {
        // Only a shutdown brings the undo of unlogged tables up to date.
        let is_current =
            |meta: &UndoLogMeta| meta.persistence == 0 || !self.undo.trust.may_yet_change();
        let is_beyond = (self.undo.logs.get(&pointer.log())).is_none_or(|log| {
            log.meta.filter(is_current).is_some_and(|meta| pointer.offset() >= meta.insert)
        });
        if is_beyond && self.undo.has_checkpoint && self.undo.is_discarded(pointer) != Some(true) {
            return Err(defect!(
                UndoChainBroken,
                "an undo chain leads to {pointer}, where nothing was ever written"
            ));
        }
        Ok(())
    }

    /// Visits the records of one transaction slot of page `block`, the newest first, by following
    /// `urec_blkprev` from `start`.
    pub fn walk_chain(
        &mut self,
        start: UndoPtr,
        block: BlockNumber,
        mut visit: impl FnMut(UndoPtr, &UndoRecord) -> ControlFlow<()>,
    ) -> ChainEnd {
        let undo = self.undo;
        self.last_visited.clear();
        let mut next = start;
        while let Some(pointer) = next.valid() {
            if undo.is_discarded(pointer) == Some(true) {
                return ChainEnd::Discarded;
            }
            if let Err(defect) = self.step_back_to(pointer) {
                return ChainEnd::Broken(defect);
            }
            if let (Err(defect), true) = (self.verify(pointer), undo.trust.is_consistent()) {
                return ChainEnd::Broken(defect);
            }
            let Some(log) = undo.logs.get(&pointer.log()) else {
                return ChainEnd::Lost;
            };
            let record = match self.cursor(log).record(pointer.offset()) {
                Ok(record) => record,
                Err(failure) => {
                    undo.report_failure(log, pointer.offset(), failure, None);
                    return ChainEnd::Lost;
                }
            };
            if record.head.urec_block != block {
                let other = record.head.urec_block;
                return match undo.harmless_cause(log, pointer.offset()) {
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

    /// The record that precedes `pointer` in its log. It is found by the length that ends each
    /// record.
    pub fn record_before(&mut self, pointer: UndoPtr) -> Option<UndoRecord<'_>> {
        let cursor = self.cursor(self.undo.logs.get(&pointer.log())?);
        cursor.buffer.clear();
        cursor
            .fill_buffer(undo_log::step_back(pointer.offset(), size_of::<u16>())?, size_of::<u16>())
            .ok()?;
        let len = u16::from_le_bytes(*cursor.buffer.first_chunk()?);
        cursor.record(undo_log::step_back(pointer.offset(), len.into())?).ok()
    }

    /// Fails unless `pointer` is lower than the last pointer visited in its log. A chain goes back
    /// in time, so this rule detects every cycle.
    fn step_back_to(&mut self, pointer: UndoPtr) -> Result<(), Defect> {
        match self.last_visited.binary_search_by_key(&pointer.log(), |last| last.log()) {
            Ok(index) if self.last_visited[index] <= pointer => {
                return Err(defect!(
                    UndoChainBroken,
                    "an undo chain has a cycle: it leads from {} back to {pointer}",
                    self.last_visited[index]
                ));
            }
            Ok(index) => self.last_visited[index] = pointer,
            Err(index) => self.last_visited.insert(index, pointer),
        }
        Ok(())
    }
}
