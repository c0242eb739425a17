//! The bytes of a file that may be compressed, which its first four tell.

use std::{
    io::{self, BufReader, Read},
    sync::{Arc, Mutex},
};

use super::{Onward, ReadAt};

/// The largest window that `zstd --long` writes.
const ZSTD_WINDOW_LOG: u32 = 31;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Compression {
    None,
    Gzip,
    Lz4,
    Zstd,
}

impl Compression {
    fn from_magic(magic: [u8; 4]) -> Self {
        match magic {
            [0x1F, 0x8B, ..] => Self::Gzip,
            [0x04, 0x22, 0x4D, 0x18] => Self::Lz4,
            // pzstd starts with a skippable frame.
            [0x28, 0xB5, 0x2F, 0xFD] | [0x50..=0x5F, 0x2A, 0x4D, 0x18] => Self::Zstd,
            _ => Self::None,
        }
    }
}

struct Cursor {
    decoder: Box<dyn Read + Send>,
    position: u64,
    /// Why nothing after `position` can be read.
    failure: Option<String>,
}

impl Cursor {
    /// Gives what there is before a failure.
    fn fill(&mut self, buffer: &mut [u8]) -> usize {
        let mut filled = 0;
        while filled < buffer.len() && self.failure.is_none() {
            match self.decoder.read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(len) => filled += len,
                Err(error) => self.failure = Some(format!("it cannot be decompressed: {error}")),
            }
        }
        self.position += filled as u64;
        filled
    }
}

/// Readable at any offset. When it is compressed, going back means starting again.
pub struct Decompressed {
    raw: Arc<dyn ReadAt>,
    compression: Compression,
    cursor: Mutex<Option<Cursor>>,
}

impl Decompressed {
    pub fn new(raw: Arc<dyn ReadAt>) -> io::Result<Self> {
        let mut magic = [0; 4];
        raw.read_at(&mut magic, 0)?;
        Ok(Self { raw, compression: Compression::from_magic(magic), cursor: Mutex::default() })
    }

    pub fn is_compressed(&self) -> bool {
        self.compression != Compression::None
    }

    /// `raw` is another reader of the same file.
    pub fn decompress<'r>(
        &self,
        raw: impl Read + Send + 'r,
    ) -> io::Result<Box<dyn Read + Send + 'r>> {
        let raw = BufReader::with_capacity(1 << 17, raw);
        Ok(match self.compression {
            Compression::None => Box::new(raw),
            Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(raw)),
            Compression::Lz4 => Box::new(lz4_flex::frame::FrameDecoder::new(raw)),
            Compression::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(raw)?;
                decoder.window_log_max(ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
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
        while cursor.position < offset {
            let skipped = &mut [0; 1 << 15];
            let len = (offset - cursor.position).min(skipped.len() as u64) as usize;
            if cursor.fill(&mut skipped[..len]) == 0 {
                break;
            }
        }
        match (cursor.fill(buffer), &cursor.failure) {
            (0, Some(failure)) => Err(io::Error::other(failure.clone())),
            (len, _) => Ok(len),
        }
    }
}
