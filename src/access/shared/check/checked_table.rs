//! A table under check, with all that the check of one of its pages must know.

use std::{ops::Range, sync::Mutex};

use super::{
    checked_index::CheckedIndex,
    inquiry::Suspect,
    recent_changes::RecentChanges,
    toast::{ChunkIndex, Toasted},
};
use crate::{
    access::shared::space::RowSet,
    base::finding::Code,
    cluster::{Column, ForkFiles, Relation},
};

/// What one page asks of its table's indexes.
#[derive(Clone, Copy)]
pub struct IndexTargets {
    /// Where an entry may point.
    pub targets: RowSet,
    /// Where one must.
    pub required: RowSet,
}

impl IndexTargets {
    pub const NONE: Self = Self { targets: RowSet::NONE, required: RowSet::NONE };
    pub const UNKNOWN: Self = Self { targets: RowSet::ANY, required: RowSet::NONE };
}

/// What the threads that check a table share.
pub struct CheckedTable<'a> {
    pub relation: &'a Relation,
    pub main: &'a ForkFiles<'a>,
    /// `None` if there is no visibility map, or the access method does not keep it.
    pub vm: Option<&'a ForkFiles<'a>>,
    pub flux: &'a RecentChanges,
    /// `None` if `pg_attribute` does not give them.
    pub columns: Option<&'a [Column]>,
    /// Where a tuple without NULLs has its leading columns of fixed length.
    pub fixed_places: Vec<Range<usize>>,
    /// Whether `pg_class` may be newer than the table's pages.
    pub is_catalog_changing: bool,
    pub indexes: &'a [CheckedIndex<'a>],
    pub toasted: Toasted<'a>,
    /// For a TOAST table, the chunks found so far.
    pub chunks: Option<Mutex<ChunkIndex>>,
    /// Whether the commonest pages may take a quicker check that gives the same findings.
    pub takes_shortcuts: bool,
}

impl CheckedTable<'_> {
    /// What the catalogs say of a page may be later than the page.
    pub fn amend<'s>(&self, suspect: Suspect<'s>) -> Suspect<'s> {
        let rests_on_catalogs = matches!(
            suspect.defect.code(),
            Code::XidOutOfRange
                | Code::MultixactOutOfRange
                | Code::RowMalformed
                | Code::ValueInvalid
        );
        suspect.needing_wal(rests_on_catalogs && self.is_catalog_changing)
    }
}
