//! Finds the subtransactions of the transactions that `--xid` or `--snapshot` names.

use std::{collections::HashMap, ops::ControlFlow};

use super::options::RowsOptions;
use crate::{
    access::shared::rows::WantedVersions,
    base::types::XidStatus,
    cluster::{Input, Selection, wal},
    datadir::JobError,
    format::wal::data::transaction::Ending,
};

/// Reads the commit record of each committed transaction that `options` names, so that its
/// subtransactions count as part of it. Call this before any row is read.
pub fn learn_subtransactions(
    options: &RowsOptions,
    selection: &Selection,
    input: &Input,
) -> Result<(), JobError> {
    let named = match &options.wanted {
        WantedVersions::Deleted(xid) => xid.as_slice(),
        WantedVersions::AsOf(snapshot) => &snapshot.xip,
        _ => &[],
    };
    let Some(cluster) = &selection.cluster else { return Ok(()) };
    let transactions = &cluster.logs.transactions;
    let mut statuses = transactions.reader();
    let committed: Vec<_> =
        named.iter().copied().filter(|&xid| statuses.status(xid) == XidStatus::Committed).collect();
    if committed.is_empty() {
        return Ok(());
    }
    let (mut parents, mut unfound) = (HashMap::new(), committed.clone());
    let is_wanted = |ending: &Ending| committed.contains(&ending.xid);
    wal::visit_endings(
        cluster,
        input,
        options.wal.clone(),
        is_wanted,
        |Ending { xid, subxacts, .. }, _| {
            parents.extend(subxacts.into_iter().map(|child| (child, xid)));
            unfound.retain(|&other| other != xid);
            if unfound.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        },
    )?;
    if let (Some(xid), WantedVersions::Deleted(_)) = (unfound.first(), &options.wanted) {
        input.journal.note(format!(
            "The commit record of xid {xid} is not in the WAL. If the server has restarted since that commit, rows that were deleted in its subtransactions (savepoints) are left out."
        ));
    }
    unfound.retain(|_| matches!(options.wanted, WantedVersions::AsOf(_)));
    transactions.savepoints.learn(parents, unfound);
    Ok(())
}
