//! The causes and the actions for zheap's undo files.

use super::{
    action::{ActionLock, AdvisedAction},
    holders,
};
use crate::{
    analysis::{
        bloat::diagnosis::{Cause, CauseCode, describe, may_have_sessions},
        disk::{DiskPart, DiskUsage, PartGains},
    },
    base::{
        sort::Sort,
        types::{Size, Xid},
    },
    cluster::{Cluster, Holder, HolderKind},
};

/// The actions that let the server delete undo files, each with its cause. Each returns what it adds to the
/// actions before it.
pub fn of_undo(cluster: &Cluster, disk: &DiskUsage, all: &[Holder]) -> Vec<AdvisedAction> {
    let logs = &cluster.logs;
    let Some(undo) = logs.undo() else { return Vec::new() };
    let mut holders: Vec<_> = all
        .iter()
        .filter(|holder| !holder.has_lapsed)
        .filter_map(|holder| Some((holder, holder.xid?)))
        .collect();
    holders.order_by_key(|&(_, xid)| std::cmp::Reverse(logs.transactions.age_of(xid)));
    let horizons: Vec<Xid> = holders.iter().map(|&(_, xid)| xid).collect();
    let lens: Vec<_> = undo
        .deletable_lens(&horizons)
        .into_iter()
        .map(|len| len.min(disk.size_of(DiskPart::Undo)))
        .collect();
    let may_have_snapshots = may_have_sessions(cluster.trust(), logs);
    let mut actions =
        Vec::from_iter((lens[0] > 0).then(|| wait_for_discard(lens[0], may_have_snapshots)));
    for (nth, &(holder, xid)) in holders.iter().enumerate() {
        let (len, at_stake) = (lens[nth + 1] - lens[nth], lens[holders.len()] - lens[nth]);
        if at_stake == 0 {
            break;
        }
        let mut action = holders::end(holder, cluster);
        action.next_step += " The server then discards the undo by itself.";
        action.add_cause(Cause {
            summary: format!("{} keeps {} of undo files.", holder.title(), Size(at_stake)),
            evidence: format!("{} prevents the server from discarding the undo of all later transactions, in every database.", describe(holder, xid, logs)),
            next_step: action.next_step.clone(),
            sql: action.sql.clone(),
            ..Cause::of_cluster(CauseCode::UndoRetained, at_stake)
        });
        (action.returns_len, action.returns_by_part) = (len, PartGains::of(DiskPart::Undo, len));
        action.stake = at_stake;
        // The WAL has its own order for the slots.
        action.needs.extend(actions.last().filter(|_| holder.kind != HolderKind::Slot).cloned());
        actions.push(action);
    }
    actions
}

/// For the undo that no known holder needs.
fn wait_for_discard(len: u64, may_have_snapshots: bool) -> AdvisedAction {
    let (summary, evidence, next_step, sql) = match may_have_snapshots {
        true => (
            "Let long queries and rollbacks finish",
            "A running query may need it, a rollback may be under way, or the discard worker may be behind.",
            "Look for an old snapshot, and let its session finish. The server then discards the undo by itself.",
            vec!["SELECT pid, backend_xmin, xact_start, state, query FROM pg_stat_activity WHERE backend_xmin IS NOT NULL ORDER BY age(backend_xmin) DESC;".into()],
        ),
        false => (
            "Start the server, so that it discards undo",
            "No snapshot survives a shutdown or a crash.",
            "The server first rolls back the transactions that did not commit, and then discards the undo by itself.",
            Vec::new(),
        ),
    };
    let cause = Cause {
        summary: format!(
            "{} of undo files is kept, and no known transaction or replication slot needs it.",
            Size(len)
        ),
        evidence: evidence.into(),
        next_step: format!(
            "{next_step} Never remove undo files by hand, because the server may need them."
        ),
        sql,
        ..Cause::of_cluster(CauseCode::UndoRetained, len)
    };
    AdvisedAction {
        next_step: cause.next_step.clone(),
        sql: cause.sql.clone(),
        ..AdvisedAction::new(
            summary.into(),
            PartGains::of(DiskPart::Undo, len),
            ActionLock::None,
            &[&cause],
        )
    }
}
