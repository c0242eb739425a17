//! What the causes and the blockers both say about a holder of the xmin horizon.

use crate::{
    analysis::bloat::{horizon::Horizon, table_record::TableRecord},
    base::{
        dialect::Dialect,
        types::{Xid, sql},
    },
    cluster::{BackendSession, Hold, Holder, HolderKind, Holders, Logs, Relation},
    datadir::{Trust, Unfinished},
};

/// Whether there may be snapshots that `holders` does not list. Only a server can list snapshots,
/// and none survives a shutdown or a crash.
pub fn may_have_snapshots(holders: &Holders, trust: Trust, logs: &Logs) -> bool {
    !holders.are_from_server && may_have_sessions(trust, logs)
}

/// Whether the server may still be running: it was neither shut down nor known to have crashed.
pub fn may_have_sessions(trust: Trust, logs: &Logs) -> bool {
    !trust.is_shut_down() && logs.transactions.unfinished != Some(Unfinished::Aborted)
}

/// The holders that keep dead rows of `table`, whose records with that of its TOAST table are `records`.
/// A rewrite must also keep rows for the transactions of other databases. Without pages to tell, every
/// lasting holder counts.
pub fn holders_of_rows<'a>(
    table: &Relation,
    records: &[&TableRecord],
    horizon: &'a Horizon,
    is_for_rewrite: bool,
) -> Vec<&'a Holder> {
    let keeps_rows = |holder: &&Holder| {
        let hold = holder
            .hold_on(table)
            .filter(|&(_, hold)| is_for_rewrite || hold != Hold::ThroughSnapshots);
        hold.is_some_and(|(xid, _)| {
            records.iter().any(|record| match &record.evidence {
                Some(evidence) => {
                    evidence.forecast.dead.pinned_by(Some(xid), &horizon.holder_xids).len > 0
                }
                None => record.basis.is_some() && holder.is_lasting(),
            })
        })
    };
    horizon.holders.all.iter().filter(keeps_rows).collect()
}

/// The age of `xid` in transactions: when the server listed the holder, or else at the checkpoint.
pub fn age(holder: &Holder, xid: Xid, logs: &Logs) -> Option<u32> {
    holder.observation.as_ref().map_or_else(|| logs.transactions.age_of(xid), |seen| seen.xid_age)
}

/// The holder's name, with its xid and its age, in a form that can start a sentence.
pub fn describe(holder: &Holder, xid: Xid, logs: &Logs) -> String {
    holder.describe(xid, age(holder, xid, logs), logs.transactions.checkpoint_time())
}

/// How to make the holder release the xmin horizon, in words and in SQL. The SQL starts with a
/// query to check first. Statements that cannot be undone follow as comments, so that it is safe to
/// paste all of it.
pub fn release(holder: &Holder, dialect: Option<Dialect>) -> (String, Vec<String>) {
    let is_servers_own = dialect.is_some_and(|dialect| holder.is_servers_own_slot(dialect));
    let name = sql::literal(holder.name.as_deref().unwrap_or_default());
    let (words, check, then) = match (holder.kind, holder.xid) {
        (HolderKind::Prepared, _) => (
            "The application that prepared this transaction (its transaction manager) decides whether to commit it or roll it back. Find out what the application decided, and do the same here. The wrong choice loses data.",
            format!(
                "SELECT gid, prepared, owner, database FROM pg_prepared_xacts WHERE gid = {name};"
            ),
            vec![
                format!("-- Only if its transaction manager committed it: COMMIT PREPARED {name};"),
                format!(
                    "-- Only if its transaction manager rolled it back: ROLLBACK PREPARED {name};"
                ),
            ],
        ),
        (HolderKind::Slot, _) if is_servers_own => (
            "The server keeps this slot for the subscriptions that have retain_dead_tuples, so do not drop it. Let those subscriptions catch up. Or turn the option off for each of them: disable the subscription, change the option, and enable the subscription again.",
            "SELECT subname, datname, subenabled FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE subretaindeadtuples;".into(),
            ["DISABLE", "SET (retain_dead_tuples = false)"].map(|change| {
                format!("-- Only if it need not detect update_deleted conflicts: ALTER SUBSCRIPTION NAME {change};")
            }).into(),
        ),
        (HolderKind::Slot, _) => (
            "Find out which standby or subscriber uses the slot, and let it catch up. If you drop the slot instead, that standby or subscriber must be set up again.",
            format!(
                "SELECT slot_name, active, restart_lsn FROM pg_replication_slots WHERE slot_name = {name};"
            ),
            vec![format!(
                "-- Only if its consumer is gone for good: SELECT pg_drop_replication_slot({name});"
            )],
        ),
        (HolderKind::DeferredCleanup, _) => (
            "The setting makes VACUUM keep the rows of recent transactions, for queries on a standby. hot_standby_feedback on that standby keeps only the rows that the queries need.",
            "SHOW vacuum_defer_cleanup_age;".into(),
            vec![
                "-- Only if queries on a standby may be cancelled: ALTER SYSTEM SET vacuum_defer_cleanup_age = 0;".into(),
                "SELECT pg_reload_conf();".into(),
            ],
        ),
        _ if let Some(BackendSession { pid, .. }) = holder.session() => (
            "Have that session commit or roll back, or terminate the session.",
            format!(
                "SELECT pid, state, xact_start, query FROM pg_stat_activity WHERE pid = {pid};"
            ),
            vec![format!(
                "-- Only if its work may be rolled back: SELECT pg_terminate_backend({pid});"
            )],
        ),
        (_, xid) => (
            "Find the session of this transaction, and have it commit or roll back.",
            format!(
                "SELECT pid, xact_start, query FROM pg_stat_activity WHERE backend_xid = '{}';",
                xid.unwrap_or_default()
            ),
            Vec::new(),
        ),
    };
    (words.into(), [vec![check], then].concat())
}
