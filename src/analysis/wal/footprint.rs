//! What a range of WAL did to the pages of one database.

use std::{mem, ops::ControlFlow};

use foldhash::HashSet;

use super::{WalAmount, WalScope, written::FileWrites};
use crate::{
    base::types::{BlockNumber, Fork, Locator, Oid},
    format::wal::record::WalRecord,
    wal::RecordVisitor,
};

/// The WAL that was written for one database, and the pages that it changed.
#[derive(Default)]
pub struct Footprint {
    pub written: FileWrites,
    pub pages: HashSet<(Locator, Fork, BlockNumber)>,
}

struct FootprintVisitor {
    database: Oid,
    footprint: Footprint,
}

impl RecordVisitor for FootprintVisitor {
    type Batch = Footprint;

    fn visit(&mut self, record: &WalRecord) -> ControlFlow<()> {
        let blocks = record.blocks();
        if blocks.first().is_some_and(|block| block.locator.reldatabase == self.database) {
            self.footprint.written.add_record(record, WalAmount::of(record));
            self.footprint.pages.extend(blocks.iter().map(|at| (at.locator, at.fork, at.block)));
        }
        ControlFlow::Continue(())
    }

    fn take(&mut self) -> Footprint {
        mem::take(&mut self.footprint)
    }
}

impl WalScope {
    /// Sums up the chosen range for one database. `None` unless all of the range could be read.
    pub fn footprint(&self, database: Oid) -> Option<Footprint> {
        let (mut whole, visitor) = (Footprint::default(), || FootprintVisitor {
            database,
            footprint: Footprint::default(),
        });
        let coverage = self.wal.fold(self.range, &(), visitor, |later| {
            whole.written += later.written;
            whole.pages.extend(later.pages);
        });
        let is_there = self.wal.extent().start_lsn <= self.range.start_lsn;
        (is_there && coverage.lost_size == 0 && coverage.extent.is_some()).then_some(whole)
    }
}
