//! The `INCREMENTAL.` files of `pg_basebackup --incremental`, which have only the changed blocks of a segment.

use crate::{
    base::{
        finding::{Defect, defect},
        types::BlockNumber,
    },
    format::{decode::leaf_at, page::BLOCK_SIZE},
};

/// What comes before the name of the segment.
pub const INCREMENTAL_PREFIX: &str = "INCREMENTAL.";

const INCREMENTAL_MAGIC: u32 = 0xD3AE_1F0D;

/// More than `RELSEG_SIZE` of any real server.
const MAX_BLOCKS: u32 = 1 << 24;

/// What an incremental file starts with. Its blocks follow in the order of `relative_block_numbers`.
pub struct IncrementalHeader {
    /// A block below this number that the file lacks is that of the earlier backup. Any other is zeros.
    pub truncation_block_length: BlockNumber,
    /// In ascending order.
    pub relative_block_numbers: Vec<BlockNumber>,
}

impl IncrementalHeader {
    /// The bytes before the block numbers.
    pub const FIXED_LEN: usize = 12;

    /// The length of the header that starts with `fixed`, in a file of `file_len` bytes.
    pub fn len_of(fixed: &[u8], file_len: u64) -> Result<usize, Defect> {
        let [magic, num_blocks] = [0, 4]
            .map(|at| if fixed.len() < Self::FIXED_LEN { 0 } else { leaf_at::<u32>(fixed, at) });
        if magic != INCREMENTAL_MAGIC || num_blocks > MAX_BLOCKS {
            return Err(defect!(ArchiveDamaged, "the incremental file has no valid header"));
        }
        let needed = Self::start_of(num_blocks as usize, num_blocks as usize);
        match file_len == needed {
            true => Ok(Self::FIXED_LEN + 4 * num_blocks as usize),
            false => Err(defect!(
                ArchiveDamaged,
                "the incremental file has {file_len} bytes, but its header asks for {needed}"
            )),
        }
    }

    /// `header` must have the length that [`Self::len_of`] gave.
    pub fn read(header: &[u8]) -> Result<Self, Defect> {
        let numbers: Vec<BlockNumber> =
            header.chunks_exact(4).skip(3).map(|number| leaf_at(number, 0)).collect();
        let header =
            Self { truncation_block_length: leaf_at(header, 8), relative_block_numbers: numbers };
        match header.relative_block_numbers.is_sorted_by(|a, b| a < b)
            && header.block_count() <= MAX_BLOCKS
        {
            true => Ok(header),
            false => Err(defect!(
                ArchiveDamaged,
                "the incremental file's block numbers are out of order or too high"
            )),
        }
    }

    /// The blocks of the segment that it stands for.
    pub fn block_count(&self) -> BlockNumber {
        self.relative_block_numbers
            .last()
            .map_or(0, |last| last.saturating_add(1))
            .max(self.truncation_block_length)
    }

    /// Where the file has its `nth` block.
    pub fn offset_of(&self, nth: usize) -> u64 {
        Self::start_of(nth, self.relative_block_numbers.len())
    }

    /// A header is padded to a whole block, unless no block follows.
    fn start_of(nth: usize, count: usize) -> u64 {
        let header_len =
            (Self::FIXED_LEN + 4 * count).next_multiple_of(if count > 0 { BLOCK_SIZE } else { 1 });
        header_len as u64 + nth as u64 * BLOCK_SIZE as u64
    }
}
