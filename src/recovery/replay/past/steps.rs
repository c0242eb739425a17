//! Going through the records of one file or one page.

use std::{io, ops::Range};

use super::scan::WalPast;
use crate::{
    base::types::{BlockNumber, Fork, Locator, Lsn},
    format::wal::record::{BlockRef, WalRecord},
    recovery::{
        redo::PageAddress,
        replay::index::{PageEffect, PagedFile, read_ahead},
    },
    wal::RecordFetcher,
};

/// A record's LSN, and one block that it changes.
type RecordAtBlock = (Lsn, BlockNumber);

impl WalPast {
    /// Of the records that change `blocks` of a file's main fork: the last that is not after `at`, with
    /// the one before it and the one after it.
    pub fn records_around(
        &self,
        locator: Locator,
        blocks: Range<BlockNumber>,
        at: RecordAtBlock,
    ) -> io::Result<[Option<RecordAtBlock>; 3]> {
        let [mut previous, mut own, mut next] = [None; 3];
        self.index.visit(PagedFile::Fork(locator, Fork::Main), blocks, &mut |refs| {
            for one in refs.iter().map(|one| Some((one.start, one.block))) {
                if one > Some(at) {
                    next = next.min(one).or(one);
                } else if one != own {
                    (previous, own) = (previous.max(own.min(one)), own.max(one));
                }
            }
        })?;
        Ok([previous, own, next])
    }

    /// Visits the records that change `blocks` of a file's main fork, each with its reference to such
    /// a block. Each block's records come in order. `only_writes` leaves out the records that have no
    /// tuple for the block.
    pub fn each_record_of(
        &self,
        locator: Locator,
        blocks: Range<BlockNumber>,
        only_writes: bool,
        visit: &mut dyn FnMut(&WalRecord, &BlockRef) -> io::Result<()>,
    ) -> io::Result<()> {
        let (mut fetcher, mut outcome) = (RecordFetcher::new(&self.wal), Ok(()));
        self.index.visit(PagedFile::Fork(locator, Fork::Main), blocks, &mut |refs| {
            let mut wanted = (0..refs.len())
                .filter(|&nth| !only_writes || refs[nth].effect() != PageEffect::Edits);
            let mut visit_nth = |nth: usize| {
                let (one, rest) = (refs[nth], &refs[nth..]);
                let record = fetcher.get(one.start, one.len(), || read_ahead(rest))?;
                let address = PageAddress { locator, fork: Fork::Main, block: one.block };
                let own = record.blocks().iter().find(|own| PageAddress::of(own) == address);
                own.map_or(Ok(()), |own| visit(&record, own))
            };
            if outcome.is_ok() {
                outcome = wanted.try_for_each(&mut visit_nth);
            }
        })?;
        outcome
    }
}
