//! Looking through a cluster's WAL for how some transactions ended.

use std::ops::ControlFlow;

use crate::{
    cluster::{Cluster, Input},
    datadir::JobError,
    format::wal::{data::transaction::Ending, record::WalRecord},
    wal::{WalCoverage, WalRequest},
};

/// Passes each wanted commit or abort to `visit` in order, until it returns `Break`. It is no error
/// if the cluster has no WAL, unless the user named WAL files.
pub fn visit_endings(
    cluster: &Cluster,
    input: &Input,
    request: WalRequest,
    is_wanted: impl Fn(&Ending) -> bool + Sync,
    mut visit: impl FnMut(Ending, &WalRecord) -> ControlFlow<()>,
) -> Result<(), JobError> {
    let is_named = !request.paths.is_empty();
    let wal = match cluster.open_wal(input, request) {
        Err(JobError::NoWal { .. } | JobError::NeedsFiles(_) | JobError::WalBlockSize { .. })
            if !is_named =>
        {
            return Ok(());
        }
        wal => wal?,
    };
    input.progress.begin("Looking for commits", wal.len_within(wal.extent()));
    let _ = wal.each_in_order(
        wal.extent(),
        &mut WalCoverage::default(),
        input.progress,
        |record| Ending::of(record).is_some_and(|ending| is_wanted(&ending)),
        |record| {
            Ending::of(record).map_or(ControlFlow::Continue(()), |ending| visit(ending, record))
        },
    );
    Ok(())
}
