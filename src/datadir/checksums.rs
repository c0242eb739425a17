//! Whether a cluster's pages have checksums, and whether one page's checksum is right.

use super::layout::numbered;
use crate::{
    base::{
        finding::{Defect, defect},
        types::{BlockNumber, named},
    },
    format::{
        checksum,
        page::{BLOCK_SIZE, Page},
    },
    source::Source,
};

/// Whether a cluster's pages have data checksums that can be verified.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checksums {
    On,
    Off,
    /// Checksums are on, but the pages come from shared buffers. The server sets a page's checksum
    /// only when it writes the page out.
    Stale,
    /// There is no valid `pg_control`, and no sampled page had a matching checksum.
    Unknown,
}

/// The result of verifying one page's checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChecksumVerdict {
    Valid,
    Invalid,
    /// The checksum does not match, but it is not known that it should.
    Unverified,
    /// Checksums are off, or the page is new.
    Absent,
}

named!(ChecksumVerdict { Valid => "valid", Invalid => "invalid", Unverified => "unverified", Absent => "absent" });

impl Checksums {
    /// How many blocks at the start of a file `sample` reads.
    const SAMPLE_BLOCKS: u64 = 16;

    /// Guesses from a file's first pages. One match proves that checksums are on. No match proves
    /// nothing, because the file may have been renamed, which changes its block numbers.
    pub fn sample(source: &dyn Source, path: &str, first_block: BlockNumber) -> Self {
        let start =
            source.read_up_to(path, Self::SAMPLE_BLOCKS * BLOCK_SIZE as u64).unwrap_or_default();
        let mut pages = start.as_chunks().0.iter().zip(first_block..=BlockNumber::MAX);
        let matches = pages
            .any(|(page, block)| Self::On.judge(&Page::new(page), block) == ChecksumVerdict::Valid);
        if matches { Self::On } else { Self::Unknown }
    }

    /// Guesses from `pg_database`, or else from a database's `pg_attribute`.
    pub(super) fn sample_catalogs(source: &dyn Source) -> Self {
        let others =
            numbered(source, "base").into_iter().take(4).map(|oid| format!("base/{oid}/1249"));
        let mut paths = ["global/1262".into()].into_iter().chain(others);
        if paths.any(|path| Self::sample(source, &path, 0) == Self::On) {
            Self::On
        } else {
            Self::Unknown
        }
    }

    /// Verifies a page's checksum. `block` is its number in the fork, which the checksum covers.
    #[inline]
    pub fn judge(self, page: &Page, block: BlockNumber) -> ChecksumVerdict {
        let stored = page.header.pd_checksum;
        match self {
            // Turning checksums off leaves the old ones in the pages.
            Self::Off | Self::Stale => ChecksumVerdict::Absent,
            Self::Unknown if stored == 0 => ChecksumVerdict::Absent,
            _ if page.is_new() => ChecksumVerdict::Absent,
            _ if checksum::compute(page.bytes, block) == stored => ChecksumVerdict::Valid,
            Self::On => ChecksumVerdict::Invalid,
            Self::Unknown => ChecksumVerdict::Unverified,
        }
    }

    /// Like [`Self::judge`], for showing a page. A stale checksum is valid or unverified, not
    /// absent.
    pub fn describe(self, page: &Page, block: BlockNumber) -> ChecksumVerdict {
        if self != Self::Stale {
            return self.judge(page, block);
        }
        match Self::On.judge(page, block) {
            ChecksumVerdict::Invalid => ChecksumVerdict::Unverified,
            verdict => verdict,
        }
    }
}

/// The defect of a page whose checksum is wrong.
pub fn checksum_mismatch(page: &Page, block: BlockNumber) -> Defect {
    // As the server's log prints them.
    let (stored, computed) = (
        page.header.pd_checksum.cast_unsigned(),
        checksum::compute(page.bytes, block).cast_unsigned(),
    );
    defect!(
        ChecksumMismatch,
        "the stored checksum is {stored}, but the calculated checksum is {computed}"
    )
}
