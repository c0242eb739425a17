//! An index under check, with all that the check of one of its pages must know.

use super::{
    fingerprints::{RowFingerprints, Sum},
    keys::KeyColumns,
    link_marks::LinkMarks,
    recent_changes::RecentChanges,
    values::StoredValues,
};
use crate::{base::types::Tid, cluster::ForkFiles};

/// How an access method's entries relate to the rows of the table.
#[derive(Clone, Copy)]
pub struct EntryRules {
    /// Whether an entry holds the row's values, in sorted order.
    pub stores_keys: bool,
    /// Whether a row whose key is NULL has an entry.
    pub stores_nulls: bool,
    /// Whether a split leaves its pages linked, so that no entry is missed between pages that agree.
    pub has_linked_splits: bool,
}

/// What the threads that check an index share.
pub struct CheckedIndex<'a> {
    pub fork: &'a ForkFiles<'a>,
    pub flux: &'a RecentChanges,
    pub entries: EntryRules,
    /// `None` if its columns are unknown.
    pub shape: Option<KeyColumns<'a>>,
    pub marks: LinkMarks,
    /// Whether its entries can be compared with its table.
    pub is_comparable: bool,
    /// `None` unless it must have an entry for every row.
    pub ledger: Option<RowFingerprints>,
    /// Whether the commonest pages may take a quicker check that gives the same findings.
    pub takes_shortcuts: bool,
}

impl CheckedIndex<'_> {
    /// Whether it must have an entry for every live row of its table.
    pub fn has_every_row(&self) -> bool {
        self.ledger.is_some()
    }

    /// Adds a row of its table to the entries that it must have. `values` are those of the tuple.
    #[inline(always)]
    pub fn expect(&self, tid: Tid, values: &StoredValues, sum: &mut Sum) {
        match &self.shape {
            _ if self.ledger.is_none() => {}
            Some(shape) if self.entries.stores_keys => sum.add(tid, shape.digest_row(values)),
            Some(shape) if !self.entries.stores_nulls && shape.is_null_in(values) => {}
            _ => sum.add(tid, None),
        }
    }
}
