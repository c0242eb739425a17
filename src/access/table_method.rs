//! What pgstrata needs from a table's access method.

use std::sync::Arc;

use super::{
    shared::{
        check::{CheckedTable, TableCheck},
        forecast::{Forecaster, MovedRows, RebuildRules},
        page_kind::ForkFormat,
        rows::{
            RowEvents, RowReadCounts, RowReader, RowVersion, Schema, ToastTable, TupleLayout,
            VersionOrigin,
        },
        salvage::PageSalvager,
        space::{DeadTuple, Space},
    },
    table_space::SpaceReader,
    view::PageInspector,
};
use crate::{
    base::{
        finding::Defect,
        types::{BlockNumber, OffsetNumber, Snapshot, Tid, Xid},
    },
    cluster::{Column, Engine, Faults, ForkFiles, Relation, StatusReader},
    format::{
        page::{Page, PageBytes},
        wal::record::WalRecord,
    },
    recovery::WalPast,
};

/// Adds the line pointers of a page's tuples that are seen to a list. Returns false if some may be missing.
pub type LockedRowsReader<'a> =
    Box<dyn FnMut(BlockNumber, &Page, &mut Vec<OffsetNumber>) -> bool + 'a>;

/// A table access method: heap or zheap.
pub trait TableMethod: Sync {
    /// Its name in the catalogs.
    fn engine(&self) -> Engine;

    /// How its tuples are laid out.
    fn layout(&self) -> TupleLayout;

    /// Whether old row versions are kept in undo. Reading a page then reads other pages too.
    fn has_undo(&self) -> bool;

    /// Whether the bits of its visibility map can be checked against its pages.
    fn keeps_visibility_map(&self) -> bool;

    /// Makes quick to read whatever reading `forks` will need out of order.
    fn prepare_reading(&self, _forks: &[&ForkFiles]) {}

    /// For `diff`: clears in `copy` what a server changes in `page` without a WAL record.
    fn mask(&self, page: &Page, copy: &mut PageBytes);

    /// For `page`: shows the items of each page.
    fn inspector<'a>(&self, fork: &'a ForkFiles<'a>, format: &ForkFormat) -> PageInspector<'a>;

    /// For `bloat`: accounts for every byte of each page.
    fn space_reader<'a>(&self, fork: &'a ForkFiles<'a>) -> Box<dyn SpaceReader + 'a>;

    /// How VACUUM FULL would form and pack the rows of `table`.
    fn rebuild_rules(&self, table: &Relation) -> RebuildRules;

    /// Gives the tuples of a page to the simulation of VACUUM FULL. `space` and `dead` are what its
    /// space reader said of the page.
    fn forecast_tuples(
        &self,
        forecaster: &mut Forecaster,
        page: &Page,
        space: &Space,
        dead: &[DeadTuple],
    );

    /// Compares the rows that updates moved off `blocks` with their new versions. Each of `columns`
    /// comes with whether an index uses it.
    fn compare_moved_rows(
        &self,
        _fork: &ForkFiles,
        _blocks: &[BlockNumber],
        _columns: &[(&Column, bool)],
    ) -> MovedRows {
        MovedRows::default()
    }

    /// For `check`. What it keeps for each page may take `memory` bytes in all.
    fn check(&self, table: &CheckedTable, memory: u64) -> Box<dyn TableCheck>;

    /// For `repair`: makes sound pages of damaged ones. `None` if the access method cannot.
    fn salvager<'a>(
        &self,
        _table: &'a Relation,
        _schema: Option<&'a Schema>,
    ) -> Option<Box<dyn PageSalvager + 'a>> {
        None
    }

    /// For `rows`: finds the row versions on each page.
    fn row_reader<'a>(
        &self,
        fork: &'a ForkFiles<'a>,
        schema: &'a Schema,
    ) -> Box<dyn RowReader + 'a>;

    /// For an undo of TRUNCATE: finds the tuples that a transaction with an exclusive lock on the table sees.
    fn locked_rows_reader<'a>(&self, fork: &'a ForkFiles<'a>) -> LockedRowsReader<'a>;

    /// A reader of the values in a TOAST table that has this access method.
    fn toast(&self, relation: Arc<Relation>) -> ToastTable;

    /// A note for the user if `--carve` can find nothing.
    fn why_not_carved(&self) -> Option<&'static str> {
        None
    }

    /// Why versions that `snapshot` saw may be gone. `counts` are from reading the whole table.
    fn loss_since(
        &self,
        snapshot: &Snapshot,
        table: &Relation,
        counts: &RowReadCounts,
    ) -> Option<Defect>;

    /// The transaction that wrote a tuple, if the tuple alone tells.
    fn xmin_of(&self, _tuple: &[u8]) -> Option<Xid> {
        None
    }

    /// The state and the transactions of a tuple, if the tuple alone tells.
    fn version_of(
        &self,
        _tuple: &[u8],
        _ctid: Tid,
        _origin: VersionOrigin,
        _statuses: &mut StatusReader,
    ) -> Option<RowVersion> {
        None
    }

    /// Whether `record`, which left the tuple `now`, brought back the row that was `deleted` there.
    fn undoes_delete(&self, _record: &WalRecord, _deleted: Option<&[u8]>, _now: &[u8]) -> bool {
        false
    }

    /// For `history`: all the versions of the row that has one at `ctid`.
    fn history<'a>(&self, fork: &'a ForkFiles<'a>, ctid: Tid, faults: &mut Faults<'a>)
    -> RowEvents;

    /// Adds to the result of [`Self::history`] the versions that only the WAL still has.
    fn extend_history(
        &self,
        history: &mut RowEvents,
        table: &Relation,
        ctid: Tid,
        past: &WalPast,
    ) -> Result<(), Defect>;
}
