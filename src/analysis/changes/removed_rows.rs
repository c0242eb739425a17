//! The rows that a TRUNCATE removed.

use std::sync::Arc;

use super::database::QuietCluster;
use crate::{
    base::{
        finding::{Finding, defect},
        types::{Fork, Lsn, Tid, XidStatus},
    },
    cluster::{
        Block, ForkFiles, PageReader, RowState, TableDefinition, heap_row_state, heap_updater,
    },
    datadir::JobError,
    format::{heap::TupleHeader, tuples_in},
    recovery::WalPast,
};

/// Visits the place of each row that a transaction saw in `table` when it truncated the table with the
/// record at `lsn`. Returns an error finding if some rows may be missing.
pub fn visit(
    past: &Arc<WalPast>,
    table: &TableDefinition,
    lsn: Lsn,
    visit: &mut dyn FnMut(Tid) -> Result<(), JobError>,
) -> Result<Option<Finding>, JobError> {
    let cluster = QuietCluster::at(past, lsn)?;
    let relation = cluster.0.file_as_relation(table.file, table.identity.clone());
    if !table.is_logged {
        let defect = defect!(RowsMissing, "rows are missing: the truncated table was unlogged");
        return Ok(Some(
            relation.finding(defect).with_next_step("Only a dump can have its earlier rows."),
        ));
    }
    let (mut statuses, mut is_whole) = (relation.statuses(), true);
    let fork = ForkFiles::open(&relation, Fork::Main);
    for fork in fork.iter() {
        let mut pages = PageReader::new(fork, 0..fork.block_count());
        for block in fork.blocks() {
            let read = pages.peek(block);
            is_whole &= matches!(read, Block::Sound(_) | Block::New(_));
            let Block::Sound(page) = read else { continue };
            for (lp, header) in
                tuples_in(page).filter_map(|(lp, tuple)| Some((lp, TupleHeader::of(tuple)?)))
            {
                // Under its lock, every change that is still open is the transaction's own.
                let is_seen = match heap_row_state(&header, Tid { block, lp }, &mut statuses) {
                    RowState::Inserting if header.is_changed() => {
                        heap_updater(&header, &mut statuses)
                            .is_some_and(|xid| statuses.status(xid) == XidStatus::Aborted)
                    }
                    state => {
                        is_whole &= state != RowState::Unknown;
                        matches!(state, RowState::Live | RowState::Inserting)
                    }
                };
                if is_seen {
                    visit(Tid { block, lp })?;
                }
            }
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
