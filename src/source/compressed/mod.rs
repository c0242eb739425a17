//! Reading a file that may be compressed. Its first bytes tell the format.

mod frames;
mod lookahead;

use std::{
    io::{self, Read},
    sync::{Arc, Mutex},
};

use self::{
    frames::{FrameFormat, MAGIC_LEN, MultiFrameDecoder},
    lookahead::Lookahead,
};
use super::{
    ReadAt,
    sequential::{SequentialReader, read_until_failure, skip_until_failure},
};

/// How a file or a zip member is compressed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StreamCompression {
    Plain,
    /// Frames of gzip, bzip2, xz, lzma, lz4, snappy or zstd.
    Frames,
    /// A raw deflate stream without gzip's header, as in a zip.
    Deflate,
    /// A deflate stream with the short header of zlib.
    Zlib,
}

/// A decoder, and how many decompressed bytes it has returned.
struct DecoderState {
    decoder: Box<dyn Read + Send>,
    position: u64,
    /// Why nothing after `position` can be read.
    failure: Option<io::Error>,
}

/// The decompressed bytes of a file, readable at any offset. In a compressed file, reading an
/// earlier offset decompresses from the start again.
pub struct Decompressed {
    raw: Arc<dyn ReadAt>,
    compression: StreamCompression,
    cursor: Mutex<Option<DecoderState>>,
}

impl Decompressed {
    /// Detects the compression from the first bytes. A file in no known format is read as it is.
    pub fn new(raw: Arc<dyn ReadAt>) -> io::Result<Self> {
        let mut head = [0; MAGIC_LEN];
        let len = raw.read_at(&mut head, 0)?;
        let compression = FrameFormat::of(&head[..len])
            .map_or(StreamCompression::Plain, |_| StreamCompression::Frames);
        Ok(Self::with_compression(raw, compression))
    }

    /// For bytes whose compression is recorded elsewhere, such as in a zip's header.
    pub(super) fn with_compression(raw: Arc<dyn ReadAt>, compression: StreamCompression) -> Self {
        Self { raw, compression, cursor: Mutex::default() }
    }

    /// Whether the file is compressed, and so is fast to read only from front to back.
    pub fn is_compressed(&self) -> bool {
        self.compression != StreamCompression::Plain
    }

    /// Makes an independent decoder over `raw`, which must read the same file from its start.
    pub fn decompress<'r>(
        &self,
        raw: impl Read + Send + 'r,
    ) -> io::Result<Box<dyn Read + Send + 'r>> {
        let raw = Lookahead::new(raw);
        Ok(match self.compression {
            StreamCompression::Plain => Box::new(raw),
            StreamCompression::Frames => Box::new(MultiFrameDecoder::new(raw)?),
            StreamCompression::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(raw)),
            StreamCompression::Deflate => Box::new(flate2::bufread::DeflateDecoder::new(raw)),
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
                let decoder =
                    self.decompress(SequentialReader { file: self.raw.clone(), offset: 0 })?;
                other.insert(DecoderState { decoder, position: 0, failure: None })
            }
        };
        let DecoderState { decoder, position, failure } = cursor;
        *position += skip_until_failure(decoder, offset - *position, failure);
        let len = read_until_failure(decoder, buffer, failure);
        *position += len as u64;
        match failure {
            Some(cause) if len == 0 => {
                Err(io::Error::other(format!("the file cannot be decompressed: {cause}")))
            }
            _ => Ok(len),
        }
    }
}
