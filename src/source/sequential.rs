//! Reading from front to back, for decompressors and archives.

use std::{
    io::{self, Read, Seek, SeekFrom},
    sync::Arc,
};

use super::ReadAt;

/// Adapts a [`ReadAt`] to `Read` and `Seek`, starting at `offset`.
pub struct SequentialReader {
    pub file: Arc<dyn ReadAt>,
    pub offset: u64,
}

impl Read for SequentialReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read_at(buffer, self.offset)?;
        self.offset += len as u64;
        Ok(len)
    }
}

impl Seek for SequentialReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => self.offset.checked_add_signed(step),
            SeekFrom::End(_) => None,
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}

/// Fills `buffer` up to the end of `reader`, and returns how many bytes it read. An error is put in
/// `failure`, so that the bytes before it are not lost. Nothing is read once `failure` is set.
pub fn read_until_failure(
    reader: &mut dyn Read,
    buffer: &mut [u8],
    failure: &mut Option<io::Error>,
) -> usize {
    let mut filled = 0;
    while filled < buffer.len() && failure.is_none() {
        match reader.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(len) => filled += len,
            Err(error) => *failure = Some(error),
        }
    }
    filled
}

/// Reads and discards up to `len` bytes, and returns how many. `failure` is as in
/// [`read_until_failure`].
pub fn skip_until_failure(reader: &mut dyn Read, len: u64, failure: &mut Option<io::Error>) -> u64 {
    let mut skipped = 0;
    while skipped < len {
        let discarded = &mut [0; 1 << 15];
        let wanted = (len - skipped).min(discarded.len() as u64) as usize;
        match read_until_failure(reader, &mut discarded[..wanted], failure) {
            0 => break,
            read => skipped += read as u64,
        }
    }
    skipped
}
