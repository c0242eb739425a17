//! What `repair` needs from a table's access method, to keep the rows of a damaged page.

use super::space::RowSet;
use crate::{
    base::types::{BlockNumber, OffsetNumber, Tid},
    datum::{Columns, Varlena},
    format::page::{Page, PageBytes},
};

/// A sound page with the rows that another page still had.
pub struct SalvagedPage {
    pub bytes: Box<PageBytes>,
    /// How many live rows it has.
    pub rows: u64,
    /// The line pointers of the old page from which an index entry would have found one of those rows.
    pub live_roots: RowSet,
    /// Those from which it would have found that the row is dead.
    pub dead_roots: RowSet,
    /// The values that were replaced, each as a line pointer and an index into the attributes.
    pub lost_values: Vec<(OffsetNumber, usize)>,
}

/// Says whether a value is lost. It gets the row's line pointer, and an index into the attributes.
pub type LostValueTest<'a> = &'a mut dyn FnMut(OffsetNumber, usize, Varlena) -> bool;

/// One thread's mender of a table's pages.
pub trait PageSalvager {
    /// Keeps the live rows that can be read, without their older versions, so that the table's indexes no longer
    /// match. The page may be in any state. `is_damaged` if its checksum or its header is wrong.
    fn salvage(&mut self, page: &Page, block: BlockNumber, is_damaged: bool) -> SalvagedPage;

    /// Replaces the lost values in the live rows of a sound page, and changes nothing else. `None` if no value is lost.
    fn replace_values(
        &mut self,
        page: &Page,
        block: BlockNumber,
        is_lost: LostValueTest,
    ) -> Option<SalvagedPage>;

    /// The row that an index entry for `root` finds on a sound page, now or once a prepared transaction commits.
    fn row_at<'p>(&mut self, page: &Page<'p>, root: Tid) -> Option<Columns<'p>>;
}
