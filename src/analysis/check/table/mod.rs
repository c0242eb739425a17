//! The one pass over a table, which also notes what its indexes and its TOAST table must have.

mod chains;
mod heap;
mod plain;
mod rows;
mod toast;
mod tpd;
mod xids;
mod zheap;

use std::{ops::Range, sync::Mutex};

pub use toast::{Chunks, Toasted};

use self::{heap::HeapCheck, rows::RowCheck, toast::ChunkIndex, zheap::ZheapCheck};
use super::{
    Aspect, Run,
    flux::Flux,
    index::{Counterpart, IndexScan},
    inquiry::{Inquiry, Outcome, Suspect},
    links::Marks,
    passes::Catalogs,
};
use crate::{
    analysis::{
        index::{LiveRows, Store},
        plan::Job,
        scan::Fold,
    },
    base::{
        finding::{Code, defect},
        types::{BlockNumber, Count, Tid},
    },
    cluster::{Block, Column, Effort, Engine, Faults, ForkFiles, Gaps, Kind, PageReader},
    datum::Columns,
    format::page::Page,
    table::RowSet,
};

/// What one page asks of its table's indexes.
#[derive(Clone, Copy)]
struct Roots {
    /// Where an entry may point.
    targets: RowSet,
    /// Where one must.
    required: RowSet,
}

impl Roots {
    const NONE: Self = Self { targets: RowSet::NONE, required: RowSet::NONE };
    const UNKNOWN: Self = Self { targets: RowSet::ANY, required: RowSet::NONE };
}

/// One thread's check of one engine's pages.
trait PageCheck<'a> {
    /// `None` if anything is wrong with the page.
    fn check(
        &mut self,
        page: &Page,
        rows: &mut RowCheck,
        inquiry: &mut Inquiry<'a>,
    ) -> Option<Roots>;
}

#[derive(Default)]
pub struct Tally {
    outcome: Outcome,
    pub targets: LiveRows,
    pub required: LiveRows,
    pub gaps: Gaps,
    /// No truncation since the redo point has reached below it.
    pub last_old_block: Option<BlockNumber>,
    /// Values that lie in the damaged part of its TOAST table, and the row of the first.
    lost_values: (u64, Option<Tid>),
}

pub struct TableScan<'a> {
    pub job: &'a Job<'a>,
    pub main: &'a ForkFiles<'a>,
    engine: Engine,
    flux: &'a Flux,
    columns: Option<&'a [Column]>,
    fixed_places: Vec<Range<usize>>,
    is_catalog_changing: bool,
    indexes: &'a [IndexScan<'a>],
    toasted: Toasted<'a>,
    store: &'a Store,
    /// For a TOAST table.
    chunks: Option<Mutex<ChunkIndex>>,
    /// For zheap's list of TPD pages.
    marks: Option<Marks>,
}

impl<'a> TableScan<'a> {
    pub(super) fn new(
        run: &'a Run<'a>,
        job: &'a Job<'a>,
        indexes: &'a [IndexScan<'a>],
        toasted: Toasted<'a>,
        store: &'a Store,
        catalogs: &'a Catalogs,
    ) -> Self {
        let ((main, engine), relation) =
            (job.readable().expect("only such are chosen"), job.relation);
        let columns = catalogs.columns.of(relation);
        let unknown = columns.is_none().then_some("pg_attribute does not give its columns");
        run.coverage.record(Aspect::Columns, relation, unknown);
        if let Toasted::In(_, chunks) = toasted {
            let unread = chunks.is_none().then_some("its TOAST table was not read");
            run.coverage.record(Aspect::Toast, relation, unknown.or(unread));
        }
        if job.vm.is_some() && engine == Engine::Heap {
            run.coverage.did(Aspect::VisibilityMap);
        }
        if let Some(undo) = (engine == Engine::Zheap).then(|| relation.logs.undo()) {
            run.coverage.record(
                Aspect::Undo,
                relation,
                undo.is_none().then_some("it came without its cluster"),
            );
        }
        let codes = (Code::TpdListBroken, Code::PageLost);
        Self {
            job,
            main,
            engine,
            flux: &run.flux,
            columns,
            fixed_places: Columns::fixed_places(
                columns.into_iter().flatten().map(|column| column.storage),
            ),
            is_catalog_changing: relation
                .database_oid
                .map_or(!catalogs.changing.is_empty(), |oid| catalogs.changing.contains(&oid)),
            indexes,
            toasted,
            store,
            chunks: (relation.kind == Some(Kind::Toast)).then(Mutex::default),
            marks: (engine == Engine::Zheap).then(|| Marks::new(main, run.options.memory, codes)),
        }
    }

    /// What the catalogs say of a page may be later than the page.
    fn amend<'s>(&self, suspect: Suspect<'s>) -> Suspect<'s> {
        let rests_on_catalogs = matches!(
            suspect.defect.code(),
            Code::XidOutOfRange
                | Code::MultixactOutOfRange
                | Code::RowMalformed
                | Code::ValueInvalid
        );
        suspect.needing_wal(rests_on_catalogs && self.is_catalog_changing)
    }

    /// Reports all that was found, once the indexes have shown which pages are lost. Gives a TOAST
    /// table's chunks.
    pub(super) fn conclude(
        &self,
        run: &Run,
        tally: Tally,
        counterpart: &Counterpart,
    ) -> Option<Chunks> {
        let (mut outcome, relation) = (tally.outcome, self.job.relation);
        if let Some(marks) = &self.marks {
            if self.main.len == 0 {
                let mut inquiry = Inquiry::new(self.main, self.flux, None);
                let defect = defect!(PageLost, "the file is empty, and must have a metapage");
                inquiry.raise(Suspect::new(0, defect).needing_wal(true));
                outcome.merge(inquiry.finish());
            }
            marks.conclude(self.main, self.flux, &mut outcome);
        }
        let vm = self.job.vm.as_ref().filter(|_| self.engine == Engine::Heap);
        outcome.merge(counterpart.lost_pages(vm, self.flux));
        let is_witnessed = self.indexes.iter().any(IndexScan::has_every_row);
        // Other kinds of index, the free space map, links and the WAL can also show a loss.
        if !is_witnessed && outcome.findings.is_empty() {
            outcome.findings.extend(tally.gaps.examine(self.main, Effort::Full).findings);
        }
        let is_doubtful = !is_witnessed
            && relation.kind != Some(Kind::Sequence)
            && counterpart.may_have_lost_pages();
        if is_doubtful || is_witnessed {
            let reason =
                "it has pages of zeros or fewer than relpages, and no whole index to tell why";
            run.coverage.record(Aspect::LostPages, relation, is_doubtful.then_some(reason));
        }
        if let (count, Some(first)) = tally.lost_values {
            relation.journal().note(format!(
                "The damage to the TOAST table of {} costs {}, the first in row {first}. `pgstrata rows` names each.",
                relation.label(),
                Count(count, "value")
            ));
        }
        let chunks = self.chunks.as_ref().and_then(|index| {
            let index = std::mem::take(&mut *index.lock().expect("no holder panics"));
            index.finish(self.main, &outcome)
        });
        run.submit(self.main, outcome);
        chunks
    }
}

impl Fold for TableScan<'_> {
    type State = Tally;

    fn fork(&self) -> &ForkFiles<'_> {
        self.main
    }

    fn fold(&self, blocks: Range<BlockNumber>, _: &mut Faults) -> Tally {
        let mut pages = PageReader::new(self.main, blocks.clone());
        let mut inquiry = Inquiry::new(self.main, self.flux, self.marks.as_ref());
        let mut engine: Box<dyn PageCheck> = match &self.marks {
            Some(marks) => Box::new(ZheapCheck::new(self, marks)),
            None => Box::new(HeapCheck::new(self)),
        };
        let (mut rows, mut tally) =
            (RowCheck::new(self), Tally { gaps: Gaps::new(self.job.relation), ..Tally::default() });
        let (mut targets, mut required) = (Vec::new(), Vec::new());
        for block in blocks.clone() {
            let read = inquiry.open(&mut pages, block);
            tally.gaps.see(block, read);
            let roots = match read {
                Block::Sound(page) => {
                    let roots =
                        engine.check(&page, &mut rows, &mut inquiry).filter(|_| !inquiry.is_recent);
                    rows.end_page(block, roots.is_some());
                    tally.last_old_block =
                        (!inquiry.is_recent).then_some(block).or(tally.last_old_block);
                    roots.unwrap_or(Roots::UNKNOWN)
                }
                Block::New(_) if block == 0 && self.engine == Engine::Zheap => {
                    inquiry.suspect(defect!(PageLost, "the metapage is all zeros"));
                    Roots::UNKNOWN
                }
                Block::New(_) => Roots::NONE,
                Block::Damaged(_) | Block::Unreadable => Roots::UNKNOWN,
            };
            if !self.indexes.is_empty() {
                targets.push(roots.targets);
                required.push(roots.required);
            }
        }
        if !self.indexes.is_empty() {
            tally.targets = LiveRows::of_run(blocks.clone(), &targets, self.store);
            tally.required = LiveRows::of_run(blocks, &required, self.store);
        }
        Tally { outcome: inquiry.finish(), lost_values: rows.finish(), ..tally }
    }

    fn merge(earlier: &mut Tally, later: Tally) {
        earlier.outcome.merge(later.outcome);
        earlier.targets.append(later.targets);
        earlier.required.append(later.required);
        earlier.gaps.append(later.gaps);
        earlier.last_old_block = later.last_old_block.or(earlier.last_old_block);
        let ((count, first), (more, later_first)) = (earlier.lost_values, later.lost_values);
        earlier.lost_values = (count + more, first.or(later_first));
    }
}
