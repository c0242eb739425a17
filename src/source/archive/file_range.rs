//! One member's bytes within an archive or the spool.

use std::{io, sync::Arc};

use crate::source::ReadAt;

/// A range of another file, read as a file of its own.
pub struct FileRange {
    pub backing: Arc<dyn ReadAt>,
    pub start: u64,
    pub len: u64,
    /// Less than `len` only if the archive is truncated.
    pub readable_len: u64,
}

impl ReadAt for FileRange {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.len.saturating_sub(offset).min(buffer.len() as u64);
        if len == 0 {
            return Ok(0);
        }
        let read = match offset + len <= self.readable_len {
            true => self.backing.read_at(&mut buffer[..len as usize], self.start + offset)?,
            false => 0,
        };
        // The caller would take a short read for the end of the file.
        if (read as u64) < len {
            return Err(io::Error::other("the archive is truncated before this part of the file"));
        }
        Ok(read)
    }
}
