//! Keeping segments open, or copying them, so that their records can be read in any order.

use std::{
    fs::File,
    io::{self, Read, Write},
    ops::Range,
    os::unix::fs::FileExt,
    sync::Arc,
};

use super::{Wal, stream::WalSegment};
use crate::{
    base::{finding::Defect, parallel, types::Lsn},
    format::wal::page::PAGE_LEN,
    source::{Decompressed, ReadAt},
};

const PAGE: u64 = PAGE_LEN as u64;

/// Half of the usual limit on open files. Later segments are opened for each read.
const MAX_OPEN_SEGMENTS: usize = 512;

/// Copies of this many bytes in all are kept in memory, and need no room in `$TMPDIR`.
const MAX_IN_MEMORY: u64 = 32 << 20;

/// How much of a segment is copied at a time.
const COPY_LEN: usize = 1 << 20;

/// A segment's copy, in a temporary file that holds many segments.
struct SegmentCopy {
    file: Arc<File>,
    start: u64,
    len: u64,
}

impl ReadAt for SegmentCopy {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.len.saturating_sub(offset).min(buffer.len() as u64) as usize;
        ReadAt::read_at(&*self.file, &mut buffer[..len], self.start + offset)
    }
}

/// A segment's copy in memory. It may lack the first bytes, which are then read from the segment itself.
struct MemoryCopy {
    /// `None` if no byte was skipped.
    original: Option<Decompressed>,
    skipped: u64,
    bytes: Vec<u8>,
}

impl ReadAt for MemoryCopy {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self.original.as_ref().filter(|_| offset < self.skipped) {
            Some(original) => original.read_at(buffer, offset),
            None => {
                self.bytes.get((offset - self.skipped) as usize..).unwrap_or_default().read(buffer)
            }
        }
    }
}

impl Wal {
    /// Makes the WAL fast to read in any order. A segment that is compressed, or is on a server, is
    /// copied. So are the finished segments of a running server, if they fit in memory. Any other is
    /// kept open, so that it can still be read after a server has renamed or removed it. Fails only
    /// if a copy cannot be written. The WAL before `start` is seldom needed.
    pub fn allow_random_access(&mut self, start: Lsn, is_being_written: bool) -> io::Result<()> {
        let (segment_len, is_streamed) = (self.writer.segment_len, self.is_streamed());
        let in_memory = (MAX_IN_MEMORY / segment_len) as usize;
        // A server that has little WAL overwrites a segment soon after it recycles the segment.
        let finished = self.segments.len().saturating_sub(1);
        let at_risk = if is_being_written && finished <= in_memory { finished } else { 0 };
        let mut copied = Vec::new();
        for (nth, segment) in self.segments.iter_mut().enumerate() {
            // A scan reports a segment that cannot be opened.
            let Ok(file) = segment.file.open() else { continue };
            let is_slow =
                file.is_compressed() || segment.file.is_streamed() || segment.file.is_on_server();
            if is_slow || nth < at_risk {
                let unneeded = start.0.saturating_sub(segment.extent.start_lsn.0) / PAGE * PAGE;
                copied.push((
                    copied.len() as u64 * segment_len,
                    if is_slow { 0 } else { unneeded },
                    segment,
                ));
            } else if nth < MAX_OPEN_SEGMENTS {
                let len = segment.file.stored_len();
                segment.file.keep_open(Arc::new(file), len);
            }
        }
        let file = (copied.len() > in_memory).then(tempfile::tempfile).transpose()?.map(Arc::new);
        let copy = |(place, unneeded, segment)| match &file {
            Some(file) => copy_to_file(segment, file, place, segment_len),
            None => {
                copy_to_memory(segment, unneeded, segment_len);
                Ok(())
            }
        };
        match is_streamed {
            true => copied.into_iter().try_for_each(copy),
            false => parallel::map(copied, copy).into_iter().collect(),
        }
    }
}

/// A copy that ends where a read of the segment failed. It must not pass for a short file.
struct UnfinishedCopy<C> {
    copy: C,
    failure: Defect,
}

impl<C: ReadAt> ReadAt for UnfinishedCopy<C> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self.copy.read_at(buffer, offset)? {
            0 => Err(self.failure.clone().into()),
            len => Ok(len),
        }
    }
}

/// From now on, reads `copy` instead of the segment.
fn use_copy(
    segment: &mut WalSegment,
    copy: impl ReadAt + 'static,
    failure: Option<Defect>,
    segment_len: u64,
) {
    let copy: Arc<dyn ReadAt> = match failure {
        Some(failure) => Arc::new(UnfinishedCopy { copy, failure }),
        None => Arc::new(copy),
    };
    segment.file.keep_open(copy, Some(segment_len));
}

/// Passes on the bytes of a segment from `start` on, with the offset of each part. Returns where they end, and the
/// failure if a read failed there.
fn read_in_parts(
    original: &Decompressed,
    Range { start, end }: Range<u64>,
    mut keep: impl FnMut(&[u8], u64) -> io::Result<()>,
) -> io::Result<(u64, Option<Defect>)> {
    let (mut buffer, mut offset) = (vec![0; COPY_LEN], start);
    while offset < end {
        let part = match original.read_at(&mut buffer, offset) {
            Ok(0) => break,
            Ok(read) => &buffer[..read.min((end - offset) as usize)],
            Err(error) => return Ok((offset, Some(Defect::from_io(&error)))),
        };
        keep(part, offset)?;
        offset += part.len() as u64;
    }
    Ok((offset, None))
}

/// The bytes at the start of a segment's file that hold its WAL, with the rest of their last part.
fn used_len(segment: &WalSegment, segment_len: u64) -> u64 {
    segment.extent.len().next_multiple_of(COPY_LEN as u64).min(segment_len)
}

/// Copies a segment to `start` in `file`.
fn copy_to_file(
    segment: &mut WalSegment,
    file: &Arc<File>,
    start: u64,
    segment_len: u64,
) -> io::Result<()> {
    let Ok(original) = segment.file.open() else { return Ok(()) };
    let write = |part: &[u8], offset| file.write_all_at(part, start + offset);
    let (len, failure) = read_in_parts(&original, 0..used_len(segment, segment_len), write)?;
    use_copy(segment, SegmentCopy { file: file.clone(), start, len }, failure, segment_len);
    Ok(())
}

/// Copies a segment to memory, without its first `skipped` bytes.
fn copy_to_memory(segment: &mut WalSegment, skipped: u64, segment_len: u64) {
    let Ok(original) = segment.file.open() else { return };
    let wanted = skipped..used_len(segment, segment_len);
    let mut bytes = Vec::with_capacity(wanted.end.saturating_sub(skipped) as usize);
    let (_, failure) = read_in_parts(&original, wanted, |part, _| bytes.write_all(part))
        .expect("a Vec takes any bytes");
    let original = (skipped > 0).then_some(original);
    use_copy(segment, MemoryCopy { original, skipped, bytes }, failure, segment_len);
}
