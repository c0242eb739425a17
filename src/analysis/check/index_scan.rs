//! The one pass over an index, which also compares its entries with its table.

use std::ops::Range;

use super::run::{CatalogFacts, CheckRun};
use crate::{
    access::shared::check::{
        Aspect, CheckedIndex, EndedXids, IndexCheck, IndexedTable, Inquiry, KeyColumns, LinkMarks,
        Outcome, Probe, RowFingerprints, Suspect,
    },
    analysis::{
        plan::{Job, Unit},
        scan::Fold,
    },
    base::{
        finding::{Code, Finding, Findings, defect},
        types::BlockNumber,
    },
    cluster::{Block, Faults, ForkFiles, PageReader},
};

/// Decides what can be checked of an index, and notes that in the coverage.
pub fn prepare_index<'a>(
    run: &'a CheckRun<'a>,
    job: &'a Job<'a>,
    unit: &Unit<'a>,
    catalogs: &'a CatalogFacts,
) -> (CheckedIndex<'a>, Box<dyn IndexCheck>) {
    let ((fork, method), relation) = (job.index().expect("only such are chosen"), job.relation);
    let check =
        method.check(PageReader::random(fork).peek(0).page()).expect("only such are chosen");
    let entries = check.entry_rules();
    let table_columns = unit.table.and_then(|table| catalogs.columns.of(table.relation));
    let database = run
        .selection
        .cluster
        .as_ref()
        .zip(relation.database_oid)
        .and_then(|(cluster, oid)| cluster.database(oid));
    let shape = KeyColumns::new(relation, catalogs.columns.of(relation), table_columns, database);
    if entries.stores_keys {
        let obstacle = match &shape {
            None => Some("its columns are unknown"),
            Some(shape) if shape.knows_order() => None,
            Some(_) => {
                Some("only a server knows the order of a type, collation or operator class in it")
            }
        };
        run.coverage.record(Aspect::KeyOrder, relation, obstacle);
    }

    let (facts, table) =
        (relation.index.as_ref(), unit.table.and_then(|table| table.main.as_ref()));
    let apart = match facts {
        _ if table.is_none() => Some("its table was not read"),
        Some(facts) if facts.indisvalid => None,
        _ => Some("it is invalid, so the server does not keep it up"),
    };
    run.coverage.record(Aspect::IndexAgainstTable, relation, apart);
    let partial = match () {
        _ if apart.is_some() => None,
        _ if facts.is_some_and(|facts| facts.is_partial) => Some("it is partial"),
        _ if !entries.stores_nulls && shape.as_ref().is_none_or(|shape| !shape.has_plain_key()) => {
            Some("a hash index leaves out nulls, and its key is an expression or unknown")
        }
        _ if run.flux.horizon == EndedXids::Unknown => {
            Some("neither pg_control nor the WAL tells which transactions were open")
        }
        _ => None,
    };
    partial
        .into_iter()
        .for_each(|reason| run.coverage.omit(Aspect::TableAgainstIndex, Some(relation), reason));
    let memory = run.options.memory / 4 / unit.indexes.len() as u64;
    let index = CheckedIndex {
        fork,
        flux: &run.flux,
        entries,
        takes_shortcuts: run.options.takes_shortcuts,
        shape,
        marks: LinkMarks::new(
            fork,
            memory.max(1 << 20),
            (Code::IndexLinkInvalid, Code::IndexPageLost),
        ),
        is_comparable: apart.is_none(),
        ledger: table
            .filter(|_| apart.or(partial).is_none())
            .map(|table| RowFingerprints::new(table.block_count(), memory)),
    };
    (index, check)
}

/// The scan of one index.
pub struct IndexPass<'a> {
    index: &'a CheckedIndex<'a>,
    check: &'a dyn IndexCheck,
    table: Option<&'a IndexedTable<'a>>,
}

impl<'a> IndexPass<'a> {
    /// `table` is `None` if the index's table was not read.
    pub fn new(
        index: &'a CheckedIndex<'a>,
        check: &'a dyn IndexCheck,
        table: Option<&'a IndexedTable<'a>>,
    ) -> Self {
        Self { index, check, table: table.filter(|_| index.is_comparable) }
    }

    /// Reports what the scan found, and the rows that the index lacks.
    pub(super) fn conclude(&self, run: &CheckRun, mut outcome: Outcome) {
        let CheckedIndex { fork, flux, .. } = self.index;
        let mut inquiry = Inquiry::new(fork, flux, None);
        let least = self.check.min_blocks();
        if u64::from(fork.block_count()) < least
            && fork.is_surely_whole()
            && !fork.ends_inside_block()
        {
            let defect = defect!(
                IndexPageLost,
                "the file ends before this block, and must have at least {least}"
            );
            inquiry.raise(
                Suspect::new(fork.block_count(), defect)
                    .against(fork, 0)
                    .needing_wal(fork.len == 0),
            );
            outcome.disputes.retain(|(_, other)| *other < fork.block_count());
        }
        outcome.merge(inquiry.finish());
        self.index.marks.conclude(fork, flux, &mut outcome);
        outcome.findings = fold_dangling(outcome.findings);

        if let Some((ledger, table)) = self.index.ledger.as_ref().zip(self.table) {
            let is_whole = fork.missing_blocks == 0 && !fork.ends_inside_block();
            let obstacle = if !outcome.findings.is_empty() || !is_whole {
                Some("it is damaged")
            } else {
                self.check
                    .why_not_comparable()
                    .or_else(|| table.compare(self.index, ledger, &mut outcome))
            };
            run.coverage.record(Aspect::TableAgainstIndex, fork.relation, obstacle);
        }
        run.submit(fork, outcome);
    }
}

/// One stale page of a table leaves entries dangling all over an index.
fn fold_dangling(findings: Findings) -> Findings {
    let (dangling, mut others): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|finding| finding.code == Code::IndexEntryDangling);
    others.extend(dangling.into_iter().reduce(Finding::followed_by));
    others.into_iter().collect()
}

impl Fold for IndexPass<'_> {
    type State = Outcome;

    fn fork(&self) -> &ForkFiles<'_> {
        self.index.fork
    }

    fn fold(&self, blocks: Range<BlockNumber>, _: &mut Faults) -> Outcome {
        let index = self.index;
        let mut pages = PageReader::new(index.fork, blocks.clone());
        let mut inquiry = Inquiry::new(index.fork, index.flux, Some(&index.marks));
        let mut probe = self.table.map(|table| table.probe(index));
        let mut method = self.check.page_check(index);
        for block in blocks {
            match inquiry.open(&mut pages, block) {
                Block::Sound(page) => method.check(&page, probe.as_mut(), &mut inquiry),
                Block::New(_) if block == 0 => {
                    inquiry.suspect(defect!(IndexPageLost, "the metapage is all zeros"))
                }
                Block::New(_) => method.check_new(&mut inquiry),
                Block::Damaged(_) | Block::Unreadable => {}
            }
        }

        probe.iter_mut().for_each(Probe::flush);
        inquiry.finish()
    }

    fn merge(earlier: &mut Outcome, later: Outcome) {
        earlier.merge(later);
    }
}
