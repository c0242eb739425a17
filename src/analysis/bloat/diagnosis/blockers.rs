//! Grading each holder against the dead rows of the tables in the report.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    analysis::bloat::{TableRecord, prediction::Horizon},
    base::types::{Identity, Size, Time, Xid, named, sql},
    cluster::{BackendSession, Cluster, Hold, Holder, HolderKind, Holders, Logs, Relation},
    datadir::{Trust, Unfinished},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Proven,
    Possible,
    RuledOut,
}

named!(Verdict { Proven => "proven", Possible => "possible", RuledOut => "ruled_out" });

#[derive(Debug, Serialize, JsonSchema)]
pub struct Pinned {
    #[serde(flatten)]
    pub relation: Identity,
    pub verdict: Verdict,
    pub pinned_len: u64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Blocker {
    pub kind: HolderKind,
    pub name: Option<String>,
    pub database: Option<String>,
    pub xid: Option<Xid>,
    pub xid_age: Option<u32>,
    pub prepared: Option<Time>,
    #[serde(flatten)]
    pub session: Option<BackendSession>,
    /// The strongest of its tables'.
    pub verdict: Verdict,
    pub evidence: String,
    /// The dead rows that it keeps, or may keep. Other blockers may keep the same.
    pub pinned_len: u64,
    pub tables: Vec<Pinned>,
    /// What would find it, or end it.
    pub sql: Vec<String>,
    #[serde(skip)]
    pub label: String,
}

const SESSIONS: [&str; 2] = [
    "SELECT pid, datname, state, xact_start, backend_xid, backend_xmin FROM pg_stat_activity",
    "ORDER BY greatest(age(backend_xid), age(backend_xmin)) DESC NULLS LAST LIMIT 5;",
];

const SLOTS: &str =
    "SELECT slot_name, active, age(xmin), age(catalog_xmin) FROM pg_replication_slots;";

type Tables<'a> = [(&'a Relation, &'a TableRecord)];

/// The strongest first.
pub fn grade(cluster: &Cluster, horizon: &Horizon, tables: &Tables) -> Vec<Blocker> {
    let in_files =
        horizon.holders.all.iter().map(|holder| of_holder(holder, cluster, horizon, tables));
    let kinds = [HolderKind::Snapshot]
        .into_iter()
        .chain(horizon.holders.lacks_slots.then_some(HolderKind::Slot));
    let mut blockers: Vec<_> =
        in_files.chain(kinds.filter_map(|kind| unseen(kind, cluster, horizon, tables))).collect();
    blockers.sort_by_key(|blocker| (blocker.verdict, std::cmp::Reverse(blocker.pinned_len)));
    blockers
}

fn of_holder(holder: &Holder, cluster: &Cluster, horizon: &Horizon, tables: &Tables) -> Blocker {
    let logs = &cluster.logs;
    let pinned = tables.iter().filter_map(|&(table, record)| {
        let (xid, hold) = holder.hold_on(table)?;
        let dead = record.evidence.as_ref()?.forecast.dead.pinned_by(Some(xid), &horizon.marks).len;
        let undo = record
            .zheap
            .as_ref()
            .and_then(|zheap| zheap.undo_len)
            .filter(|_| holds_undo(holder, logs).is_some());
        let verdict = if hold == Hold::Direct || undo > Some(0) {
            Verdict::Proven
        } else {
            Verdict::Possible
        };
        let pinned_len = dead + undo.unwrap_or(0);
        (pinned_len > 0).then(|| Pinned { relation: table.identity.clone(), verdict, pinned_len })
    });
    let pinned: Vec<_> = pinned.collect();
    let (strongest, xid) =
        (pinned.iter().map(|table| table.verdict).min(), holder.xid.or(holder.catalog_xid));
    let pinned_len = pinned
        .iter()
        .filter(|table| Some(table.verdict) == strongest)
        .map(|table| table.pinned_len)
        .sum();
    let (size, is_running) = (Size(pinned_len), holder.kind == HolderKind::Running);
    let applies = tables.iter().any(|(table, _)| holder.hold_on(table).is_some());
    let (verdict, evidence) = match strongest {
        Some(Verdict::Proven) => (Verdict::Proven, format!("{size} died at or after its xid.")),
        Some(verdict) if holder.database.is_some() => (
            verdict,
            format!(
                "{size} died at or after its xid. From another database, it holds that only while queries run in this one."
            ),
        ),
        Some(verdict) => (
            verdict,
            format!("{size} died at or after its xid, but the files do not tell its database."),
        ),
        None if holder.has_lapsed && is_running => {
            (Verdict::RuledOut, "It was open at the checkpoint, and has ended since.".into())
        }
        None if holder.has_lapsed => (Verdict::RuledOut, "It has been invalidated.".into()),
        None if xid.is_none() => (Verdict::RuledOut, "It holds back WAL, and no rows.".into()),
        None if tables.is_empty() => {
            (Verdict::Possible, "No table was read, so nothing shows what it holds.".into())
        }
        None if !applies && holder.session().is_some() => {
            (Verdict::RuledOut, "Its snapshot holds rows only in its own database.".into())
        }
        None if !applies => (Verdict::RuledOut, "It holds back only the catalogs.".into()),
        None if is_running
            && holder.observation.is_none()
            && tables.iter().any(|(_, record)| oldest_xmax(record).is_some()) =>
        {
            (
                Verdict::Possible,
                "No row died at or after its xid, but its snapshot may be older.".into(),
            )
        }
        None => (Verdict::RuledOut, "No row died at or after its xid.".into()),
    };
    Blocker {
        kind: holder.kind,
        name: holder.name.clone(),
        database: holder.database.and_then(|oid| cluster.database(oid)?.name.clone()),
        xid,
        xid_age: xid.and_then(|xid| age(holder, xid, logs)),
        session: holder.session().cloned(),
        prepared: holder.prepared_at,
        verdict,
        evidence,
        pinned_len,
        tables: pinned,
        sql: if verdict == Verdict::RuledOut { Vec::new() } else { release(holder).1 },
        label: xid.map_or_else(|| holder.title(), |xid| describe(holder, xid, logs)),
    }
}

fn oldest_xmax(record: &TableRecord) -> Option<Xid> {
    record.evidence.as_ref()?.forecast.dead.oldest_xmax
}

/// What the files cannot show, if there are dead rows that nothing in them accounts for.
fn unseen(
    kind: HolderKind,
    cluster: &Cluster,
    horizon: &Horizon,
    tables: &Tables,
) -> Option<Blocker> {
    let unexplained = tables.iter().filter_map(|(table, record)| {
        let xmax = oldest_xmax(record)?;
        let held_from = horizon.holders.vacuum_horizon(table);
        let len = record.dead_tuple_len?
            - record.evidence.as_ref()?.forecast.dead.pinned_by(held_from, &horizon.marks).len;
        held_from.is_none_or(|xid| xmax.precedes(xid)).then_some((xmax, len))
    });
    let (oldest, len) =
        unexplained.reduce(|(xmax, len), (other, more)| (xmax.older(other), len + more))?;
    let rows =
        format!("{} has died since xid {oldest} that nothing in the files holds.", Size(len));
    let (label, verdict, evidence, sql) = match kind {
        HolderKind::Slot => (
            "Some replication slot",
            Verdict::Possible,
            format!("These files lack the slots, as every base backup does. {rows}"),
            &[SLOTS][..],
        ),
        _ if horizon.holders.are_from_server => (
            "Any other snapshot",
            Verdict::RuledOut,
            "The server has none that is older, though one may have held rows until now.".into(),
            &[][..],
        ),
        _ if may_have_snapshots(&horizon.holders, cluster.trust(), &cluster.logs) => (
            "Some query's or standby's snapshot",
            Verdict::Possible,
            format!("It would leave no trace. {rows}"),
            &SESSIONS[..],
        ),
        _ => (
            "Any snapshot",
            Verdict::RuledOut,
            "None outlives the server, though one may have held rows until then.".into(),
            &[][..],
        ),
    };
    Some(Blocker {
        kind,
        name: None,
        database: None,
        xid: None,
        xid_age: None,
        prepared: None,
        session: None,
        verdict,
        evidence,
        pinned_len: if verdict == Verdict::Possible { len } else { 0 },
        tables: Vec::new(),
        sql: Vec::from_iter((!sql.is_empty()).then(|| sql.join("\n"))),
        label: label.into(),
    })
}

/// Beside those among the holders.
pub fn may_have_snapshots(holders: &Holders, trust: Trust, logs: &Logs) -> bool {
    !holders.are_from_server
        && !trust.is_shut_down()
        && logs.transactions.unfinished != Some(Unfinished::Aborted)
}

/// Its xid, if zheap has discarded undo up to there and no further. Undo is kept for every database.
pub fn holds_undo(holder: &Holder, logs: &Logs) -> Option<Xid> {
    let kept_from = logs.transactions.oldest_with_undo()?.xid();
    holder.xid.filter(|&xid| !holder.has_lapsed && !kept_from.precedes(xid))
}

fn age(holder: &Holder, xid: Xid, logs: &Logs) -> Option<u32> {
    holder.observation.as_ref().map_or_else(|| logs.transactions.age_of(xid), |seen| seen.xid_age)
}

/// Unless a server told of it, ages are as of the checkpoint.
pub fn describe(holder: &Holder, xid: Xid, logs: &Logs) -> String {
    holder.describe(xid, age(holder, xid, logs), logs.transactions.checkpoint_time())
}

/// How to make it let go, in words and in SQL. The SQL is the check that must come first. What
/// cannot be undone follows as a comment, so that pasting it all does no harm.
pub fn release(holder: &Holder) -> (String, Vec<String>) {
    let name = sql::literal(holder.name.as_deref().unwrap_or_default());
    let (words, check, then) = match (holder.kind, holder.xid) {
        (HolderKind::Prepared, _) => (
            "Ask its transaction manager whether it was committed or rolled back elsewhere, and do the same here. The wrong choice loses data.",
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
        (HolderKind::Slot, _) => (
            "Find out which standby or subscriber uses the slot, and let it catch up. If you drop the slot, that consumer must be set up anew.",
            format!(
                "SELECT slot_name, active, restart_lsn FROM pg_replication_slots WHERE slot_name = {name};"
            ),
            vec![format!(
                "-- Only if its consumer is gone for good: SELECT pg_drop_replication_slot({name});"
            )],
        ),
        _ if let Some(BackendSession { pid, .. }) = holder.session() => (
            "Have that session commit, or end it.",
            format!(
                "SELECT pid, state, xact_start, query FROM pg_stat_activity WHERE pid = {pid};"
            ),
            vec![format!(
                "-- Only if its work may be rolled back: SELECT pg_terminate_backend({pid});"
            )],
        ),
        (_, xid) => (
            "Find its session, and have it commit or end.",
            format!(
                "SELECT pid, xact_start, query FROM pg_stat_activity WHERE backend_xid = '{}';",
                xid.unwrap_or_default()
            ),
            Vec::new(),
        ),
    };
    (words.into(), [vec![check], then].concat())
}
