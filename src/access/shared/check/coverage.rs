//! What was and was not checked.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
};

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::{
        finding::{Finding, Severity},
        types::named,
    },
    cluster::Relation,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    Files,
    ControlFiles,
    Wal,
    Checksums,
    PageHeaders,
    /// Pages of zeros, and a file's end.
    LostPages,
    Tuples,
    Columns,
    Toast,
    VisibilityMap,
    Undo,
    IndexStructure,
    KeyOrder,
    IndexAgainstTable,
    TableAgainstIndex,
}

named!(Aspect {
    Files => "files",
    ControlFiles => "control_files",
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
});

#[derive(Debug, Serialize, JsonSchema)]
pub struct Omission {
    pub check: Aspect,
    pub reason: &'static str,
    /// The user's own come first. Empty where it holds for the whole cluster.
    pub relations: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CheckSummary {
    pub relations_checked: u64,
    pub blocks_checked: u64,
    /// Unreadable, not on disk yet, or with a mismatch that was excused.
    pub blocks_skipped: u64,
    pub errors: usize,
    pub warnings: usize,
    /// For at least one relation.
    pub checked: BTreeSet<Aspect>,
    pub not_checked: Vec<Omission>,
}

#[derive(Default)]
struct Totals {
    relations: u64,
    blocks: u64,
    skipped: u64,
    checked: BTreeSet<Aspect>,
    /// Each name comes after whether it is a system relation's.
    omitted: BTreeMap<(Aspect, &'static str), BTreeSet<(bool, String)>>,
}

#[derive(Default)]
pub struct CheckCoverage(Mutex<Totals>);

impl CheckCoverage {
    fn update(&self, change: impl FnOnce(&mut Totals)) {
        change(&mut self.0.lock().expect("no holder panics"));
    }

    pub fn add_relations(&self, count: usize) {
        self.update(|totals| totals.relations += count as u64);
    }

    /// `skipped` are among the `blocks`.
    pub fn add_blocks(&self, blocks: u64, skipped: u64) {
        self.update(|totals| {
            totals.blocks += blocks;
            totals.skipped += skipped;
        });
    }

    pub fn did(&self, aspect: Aspect) {
        self.update(|totals| totals.checked.extend([aspect]));
    }

    pub fn omit(&self, aspect: Aspect, relation: Option<&Relation>, reason: &'static str) {
        let name = relation.map(|relation| (relation.is_system(), relation.label()));
        self.update(|totals| totals.omitted.entry((aspect, reason)).or_default().extend(name));
    }

    /// For a file or a folder that is no relation's.
    pub fn omit_file(&self, path: String, reason: &'static str) {
        self.update(|totals| {
            totals.omitted.entry((Aspect::Files, reason)).or_default().extend([(true, path)])
        });
    }

    /// One or the other, by whether there is an `obstacle`.
    pub fn record(&self, aspect: Aspect, relation: &Relation, obstacle: Option<&'static str>) {
        match obstacle {
            Some(reason) => self.omit(aspect, Some(relation), reason),
            None => self.did(aspect),
        }
    }

    pub fn summary(self, findings: &[Finding]) -> CheckSummary {
        let totals = self.0.into_inner().expect("no holder panics");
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
            errors: count(Severity::Error),
            warnings: count(Severity::Warning),
            checked: totals.checked,
            not_checked: totals.omitted.into_iter().map(omission).collect(),
        }
    }
}
