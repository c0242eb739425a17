//! The parts of `check` that each access method supplies.

use super::{
    checked_index::{CheckedIndex, EntryRules},
    checked_table::{CheckedTable, IndexTargets},
    indexed_table::Probe,
    inquiry::{Inquiry, Outcome},
    link_marks::LinkMarks,
    rows::RowCheck,
};
use crate::format::page::Page;

/// An access method's check of one table.
pub trait TableCheck: Sync {
    /// The marks of its linked pages, if it has such pages.
    fn marks(&self) -> Option<&LinkMarks> {
        None
    }

    /// One thread's check of its pages.
    fn page_check<'a>(&'a self, table: &'a CheckedTable<'a>) -> Box<dyn TablePageCheck<'a> + 'a>;

    /// Adds the findings that need all the pages to have been seen.
    fn conclude(&self, _table: &CheckedTable, _outcome: &mut Outcome) {}
}

/// One thread's check of a table's pages.
pub trait TablePageCheck<'a> {
    /// Checks a page whose header is sound. `None` if anything is wrong with it.
    fn check(
        &mut self,
        page: &Page,
        rows: &mut RowCheck,
        inquiry: &mut Inquiry<'a>,
    ) -> Option<IndexTargets>;

    /// Checks a page of zeros.
    fn check_new(&mut self, _: &mut Inquiry<'a>) -> IndexTargets {
        IndexTargets::NONE
    }
}

/// An access method's check of one index.
pub trait IndexCheck: Sync {
    /// How its entries relate to the table's rows.
    fn entry_rules(&self) -> EntryRules;

    /// The blocks that the file must have, by its metapage.
    fn min_blocks(&self) -> u64 {
        1
    }

    /// One thread's check of its pages.
    fn page_check<'a>(&'a self, index: &'a CheckedIndex<'a>) -> Box<dyn IndexPageCheck<'a> + 'a>;

    /// After the scan: why a row may rightly have no entry, or two.
    fn why_not_comparable(&self) -> Option<&'static str> {
        None
    }
}

/// One thread's check of an index's pages.
pub trait IndexPageCheck<'a> {
    /// Checks a page whose header is sound, and gives its entries to `probe`.
    fn check(&mut self, page: &Page, probe: Option<&mut Probe<'a>>, inquiry: &mut Inquiry<'a>);

    /// Checks a page of zeros.
    fn check_new(&mut self, _: &mut Inquiry<'a>) {}
}
