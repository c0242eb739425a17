//! What every reader of a replayed file does with its pages.

use std::io;

use super::transactions::ReplayedTransactions;
use crate::{
    base::types::BlockNumber,
    datadir::{ChecksumVerdict, Checksums, Trust},
    format::{
        heap::Infomask,
        page::{
            BLOCK_SIZE, Page, PageBytes,
            edit::{PageEditor, set_checksum},
        },
    },
    recovery::redo::edit_header,
    source::ReadAt,
};

/// How often a read is repeated while the server keeps changing what it returns.
const MAX_REREADS: usize = 8;

/// A file that can be read only in whole pages.
pub trait ReadPages: Send + Sync {
    /// Reads the pages from `offset` on. Returns how many bytes of them the file has.
    fn read_pages(&self, pages: &mut [PageBytes], offset: u64) -> io::Result<usize>;
}

/// Lets any bytes of such a file be read.
pub struct WholePages<F>(pub F);

impl<F: ReadPages> ReadAt for WholePages<F> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let skipped = (offset % BLOCK_SIZE as u64) as usize;
        if skipped == 0 && buffer.len().is_multiple_of(BLOCK_SIZE) {
            return self.0.read_pages(buffer.as_chunks_mut().0, offset);
        }
        let mut pages = vec![[0; BLOCK_SIZE]; (skipped + buffer.len()).div_ceil(BLOCK_SIZE)];
        let len = self.0.read_pages(&mut pages, offset - skipped as u64)?;
        let len = len.saturating_sub(skipped).min(buffer.len());
        buffer[..len].copy_from_slice(&pages.as_flattened()[skipped..][..len]);
        Ok(len)
    }
}

/// Reads from a file on disk. Without checksums, only a second read shows that a running server was
/// writing a page meanwhile.
pub fn read_settled(
    file: &dyn ReadAt,
    buffer: &mut [u8],
    offset: u64,
    trust: Trust,
) -> io::Result<usize> {
    let mut read = file.read_at(buffer, offset)?;
    if trust.is_being_written() && trust.checksums() != Checksums::On {
        let mut again = vec![0; buffer.len()];
        for _ in 0..MAX_REREADS {
            let read_again = file.read_at(&mut again, offset)?;
            if again[..read_again] == buffer[..read] {
                break;
            }
            read = read_again;
            buffer.copy_from_slice(&again);
        }
    }
    Ok(read)
}

/// Whether a page from disk has an invalid header or checksum.
pub fn is_damaged(bytes: &PageBytes, block: BlockNumber, trust: Trust) -> bool {
    let page = Page::new(bytes);
    !page.is_new()
        && (page.header.verify(BLOCK_SIZE).is_err()
            || trust.checksums().judge(&page, block) == ChecksumVerdict::Invalid)
}

/// Gives a changed page the checksum that the server would write.
pub fn seal(page: &mut PageBytes, block: BlockNumber, trust: Trust) {
    if trust.checksums() != Checksums::Off {
        set_checksum(page, block);
    }
}

/// Clears the hint bits about transactions that may not have ended yet, so that `pg_xact` decides.
pub fn forget_later_hints(page: &mut PageBytes, transactions: &ReplayedTransactions) {
    let (oldest_open, next_multi) = (transactions.oldest_open(), transactions.moment.next_multi.0);
    let Ok(mut page) = PageEditor::open(page) else { return };
    for lp in 1..=page.count() {
        if page.pointer(lp).is_ok_and(|pointer| pointer.lp_len() == 0) {
            continue;
        }
        // The page's reader reports an item that is not a tuple.
        let _ = edit_header(&mut page, lp, |header| {
            if !header.is_frozen() && !header.t_xmin.precedes(oldest_open) {
                header.t_infomask -= Infomask::HEAP_XMIN_COMMITTED | Infomask::HEAP_XMIN_INVALID;
            }
            if header.t_infomask.contains(Infomask::HEAP_XMAX_IS_MULTI) {
                // A tuple gets a new multixact only if nobody has committed its deletion.
                if header.t_xmax.0.wrapping_sub(next_multi).cast_signed() >= 0 {
                    header.t_infomask |= Infomask::HEAP_XMAX_INVALID;
                }
            } else if !header.t_xmax.precedes(oldest_open) {
                header.t_infomask -= Infomask::HEAP_XMAX_COMMITTED;
            }
        });
    }
}
