//! One pass over the 512-byte blocks of a tar, which finds the headers among them.

use std::io::{self, BufReader, Read};

use tar::Header;

use crate::source::sequential::{Onward, read_until_failure, skip_until_failure};

pub const BLOCK_LEN: usize = 512;

pub type Block = [u8; BLOCK_LEN];

/// Whether its checksum is right. Some old tars add the bytes up as signed numbers.
pub fn is_header(block: &Block) -> bool {
    let Ok(stated) = Header::from_byte_slice(block).cksum() else { return false };
    let summed = || block[..148].iter().chain(b"        ").chain(&block[156..]);
    summed().map(|&byte| u32::from(byte)).sum::<u32>() == stated
        || summed().map(|&byte| i64::from(byte as i8)).sum::<i64>() == i64::from(stated)
}

enum Input<'a> {
    Plain { file: BufReader<Onward>, len: u64 },
    Decoded(Box<dyn Read + Send + 'a>),
}

/// A failure to read ends it, as the end of the file does.
pub struct Blocks<'a> {
    input: Input<'a>,
    pub position: u64,
    /// Why nothing after `position` can be read.
    pub failure: Option<io::Error>,
}

/// The blocks that were passed where a header should have been.
#[derive(Default)]
pub struct Gap {
    pub leading_zero_blocks: u64,
    /// Whether anything but zeros is there.
    pub has_data: bool,
    pub trailing_zero_blocks: u64,
}

impl<'a> Blocks<'a> {
    pub fn plain(file: Onward, len: u64) -> Self {
        let input = Input::Plain { file: BufReader::with_capacity(4 * BLOCK_LEN, file), len };
        Self { input, position: 0, failure: None }
    }

    pub fn decoded(decoder: Box<dyn Read + Send + 'a>) -> Self {
        Self { input: Input::Decoded(decoder), position: 0, failure: None }
    }

    /// Gives less than `buffer` holds only at the end.
    fn fill(&mut self, buffer: &mut [u8]) -> usize {
        let reader: &mut dyn Read = match &mut self.input {
            Input::Plain { file, .. } => file,
            Input::Decoded(decoder) => decoder,
        };
        let filled = read_until_failure(reader, buffer, &mut self.failure);
        self.position += filled as u64;
        filled
    }

    pub fn next_block(&mut self) -> Option<Block> {
        let mut block = [0; BLOCK_LEN];
        (self.fill(&mut block) == BLOCK_LEN).then_some(block)
    }

    /// The next header that starts before `limit`, and what lay before it.
    pub fn next_header(&mut self, limit: u64) -> (Gap, Option<Header>) {
        let mut gap = Gap::default();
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
            Input::Plain { file, len } => {
                let step = offset.min(*len).saturating_sub(self.position);
                match file.seek_relative(step as i64) {
                    Ok(()) => self.position += step,
                    Err(error) => self.failure = Some(error),
                }
            }
            Input::Decoded(decoder) => {
                let len = offset.saturating_sub(self.position);
                self.position += skip_until_failure(decoder, len, &mut self.failure);
            }
        }
    }
}

impl Read for Blocks<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.fill(buffer))
    }
}
