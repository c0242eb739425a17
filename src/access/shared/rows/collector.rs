//! Where an access method hands in the row versions that it finds on a page.

use super::version::{Version, Wanted};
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
    RowReadCounts {
        rows: u64,
        /// Of those.
        carved_rows: u64,
        rows_from_wal: u64,
        /// Versions, printed or not, whose transactions' outcomes the files do not tell.
        unknown_versions: u64,
        /// Line pointers of rows that were deleted or updated, and of which nothing whole was found.
        pruned_versions: u64,
        /// Committed deletes in the WAL whose rows were found nowhere.
        unrecovered_deletes: u64,
        /// Updates that a snapshot does not see, by the versions that they wrote and that they replaced.
        #[serde(skip)]
        later_versions: u64,
        #[serde(skip)]
        earlier_versions: u64,
        /// Line pointers that pruning has left without a tuple.
        #[serde(skip)]
        emptied_pointers: u64,
        /// Frozen versions of which it is unknown whether they are older than the snapshot.
        #[serde(skip)]
        undated_versions: u64,
        /// Pages that were damaged or could not be read.
        #[serde(skip)]
        unsound_pages: u64,
        /// Through pageinspect, the pages that were changed after the command began.
        #[serde(skip)]
        changed_pages: u64,
    }
}

/// The deleted rows that a page has given so far: the line pointer and the deleter of each.
pub type Deletions = Vec<(OffsetNumber, Option<Xid>)>;

/// One thread's reader of the row versions on a table's pages.
pub trait RowReader {
    /// Offers each version on the page `out.block`. Returns how many rows pruning has removed and
    /// that were not found again.
    fn read_page(&mut self, page: &Page, deletions: &mut Deletions, out: &mut RowCollector) -> u64;
}

/// Takes the versions that are wanted, and prints them.
pub trait RowOutput {
    /// Prints one row of `block`, and reports to `faults` the values that cannot be read.
    fn write(&mut self, version: &Version, columns: &Columns, block: BlockNumber, faults: &Faults);

    /// The counts that go with the rows being printed.
    fn counts(&mut self) -> &mut RowReadCounts;
}

/// Chooses among the versions of one page, and passes the wanted ones on.
pub struct RowCollector<'a, 'f> {
    pub wanted: &'a Wanted,
    /// Whether to search free space for tuples that no line pointer names.
    pub carves: bool,
    pub block: BlockNumber,
    pub statuses: &'a mut StatusReader<'f>,
    pub faults: &'a mut Faults<'f>,
    pub output: &'a mut dyn RowOutput,
}

impl RowCollector<'_, '_> {
    /// What is counted beside the rows.
    pub fn counts(&mut self) -> &mut RowReadCounts {
        self.output.counts()
    }

    /// Prints the version if it is wanted. Only then is `columns` called.
    #[inline(always)]
    pub fn offer<'t>(
        &mut self,
        version: Version,
        columns: impl FnOnce() -> Result<Columns<'t>, Defect>,
    ) {
        if version.state == RowState::Unknown {
            self.counts().unknown_versions += 1;
        }
        if self.wanted.takes(&version, self.statuses) {
            match columns() {
                Ok(columns) => self.output.write(&version, &columns, self.block, self.faults),
                Err(defect) => {
                    self.faults.report(self.block, version.ctid.map(|ctid| ctid.lp), defect)
                }
            }
        }
    }
}
