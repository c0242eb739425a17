//! The one pass over a table, which also notes what its indexes and its TOAST table must have.

use std::{ops::Range, sync::Mutex};

use super::run::{CatalogFacts, CheckRun};
use crate::{
    access::shared::{
        check::{
            Aspect, CheckedIndex, CheckedTable, Chunks, IndexTargets, IndexedRows, IndexedTable,
            Inquiry, Outcome, RowCheck, TableCheck, Toasted,
        },
        space::{LiveRows, Store},
    },
    analysis::{plan::Job, scan::Fold},
    base::types::{BlockNumber, Count, Tid},
    cluster::{Block, Faults, ForkFiles, Gaps, Kind, PageReader, SearchEffort},
    datum::Columns,
};

#[derive(Default)]
pub struct TableCheckResult {
    outcome: Outcome,
    pub rows: IndexedRows,
    pub gaps: Gaps,

    /// Values that lie in the damaged part of its TOAST table, and the row of the first.
    lost_values: (u64, Option<Tid>),
}

/// The scan of one table.
pub struct TableCheckScan<'a> {
    pub job: &'a Job<'a>,
    pub table: CheckedTable<'a>,
    check: Box<dyn TableCheck>,
    store: &'a Store,
}

impl<'a> TableCheckScan<'a> {
    pub(super) fn new(
        run: &'a CheckRun<'a>,
        job: &'a Job<'a>,
        indexes: &'a [CheckedIndex<'a>],
        toasted: Toasted<'a>,
        store: &'a Store,
        catalogs: &'a CatalogFacts,
    ) -> Self {
        let ((main, method), relation) = (job.table().expect("only such are chosen"), job.relation);
        let columns = catalogs.columns.of(relation);
        let unknown = columns.is_none().then_some("pg_attribute does not give its columns");
        run.coverage.record(Aspect::Columns, relation, unknown);
        if let Toasted::In(_, chunks) = toasted {
            let unread = chunks.is_none().then_some("its TOAST table was not read");
            run.coverage.record(Aspect::Toast, relation, unknown.or(unread));
        }
        let vm = job.vm.as_ref().filter(|_| method.keeps_visibility_map());
        if vm.is_some() {
            run.coverage.did(Aspect::VisibilityMap);
        }
        if method.has_undo() {
            let obstacle = relation.logs.undo().is_none().then_some("it came without its cluster");
            run.coverage.record(Aspect::Undo, relation, obstacle);
        }
        let table = CheckedTable {
            relation,
            main,
            vm,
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
            chunks: (relation.kind == Some(Kind::Toast)).then(Mutex::default),
            takes_shortcuts: run.options.takes_shortcuts,
        };
        Self { job, check: method.check(&table, run.options.memory), table, store }
    }

    /// Reports all that was found, once the indexes have shown which pages are lost. Gives a TOAST
    /// table's chunks.
    pub(super) fn conclude(
        &self,
        run: &CheckRun,
        tally: TableCheckResult,
        counterpart: &IndexedTable,
    ) -> Option<Chunks> {
        let (mut outcome, relation) = (tally.outcome, self.job.relation);
        self.check.conclude(&self.table, &mut outcome);
        outcome.merge(counterpart.lost_pages(self.table.vm, self.table.flux));
        let is_witnessed = self.table.indexes.iter().any(CheckedIndex::has_every_row);
        // Other kinds of index, the free space map, links and the WAL can also show a loss.
        if !is_witnessed && outcome.findings.is_empty() {
            outcome
                .findings
                .extend(tally.gaps.examine(self.table.main, SearchEffort::Full).findings);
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
        let chunks = self.table.chunks.as_ref().and_then(|index| {
            let index = std::mem::take(&mut *index.lock().expect("no holder panics"));
            index.finish(self.table.main, &outcome)
        });
        run.submit(self.table.main, outcome);
        chunks
    }
}

impl Fold for TableCheckScan<'_> {
    type State = TableCheckResult;

    fn fork(&self) -> &ForkFiles<'_> {
        self.table.main
    }

    fn fold(&self, blocks: Range<BlockNumber>, _: &mut Faults) -> TableCheckResult {
        let mut pages = PageReader::new(self.table.main, blocks.clone());
        let mut inquiry = Inquiry::new(self.table.main, self.table.flux, self.check.marks());
        let mut method = self.check.page_check(&self.table);
        let (mut rows, mut tally) = (
            RowCheck::new(&self.table),
            TableCheckResult { gaps: Gaps::new(self.job.relation), ..TableCheckResult::default() },
        );
        let (mut targets, mut required) = (Vec::new(), Vec::new());
        for block in blocks.clone() {
            let read = inquiry.open(&mut pages, block);
            tally.gaps.see(block, read);
            let roots = match read {
                Block::Sound(page) => {
                    let roots =
                        method.check(&page, &mut rows, &mut inquiry).filter(|_| !inquiry.is_recent);
                    rows.end_page(block, roots.is_some());
                    tally.rows.last_old_block =
                        (!inquiry.is_recent).then_some(block).or(tally.rows.last_old_block);
                    roots.unwrap_or(IndexTargets::UNKNOWN)
                }
                Block::New(_) => method.check_new(&mut inquiry),
                Block::Damaged(_) | Block::Unreadable => IndexTargets::UNKNOWN,
            };
            if !self.table.indexes.is_empty() {
                targets.push(roots.targets);
                required.push(roots.required);
            }
        }
        if !self.table.indexes.is_empty() {
            tally.rows.targets = LiveRows::of_run(blocks.clone(), &targets, self.store);
            tally.rows.required = LiveRows::of_run(blocks, &required, self.store);
        }
        TableCheckResult { outcome: inquiry.finish(), lost_values: rows.finish(), ..tally }
    }

    fn merge(earlier: &mut TableCheckResult, later: TableCheckResult) {
        earlier.outcome.merge(later.outcome);
        earlier.rows.append(later.rows);
        earlier.gaps.append(later.gaps);

        let ((count, first), (more, later_first)) = (earlier.lost_values, later.lost_values);
        earlier.lost_values = (count + more, first.or(later_first));
    }
}
