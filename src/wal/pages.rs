//! The pages of WAL by their address, read in batches.

use std::{io, ops::Range};

use super::{Wal, stream::Segment};
use crate::{
    base::{
        finding::{Defect, defect},
        types::{Lsn, Size},
    },
    format::wal::page::{PAGE_LEN, PageBytes},
    source::{Decompressed, PageBuffer, ReadAt},
};

const PAGE: u64 = PAGE_LEN as u64;

/// 256 kB, as for relations.
const BATCH_PAGES: u64 = 32;

/// Why a page is not to be had.
pub struct Absence {
    pub defect: Defect,
    /// Whether the WAL may simply end there.
    pub is_natural: bool,
}

pub struct Pages<'a> {
    wal: &'a Wal,
    open: Option<(&'a Segment, Decompressed)>,
    /// Pages before this address will be asked for in order, and so are worth reading ahead.
    pub expected_end: u64,
    buffer: PageBuffer,
    /// The address of the buffer's first page. That one is kept from the batch before, because a
    /// step back in a compressed file would mean starting again.
    base: u64,
    held: Range<u64>,
    /// The last page met that its file holds only a part of.
    cut_page: Option<u64>,
}

impl<'a> Pages<'a> {
    pub fn new(wal: &'a Wal) -> Self {
        let mut buffer = PageBuffer::default();
        buffer.reserve(BATCH_PAGES as usize + 1);
        Self { wal, open: None, expected_end: 0, buffer, base: 0, held: 0..0, cut_page: None }
    }

    #[inline(always)]
    pub fn get(&mut self, address: u64) -> Result<&PageBytes, Absence> {
        if !self.held.contains(&address) {
            self.fill(address)?;
        }
        Ok(self.at(address))
    }

    /// A page that `get` has just given.
    #[inline(always)]
    pub fn at(&self, address: u64) -> &PageBytes {
        &self.buffer.pages()[(address.wrapping_sub(self.base) / PAGE) as usize]
    }

    /// Why the file ends within the page at `address`, if it does.
    pub fn cut_short(&mut self, address: u64) -> Option<Absence> {
        self.cut_page.filter(|&cut| cut == address).and_then(|cut| self.fill(cut + PAGE).err())
    }

    fn fill(&mut self, address: u64) -> Result<(), Absence> {
        let segment = self.wal.segment_at(Lsn(address)).ok_or_else(|| Absence {
            defect: defect!(WalSegmentMissing, "the segment is missing"),
            is_natural: true,
        })?;
        let before = address.wrapping_sub(PAGE);
        let keeps_one = self.held.contains(&before);
        if keeps_one {
            let last = (before.wrapping_sub(self.base) / PAGE) as usize;
            self.buffer.pages_mut().copy_within(last..=last, 0);
        }
        (self.base, self.held) =
            (before, if keeps_one { before..address } else { address..address });

        let offset = address - segment.extent.start_lsn.0;
        let ahead = self.expected_end.saturating_sub(address).div_ceil(PAGE).clamp(1, BATCH_PAGES);
        let wanted = ahead.min((self.wal.writer.segment_len - offset) / PAGE);
        // One bad sector must not cost its neighbours.
        let read = self.read(segment, offset, wanted).or_else(|_| self.read(segment, offset, 1));
        let is_natural = segment.file.is_partial;
        match read {
            Ok(0) => {
                let (offset, len) = (Size(offset), Size(self.wal.writer.segment_len));
                Err(Absence {
                    defect: defect!(
                        WalSegmentMissing,
                        "the segment ends within its first {offset}, and should have {len}"
                    ),
                    is_natural,
                })
            }
            Ok(pages) => {
                self.held.end += pages * PAGE;
                Ok(())
            }
            Err(error) => Err(Absence { defect: Defect::from_io(&error), is_natural }),
        }
    }

    /// A page that the file cuts short is filled with zeros, so its first records can be read.
    fn read(&mut self, segment: &'a Segment, offset: u64, pages: u64) -> io::Result<u64> {
        let file = match &mut self.open {
            Some((open, file)) if open.extent == segment.extent => file,
            other => &mut other.insert((segment, segment.file.open()?)).1,
        };
        let target = self.buffer.pages_mut()[1..=pages as usize].as_flattened_mut();
        let len = file.read_at(target, offset)?;
        target[len..len.next_multiple_of(PAGE_LEN)].fill(0);
        if !len.is_multiple_of(PAGE_LEN) {
            self.cut_page =
                Some(segment.extent.start_lsn.0 + offset + (len / PAGE_LEN) as u64 * PAGE);
        }
        Ok(len.div_ceil(PAGE_LEN) as u64)
    }
}
