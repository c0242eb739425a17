//! The interface between an access method, which finds the row versions on a page, and the `rows`
//! command, which prints them.

use super::{
    VersionOrigin,
    version::{RowVersion, WantedVersions},
};
use crate::{
    base::{
        finding::Defect,
        types::{BlockNumber, OffsetNumber, Xid, counters},
    },
    cluster::{Faults, RowState, StatusReader},
    datum::Columns,
    format::page::Page,
};

counters! {
    /// What was counted while a table's rows were read.
    RowReadCounts {
        /// The rows that were written to the output.
        rows: u64,
        /// How many of the written rows were found by carving.
        carved_rows: u64,
        /// How many of the written rows were rebuilt from the WAL.
        rows_from_wal: u64,
        /// Rows with a value that could not be read. They count in `rows` unless `--on-damage skip` leaves them out.
        damaged_rows: u64,
        /// Row versions, printed or not, for which the files do not show whether their transaction
        /// committed.
        unknown_versions: u64,
        /// Deleted or updated row versions that pruning has removed, and that were not recovered.
        pruned_versions: u64,
        /// Committed deletes in the WAL whose rows could not be recovered.
        unrecovered_deletes: u64,
        /// Versions that were written by updates that the snapshot does not see.
        #[serde(skip)]
        new_versions_since_snapshot: u64,
        /// Versions that were replaced by updates that the snapshot does not see.
        #[serde(skip)]
        old_versions_since_snapshot: u64,
        /// Line pointers that pruning has left without a tuple.
        #[serde(skip)]
        pointers_without_tuple: u64,
        /// Frozen versions that may be older or newer than the snapshot.
        #[serde(skip)]
        undated_versions: u64,
        /// Pages that were damaged or could not be read.
        #[serde(skip)]
        damaged_pages: u64,
        /// Pages that the server changed after the command began. Counted only when the pages are
        /// read through pageinspect.
        #[serde(skip)]
        changed_pages: u64,
    }
}

impl RowReadCounts {
    /// Counts a row that was printed.
    #[inline]
    pub fn add_row(&mut self, origin: VersionOrigin) {
        self.rows += 1;
        match origin {
            VersionOrigin::Carved => self.carved_rows += 1,
            VersionOrigin::Wal => self.rows_from_wal += 1,
            _ => {}
        }
    }
}

impl RowReadCounts {
    /// How many updates since the snapshot have a new version in the table, but no old version.
    /// The snapshot may have seen each of those old versions.
    pub fn old_versions_lost(&self) -> u64 {
        self.new_versions_since_snapshot.saturating_sub(self.old_versions_since_snapshot)
    }
}

/// The deleted rows that have been found on one page: the line pointer and the xmax of each.
pub type DeletedOnPage = Vec<(OffsetNumber, Option<Xid>)>;

/// One thread's reader of the row versions on a table's pages.
pub trait RowReader {
    /// Offers each row version on `page` to `out`, and adds the deleted ones to `deletions`.
    /// Returns the number of versions that pruning has removed and that were not recovered.
    fn read_page(
        &mut self,
        page: &Page,
        deletions: &mut DeletedOnPage,
        out: &mut RowCollector,
    ) -> u64;
}

/// Prints the row versions that a [`RowCollector`] has chosen.
pub trait RowOutput {
    /// Prints one row version of `block`, and reports each value that cannot be read. `faults`
    /// supplies the file and the relation for those findings.
    fn write(
        &mut self,
        version: &RowVersion,
        columns: &Columns,
        block: BlockNumber,
        faults: &Faults,
    );

    /// The counters of the batch of rows that is being printed.
    fn counts(&mut self) -> &mut RowReadCounts;
}

/// Receives the row versions of one page, and passes the wanted ones to the output.
pub struct RowCollector<'a, 'f> {
    pub wanted: &'a WantedVersions,
    /// Whether to search free space for tuples that no line pointer points to.
    pub carves: bool,
    pub block: BlockNumber,
    pub statuses: &'a mut StatusReader<'f>,
    pub faults: &'a mut Faults<'f>,
    pub output: &'a mut dyn RowOutput,
}

impl RowCollector<'_, '_> {
    /// The counters of the batch of rows that is being printed.
    pub fn counts(&mut self) -> &mut RowReadCounts {
        self.output.counts()
    }

    /// Prints the version if it is wanted. `columns` is called only for a wanted version.
    #[inline(always)]
    pub fn offer<'t>(
        &mut self,
        version: &RowVersion,
        columns: impl FnOnce() -> Result<Columns<'t>, Defect>,
    ) {
        if version.state == RowState::Unknown {
            self.counts().unknown_versions += 1;
            // It may be from after the moment.
            if self.faults.trust().is_rewound() && !matches!(self.wanted, WantedVersions::All) {
                return;
            }
        }
        if self.wanted.includes(version, self.statuses) {
            match columns() {
                Ok(columns) => self.output.write(version, &columns, self.block, self.faults),
                Err(defect) => {
                    self.faults.report(self.block, version.ctid.map(|ctid| ctid.lp), defect)
                }
            }
        }
    }
}
