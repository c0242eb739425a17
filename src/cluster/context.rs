//! What is known around a relation's files, whether they are in a cluster or alone.

use std::sync::{Arc, LazyLock};

use super::{Activity, Undo, transactions::Transactions, wal::OwnWal};
use crate::{
    base::{
        dialect::Dialect,
        finding::{Finding, Journal},
        types::{BlockNumber, Lsn, named},
    },
    format::{
        checksum,
        page::{BLOCK_SIZE, Page},
    },
    source::Source,
};

/// The blocks in a segment file unless `pg_control` says otherwise: 1 GB.
pub const SEGMENT_BLOCKS: u32 = 131_072;

/// More WAL than comes between two checkpoints, or during a backup. An LSN beyond it is garbage.
pub const FARTHEST_AHEAD: u64 = 16 << 40;

pub struct Context {
    pub source: Arc<dyn Source>,
    /// Whether the files came without their data directory.
    pub is_lone: bool,
    /// `None` for a lone file, unless the user named its cluster.
    pub dialect: Option<Dialect>,
    pub activity: Activity,
    /// Whether a server, which may be a standby, is at work in this very directory.
    pub is_in_use: bool,
    /// Whether the pages are the server's own copies in memory. Those are current, and their
    /// checksums are not.
    pub is_buffered: bool,
    pub checksums: Checksums,
    /// Where WAL replay would start.
    pub redo: Option<Lsn>,
    pub segment_blocks: u32,
    /// The transaction slots on each zheap page, where `pg_control` tells.
    pub zheap_slots: Option<usize>,
    pub transactions: Arc<Transactions>,
    pub wal: Arc<OwnWal>,
    pub(super) undo: Option<Arc<LazyUndo>>,
    pub journal: Arc<Journal>,
}

/// Most commands never need undo, and must not speak of what is wrong with it.
pub(super) type LazyUndo = LazyLock<Arc<Undo>, Box<dyn FnOnce() -> Arc<Undo> + Send>>;

impl Context {
    /// `None` except in a zheap cluster.
    pub fn undo(&self) -> Option<&Arc<Undo>> {
        self.undo.as_deref().map(LazyLock::force)
    }

    /// A path for a record: within the data directory, or for a lone file as the user gave it.
    pub fn record_path(&self, path: &str) -> String {
        if self.is_lone { self.source.describe(path) } else { path.into() }
    }

    /// The same as a relation argument, which without a slash would be taken for an OID.
    pub(super) fn file_argument(&self, path: &str) -> String {
        match self.record_path(path) {
            path if path.contains('/') => path,
            name => format!("./{name}"),
        }
    }

    /// Whether a page was written since the last checkpoint began, in a cluster where the pages
    /// that changed with it need not be on disk yet.
    pub fn is_ahead_of_checkpoint(&self, page: &Page) -> bool {
        let ahead = self.redo.and_then(|redo| page.header.pd_lsn.0.checked_sub(redo.0));
        self.activity.is_unsettled() && ahead.is_some_and(|ahead| ahead <= FARTHEST_AHEAD)
    }

    /// Whether the WAL may have changes that the pages lack.
    pub fn is_behind_wal(&self) -> bool {
        self.activity.is_unsettled() && !self.is_buffered
    }

    /// For what is damage in settled files, but only a warning in files that may have been changing.
    pub fn unless_unsettled(&self, finding: Finding) -> Finding {
        if self.activity.is_unsettled() { finding.downgraded() } else { finding }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checksums {
    On,
    Off,
    /// They are on, but the pages come from memory, where one is only set as it is written out.
    Stale,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChecksumVerdict {
    Valid,
    Invalid,
    /// It does not match, but it is not known that it should.
    Unverified,
    /// Checksums are off, or the page is new.
    Absent,
}

named!(ChecksumVerdict { Valid => "valid", Invalid => "invalid", Unverified => "unverified", Absent => "absent" });

impl Checksums {
    /// How many blocks of a file may show that it has checksums.
    const SAMPLE_BLOCKS: u64 = 16;

    /// One match proves them on. None proves nothing: the file may have been renamed.
    pub(super) fn sample(source: &dyn Source, path: &str, first_block: BlockNumber) -> Self {
        let start =
            source.read_up_to(path, Self::SAMPLE_BLOCKS * BLOCK_SIZE as u64).unwrap_or_default();
        let mut pages = start.as_chunks().0.iter().zip(first_block..=BlockNumber::MAX);
        let matches = pages
            .any(|(page, block)| Self::On.judge(&Page::new(page), block) == ChecksumVerdict::Valid);
        if matches { Self::On } else { Self::Unknown }
    }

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

    /// For showing a page. A stale checksum is no fault, but nor is it absent.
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
