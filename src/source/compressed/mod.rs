//! The bytes of a file that may be compressed, which its first few tell.

mod frames;
mod lookahead;

use std::{
    io::{self, Read},
    sync::{Arc, Mutex},
};

use self::{
    frames::{FrameFormat, Frames, MAGIC_LEN},
    lookahead::Lookahead,
};
use super::{
    ReadAt,
    sequential::{Onward, read_until_failure, skip_until_failure},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    Plain,
    /// Frames of gzip, bzip2, xz, lzma, lz4 or zstd.
    Frames,
    /// Without gzip's header, as in a zip.
    Deflate,
}

struct Cursor {
    decoder: Box<dyn Read + Send>,
    position: u64,
    /// Why nothing after `position` can be read.
    failure: Option<io::Error>,
}

/// Readable at any offset. When it is compressed, going back means starting again.
pub struct Decompressed {
    raw: Arc<dyn ReadAt>,
    packing: Packing,
    cursor: Mutex<Option<Cursor>>,
}

impl Decompressed {
    pub fn new(raw: Arc<dyn ReadAt>) -> io::Result<Self> {
        let mut head = [0; MAGIC_LEN];
        let len = raw.read_at(&mut head, 0)?;
        let packing = FrameFormat::of(&head[..len]).map_or(Packing::Plain, |_| Packing::Frames);
        Ok(Self::with_packing(raw, packing))
    }

    /// For bytes whose packing is recorded elsewhere.
    pub(super) fn with_packing(raw: Arc<dyn ReadAt>, packing: Packing) -> Self {
        Self { raw, packing, cursor: Mutex::default() }
    }

    pub fn is_compressed(&self) -> bool {
        self.packing != Packing::Plain
    }

    /// `raw` is another reader of the same file.
    pub fn decompress<'r>(
        &self,
        raw: impl Read + Send + 'r,
    ) -> io::Result<Box<dyn Read + Send + 'r>> {
        let raw = Lookahead::new(raw);
        Ok(match self.packing {
            Packing::Plain => Box::new(raw),
            Packing::Frames => Box::new(Frames::new(raw)?),
            Packing::Deflate => Box::new(flate2::bufread::DeflateDecoder::new(raw)),
        })
    }
}

impl ReadAt for Decompressed {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if !self.is_compressed() {
            return self.raw.read_at(buffer, offset);
        }
        let mut kept = self.cursor.lock().expect("no holder panics");
        let cursor = match &mut *kept {
            Some(cursor) if cursor.position <= offset => cursor,
            other => {
                let decoder = self.decompress(Onward { file: self.raw.clone(), offset: 0 })?;
                other.insert(Cursor { decoder, position: 0, failure: None })
            }
        };
        let Cursor { decoder, position, failure } = cursor;
        *position += skip_until_failure(decoder, offset - *position, failure);
        let len = read_until_failure(decoder, buffer, failure);
        *position += len as u64;
        match failure {
            Some(cause) if len == 0 => {
                Err(io::Error::other(format!("it cannot be decompressed: {cause}")))
            }
            _ => Ok(len),
        }
    }
}
