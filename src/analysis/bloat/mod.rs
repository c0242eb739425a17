//! `bloat`: how the space of tables and indexes is used, why it is wasted, and what would reclaim
//! it.
//!
//! `passes` scans each table and then its indexes, and makes a record of each. `node` arranges
//! the records in a tree, and adds each table's `prediction` and `diagnosis`. `actions` turns the
//! causes into one list of what to do.

mod actions;
pub mod baseline;
mod basis;
mod diagnosis;
mod entry;
mod estimate;
mod evidence;
mod horizon;
mod index_record;
mod index_scan;
mod large_objects;
mod node;
mod options;
mod passes;
mod prediction;
mod report;
pub mod rewrite_command;
mod statistics;
mod table_record;
mod table_scan;
pub mod threshold;
mod zheap;

pub use actions::AdvisedAction;
pub use diagnosis::{Blocker, BlockerVerdict, Cause, CauseCode};
pub use entry::{BloatEntry, PartitionedRecord, WasteFigures};
pub use index_record::IndexRecord;
pub use node::BloatNode;
pub use options::{BloatOptions, SortKey};
pub use prediction::Remedies;
pub use report::BloatReport;
pub use table_record::{Fragmentation, TableRecord};
pub use zheap::ZheapRecord;

use std::mem;

use self::{horizon::Horizon, node::DiagnosisInput};
use super::{
    disk::{DiskUsage, PG_LARGEOBJECT},
    plan,
    plan::RelationJob,
};
use crate::{
    base::{parallel, progress::Cancelled},
    cluster::{Input, Relation, Selection, Via},
    datadir::JobError,
};

/// The report for the selected relations. Fails if a named relation has no pages, or if the user
/// cancels.
pub fn measure(
    selection: &Selection,
    options: &BloatOptions,
    input: &Input,
) -> Result<BloatReport, JobError> {
    selection.require_links(options.with_indexes);
    let mut roots = plan::roots(selection, options.scope())?;
    let measure_disk = || DiskUsage::of_selection(selection, input);
    // The walk uses the time in which the report keeps only one core busy. With `-d`, the walk reads
    // catalogs too, and a compressed archive serves one reader at a time.
    let (mut report, mut early_disk) = (Err(Cancelled), None);
    parallel::join(
        &mut || report = measure_these(mem::take(&mut roots), selection, options, input),
        &mut || early_disk = (options.with_disk && input.dbname.is_none()).then(measure_disk),
    );
    let mut report = report?;
    if options.with_disk {
        report.add_disk(early_disk.unwrap_or_else(measure_disk), selection, input);
        let listed = selection.cluster.iter().filter(|cluster| cluster.via() == Some(Via::Stats));
        let mut databases = listed.flat_map(|cluster| &cluster.shared.databases);
        report.has_unknown_waste |= input.dbname.is_none()
            && databases.any(|entry| !entry.is_present && !entry.is_template0());
    }
    report.rank_actions(options.free_space);
    Ok(report)
}

/// The report for the `chosen` relations, each with its partitions, its TOAST table and its
/// indexes. Its actions are not ranked yet.
pub fn measure_these(
    chosen: Vec<&Relation>,
    selection: &Selection,
    options: &BloatOptions,
    input: &Input,
) -> Result<BloatReport, Cancelled> {
    let mut roots = parallel::map(chosen, |relation| RelationJob::open(relation, options.scope()));
    // A file that the catalogs do not describe is known to be an index only now that its pages were
    // read.
    let is_unwanted = |root: &RelationJob| {
        !options.with_indexes
            && root.is_index()
            && root.relation.kind.is_none()
            && root.relation.trust().has_data_directory()
    };
    roots.retain(|root| root.len() >= options.min_size && !is_unwanted(root));

    let hidden = if options.quick { Vec::new() } else { plan::hidden_tables(selection, &roots) };
    let units =
        plan::units(selection, roots.iter().flat_map(RelationJob::descendants).chain(&hidden));
    let cluster = selection.cluster.as_ref();
    let mut horizon = (!options.quick).then(|| Horizon::read(selection, input));
    let server = cluster
        .filter(|cluster| cluster.via() == Some(Via::Stats))
        .and_then(|cluster| cluster.storage.source.server());
    let mut measured = match server {
        Some(readers) => statistics::run(readers, &units, input.progress)?,
        None => passes::run(selection, &units, options, horizon.as_ref(), input.progress)?,
    };

    let (mut blockers, mut causes) = (Vec::new(), Vec::new());
    if let Some((cluster, horizon)) = cluster.zip(horizon.as_mut()) {
        let tables =
            roots.iter().flat_map(RelationJob::descendants).filter_map(|job| {
                match measured.get(&job.id())? {
                    BloatEntry::Table(record) => Some((job.relation, &**record)),
                    _ => None,
                }
            });
        let tables: Vec<_> = tables.collect();
        let evidence =
            tables.iter().filter_map(|&(table, record)| Some((table, record.evidence.as_deref()?)));
        horizon.find_databases(cluster, &evidence.collect::<Vec<_>>(), input);
        blockers = diagnosis::blockers(cluster, horizon, &tables);
        let is_safe = !cluster.logs.transactions.has_zeroed_outcomes()
            && horizon.damaged_databases.is_empty()
            && tables.iter().all(|(_, record)| !record.is_unsafe_to_vacuum);
        causes = diagnosis::old_xids(tables.iter().map(|table| table.0), is_safe);
    }
    let diagnosis_input = horizon.as_ref().map(|horizon| {
        let catalogs = roots
            .iter()
            .filter(|root| root.relation.identity.oid == Some(PG_LARGEOBJECT) && server.is_none());
        let found = catalogs.filter_map(|root| {
            Some((
                root.id(),
                large_objects::orphaned(selection.database_of(root.relation)?, input.progress)?,
            ))
        });
        DiagnosisInput { selection, horizon, found: found.collect() }
    });
    input.progress.check_cancelled()?;
    let mut nodes: Vec<_> = roots
        .iter()
        .map(|root| BloatNode::assemble(root, &mut measured, diagnosis_input.as_ref()))
        .collect();
    let mut candidates = Vec::new();
    if let Some((cluster, horizon)) = cluster.zip(horizon.as_ref()) {
        candidates
            .extend(causes.iter().filter_map(|cause| actions::freeze(cause, cluster, horizon)));
        for (root, node) in roots.iter().zip(&nodes) {
            candidates.extend(actions::of_relation(root, node, cluster, horizon));
        }
    }
    BloatNode::sort(&mut nodes, options.sort);
    let holders = horizon.map(|horizon| horizon.holders.all).unwrap_or_default();
    let (is_diagnosed, has_unknown_waste) =
        (!options.quick, nodes.iter().any(BloatNode::has_unknown_waste));
    Ok(BloatReport {
        largest_cause_len: nodes
            .iter()
            .flat_map(BloatNode::all_causes)
            .map(Cause::stake)
            .max()
            .unwrap_or(0),
        nodes,
        is_diagnosed,
        is_in_past: cluster.is_some_and(|cluster| cluster.trust().is_in_past()),
        has_unknown_waste,
        blockers,
        causes,
        candidates,
        holders,
        ..BloatReport::default()
    })
}

#[cfg(test)]
mod tests {
    use std::{fs::File, path::PathBuf};

    use super::*;
    use crate::base::{
        finding::{Code, Severity},
        progress::Progress,
    };

    /// Truncates a file after its size was taken, and before its pages are read.
    struct Truncate(PathBuf, u64);

    impl Progress for Truncate {
        fn begin(&self, _: &'static str, _: u64) {
            File::options().write(true).open(&self.0).unwrap().set_len(self.1).unwrap();
        }

        fn advance(&self, _: u64) {}
    }

    #[test]
    fn a_file_that_shrinks_during_the_scan_costs_only_its_tail() {
        let folder = tempfile::tempdir().unwrap();
        let fixture =
            File::open(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/heap-17.tar.zst")).unwrap();
        tar::Archive::new(zstd::Decoder::new(fixture).unwrap()).unpack(&folder).unwrap();
        let input =
            Input { pgdata: Some(folder.path().join("heap-17/pgdata")), ..Input::default() };
        let selection = input.select(&["vacuumed".into()]).unwrap();
        let truncate = Truncate(selection.relations[0].relation.describe_path().into(), 2 * 8192);

        let options = BloatOptions {
            quick: true,
            with_indexes: false,
            memory: 0,
            with_map: false,
            min_size: 0,
            sort: SortKey::Name,
            with_disk: false,
            free_space: None,
        };
        let nodes = measure(&selection, &options, &Input { progress: &truncate, ..input.clone() })
            .unwrap()
            .nodes;
        let BloatEntry::Table(table) = &nodes[0].entry else { panic!("it is a table") };
        assert_eq!((table.table_len, table.space.unwrap().unknown), (Some(13 * 8192), 11 * 8192));
        assert_eq!(table.tuple_count.unwrap() + table.dead_tuple_count.unwrap(), 48);
        assert_eq!(table.caveats, ["11 pages could not be read or trusted"]);
        let findings = input.journal.take_findings();
        let findings: Vec<_> =
            findings.iter().map(|f| (f.code, f.severity, f.block, f.last_block)).collect();
        assert_eq!(findings, [(Code::FileShrank, Severity::Warning, Some(2), Some(12))]);
    }
}
