//! The options of `check`, and what all the parts of one run share.

use std::collections::HashSet;

use crate::{
    access::shared::check::{CheckCoverage, Outcome, RecentChanges},
    analysis::{columns::ColumnsByRelation, inventory::StraySearch},
    base::types::Oid,
    cluster::{ForkFiles, Input, Selection},
};

pub struct CheckOptions {
    /// Looks only at the files, and at each page's header and checksum.
    pub checksums_only: bool,
    /// Whether the copy was pruned on purpose, so that a missing file is no error.
    pub is_partial: bool,
    /// Whether to take in the files of no relation, and those of the cluster as a whole.
    pub strays: StraySearch,
    /// For what grows with a relation: the bits of a table's rows, and what each index has of them.
    pub memory: u64,
    /// Whether the commonest pages take a quicker check. Only the test of those checks turns it off.
    pub takes_shortcuts: bool,
}

/// What all parts of one check share.
pub struct CheckRun<'a> {
    pub selection: &'a Selection,
    pub options: &'a CheckOptions,
    pub input: &'a Input<'a>,
    pub flux: RecentChanges,
    pub coverage: CheckCoverage,
}

impl CheckRun<'_> {
    /// Reports what the check of a fork found, and counts its blocks.
    pub fn submit(&self, fork: &ForkFiles, outcome: Outcome) {
        self.coverage.add_blocks(fork.readable_blocks(), outcome.skipped);
        fork.relation.journal().report_all(outcome.findings);
    }
}

/// What the catalogs give to every batch.
pub struct CatalogFacts {
    pub columns: ColumnsByRelation,
    /// The databases whose `pg_class` may be newer than the pages that it describes.
    pub changing: HashSet<Oid>,
}
