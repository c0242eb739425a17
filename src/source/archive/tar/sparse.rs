//! Members that are stored without their holes, and are read in place through their maps.

use std::{io, sync::Arc};

use tar::{GnuExtSparseHeader, GnuHeader, GnuSparseHeader};

use super::{
    extensions::{MAX_NUMBERS, decimal},
    reader::TarReader,
};
use crate::source::{ReadAt, archive::file_range::FileRange};

/// Bytes of a file between two holes.
struct DataRun {
    offset: u64,
    len: u64,
    stored_offset: u64,
}

/// Where the stored bytes of a sparse file belong in the whole file.
pub struct SparseMap {
    runs: Vec<DataRun>,
    pub stored_len: u64,
}

impl SparseMap {
    /// `numbers` has an offset and a length for each run. A pax map has no checksum, so this
    /// returns `None` unless the runs are in order, end at `len`, and add up to `stored_len`.
    pub fn new(numbers: &[u64], len: u64, stored_len: u64) -> Option<Self> {
        let (pairs, []) = numbers.as_chunks() else { return None };
        let (mut runs, mut end, mut stored_offset) = (Vec::new(), 0, 0);
        for &[offset, len] in pairs {
            end = offset.checked_add(len).filter(|_| offset >= end)?;
            if len > 0 {
                runs.push(DataRun { offset, len, stored_offset });
                stored_offset += len;
            }
        }
        (end == len && stored_offset == stored_len).then_some(Self { runs, stored_len })
    }

    /// The number of runs of data, which decides how much memory the map takes.
    pub fn run_count(&self) -> usize {
        self.runs.len()
    }
}

/// Reads a map in the old GNU format, which starts in the header and continues in the next blocks.
pub fn read_gnu_map(header: &GnuHeader, reader: &mut TarReader) -> Option<Vec<u64>> {
    let mut numbers = Vec::new();
    let mut add = |entries: &[GnuSparseHeader]| {
        for entry in entries.iter().take_while(|entry| !entry.is_empty()) {
            numbers.extend([entry.offset().ok()?, entry.length().ok()?]);
        }
        (numbers.len() <= MAX_NUMBERS).then_some(())
    };
    add(&header.sparse)?;
    let mut is_extended = header.is_extended();
    while is_extended {
        let mut more = GnuExtSparseHeader::new();
        *more.as_mut_bytes() = reader.next_block()?;
        add(more.sparse())?;
        is_extended = more.is_extended();
    }
    Some(numbers)
}

/// Reads a map in pax format 1.0: the number of runs and then their offsets and lengths, one on
/// each line, in whole blocks before the data. `end` is the offset at which the member ends.
pub fn read_leading_map(reader: &mut TarReader, end: u64) -> Option<Vec<u64>> {
    const MAX_DIGITS: usize = 20;
    let (mut numbers, mut line, mut wanted) = (Vec::new(), Vec::new(), None);
    while reader.position < end {
        for byte in reader.next_block()? {
            if byte != b'\n' {
                line.push(byte);
                (line.len() <= MAX_DIGITS).then_some(())?;
                continue;
            }
            let number = decimal(&line)?;
            line.clear();
            match wanted {
                Some(_) => numbers.push(number),
                None if number <= MAX_NUMBERS as u64 / 2 => wanted = Some(number as usize * 2),
                None => return None,
            }
            if wanted == Some(numbers.len()) {
                return Some(numbers);
            }
        }
    }
    None
}

/// A sparse member, in which the holes read as zeros.
pub struct SparseFile {
    pub stored: FileRange,
    pub map: Arc<SparseMap>,
    pub len: u64,
}

impl ReadAt for SparseFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.len.saturating_sub(offset).min(buffer.len() as u64);
        let (buffer, end) = (&mut buffer[..len as usize], offset + len);
        buffer.fill(0);
        let first = self.map.runs.partition_point(|run| run.offset + run.len <= offset);
        for run in self.map.runs[first..].iter().take_while(|run| run.offset < end) {
            let (from, to) = (run.offset.max(offset), end.min(run.offset + run.len));
            let target = &mut buffer[(from - offset) as usize..(to - offset) as usize];
            self.stored.read_at(target, run.stored_offset + (from - run.offset))?;
        }
        Ok(buffer.len())
    }
}
