//! Reading a catalog, which holds dead and aborted versions like any table.

use std::collections::{BTreeMap, BTreeSet};

use super::rows::Row;
use crate::{
    base::{
        dialect::Dialect,
        finding::{Code, Finding, defect},
        types::{Fork, Tid},
    },
    cluster::{
        Block, Effort, Faults, ForkFiles, Gaps, PageReader, Relation, RowState, heap_row_state,
    },
    datum::Columns,
    format::{
        heap::{Infomask, Tuple, TupleHeader},
        page::LpState,
    },
};

/// How sure it is that a version is the one that a fresh snapshot sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// It was updated, and the new version is lost or not on disk yet.
    Superseded,
    /// Its state is unknown, and something has tried to replace it.
    Doubtful,
    /// Its state is unknown, but nothing has replaced it.
    Likely,
    Certain,
}

impl Certainty {
    /// Whether it rests on a transaction whose outcome is unknown.
    pub fn is_undecided(self) -> bool {
        matches!(self, Self::Doubtful | Self::Likely)
    }
}

/// How much of a catalog was read. Only in a whole one does the absence of a row prove anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Completeness {
    /// An error has been reported.
    Damaged,
    /// It has no file. That is an error only for a command that needs it.
    Absent,
    /// It has pages of zeros, and nothing tells whether they had rows.
    Unproven,
    Complete,
}

pub struct CatalogRows<R: Row> {
    pub current: BTreeMap<R::Key, (R, Certainty)>,
    pub completeness: Completeness,
}

impl<R: Row> CatalogRows<R> {
    /// The version of each row that a fresh snapshot sees, or where that is unknown the likeliest.
    pub fn read(catalog: &Relation, dialect: Dialect) -> Self {
        Self::read_where(catalog, dialect, |_| true)
    }

    pub fn read_where(
        catalog: &Relation,
        dialect: Dialect,
        is_wanted: impl Fn(&R) -> bool,
    ) -> Self {
        let is_recent = |header: &TupleHeader| {
            catalog.logs.transactions.may_end_after_checkpoint(header.t_xmax)
        };
        let rows = Self::read_versions(catalog, dialect, &is_wanted, &is_recent);
        match rows.completeness {
            Completeness::Damaged => Self::read_versions(catalog, dialect, &is_wanted, &|_| true),
            _ => rows,
        }
    }

    /// An old version for which `may_substitute` holds is taken if no newer one is found.
    fn read_versions(
        catalog: &Relation,
        dialect: Dialect,
        is_wanted: &dyn Fn(&R) -> bool,
        may_substitute: &dyn Fn(&TupleHeader) -> bool,
    ) -> Self {
        let (mut current, mut deleted) =
            (BTreeMap::<R::Key, (R, Certainty)>::new(), BTreeSet::new());
        let is_candidate = |state, header: &TupleHeader| match state {
            RowState::Live | RowState::Deleting | RowState::Unknown => true,
            RowState::Updated | RowState::Deleted => may_substitute(header),
            RowState::Inserting | RowState::Aborted => false,
        };
        let completeness =
            visit_versions(catalog, dialect, is_candidate, |row: R, state, header| {
                let certainty = match state {
                    _ if !is_wanted(&row) => return,
                    RowState::Deleted => return deleted.extend([row.key()]),
                    RowState::Updated => Certainty::Superseded,
                    RowState::Unknown
                        if header.t_infomask.contains(Infomask::HEAP_XMAX_INVALID) =>
                    {
                        Certainty::Likely
                    }
                    RowState::Unknown => Certainty::Doubtful,
                    _ => Certainty::Certain,
                };
                if current.get(&row.key()).is_none_or(|(_, earlier)| *earlier <= certainty) {
                    current.insert(row.key(), (row, certainty));
                }
            });
        for key in deleted {
            if current.get(&key).is_some_and(|(_, certainty)| *certainty == Certainty::Superseded) {
                current.remove(&key);
            }
        }
        Self { current, completeness }
    }

    pub fn is_complete(&self) -> bool {
        self.completeness == Completeness::Complete
    }

    /// Those whose transactions are known to have committed.
    pub fn certain(&self) -> impl Iterator<Item = &R> {
        self.current
            .values()
            .filter(|(_, certainty)| *certainty == Certainty::Certain)
            .map(|(row, _)| row)
    }

    pub fn get(&self, key: R::Key) -> Option<&R> {
        self.current.get(&key).map(|(row, _)| row)
    }

    pub fn iter(&self) -> impl Iterator<Item = &R> {
        self.current.values().map(|(row, _)| row)
    }
}

/// Visits the versions that are `wanted`, and reports what is damaged or lost.
pub fn visit_versions<R: Row>(
    catalog: &Relation,
    dialect: Dialect,
    wanted: impl Fn(RowState, &TupleHeader) -> bool,
    mut visit: impl FnMut(R, RowState, &TupleHeader),
) -> Completeness {
    let Some(fork) = ForkFiles::open(catalog, Fork::Main) else {
        return Completeness::Absent;
    };
    let mut is_complete =
        fork.is_measured && fork.missing_blocks == 0 && fork.len == fork.readable_len();
    let (mut statuses, mut gaps) = (catalog.statuses(), Gaps::new(catalog));
    let mut faults = Faults::new(&fork);
    let mut reader = PageReader::new(&fork, 0..fork.block_count());
    for block in fork.blocks() {
        let read = reader.read(block, &mut faults);
        gaps.see(block, read);
        let (page, is_sound) = match read {
            Block::Sound(page) => (page, true),
            // One flipped bit must not cost the names of fifty tables.
            Block::Damaged(page) => (page, false),
            Block::New(_) => continue,
            Block::Unreadable => {
                is_complete = false;
                continue;
            }
        };
        is_complete &= is_sound;
        for (lp, pointer) in
            page.line_pointers().filter(|(_, pointer)| pointer.state() == LpState::Normal)
        {
            let outcome = Tuple::at(&page, pointer).and_then(|tuple| {
                let state = heap_row_state(&tuple.header, Tid { block, lp }, &mut statuses);
                if wanted(state, &tuple.header) {
                    let row = R::read(&mut Columns::new(&tuple), dialect);
                    visit(
                        row.map_err(|defect| defect.recoded(Code::CatalogRowDamaged))?,
                        state,
                        &tuple.header,
                    );
                }
                Ok(())
            });
            if let Some(defect) = outcome.err().filter(|_| is_sound) {
                is_complete = false;
                faults.report(block, Some(lp), defect);
            }
        }
    }
    if catalog.trust().is_being_written() {
        note_truncation(catalog, &mut faults);
    }
    faults.submit();
    let missing = gaps.examine(&fork, Effort::Full);
    is_complete &= missing.findings.is_empty();
    let next_step = Code::CatalogRowMissing.next_step();
    catalog.journal().report_all(missing.findings.into_iter().map(|lost| lost.advising(next_step)));
    match (is_complete, missing.doubtful_pages) {
        (false, _) => Completeness::Damaged,
        (true, 0) => Completeness::Complete,
        (true, _) => Completeness::Unproven,
    }
}

/// For a command that needs a catalog which has no file.
pub fn missing_catalog_finding(catalog: &Relation, consequence: &str) -> Option<Finding> {
    let defect = || defect!(FileMissing, "the file is missing, so {consequence}");
    (!catalog.has_fork(Fork::Main)).then(|| catalog.finding(defect()))
}

/// VACUUM cuts off a catalog's empty tail at any time.
fn note_truncation(catalog: &Relation, faults: &mut Faults) {
    let (shrank, others): (Vec<_>, Vec<_>) = std::mem::take(&mut faults.findings)
        .into_iter()
        .partition(|finding| finding.code == Code::FileShrank);
    faults.findings = others.into_iter().collect();
    if !shrank.is_empty() {
        let note = format!("The server shortened {} while it was being read.", catalog.label());
        catalog.journal().note(note);
    }
}
