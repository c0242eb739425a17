//! The rows that a TRUNCATE removed.

use std::sync::Arc;

use super::database::{ChangedTable, QuietCluster};
use crate::{
    base::{
        finding::{Finding, defect},
        types::{Fork, Lsn, Tid},
    },
    cluster::{Block, ForkFiles, PageReader},
    datadir::JobError,
    recovery::WalPast,
};

/// Visits the place of each row that a transaction saw in `table` when it truncated the table with the
/// record at `lsn`. Returns an error finding if some rows may be missing.
pub fn visit(
    past: &Arc<WalPast>,
    table: &ChangedTable,
    lsn: Lsn,
    visit: &mut dyn FnMut(Tid) -> Result<(), JobError>,
) -> Result<Option<Finding>, JobError> {
    let (cluster, method, table) =
        (QuietCluster::at(past, lsn)?, table.method(), &table.definition);
    let relation = cluster.cluster.file_as_relation(table.file, table.identity.clone());
    if !table.is_logged {
        let defect = defect!(RowsMissing, "rows are missing: the truncated table was unlogged");
        return Ok(Some(
            relation.finding(defect).with_next_step("Only a dump can have its earlier rows."),
        ));
    }
    let (mut seen, mut is_whole) = (Vec::new(), true);
    let fork = ForkFiles::open(&relation, Fork::Main);
    for fork in fork.iter() {
        let mut pages = PageReader::new(fork, 0..fork.block_count());
        let mut read_seen = method.locked_rows_reader(fork);
        for block in fork.blocks() {
            let read = pages.peek(block);
            is_whole &= matches!(read, Block::Sound(_) | Block::New(_));
            let Block::Sound(page) = read else { continue };
            is_whole &= read_seen(block, &page, &mut seen);
            seen.drain(..).try_for_each(|lp| visit(Tid { block, lp }))?;
        }
    }
    let unread = || {
        relation.finding(defect!(
            RowsMissing,
            "rows may be missing: the truncated file cannot all be read from the WAL"
        ))
    };
    Ok(relation.rewind_finding(false).or_else(|| (!is_whole || fork.is_none()).then(unread)))
}
