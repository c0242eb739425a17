//! Where a table's space is: the answers of `bloat`.

mod heat;
mod maps;
mod plan;
mod report;
mod table_record;
mod table_scan;
mod zheap;

pub use heat::HeatMap;
pub use report::{Entry, Figures, Node, PartitionedRecord, SortKey};
pub use table_record::{Fragmentation, TableRecord};
pub use zheap::ZheapRecord;

use rayon::prelude::*;

use self::{plan::Job, table_scan::TableScan, zheap::HeldUndo};
use super::scan;
use crate::{
    cluster::{Error, Selection},
    progress::Progress,
};

pub struct Options {
    pub with_map: bool,
    /// Leaves out, unread, a table that is smaller than this with all that belongs to it.
    pub min_size: u64,
    pub sort: SortKey,
}

/// Each table with what belongs to it, worst first.
pub fn measure(
    selection: &Selection,
    options: &Options,
    progress: &dyn Progress,
) -> Result<Vec<Node>, Error> {
    let mut roots: Vec<_> = plan::roots(selection)?.into_par_iter().map(Job::open).collect();
    roots.retain(|root| options.min_size == 0 || root.len() >= options.min_size);

    let scans: Vec<_> = roots
        .iter()
        .flat_map(Job::descendants)
        .filter_map(|job| TableScan::new(job, options.with_map))
        .collect();
    let undo = HeldUndo::of(&scans, progress);
    progress.begin("Reading tables", scans.iter().map(|scan| scan.main.readable_len()).sum());
    let tallies = scan::fold_all(&scans, progress);
    let mut measured = scans
        .iter()
        .zip(tallies)
        .map(|(scan, tally)| (scan.job.id(), TableRecord::measured(scan, tally, &undo)))
        .collect();

    let mut nodes: Vec<_> = roots.iter().map(|root| Node::assemble(root, &mut measured)).collect();
    Node::sort(&mut nodes, options.sort);
    Ok(nodes)
}

#[cfg(test)]
mod tests {
    use std::{fs::File, path::PathBuf, sync::Arc};

    use super::*;
    use crate::{
        cluster::Input,
        finding::{Code, Severity},
    };

    /// Cuts a file between its being measured and its being read.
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
        let input = Input {
            pgdata: Some(folder.path().join("heap-17/pgdata")),
            default_pgdata: None,
            dbname: None,
            unfinished: None,
            journal: Arc::default(),
            progress: &(),
        };
        let selection = input.select(&["vacuumed".into()]).unwrap();
        let truncate = Truncate(selection.relations[0].relation.describe_path().into(), 2 * 8192);

        let options = Options { with_map: false, min_size: 0, sort: SortKey::Name };
        let nodes = measure(&selection, &options, &truncate).unwrap();
        let Entry::Table(table) = &nodes[0].entry else { panic!("it is a table") };
        assert_eq!((table.table_len, table.space.unwrap().unknown), (Some(13 * 8192), 11 * 8192));
        assert_eq!(table.tuple_count.unwrap() + table.dead_tuple_count.unwrap(), 48);
        assert_eq!(table.caveats, ["11 pages could not be read or trusted"]);
        let findings = input.journal.take_findings();
        let findings: Vec<_> =
            findings.iter().map(|f| (f.code, f.severity, f.block, f.last_block)).collect();
        assert_eq!(findings, [(Code::FileShrank, Severity::Warning, Some(2), Some(12))]);
    }
}
