//! The order of work: each table first, since its indexes ask it which rows are dead.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::{
    Entry, IndexRecord, Options, TableRecord,
    index_scan::IndexScan,
    prediction::Horizon,
    table_scan::{TableScan, Tally},
    zheap::HeldUndo,
};
use crate::{
    access::{
        AccessMethod, ZHEAP,
        shared::{
            forecast::{ForecastSettings, RewritePlan},
            space::{EntryInput, Store, TableFacts},
        },
    },
    analysis::{
        columns::ColumnsByRelation,
        plan,
        plan::{Job, JobId, Unit},
        scan,
    },
    base::progress::{Cancelled, Progress},
    cluster::{ForkFiles, Relation, SearchEffort, Selection},
};

/// What a table's bits take for each block, with rows of 60 bytes or more.
const USUAL_BYTES_PER_BLOCK: u64 = 16;

impl<'a> Unit<'a> {
    /// The table, and the btrees with more than one column or with keys to deduplicate.
    fn needing_columns(&self) -> impl Iterator<Item = &'a Relation> {
        let indexes = self.indexes.iter().filter(move |index| {
            let method = index.method().and_then(AccessMethod::index);
            method
                .zip(index.relation.index.as_ref())
                .is_some_and(|(method, facts)| method.rebuild_needs_columns(facts))
        });
        self.table.iter().chain(indexes).map(|job| job.relation)
    }

    /// Whether an index will ask about the table's rows.
    fn needs_rows(&self, options: &Options) -> bool {
        !options.quick && self.indexes.iter().any(|index| index.has_entries())
    }

    fn memory(&self, options: &Options) -> u64 {
        let table =
            self.table.and_then(|table| table.main.as_ref()).filter(|_| self.needs_rows(options));
        let links: u64 = self
            .indexes
            .iter()
            .filter_map(|index| index.main.as_ref())
            .map(IndexScan::memory_for)
            .sum();
        links + table.map_or(0, |main| u64::from(main.block_count()) * USUAL_BYTES_PER_BLOCK)
    }
}

/// Measures the units, as many at a time as fit in memory.
pub fn run(
    selection: &Selection,
    units: &[Unit],
    options: &Options,
    horizon: Option<&Horizon>,
    progress: &dyn Progress,
) -> Result<HashMap<JobId, Entry>, Cancelled> {
    let undo = HeldUndo::of(units.iter().filter_map(|unit| unit.table), progress);
    let columns = if options.quick {
        ColumnsByRelation::default()
    } else {
        ColumnsByRelation::read(selection, units.iter().flat_map(Unit::needing_columns))
    };
    let jobs = units.iter().flat_map(|unit| unit.table.iter().chain(&unit.indexes));
    progress.begin(
        "Reading",
        jobs.filter_map(|job| job.main.as_ref()).map(ForkFiles::readable_len).sum(),
    );

    let mut entries = HashMap::new();
    for batch in plan::batches(units, options.memory, |unit| unit.memory(options)) {
        entries.extend(run_batch(batch, options, horizon, &undo, &columns, progress)?);
    }
    Ok(entries)
}

fn run_batch<'a>(
    units: &'a [Unit<'a>],
    options: &Options,
    horizon: Option<&Horizon>,
    undo: &HeldUndo,
    columns: &ColumnsByRelation,
    progress: &dyn Progress,
) -> Result<Vec<(JobId, Entry)>, Cancelled> {
    let indexes =
        || units.iter().flat_map(|unit| unit.indexes.iter().map(move |&index| (unit, index)));
    let mut links_memory = options.memory;
    let page_scan = |(unit, index): (_, &'a Job<'a>)| {
        let (main, method) = index.index()?;
        let scan = IndexScan::new(main, method, links_memory, options.with_map);
        links_memory =
            links_memory.checked_sub(IndexScan::memory_for(main)).unwrap_or(links_memory);
        Some(((unit, index.id()), scan))
    };
    let (owners, page_scans): (Vec<_>, Vec<_>) = indexes().filter_map(page_scan).unzip();

    let store = Store::new(links_memory);
    let table_scan = |unit: &Unit<'a>| {
        let (job, store) = (unit.table?, unit.needs_rows(options).then_some(&store));
        let mut scan = TableScan::new(job, options.with_map, store)?;
        scan.settings = horizon.map(|Horizon { holders, marks, .. }| ForecastSettings {
            plan: RewritePlan::new(
                job.relation,
                scan.method.rebuild_rules(job.relation),
                ZHEAP.rebuild_rules(job.relation),
                columns.of(job.relation),
            ),
            marks,
            rewrite_horizon: holders.rewrite_horizon(job.relation),
        });
        Some(scan)
    };
    let table_scans: Vec<_> = units.iter().filter_map(table_scan).collect();
    let tallies = scan::fold_all(&table_scans, progress)?;
    let scanned: HashMap<_, _> = table_scans
        .iter()
        .zip(&tallies)
        .map(|(scan, tally)| (scan.job.id(), (scan, tally)))
        .collect();

    // The second pass reads an index again, and a btree in key order.
    let is_read_twice = |scan: &IndexScan| !options.quick && scan.method.reads_entries();
    ForkFiles::prefetch(
        page_scans.iter().filter(|scan| is_read_twice(scan)).map(|scan| scan.index.fork),
    );
    // The indexes are read side by side, and each gets threads by its share of the bytes.
    let total_len: u64 = page_scans.iter().map(|scan| scan.index.fork.len).sum();
    let threads =
        |len: u64| (rayon::current_num_threads() as u64 * len).div_ceil(total_len.max(1)) as usize;
    let finish = |((&(unit, id), scan), tally): ((&(&Unit, JobId), &IndexScan), _)| {
        let table = unit.table.and_then(|table| scanned.get(&table.id()));
        if is_read_twice(scan) && scan.index.fork.is_streamed() {
            let note = "Some indexes have only the --quick figures, since they could not be copied to a temporary file. Unpack the archive for the rest.";
            scan.index.fork.relation.journal().note(note);
        }
        let depth = (is_read_twice(scan) && !scan.index.fork.is_streamed()).then(|| EntryInput {
            table: table.and_then(|&(scan, tally)| table_facts(scan, tally, &store, columns)),
            columns: columns.of(scan.index.fork.relation),
            threads: threads(scan.index.fork.len),
        });
        (id, Entry::Index(IndexRecord::measured(scan, tally, depth.as_ref()).into()))
    };
    let page_tallies = scan::fold_all(&page_scans, progress)?;
    let mut entries: Vec<_> =
        owners.par_iter().zip(&page_scans).zip(page_tallies).map(finish).collect();

    if let Some(scan) = table_scans.first().filter(|_| store.has_failed()) {
        let note = "Dead entries are unknown: a temporary file could not be written. Set TMPDIR, or raise --memory.";
        scan.job.relation.journal().note(note);
    }

    let matched: HashSet<_> = (owners.iter().zip(&page_scans).zip(&entries))
        .filter(|((_, scan), (_, entry))| has_matched_every_row(scan, entry))
        .filter_map(|(((unit, _), _), _)| Some(unit.table?.id()))
        .collect();
    let record = |(scan, tally): (&TableScan, Tally)| {
        let effort = match matched.contains(&scan.job.id()) {
            _ if tally.rows.was_asked_about_gap() => SearchEffort::Full,
            true => SearchEffort::IndexAgrees,
            false => SearchEffort::IfSuspicious,
        };
        let missing = tally.gaps.examine(scan.main, effort).findings;
        let record = TableRecord::measured(scan, tally, &missing, undo, columns);
        let has_lost_rows = !missing.is_empty();
        scan.job.relation.journal().report_all(missing);
        (scan.job.id(), record, has_lost_rows)
    };
    let tables: Vec<_> = table_scans.par_iter().zip(tallies).map(record).collect();
    let damaged: HashSet<_> =
        tables.iter().filter(|(.., has_lost_rows)| *has_lost_rows).map(|(id, ..)| *id).collect();
    for ((unit, _), (_, entry)) in owners.iter().zip(&mut entries) {
        if let Entry::Index(index) = entry
            && unit.table.is_some_and(|table| damaged.contains(&table.id()))
        {
            index.forget_dead_entries();
        }
    }
    entries.extend(tables.into_iter().map(|(id, record, _)| (id, Entry::Table(record.into()))));
    Ok(entries)
}

/// Whether it is a sound btree whose entries were all held against its table.
fn has_matched_every_row(scan: &IndexScan, entry: &Entry) -> bool {
    let facts = scan.index.fork.relation.index.as_ref();
    scan.method.has_entry_for_each_row()
        && facts.is_some_and(|facts| facts.indisvalid && !facts.is_partial)
        && matches!(entry, Entry::Index(index) if index.dead_entry_count.is_some() && index.caveats.is_empty())
}

fn table_facts<'a>(
    scan: &'a TableScan,
    tally: &'a Tally,
    store: &'a Store,
    columns: &'a ColumnsByRelation,
) -> Option<TableFacts<'a>> {
    let (main, relation) = (scan.main, scan.job.relation);
    let is_hidden =
        tally.usage.space.unknown > 0 || main.missing_blocks > 0 || relation.staleness().is_some();
    let doubts = [
        is_hidden.then_some("some of its table's rows are of unknown state, and count as live"),
        (tally.particulars.uncommitted_rows > 0)
            .then_some("some of its table's rows are being changed, and both versions count"),
    ];
    (tally.pages.read > 0 || main.len == 0).then(|| TableFacts {
        relation,
        columns: columns.of(relation),
        block_count: main.block_count(),
        rules: scan.method.rebuild_rules(relation),
        rows: &tally.rows,
        store,
        doubts: doubts.into_iter().flatten().collect(),
    })
}
