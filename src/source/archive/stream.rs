//! The uncompressed bytes of an archive.

use std::{
    fs::File,
    io::{self, BufReader, Read},
    path::{Path, PathBuf},
    sync::Mutex,
};

use crate::source::ReadAt;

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
}

/// Readable at any offset. When it is compressed, going back means starting again.
pub struct Stream {
    path: PathBuf,
    file: File,
    compression: Compression,
    cursor: Mutex<Option<Cursor>>,
}

impl Stream {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let mut magic = [0; 4];
        file.read_at(&mut magic, 0)?;
        Ok(Self {
            path: path.into(),
            file,
            compression: Compression::from_magic(magic),
            cursor: Mutex::default(),
        })
    }

    pub fn is_compressed(&self) -> bool {
        self.compression != Compression::None
    }

    /// The file as it is on disk, with a position of its own.
    pub fn reopen(&self) -> io::Result<File> {
        File::open(&self.path)
    }

    pub fn decompress<'a>(
        &self,
        raw: impl Read + Send + 'a,
    ) -> io::Result<Box<dyn Read + Send + 'a>> {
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

    pub fn reader_from(&self, offset: u64) -> impl Read {
        Onward { stream: self, offset }
    }
}

impl ReadAt for Stream {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if !self.is_compressed() {
            return self.file.read_at(buffer, offset);
        }
        if buffer.is_empty() {
            return Ok(0);
        }
        let mut kept = self.cursor.lock().expect("no holder panics");
        let mut cursor = match kept.take() {
            Some(cursor) if cursor.position <= offset => cursor,
            _ => Cursor { decoder: self.decompress(self.reopen()?)?, position: 0 },
        };
        io::copy(&mut cursor.decoder.by_ref().take(offset - cursor.position), &mut io::sink())?;
        cursor.decoder.read_exact(buffer)?;
        cursor.position = offset + buffer.len() as u64;
        *kept = Some(cursor);
        Ok(buffer.len())
    }
}

struct Onward<'a> {
    stream: &'a Stream,
    offset: u64,
}

impl Read for Onward<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.stream.read_at(buffer, self.offset)?;
        self.offset += len as u64;
        Ok(len)
    }
}
