//! The order in which relations are read. A table comes before its indexes, because they need to
//! know which of its rows are dead.

use std::collections::{HashMap, HashSet};

use super::{
    entry::BloatEntry,
    horizon::Horizon,
    index_record::IndexRecord,
    index_scan::IndexScan,
    options::BloatOptions,
    prediction::UNCOMMITTED_ROWS,
    table_record::TableRecord,
    table_scan::{TableScan, TableTotals},
    zheap::RetainedUndo,
};
use crate::{
    access::{
        AccessMethod, ZHEAP,
        shared::{
            forecast::{ForecastSettings, RewritePlan},
            space::{EntryInput, RowBitStore, TableFacts},
        },
    },
    analysis::{
        columns::ColumnsByRelation,
        plan,
        plan::{JobId, RelationJob, TableUnit},
        scan,
    },
    base::{
        parallel,
        progress::{Cancelled, Progress},
    },
    cluster::{ForkFiles, Relation, SearchEffort, Selection},
};

/// The size of one block's bitmap of live rows, if the rows have 60 bytes or more.
const USUAL_BYTES_PER_BLOCK: u64 = 16;

impl<'a> TableUnit<'a> {
    /// The relations whose predicted size depends on their columns: the table, and some indexes.
    fn needing_columns(&self) -> impl Iterator<Item = &'a Relation> {
        let indexes = self.indexes.iter().filter(move |index| {
            let method = index.method().and_then(AccessMethod::index);
            method
                .zip(index.relation.index.as_ref())
                .is_some_and(|(method, facts)| method.rebuild_needs_columns(facts))
        });
        self.table.iter().chain(indexes).map(|job| job.relation)
    }

    /// Whether some index needs to know which of the table's rows are dead.
    fn needs_rows(&self, options: &BloatOptions) -> bool {
        !options.quick && self.indexes.iter().any(|index| index.has_entries())
    }

    /// An estimate of the bytes needed for the table's bitmaps and the indexes' links.
    fn memory(&self, options: &BloatOptions) -> u64 {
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

/// Measures every table and index of `units`, as many at a time as fit in memory. `horizon` is
/// `None` for a quick report.
pub fn run(
    selection: &Selection,
    units: &[TableUnit],
    options: &BloatOptions,
    horizon: Option<&Horizon>,
    progress: &dyn Progress,
) -> Result<HashMap<JobId, BloatEntry>, Cancelled> {
    let undo = RetainedUndo::of(units.iter().filter_map(|unit| unit.table), progress);
    let columns = if options.quick {
        ColumnsByRelation::default()
    } else {
        ColumnsByRelation::read(selection, units.iter().flat_map(TableUnit::needing_columns))
    };
    let jobs = units.iter().flat_map(|unit| unit.table.iter().chain(&unit.indexes));
    progress.begin(
        "Reading",
        jobs.filter_map(|job| job.main.as_ref()).map(ForkFiles::readable_len).sum(),
    );

    let mut entries = HashMap::new();
    for batch in plan::batches(units, options.memory, |unit| unit.memory(options)) {
        entries.extend(run_batch((selection, batch), options, horizon, &undo, &columns, progress)?);
    }
    Ok(entries)
}

fn run_batch<'a>(
    (selection, units): (&Selection, &'a [TableUnit<'a>]),
    options: &BloatOptions,
    horizon: Option<&Horizon>,
    undo: &RetainedUndo,
    columns: &ColumnsByRelation,
    progress: &dyn Progress,
) -> Result<Vec<(JobId, BloatEntry)>, Cancelled> {
    let indexes =
        || units.iter().flat_map(|unit| unit.indexes.iter().map(move |&index| (unit, index)));
    let mut links_memory = options.memory;
    let index_scan = |(unit, index): (_, &'a RelationJob<'a>)| {
        let (main, method) = index.index()?;
        let scan = IndexScan::new(main, method, links_memory, options.with_map);
        links_memory =
            links_memory.checked_sub(IndexScan::memory_for(main)).unwrap_or(links_memory);
        Some(((unit, index.id()), scan))
    };
    let (owners, index_scans): (Vec<_>, Vec<_>) = indexes().filter_map(index_scan).unzip();

    let store = RowBitStore::new(links_memory);
    let table_scan = |unit: &TableUnit<'a>| {
        let (job, store) = (unit.table?, unit.needs_rows(options).then_some(&store));
        let mut scan = TableScan::new(job, options.with_map, store)?;
        scan.settings = horizon.map(|Horizon { holders, holder_xids, .. }| ForecastSettings {
            plan: RewritePlan::new(
                job.relation,
                scan.method.rebuild_rules(job.relation),
                ZHEAP.rebuild_rules(job.relation),
                columns.of(job.relation),
            ),
            holder_xids,
            rewrite_horizon: holders.rewrite_horizon(job.relation),
        });
        Some(scan)
    };
    let table_scans: Vec<_> = units.iter().filter_map(table_scan).collect();
    let table_totals = scan::fold_all(&table_scans, progress)?;
    let scanned: HashMap<_, _> = table_scans
        .iter()
        .zip(&table_totals)
        .map(|(scan, totals)| (scan.job.id(), (scan, totals)))
        .collect();

    // The second pass reads an index again, and reads a btree out of block order.
    let is_read_twice = |scan: &IndexScan| !options.quick && scan.method.reads_entries();
    ForkFiles::allow_random_access_to_all(
        index_scans.iter().filter(|scan| is_read_twice(scan)).map(|scan| scan.index.fork),
    );
    // The indexes are read at the same time. Each gets twice its share of the threads, because the time for a byte
    // differs between indexes, and the slowest would otherwise leave cores idle.
    let total_len: u64 = index_scans.iter().map(|scan| scan.index.fork.len).sum();
    let all = rayon::current_num_threads();
    let threads = |len: u64| all.min((2 * all as u64 * len).div_ceil(total_len.max(1)) as usize);
    // The catalogs are read before the threads start, so that no thread waits for another to read them.
    let classes_of = |scan: &IndexScan| match is_read_twice(scan) {
        true => selection.operator_classes(scan.index.fork.relation),
        false => Vec::new(),
    };
    let classes: Vec<_> = index_scans.iter().map(classes_of).collect();
    let finish = |((&(unit, id), scan), (totals, classes)): (
        (&(&TableUnit, JobId), &IndexScan),
        _,
    )| {
        let table = unit.table.and_then(|table| scanned.get(&table.id()));
        if is_read_twice(scan) && scan.index.fork.is_sequential_only() {
            let note = "Some indexes could not be copied from the archive to a temporary file, so they have only the figures of --quick. Unpack the archive to get all the figures.";
            scan.index.fork.relation.journal().note(note);
        }
        let input =
            (is_read_twice(scan) && !scan.index.fork.is_sequential_only()).then(|| EntryInput {
                table: table.and_then(|&(scan, totals)| table_facts(scan, totals, &store, columns)),
                columns: columns.of(scan.index.fork.relation),
                classes,
                settings: selection
                    .cluster
                    .as_ref()
                    .map(|cluster| cluster.settings().build)
                    .unwrap_or_default(),
                memory: options.memory / rayon::current_num_threads() as u64,
                threads: threads(scan.index.fork.len),
            });
        (id, BloatEntry::Index(IndexRecord::measured(scan, totals, input.as_ref()).into()))
    };
    let index_totals = scan::fold_all(&index_scans, progress)?;
    let mut entries = parallel::map(
        owners.iter().zip(&index_scans).zip(index_totals.into_iter().zip(classes)),
        finish,
    );

    if let Some(scan) = table_scans.first().filter(|_| store.has_failed()) {
        let note = "Dead index entries were not counted, because a temporary file could not be written. Set TMPDIR to a folder with free space, or raise --memory.";
        scan.job.relation.journal().note(note);
    }

    let matched: HashSet<_> = (owners.iter().zip(&index_scans).zip(&entries))
        .filter(|((_, scan), (_, entry))| has_matched_every_row(scan, entry))
        .filter_map(|(((unit, _), _), _)| Some(unit.table?.id()))
        .collect();
    let record = |(scan, totals): (&TableScan, TableTotals)| {
        let effort = match matched.contains(&scan.job.id()) {
            _ if totals.rows.was_asked_about_gap() => SearchEffort::Full,
            true => SearchEffort::IndexAgrees,
            false => SearchEffort::IfSuspicious,
        };
        let missing = totals.gaps.examine(scan.main, effort).findings;
        let record = TableRecord::measured(scan, totals, &missing, undo, columns);
        let has_lost_rows = !missing.is_empty();
        scan.job.relation.journal().report_all(missing);
        (scan.job.id(), BloatEntry::Table(record.into()), has_lost_rows)
    };
    let tables = parallel::map(table_scans.iter().zip(table_totals), record);
    let damaged: HashSet<_> =
        tables.iter().filter(|(.., has_lost_rows)| *has_lost_rows).map(|(id, ..)| *id).collect();
    for ((unit, _), (_, entry)) in owners.iter().zip(&mut entries) {
        if let BloatEntry::Index(index) = entry
            && unit.table.is_some_and(|table| damaged.contains(&table.id()))
        {
            index.forget_dead_entries();
        }
    }
    entries.extend(tables.into_iter().map(|(id, entry, _)| (id, entry)));
    Ok(entries)
}

/// Whether the index is sound, should have an entry for each row, and had all its entries compared
/// with its table.
fn has_matched_every_row(scan: &IndexScan, entry: &BloatEntry) -> bool {
    let facts = scan.index.fork.relation.index.as_ref();
    scan.method.has_entry_for_each_row()
        && facts.is_some_and(|facts| facts.indisvalid && !facts.is_partial)
        && matches!(entry, BloatEntry::Index(index) if index.dead_entry_count.is_some() && index.caveats.is_empty())
}

/// What the second pass over an index needs from the scan of its table. `None` if no page of the
/// table could be read.
fn table_facts<'a>(
    scan: &'a TableScan,
    totals: &'a TableTotals,
    store: &'a RowBitStore,
    columns: &'a ColumnsByRelation,
) -> Option<TableFacts<'a>> {
    let (main, relation) = (scan.main, scan.job.relation);
    let has_unknown_rows =
        totals.usage.space.unknown > 0 || main.missing_blocks > 0 || relation.staleness().is_some();
    let estimate_reasons = [
        has_unknown_rows
            .then_some("some rows of the table have an unknown state, and are counted as live"),
        (totals.figures.uncommitted_rows > 0).then_some(UNCOMMITTED_ROWS),
    ];
    (totals.pages.read > 0 || main.len == 0).then(|| TableFacts {
        relation,
        columns: columns.of(relation),
        block_count: main.block_count(),
        rules: scan.method.rebuild_rules(relation),
        rows: &totals.rows,
        store,
        estimate_reasons: estimate_reasons.into_iter().flatten().collect(),
    })
}
