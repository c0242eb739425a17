//! The pages of WAL by their address, read in batches.

use std::{io, ops::Range};

use super::{Wal, stream::WalSegment};
use crate::{
    base::{
        finding::{Defect, defect},
        types::{Lsn, Size},
    },
    format::wal::page::{PAGE_LEN, WalPageBytes},
    source::{Decompressed, PageBuffer, ReadAt},
};

const PAGE: u64 = PAGE_LEN as u64;

/// 256 kB are read at a time, as for relations.
const BATCH_PAGES: u64 = 32;

/// Why a page cannot be read.
pub struct MissingPage {
    pub defect: Defect,
    /// Whether this may simply be the end of the WAL, and not damage.
    pub may_be_end: bool,
}

/// One thread's buffer of WAL pages.
pub struct WalPages<'a> {
    wal: &'a Wal,
    open: Option<(&'a WalSegment, Decompressed)>,
    /// Pages before this address will be asked for in order, and so are worth reading ahead.
    pub expected_end: u64,
    buffer: PageBuffer,
    /// The address of the buffer's first page. That page is kept from the previous batch, because
    /// going back in a compressed file would mean decompressing it from the start.
    base: u64,
    /// The addresses of the pages that the buffer holds.
    held: Range<u64>,
    /// The address of the last page found in the middle of which its file ends.
    cut_page: Option<u64>,
}

impl<'a> WalPages<'a> {
    /// Reads nothing yet.
    pub fn new(wal: &'a Wal) -> Self {
        let mut buffer = PageBuffer::default();
        buffer.reserve(BATCH_PAGES as usize + 1);
        Self { wal, open: None, expected_end: 0, buffer, base: 0, held: 0..0, cut_page: None }
    }

    /// The page at `address`, which must be a multiple of the page size. It is read if the buffer
    /// lacks it.
    #[inline]
    pub fn get(&mut self, address: u64) -> Result<&WalPageBytes, MissingPage> {
        if !self.held.contains(&address) {
            self.fill(address)?;
        }
        Ok(self.at(address))
    }

    /// A page that `get` has just returned.
    #[inline]
    pub fn at(&self, address: u64) -> &WalPageBytes {
        &self.buffer.pages()[(address.wrapping_sub(self.base) / PAGE) as usize]
    }

    /// If the file ends in the middle of the page at `address`, the reason why the next page is
    /// missing.
    pub fn cut_short(&mut self, address: u64) -> Option<MissingPage> {
        self.cut_page.filter(|&cut| cut == address).and_then(|cut| self.fill(cut + PAGE).err())
    }

    fn fill(&mut self, address: u64) -> Result<(), MissingPage> {
        let segment = self.wal.segment_at(Lsn(address)).ok_or_else(|| MissingPage {
            defect: defect!(WalSegmentMissing, "the segment is missing"),
            may_be_end: true,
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
        // If the batch fails, try one page, so that a bad sector does not hide the pages near it.
        let read = self.read(segment, offset, wanted).or_else(|_| self.read(segment, offset, 1));
        let may_be_end = segment.file.is_partial;
        match read {
            Ok(0) => {
                let (offset, len) = (Size(offset), Size(self.wal.writer.segment_len));
                Err(MissingPage {
                    defect: defect!(
                        WalSegmentMissing,
                        "the segment ends within its first {offset}, and should have {len}"
                    ),
                    may_be_end,
                })
            }
            Ok(pages) => {
                self.held.end += pages * PAGE;
                Ok(())
            }
            Err(error) => Err(MissingPage { defect: Defect::from_io(&error), may_be_end }),
        }
    }

    /// Reads pages into the buffer, and returns how many. If the file ends within a page, the rest
    /// of that page is filled with zeros, so that its first records can be read.
    fn read(&mut self, segment: &'a WalSegment, offset: u64, pages: u64) -> io::Result<u64> {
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
