//! A compressed file as a series of frames, each of which tells its format by its first bytes.
//!
//! The libraries differ in what they allow between and after frames, so each decodes only one.

use std::io::{self, BufRead, Read};

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;
use lz4_flex::frame::FrameDecoder;
use lzma_rust2::{LzmaReader, XzReader};

use super::lookahead::Lookahead;

/// The number of bytes that identifies every format. lzma needs the most.
pub const MAGIC_LEN: usize = 13;

/// The largest window that `zstd --long` writes.
const ZSTD_WINDOW_LOG: u32 = 31;

/// Above xz's largest dictionary, of 1.5 GB. Memory is taken only as the output grows.
const LZMA_MEMORY_KB: u32 = 2 << 20;

/// What a block of `lz4 -l` expands to, and `LZ4_compressBound` of that.
const LEGACY_BLOCK_LEN: usize = 8 << 20;
const LEGACY_STORED_LEN: usize = LEGACY_BLOCK_LEN + LEGACY_BLOCK_LEN / 255 + 16;

/// The compression format of one frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FrameFormat {
    Bzip2,
    Gzip,
    Lz4,
    Lz4Legacy,
    Lzma,
    /// A frame without data. Both lz4 and zstd define it, and pzstd's output starts with one.
    Skippable,
    Snappy,
    Xz,
    Zstd,
}

impl FrameFormat {
    /// Identifies a frame by its first [`MAGIC_LEN`] bytes. `None` if no known frame starts there.
    pub fn of(head: &[u8]) -> Option<Self> {
        Some(match head {
            // After "BZh" and the level comes the magic of a block, or of the end of the stream.
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, 0x26, ..]
            | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, 0x72, 0x45, 0x38, ..] => Self::Bzip2,
            [0x1F, 0x8B, ..] => Self::Gzip,
            [0x04, 0x22, 0x4D, 0x18, ..] => Self::Lz4,
            [0x02, 0x21, 0x4C, 0x18, ..] => Self::Lz4Legacy,
            [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Self::Skippable,
            [0xFF, 6, 0, 0, b's', b'N', b'a', b'P', b'p', b'Y', ..] => Self::Snappy,
            [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            [0x28, 0xB5, 0x2F, 0xFD, ..] => Self::Zstd,
            _ if is_lzma_header(head) => Self::Lzma,
            _ => return None,
        })
    }
}

/// lzma has no magic number, so this checks that the header's values are ones an encoder writes.
fn is_lzma_header(head: &[u8]) -> bool {
    let Some(&[properties, a, b, c, d, ref len @ ..]) = head.first_chunk::<MAGIC_LEN>() else {
        return false;
    };
    let (dictionary, len) = (u32::from_le_bytes([a, b, c, d]), u64::from_le_bytes(*len));
    properties < 9 * 5 * 5
        && dictionary >= 4096
        && matches!(dictionary >> dictionary.trailing_zeros(), 1 | 3)
        && (len == u64::MAX || (1..1 << 48).contains(&len))
}

/// The decoder of one frame.
trait SingleFrameDecoder<'r>: Read + Send {
    /// Returns the input, positioned just after the frame. Call it once `read` has returned 0.
    fn finish(self: Box<Self>) -> io::Result<Lookahead<'r>>;
}

impl<'r> SingleFrameDecoder<'r> for BzDecoder<Lookahead<'r>> {
    fn finish(self: Box<Self>) -> io::Result<Lookahead<'r>> {
        Ok(self.into_inner())
    }
}

impl<'r> SingleFrameDecoder<'r> for GzDecoder<Lookahead<'r>> {
    fn finish(self: Box<Self>) -> io::Result<Lookahead<'r>> {
        Ok(self.into_inner())
    }
}

impl<'r> SingleFrameDecoder<'r> for FrameDecoder<Lookahead<'r>> {
    fn finish(self: Box<Self>) -> io::Result<Lookahead<'r>> {
        // lz4_flex reports a file that is truncated between two blocks as a normal end.
        let input = self.into_inner();
        if input.is_exhausted { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(input) }
    }
}

impl<'r> SingleFrameDecoder<'r> for LzmaReader<Lookahead<'r>> {
    /// An lzma file has one frame.
    fn finish(self: Box<Self>) -> io::Result<Lookahead<'r>> {
        Ok(Lookahead::new(io::empty()))
    }
}

impl<'r> SingleFrameDecoder<'r> for snap::read::FrameDecoder<Lookahead<'r>> {
    fn finish(self: Box<Self>) -> io::Result<Lookahead<'r>> {
        Ok(self.into_inner())
    }
}

impl<'r> SingleFrameDecoder<'r> for XzReader<Lookahead<'r>> {
    fn finish(self: Box<Self>) -> io::Result<Lookahead<'r>> {
        Ok(self.into_inner())
    }
}

impl<'r> SingleFrameDecoder<'r> for zstd::Decoder<'static, Lookahead<'r>> {
    fn finish(self: Box<Self>) -> io::Result<Lookahead<'r>> {
        Ok(zstd::Decoder::finish(*self))
    }
}

/// Decodes the blocks of `lz4 -l`, which have no end mark. lz4_flex's decoder fails if another
/// frame follows them.
struct LegacyBlocks<'r> {
    input: Lookahead<'r>,
    block: io::Cursor<Vec<u8>>,
}

impl Read for LegacyBlocks<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.block.fill_buf()?.is_empty() {
            let len = self.input.peek(4)?.first_chunk().map_or(0, |len| u32::from_le_bytes(*len));
            // Every frame's magic number is too large to be a block's length, so it ends the
            // blocks.
            if !(1..=LEGACY_STORED_LEN).contains(&(len as usize)) {
                return Ok(0);
            }
            self.input.consume(4);
            let mut stored = vec![0; len as usize];
            self.input.read_exact(&mut stored)?;
            let block = lz4_flex::block::decompress(&stored, LEGACY_BLOCK_LEN);
            self.block = io::Cursor::new(block.map_err(io::Error::other)?);
        }
        self.block.read(buffer)
    }
}

impl<'r> SingleFrameDecoder<'r> for LegacyBlocks<'r> {
    fn finish(self: Box<Self>) -> io::Result<Lookahead<'r>> {
        Ok(self.input)
    }
}

/// Decompresses all the frames of a file as one stream. Like gzip, it stops at the first bytes that
/// are neither a frame nor zeros. The tar or the WAL inside shows whether that is too early.
pub struct MultiFrameDecoder<'r> {
    frame: Option<Box<dyn SingleFrameDecoder<'r> + 'r>>,
}

impl<'r> MultiFrameDecoder<'r> {
    /// Reads the start of the first frame, and fails if that is damaged.
    pub fn new(input: Lookahead<'r>) -> io::Result<Self> {
        Ok(Self { frame: next_frame(input)? })
    }
}

fn next_frame<'r>(
    mut input: Lookahead<'r>,
) -> io::Result<Option<Box<dyn SingleFrameDecoder<'r> + 'r>>> {
    loop {
        let Some(format) = FrameFormat::of(input.peek(MAGIC_LEN)?) else { return Ok(None) };
        return Ok(Some(match format {
            FrameFormat::Skippable => {
                let mut header = [[0; 4]; 2];
                input.read_exact(header.as_flattened_mut())?;
                let len = u32::from_le_bytes(header[1]).into();
                if io::copy(&mut input.by_ref().take(len), &mut io::sink())? < len {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                continue;
            }
            FrameFormat::Bzip2 => Box::new(BzDecoder::new(input)),
            FrameFormat::Gzip => Box::new(GzDecoder::new(input)),
            FrameFormat::Lz4 => Box::new(FrameDecoder::new(input)),
            FrameFormat::Lz4Legacy => {
                input.consume(4);
                Box::new(LegacyBlocks { input, block: io::Cursor::default() })
            }
            FrameFormat::Lzma => Box::new(LzmaReader::new_mem_limit(input, LZMA_MEMORY_KB, None)?),
            FrameFormat::Snappy => Box::new(snap::read::FrameDecoder::new(input)),
            FrameFormat::Xz => Box::new(XzReader::new_mem_limit(input, false, LZMA_MEMORY_KB)),
            FrameFormat::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input)?.single_frame();
                decoder.window_log_max(ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
        }));
    }
}

impl Read for MultiFrameDecoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut frame) = self.frame.take_if(|_| !buffer.is_empty()) {
            let len = frame.read(buffer)?;
            if len > 0 {
                self.frame = Some(frame);
                return Ok(len);
            }
            let mut input = frame.finish()?;
            input.skip_zeros()?;
            self.frame = next_frame(input)?;
        }
        Ok(0)
    }
}
