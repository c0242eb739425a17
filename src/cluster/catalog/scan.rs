//! Reading a catalog, which holds dead and aborted versions like any table.

use std::collections::BTreeMap;

use super::rows::Row;
use crate::{
    cluster::{Block, Faults, ForkFiles, PageReader, Relation, RowState, heap_row_state},
    datum::Columns,
    dialect::Dialect,
    finding::Code,
    format::{
        heap::{Infomask, Tuple, TupleHeader},
        page::LpState,
    },
    types::{Fork, Tid},
};

/// How sure it is that a version is the one that a fresh snapshot sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// Its state is unknown, and something has tried to replace it.
    Doubtful,
    /// Its state is unknown, but nothing has replaced it.
    Likely,
    Certain,
}

pub struct Rows<R: Row> {
    pub current: BTreeMap<R::Key, (R, Certainty)>,
    /// False when the file is missing or any part of it is damaged.
    pub is_complete: bool,
}

impl<R: Row> Rows<R> {
    /// The version of each row that a fresh snapshot sees, or where that is unknown the likeliest.
    pub fn read(catalog: &Relation, dialect: Dialect) -> Self {
        Self::read_where(catalog, dialect, |_| true)
    }

    pub fn read_where(
        catalog: &Relation,
        dialect: Dialect,
        is_wanted: impl Fn(&R) -> bool,
    ) -> Self {
        let mut current = BTreeMap::<R::Key, (R, Certainty)>::new();
        let is_current =
            |state| matches!(state, RowState::Live | RowState::Deleting | RowState::Unknown);
        let is_complete = visit_versions(catalog, dialect, is_current, |row: R, state, header| {
            let certainty = match state {
                RowState::Unknown if header.t_infomask.contains(Infomask::HEAP_XMAX_INVALID) => {
                    Certainty::Likely
                }
                RowState::Unknown => Certainty::Doubtful,
                _ => Certainty::Certain,
            };
            if is_wanted(&row)
                && current.get(&row.key()).is_none_or(|(_, earlier)| *earlier <= certainty)
            {
                current.insert(row.key(), (row, certainty));
            }
        });
        Self { current, is_complete }
    }

    pub fn get(&self, key: R::Key) -> Option<&R> {
        self.current.get(&key).map(|(row, _)| row)
    }

    pub fn iter(&self) -> impl Iterator<Item = &R> {
        self.current.values().map(|(row, _)| row)
    }
}

/// Visits the versions whose state is `wanted`, and says whether the whole catalog was sound.
pub fn visit_versions<R: Row>(
    catalog: &Relation,
    dialect: Dialect,
    wanted: impl Fn(RowState) -> bool,
    mut visit: impl FnMut(R, RowState, &TupleHeader),
) -> bool {
    let Some(fork) = ForkFiles::open(catalog, Fork::Main) else {
        return false;
    };
    let mut is_complete =
        fork.is_measured && fork.missing_blocks == 0 && fork.len == fork.readable_len();
    let mut statuses = catalog.context.transactions.reader();
    let mut faults = Faults::new(&fork);
    let mut reader = PageReader::new(&fork, 0..fork.block_count());
    for block in fork.segments.iter().flat_map(|segment| segment.blocks.clone()) {
        let (page, is_sound) = match reader.read(block, &mut faults) {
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
                if wanted(state) {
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
    if catalog.context.is_in_use {
        excuse_truncation(catalog, &mut faults);
    }
    faults.submit();
    is_complete
}

/// VACUUM cuts off a catalog's empty tail at any time.
fn excuse_truncation(catalog: &Relation, faults: &mut Faults) {
    let (shrank, others): (Vec<_>, Vec<_>) = std::mem::take(&mut faults.findings)
        .into_iter()
        .partition(|finding| finding.code == Code::FileShrank);
    faults.findings = others.into_iter().collect();
    if !shrank.is_empty() {
        let note = format!("The server shortened {} while it was being read.", catalog.label());
        catalog.context.journal.note(note);
    }
}
