//! What `check` did and did not check, for its summary.

use super::fork_result::ForkCheckResult;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
};

use serde::Serialize;

use crate::{
    base::{
        finding::{Finding, Severity},
        types::named,
    },
    cluster::Relation,
};

/// One of the things that `check` verifies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    /// No file of a relation is missing, short, or cut inside a block.
    Files,
    /// `pg_control`, `pg_xact` and the other files that a server needs to start.
    ControlFiles,
    /// A backup's files are those of its manifest.
    Manifest,
    /// The WAL from the redo point on.
    Wal,
    Checksums,
    PageHeaders,
    /// No rows were on a page that is now all zeros, or beyond the end of the file.
    LostPages,
    /// Line pointers, tuple headers and update chains.
    Tuples,
    /// Each value lies within its tuple.
    Columns,
    /// Each TOAST pointer of a live row has all its chunks.
    Toast,
    VisibilityMap,
    Undo,
    /// An index's tuples, and the links between its pages.
    IndexStructure,
    KeyOrder,
    /// Each index entry points to a row.
    IndexAgainstTable,
    /// Each live row has exactly one entry in each index.
    TableAgainstIndex,
    /// No two live rows have equal keys in a unique index.
    UniqueKeys,
}

named!(Aspect {
    Files => "files",
    ControlFiles => "control_files",
    Manifest => "manifest",
    Wal => "wal",
    Checksums => "checksums",
    PageHeaders => "page_headers",
    LostPages => "lost_pages",
    Tuples => "tuples",
    Columns => "columns",
    Toast => "toast",
    VisibilityMap => "visibility_map",
    Undo => "undo",
    IndexStructure => "index_structure",
    KeyOrder => "key_order",
    IndexAgainstTable => "index_against_table",
    TableAgainstIndex => "table_against_index",
    UniqueKeys => "unique_keys",
});

/// A check that was not done, with the reason.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Omission {
    pub check: Aspect,
    pub reason: &'static str,
    /// The relations or files that were not checked, with user relations first. Empty if the reason
    /// applies to the whole cluster.
    pub relations: Vec<String>,
}

/// How much `check` covered, and how many findings it has.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CheckSummary {
    pub relations_checked: u64,
    pub blocks_checked: u64,
    /// Blocks that could not be read, whose current contents may be only in a server's memory, or
    /// that had a mismatch which a change since the last checkpoint may explain.
    pub blocks_skipped: u64,
    /// How many of the skipped blocks could not be read.
    #[serde(skip)]
    pub blocks_unreadable: u64,
    /// How many of the skipped blocks belong to relations whose files may be out of date.
    #[serde(skip)]
    pub blocks_stale: u64,
    pub errors: usize,
    pub warnings: usize,
    /// The checks that were done for at least one relation.
    pub checked: BTreeSet<Aspect>,
    pub not_checked: Vec<Omission>,
}

#[derive(Default)]
struct CoverageTotals {
    relations: u64,
    blocks: u64,
    skipped: u64,
    unreadable: u64,
    stale: u64,
    checked: BTreeSet<Aspect>,
    /// By aspect and reason. Each name has a flag that is true for a system relation, so that user
    /// relations sort first.
    omitted: BTreeMap<(Aspect, &'static str), BTreeSet<(bool, String)>>,
}

/// Collects, from all threads, what was checked and what was not.
#[derive(Default)]
pub struct CheckCoverage(Mutex<CoverageTotals>);

impl CheckCoverage {
    fn update(&self, change: impl FnOnce(&mut CoverageTotals)) {
        change(&mut self.0.lock().expect("no thread panics while it holds the lock"));
    }

    /// Counts relations whose files are read.
    pub fn add_relations(&self, count: usize) {
        self.update(|totals| totals.relations += count as u64);
    }

    /// Counts the `blocks` of one fork, which include those that `result` has as skipped.
    pub fn add_blocks(&self, blocks: u64, result: &ForkCheckResult) {
        self.update(|totals| {
            totals.blocks += blocks;
            totals.skipped += result.skipped;
            totals.unreadable += result.unreadable;
        });
    }

    /// Counts as skipped the blocks of a temporary or unlogged relation whose files may be out of
    /// date.
    pub fn add_stale_blocks(&self, blocks: u64) {
        self.update(|totals| {
            totals.blocks += blocks;
            totals.skipped += blocks;
            totals.stale += blocks;
        });
    }

    /// Records that `aspect` was checked for at least one relation.
    pub fn mark_checked(&self, aspect: Aspect) {
        self.update(|totals| totals.checked.extend([aspect]));
    }

    /// Records that `aspect` was not checked for `relation`, or with `None` for the whole cluster.
    pub fn omit(&self, aspect: Aspect, relation: Option<&Relation>, reason: &'static str) {
        let name = relation.map(|relation| (relation.is_system(), relation.label()));
        self.update(|totals| totals.omitted.entry((aspect, reason)).or_default().extend(name));
    }

    /// Records that a file or folder which belongs to no relation was not checked.
    pub fn omit_file(&self, path: String, reason: &'static str) {
        self.update(|totals| {
            totals.omitted.entry((Aspect::Files, reason)).or_default().extend([(true, path)])
        });
    }

    /// Records `aspect` as omitted for `relation` if there is a reason `why_not`, and otherwise as
    /// checked.
    pub fn record(&self, aspect: Aspect, relation: &Relation, why_not: Option<&'static str>) {
        match why_not {
            Some(reason) => self.omit(aspect, Some(relation), reason),
            None => self.mark_checked(aspect),
        }
    }

    /// Ends the collection. `findings` are all those of the run.
    pub fn summary(self, findings: &[Finding]) -> CheckSummary {
        let totals = self.0.into_inner().expect("no thread panics while it holds the lock");
        let count =
            |severity| findings.iter().filter(|finding| finding.severity == severity).count();
        let omission = |((check, reason), names): (_, BTreeSet<(bool, String)>)| Omission {
            check,
            reason,
            relations: names.into_iter().map(|(_, name)| name).collect(),
        };
        CheckSummary {
            relations_checked: totals.relations,
            blocks_checked: totals.blocks.saturating_sub(totals.skipped),
            blocks_skipped: totals.skipped,
            blocks_unreadable: totals.unreadable,
            blocks_stale: totals.stale,
            errors: count(Severity::Error),
            warnings: count(Severity::Warning),
            checked: totals.checked,
            not_checked: totals.omitted.into_iter().map(omission).collect(),
        }
    }
}
