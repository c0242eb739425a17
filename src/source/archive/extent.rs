//! One member's bytes within an archive or the spool.

use std::{io, sync::Arc};

use crate::source::ReadAt;

pub struct Extent {
    pub backing: Arc<dyn ReadAt>,
    pub start: u64,
    pub len: u64,
    /// Less than `len` only where the archive breaks off.
    pub readable_len: u64,
}

impl ReadAt for Extent {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.len.saturating_sub(offset).min(buffer.len() as u64);
        if len == 0 {
            return Ok(0);
        }
        let read = match offset + len <= self.readable_len {
            true => self.backing.read_at(&mut buffer[..len as usize], self.start + offset)?,
            false => 0,
        };
        // A short read would pass for the end of the file.
        if (read as u64) < len {
            return Err(io::Error::other("the archive breaks off before this part of the file"));
        }
        Ok(read)
    }
}
