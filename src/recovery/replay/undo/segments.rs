//! Undo records, which come in any order, sorted into the segments of their logs.

use std::{collections::BTreeMap, io, mem, ops::Range};

use crate::{
    base::{scratch::SpillingLog, types::UndoPtr},
    format::{
        decode::leaf_at,
        page::BLOCK_SIZE,
        zheap::undo_log::{self, SEGMENT_LEN, UndoSegmentName},
    },
};

/// Records that one thread has made. Each part lies within a page, and follows its pointer and its length.
#[derive(Default)]
pub struct UndoParts(pub Vec<u8>);

impl UndoParts {
    /// Adds the bytes of a record.
    #[inline]
    pub fn add(&mut self, pointer: UndoPtr, mut bytes: &[u8]) {
        let mut offset = undo_log::after_header(pointer.offset());
        while !bytes.is_empty() {
            let (part, rest) =
                bytes.split_at(bytes.len().min(BLOCK_SIZE - offset as usize % BLOCK_SIZE));
            self.0.extend_from_slice(&UndoPtr::new(pointer.log(), offset).0.to_le_bytes());
            self.0.extend_from_slice(&(part.len() as u16).to_le_bytes());
            self.0.extend_from_slice(part);
            (offset, bytes) = (undo_log::advance(offset, part.len()), rest);
        }
    }
}

const PART_HEAD_LEN: usize = 10;

/// Each part's pointer, and the part with its head.
fn parts_in(mut bytes: &[u8]) -> impl Iterator<Item = (UndoPtr, &[u8])> {
    std::iter::from_fn(move || {
        let head = bytes.get(..PART_HEAD_LEN)?;
        let part = bytes.split_off(..PART_HEAD_LEN + usize::from(leaf_at::<u16>(head, 8)))?;
        Some((leaf_at(head, 0), part))
    })
}

/// The parts of one segment.
#[derive(Default)]
struct SegmentParts {
    spilled: Vec<Range<u64>>,
    recent: Vec<u8>,
}

/// Collects the parts. Beyond its memory, they go to `$TMPDIR`.
#[derive(Default)]
pub struct UndoSorter {
    segments: BTreeMap<UndoSegmentName, SegmentParts>,
    recent_len: usize,
    max_recent_len: usize,
    spilled: SpillingLog,
}

impl UndoSorter {
    /// It takes about `memory` bytes.
    pub fn new(memory: u64) -> Self {
        // A vector may have twice the room that it needs.
        Self { max_recent_len: memory as usize / 2, ..Self::default() }
    }

    /// Fails if a temporary file cannot be written.
    pub fn add(&mut self, parts: &UndoParts) -> io::Result<()> {
        for (pointer, part) in parts_in(&parts.0) {
            let name = UndoSegmentName::holding(pointer.log(), pointer.offset());
            self.segments.entry(name).or_default().recent.extend_from_slice(part);
        }
        self.recent_len += parts.0.len();
        if self.recent_len > self.max_recent_len {
            for segment in self.segments.values_mut().filter(|segment| !segment.recent.is_empty()) {
                segment.spilled.push(self.spilled.append(&mem::take(&mut segment.recent))?);
            }
            self.recent_len = 0;
        }
        Ok(())
    }

    /// Puts each part in its place.
    pub fn finish(self) -> io::Result<RebuiltSegments> {
        let mut all = RebuiltSegments {
            segments: BTreeMap::new(),
            bytes: SpillingLog::keeping(self.max_recent_len),
        };
        let mut bytes = Vec::new();
        for (name, SegmentParts { spilled, mut recent }) in self.segments {
            spilled.into_iter().try_for_each(|place| self.spilled.read_into(place, &mut recent))?;
            let places = parts_in(&recent).map(|(pointer, part)| {
                let start = (pointer.offset() % SEGMENT_LEN) as usize;
                (start..start + part.len() - PART_HEAD_LEN, &part[PART_HEAD_LEN..])
            });
            let (mut first, mut end) = (usize::MAX, 0);
            bytes.resize(SEGMENT_LEN as usize, 0);
            for (place, part) in places {
                (first, end) = (first.min(place.start), end.max(place.end));
                bytes[place].copy_from_slice(part);
            }
            let start = all.bytes.append(&bytes[first..end])?.start;
            all.segments.insert(name, (name.start + first as u64..name.start + end as u64, start));
            bytes[first..end].fill(0);
        }
        Ok(all)
    }
}

/// The bytes of all the records that were made. Page headers, and records that could not be made, are zeros.
pub struct RebuiltSegments {
    /// The offsets in its log that each segment has bytes for, and where those start in `bytes`.
    segments: BTreeMap<UndoSegmentName, (Range<u64>, u64)>,
    bytes: SpillingLog,
}

impl RebuiltSegments {
    /// The offset after the last byte of a log's records.
    pub fn end_of(&self, log: u32) -> Option<u64> {
        self.segments
            .range(UndoSegmentName::all_of(log))
            .next_back()
            .map(|(_, (offsets, _))| offsets.end)
    }

    /// The records' bytes within `wanted`, which are offsets in one segment, and the offset of the first.
    pub fn read(&self, log: u32, wanted: Range<u64>) -> io::Result<Option<(u64, Vec<u8>)>> {
        let Some((offsets, place)) =
            self.segments.get(&UndoSegmentName::holding(log, wanted.start))
        else {
            return Ok(None);
        };
        let (start, end) = (wanted.start.max(offsets.start), wanted.end.min(offsets.end));
        let stored = |offset| place + offset - offsets.start;
        (start < end).then(|| Ok((start, self.bytes.read(stored(start)..stored(end))?))).transpose()
    }
}
