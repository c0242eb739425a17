//! The one pass over a btree or a hash index, which also holds its entries against its table.

mod btree;
mod counterpart;
mod hash;
mod integers;
mod keys;
mod ledger;

use std::ops::Range;

pub use counterpart::Counterpart;
pub use ledger::{Ledger, Sum};

use self::{btree::BtreeCheck, counterpart::Probe, hash::HashCheck, keys::Shape};
use super::{
    Aspect, Run,
    flux::{Flux, Horizon},
    inquiry::{Inquiry, Outcome, Suspect},
    links::Marks,
    passes::Catalogs,
    values::Values,
};
use crate::{
    analysis::{
        plan::{Job, Unit},
        scan::Fold,
    },
    base::{
        finding::{Code, Finding, Findings, defect},
        types::{BlockNumber, Tid},
    },
    cluster::{Block, Engine, Faults, ForkFiles, PageReader},
    format::{
        decode::Silent,
        index::{btree::Meta as BtreeMeta, hash::Meta as HashMeta},
        page::Page,
    },
};

/// What the metapage says, unless it is damaged.
enum Method {
    Btree(Option<BtreeMeta>),
    Hash(Option<HashMeta>),
}

/// One thread's check of one method's pages.
trait PageCheck<'a> {
    fn check(&mut self, page: &Page, probe: Option<&mut Probe<'a>>, inquiry: &mut Inquiry<'a>);

    /// For a page of zeros.
    fn check_new(&mut self, _: &mut Inquiry<'a>) {}
}

pub struct IndexScan<'a> {
    fork: &'a ForkFiles<'a>,
    flux: &'a Flux,
    method: Method,
    /// `None` if its columns are unknown.
    shape: Option<Shape<'a>>,
    marks: Marks,
    /// Whether its entries can be held against its table.
    is_comparable: bool,
    /// `None` unless it must have every row.
    pub ledger: Option<Ledger>,
}

impl<'a> IndexScan<'a> {
    pub(super) fn new(
        run: &'a Run<'a>,
        job: &'a Job<'a>,
        unit: &Unit<'a>,
        catalogs: &'a Catalogs,
    ) -> Self {
        let ((fork, engine), relation) =
            (job.readable().expect("only such are chosen"), job.relation);
        let mut pages = PageReader::new(fork, 0..0);
        let first = pages.peek(0).page();
        let method = match engine {
            Engine::Hash => Method::Hash(first.and_then(|page| hash::sound_meta(&page).ok())),
            _ => Method::Btree(first.and_then(|page| BtreeMeta::of(&page, Silent).ok())),
        };
        let table_columns = unit.table.and_then(|table| catalogs.columns.of(table.relation));
        let database = run
            .selection
            .cluster
            .as_ref()
            .zip(relation.database_oid)
            .and_then(|(cluster, oid)| cluster.database(oid));
        let shape = Shape::new(relation, catalogs.columns.of(relation), table_columns, database);
        if engine == Engine::Btree {
            let obstacle = match &shape {
                None => Some("its columns are unknown"),
                Some(shape) if shape.knows_order() => None,
                Some(_) => Some(
                    "only a server knows the order of a type, collation or operator class in it",
                ),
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
        let partial = match &method {
            _ if apart.is_some() => None,
            _ if facts.is_some_and(|facts| facts.is_partial) => Some("it is partial"),
            Method::Hash(_) if shape.as_ref().is_none_or(|shape| !shape.has_plain_key()) => {
                Some("a hash index leaves out nulls, and its key is an expression or unknown")
            }
            _ if run.flux.horizon == Horizon::Unknown => {
                Some("neither pg_control nor the WAL tells which transactions were open")
            }
            _ => None,
        };
        partial.into_iter().for_each(|reason| {
            run.coverage.omit(Aspect::TableAgainstIndex, Some(relation), reason)
        });
        let memory = run.options.memory / 4 / unit.indexes.len() as u64;
        Self {
            fork,
            flux: &run.flux,
            method,
            shape,
            marks: Marks::new(
                fork,
                memory.max(1 << 20),
                (Code::IndexLinkInvalid, Code::IndexPageLost),
            ),
            is_comparable: apart.is_none(),
            ledger: table
                .filter(|_| apart.or(partial).is_none())
                .map(|table| Ledger::new(table.block_count(), memory)),
        }
    }

    pub fn has_every_row(&self) -> bool {
        self.ledger.is_some()
    }

    /// Adds a row of its table to what it must have. `values` are those that the tuple stores.
    #[inline(always)]
    pub fn expect(&self, tid: Tid, values: &Values, sum: &mut Sum) {
        match (&self.method, &self.shape) {
            _ if self.ledger.is_none() => {}
            (Method::Hash(_), Some(shape)) if shape.is_null_in(values) => {}
            (Method::Btree(_), Some(shape)) => sum.add(tid, shape.digest_row(values)),
            _ => sum.add(tid, None),
        }
    }

    pub fn against(&'a self, table: Option<&'a Counterpart<'a>>) -> IndexPass<'a> {
        IndexPass { index: self, table: table.filter(|_| self.is_comparable) }
    }
}

pub struct IndexPass<'a> {
    index: &'a IndexScan<'a>,
    table: Option<&'a Counterpart<'a>>,
}

#[derive(Default)]
pub struct Tally {
    outcome: Outcome,
    /// Whether a hash bucket is half split, so that some entries are in two places.
    is_splitting: bool,
}

impl IndexPass<'_> {
    pub(super) fn conclude(&self, run: &Run, tally: Tally) {
        let (IndexScan { fork, flux, .. }, mut outcome) = (self.index, tally.outcome);
        let mut inquiry = Inquiry::new(fork, flux, None);
        let least = match &self.index.method {
            Method::Hash(Some(meta)) => meta.blocks_in_use(),
            _ => 1,
        };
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
            } else if tally.is_splitting {
                Some("a bucket is half split")
            } else {
                table.compare(self.index, ledger, &mut outcome)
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
    type State = Tally;

    fn fork(&self) -> &ForkFiles<'_> {
        self.index.fork
    }

    fn fold(&self, blocks: Range<BlockNumber>, _: &mut Faults) -> Tally {
        let index = self.index;
        let mut pages = PageReader::new(index.fork, blocks.clone());
        let mut inquiry = Inquiry::new(index.fork, index.flux, Some(&index.marks));
        let mut probe = self.table.map(|table| table.probe(index));
        let mut is_splitting = false;
        let mut method: Box<dyn PageCheck> = match &index.method {
            Method::Btree(meta) => Box::new(BtreeCheck::new(index, *meta)),
            Method::Hash(meta) => Box::new(HashCheck::new(index, meta.as_ref(), &mut is_splitting)),
        };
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
        drop(method);
        probe.iter_mut().for_each(Probe::flush);
        Tally { outcome: inquiry.finish(), is_splitting }
    }

    fn merge(earlier: &mut Tally, later: Tally) {
        earlier.outcome.merge(later.outcome);
        earlier.is_splitting |= later.is_splitting;
    }
}
