//! `bloat`: how the space of tables and indexes is used, why it is wasted, and what would reclaim
//! it.
//!
//! `passes` scans each table and then its indexes, and makes a record of each. `report` arranges
//! the records in a tree, and adds each table's `prediction` and `diagnosis`.

mod diagnosis;
mod entry;
mod evidence;
mod horizon;
mod index_record;
mod index_scan;
mod options;
mod passes;
mod prediction;
mod report;
pub mod rewrite_command;
mod table_record;
mod table_scan;
pub mod threshold;
mod zheap;

pub use diagnosis::{Blocker, BlockerVerdict, Cause, CauseCode};
pub use entry::{BloatEntry, PartitionedRecord, WasteFigures};
pub use index_record::IndexRecord;
pub use options::{BloatOptions, SortKey};
pub use prediction::Remedies;
pub use report::{BloatNode, BloatReport};
pub use table_record::{Fragmentation, TableRecord};
pub use zheap::ZheapRecord;

use self::horizon::Horizon;
use super::{plan, plan::RelationJob};
use crate::{
    base::{parallel, progress::Cancelled},
    cluster::{Database, Holders, Input, Relation, Selection},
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
    Ok(measure_these(plan::roots(selection, options.scope())?, selection, options, input)?)
}

/// The report for the `chosen` relations, each with its partitions, its TOAST table and its
/// indexes.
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
    let mut horizon = (!options.quick).then(|| {
        let holders = cluster.map(|cluster| Holders::read(cluster, input)).unwrap_or_default();
        let damaged = selection.databases.iter().filter(|database| database.has_damaged_catalog);
        Horizon {
            holder_xids: holders.marks(),
            holders,
            allows_logical_decoding: cluster
                .and_then(|cluster| cluster.directory.control.as_ref())
                .is_some_and(|control| control.crc.is_ok() && control.wal_level > 0),
            damaged_databases: damaged.map(Database::oid).collect(),
        }
    });
    let mut measured = passes::run(selection, &units, options, horizon.as_ref(), input.progress)?;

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
        causes.extend(diagnosis::orphans(selection, options.strays));
    }
    let mut nodes: Vec<_> = roots
        .iter()
        .map(|root| BloatNode::assemble(root, &mut measured, horizon.as_ref()))
        .collect();
    BloatNode::sort(&mut nodes, options.sort);
    Ok(BloatReport { nodes, is_diagnosed: !options.quick, blockers, causes })
}

#[cfg(test)]
mod tests {
    use std::{fs::File, path::PathBuf};

    use super::*;
    use crate::{
        analysis::inventory::StraySearch,
        base::{
            finding::{Code, Severity},
            progress::Progress,
        },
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
            strays: StraySearch::Nowhere,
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
