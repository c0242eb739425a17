//! One pass over the 512-byte blocks of a tar, which finds the headers among them.

use std::io::{self, BufReader, Read};

use tar::Header;

use crate::source::sequential::{SequentialReader, read_until_failure, skip_until_failure};

pub const BLOCK_LEN: usize = 512;

/// A header, or 512 bytes of a member's data.
pub type TarBlock = [u8; BLOCK_LEN];

/// Whether a block has a valid header checksum. Some old tars add the bytes as signed numbers.
pub fn is_header(block: &TarBlock) -> bool {
    let Ok(stated) = Header::from_byte_slice(block).cksum() else { return false };
    let summed = || block[..148].iter().chain(b"        ").chain(&block[156..]);
    summed().map(|&byte| u32::from(byte)).sum::<u32>() == stated
        || summed().map(|&byte| i64::from(byte as i8)).sum::<i64>() == i64::from(stated)
}

enum TarInput<'a> {
    Plain { file: BufReader<SequentialReader>, len: u64 },
    Decoded(Box<dyn Read + Send + 'a>),
}

/// Reads a tar from front to back. A read error ends it like the end of the file, and is kept in
/// `failure`.
pub struct TarReader<'a> {
    input: TarInput<'a>,
    pub position: u64,
    /// Why nothing after `position` can be read.
    pub failure: Option<io::Error>,
}

/// The blocks that were skipped in the search for the next header.
#[derive(Default)]
pub struct SkippedBlocks {
    pub leading_zero_blocks: u64,
    /// Whether any of the blocks is not all zeros.
    pub has_data: bool,
    pub trailing_zero_blocks: u64,
}

impl<'a> TarReader<'a> {
    /// For an uncompressed tar of `len` bytes, in which data can be skipped by seeking.
    pub fn plain(file: SequentialReader, len: u64) -> Self {
        let input = TarInput::Plain { file: BufReader::with_capacity(4 * BLOCK_LEN, file), len };
        Self { input, position: 0, failure: None }
    }

    /// For a compressed tar, in which skipped data must still be decompressed.
    pub fn decoded(decoder: Box<dyn Read + Send + 'a>) -> Self {
        Self { input: TarInput::Decoded(decoder), position: 0, failure: None }
    }

    /// Returns how many bytes were read. That is less than `buffer` holds only at the end.
    fn fill(&mut self, buffer: &mut [u8]) -> usize {
        let reader: &mut dyn Read = match &mut self.input {
            TarInput::Plain { file, .. } => file,
            TarInput::Decoded(decoder) => decoder,
        };
        let filled = read_until_failure(reader, buffer, &mut self.failure);
        self.position += filled as u64;
        filled
    }

    /// `None` if less than a whole block is left.
    pub fn next_block(&mut self) -> Option<TarBlock> {
        let mut block = [0; BLOCK_LEN];
        (self.fill(&mut block) == BLOCK_LEN).then_some(block)
    }

    /// Finds the next header that starts before the offset `limit`. Also returns what was skipped.
    pub fn next_header(&mut self, limit: u64) -> (SkippedBlocks, Option<Header>) {
        let mut gap = SkippedBlocks::default();
        while let Some(block) = (self.position < limit).then(|| self.next_block()).flatten() {
            if block == [0; BLOCK_LEN] {
                gap.leading_zero_blocks += u64::from(!gap.has_data);
                gap.trailing_zero_blocks += 1;
            } else if is_header(&block) {
                return (gap, Some(Header::from_byte_slice(&block).clone()));
            } else {
                (gap.has_data, gap.trailing_zero_blocks) = (true, 0);
            }
        }
        (gap, None)
    }

    /// Goes forward to `offset`, or to the end if that comes first.
    pub fn skip_to(&mut self, offset: u64) {
        match &mut self.input {
            TarInput::Plain { file, len } => {
                let step = offset.min(*len).saturating_sub(self.position);
                match file.seek_relative(step as i64) {
                    Ok(()) => self.position += step,
                    Err(error) => self.failure = Some(error),
                }
            }
            TarInput::Decoded(decoder) => {
                let len = offset.saturating_sub(self.position);
                self.position += skip_until_failure(decoder, len, &mut self.failure);
            }
        }
    }
}

impl Read for TarReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.fill(buffer))
    }
}
