//! Undo logs: the names of their segment files, offsets in them, and their state in `pg_undo`.

use std::{fmt, ops::RangeInclusive};

use crate::{
    base::{
        finding::{Code, Defect},
        types::{BlockNumber, Lsn, Oid},
    },
    format::{
        decode::{Reader, Trace},
        integrity::verify_crc,
        page::{BLOCK_SIZE, HEADER_LEN},
        wal::data::undo::UndoLogMetaData,
    },
};

pub const SEGMENT_LEN: u64 = 1 << 20;

const PAGE_LEN: u64 = BLOCK_SIZE as u64;
const PAGE_CAPACITY: u64 = (BLOCK_SIZE - HEADER_LEN) as u64;

/// The block, counted from the start of the log, that holds an offset.
pub fn block_of(offset: u64) -> BlockNumber {
    (offset / PAGE_LEN) as BlockNumber
}

/// The first offset of a block at which a record can lie.
pub fn start_of(block: BlockNumber) -> u64 {
    u64::from(block) * PAGE_LEN + HEADER_LEN as u64
}

/// `offset`, or else the first offset after the page header that it lies in.
pub fn after_header(offset: u64) -> u64 {
    advance(offset, 0)
}

/// The offset after `len` bytes of record data from `offset`. Page headers are skipped.
pub fn advance(offset: u64, len: usize) -> u64 {
    let within = (offset % PAGE_LEN).saturating_sub(HEADER_LEN as u64) + len as u64;
    start_of(block_of(offset)) + within / PAGE_CAPACITY * PAGE_LEN + within % PAGE_CAPACITY
}

/// The offset `len` bytes of record data before `offset`. Page headers are skipped. `None` if that
/// is before the start of the log.
pub fn step_back(offset: u64, len: usize) -> Option<u64> {
    Some(advance(start_of(0), len_before(offset).checked_sub(len as u64)? as usize))
}

/// The bytes of record data from `start` to `end`. `None` if `end` comes first.
#[inline]
pub fn len_between(start: u64, end: u64) -> Option<u64> {
    len_before(end).checked_sub(len_before(start))
}

#[inline]
fn len_before(offset: u64) -> u64 {
    offset / PAGE_LEN * PAGE_CAPACITY + (offset % PAGE_LEN).saturating_sub(HEADER_LEN as u64)
}

/// The name of an undo segment file, `LLLLLL.OOOOOOOOOO`: the log's number and the offset at which
/// the file starts, both in hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UndoSegmentName {
    pub log: u32,
    pub start: u64,
}

impl UndoSegmentName {
    /// `None` for any name that a server would not write.
    pub fn parse(name: &str) -> Option<Self> {
        let (log, start) =
            name.split_once('.').filter(|(log, start)| (log.len(), start.len()) == (6, 10))?;
        let parsed = Self {
            log: u32::from_str_radix(log, 16).ok()?,
            start: u64::from_str_radix(start, 16).ok()?,
        };
        (parsed.to_string() == name && parsed.start.is_multiple_of(SEGMENT_LEN)).then_some(parsed)
    }

    /// The name of the segment that holds `offset` of `log`.
    pub fn holding(log: u32, offset: u64) -> Self {
        Self { log, start: offset - offset % SEGMENT_LEN }
    }

    /// The range of all the names that a log's segments can have.
    pub fn all_of(log: u32) -> RangeInclusive<Self> {
        Self { log, start: 0 }..=Self { log, start: u64::MAX }
    }
}

impl fmt::Display for UndoSegmentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:06X}.{:010X}", self.log, self.start)
    }
}

/// `UndoLogMetaData`: the state of one undo log at a checkpoint. The positions are offsets in the
/// log, without the log's number.
#[derive(Clone, Copy, Debug)]
pub struct UndoLogMeta {
    pub status: u32,
    pub tablespace: Oid,
    /// 0 permanent, 1 unlogged, 2 temporary.
    pub persistence: u32,
    pub insert: u64,
    pub end: u64,
    pub discard: u64,
    pub last_xact_start: u64,
}

impl From<&UndoLogMetaData> for UndoLogMeta {
    fn from(stored: &UndoLogMetaData) -> Self {
        let UndoLogMetaData {
            status,
            tablespace,
            persistence,
            insert,
            end,
            discard,
            last_xact_start,
            ..
        } = *stored;
        Self { status, tablespace, persistence, insert, end, discard, last_xact_start }
    }
}

impl UndoLogMeta {
    /// A log that was just created.
    pub fn empty(tablespace: Oid, persistence: u32) -> Self {
        let (insert, discard) = (start_of(0), start_of(0));
        Self { status: 1, tablespace, persistence, insert, end: 0, discard, last_xact_start: 0 }
    }

    /// Reads the whole struct, including the padding at its end.
    pub fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        Ok((&UndoLogMetaData::read(r)?).into())
    }

    /// The bytes of undo that have been written and not yet discarded.
    pub fn retained_len(&self) -> u64 {
        self.insert.saturating_sub(self.discard)
    }

    /// The log's status as a word, or `None` for an unknown number.
    pub fn status_name(&self) -> Option<&'static str> {
        ["unused", "active", "exhausted", "discarded"].get(self.status as usize).copied()
    }
}

/// Parses a checkpoint's file in `pg_undo`. Returns the number of the first log, and the state of
/// that log and of each later log. Logs with lower numbers are completely discarded.
pub fn read_checkpoint(file: &[u8]) -> Result<(u32, Vec<UndoLogMeta>), Defect> {
    let header = &mut Reader::new(file);
    let (low_logno, high_logno): (u32, u32) =
        (header.field("low_logno")?, header.field("high_logno")?);
    verify_crc(header, file, Code::UndoCheckpointDamaged)?;
    let array = header.remaining();
    let r = &mut Reader::new(array);
    let logs = (low_logno..high_logno).map(|_| UndoLogMeta::read(r)).collect::<Result<_, _>>()?;
    verify_crc(r, array, Code::UndoCheckpointDamaged)?;
    Ok((low_logno, logs))
}

/// The folder in which each checkpoint saves the state of the logs.
pub const CHECKPOINT_FOLDER: &str = "pg_undo";

/// The name of the file in [`CHECKPOINT_FOLDER`] for the checkpoint with this redo point.
pub fn checkpoint_name(redo: Lsn) -> String {
    format!("{:016X}", redo.0)
}

/// The file that [`read_checkpoint`] reads. `logs` start with log 0.
pub fn write_checkpoint(logs: &[UndoLogMeta]) -> Vec<u8> {
    let with_crc = |bytes: Vec<u8>| [&bytes[..], &crc32c::crc32c(&bytes).to_le_bytes()].concat();
    let stored = |log: &UndoLogMeta| {
        let first =
            [u64::from(log.status) | u64::from(log.tablespace.0) << 32, log.persistence.into()];
        let is_first_rec = 0;
        first.into_iter().chain([
            log.insert,
            log.end,
            log.discard,
            log.last_xact_start,
            is_first_rec,
        ])
    };
    let header = [0, logs.len() as u32].into_iter().flat_map(u32::to_le_bytes).collect();
    [with_crc(header), with_crc(logs.iter().flat_map(stored).flat_map(u64::to_le_bytes).collect())]
        .concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_that_ends_with_its_page_is_followed_after_the_next_header() {
        assert_eq!(advance(24, 100), 124);
        assert_eq!(advance(8152, 40), 8192 + 24);
        assert_eq!(advance(8191, 8170), 2 * 8192 + 25);
    }
}
