//! Findings for rows that cannot be trusted, because the WAL has changes that the files may lack.

use crate::{
    access::shared::rows::Schema,
    base::finding::{Code, Finding, defect},
    cluster::{Catalog, Cluster, Database, Relation, RelationKind},
    recovery::{ChangesSinceCheckpoint, Replay},
    wal::files::WAL_FOLDER,
};

const GET_THE_WAL: &str =
    "Copy all of pg_wal too, or name the WAL archive with --wal. Then run the command again.";

/// A finding if the files may be behind the WAL in a way that matters. `describe` returns the words
/// that follow "the WAL", or `None` if no relevant change is found. If some of the WAL is
/// unreadable, `describe` is not called and there is always a finding.
fn unreplayed_finding(
    relation: &Relation,
    describe: impl FnOnce(&ChangesSinceCheckpoint) -> Option<&'static str>,
) -> Option<Finding> {
    if relation.trust().is_rewound() && relation.trust().lacks_wal() {
        let defect = defect!(
            WalNotReplayed,
            "rows may be missing or wrong: the WAL does not reach the moment that the files show, so some changes after the target are unknown"
        );
        return Some(relation.finding(defect).with_next_step(GET_THE_WAL));
    }
    if let Some(defect) = relation
        .logs
        .wal
        .replay()
        .and_then(|replay| replay.last_segment_defect(Code::WalNotReplayed))
    {
        return Some(relation.finding(defect).with_next_step(GET_THE_WAL));
    }
    let logs = Some(&relation.logs).filter(|_| relation.trust().is_behind_wal())?;
    logs.wal.with_changes(&(), |changes| {
        let cause = match changes {
            Ok(changes) if changes.is_complete() => {
                let defect = defect!(WalNotReplayed, "the WAL {}, so rows may be missing, duplicated or out of date", describe(changes)?);
                return Some(relation.finding(defect));
            }
            Ok(changes) => (changes.findings.first()).map_or("some of it is missing".into(), |first| first.message.clone()),
            Err(error) => error.cause(),
        };
        let defect = defect!(
            WalNotReplayed,
            "changes since the last checkpoint may be missing: the cluster was not shut down, and the WAL since that checkpoint cannot all be read ({cause})"
        );
        Some(relation.finding(defect).with_next_step(GET_THE_WAL))
    })
}

/// After a complete replay, a finding if the pages that were read of one of `relations` may not show
/// the end of the replay.
fn replay_finding<'a>(
    reported_for: &Relation,
    mut relations: impl Iterator<Item = &'a Relation>,
) -> Option<Finding> {
    let replay = reported_for.logs.wal.replay().filter(|replay| replay.summary.complete)?;
    let (relation, doubt) = relations
        .find_map(|relation| Some((relation, replay.doubt_about(relation.locator()?)?)))?;
    let advice = match relation.trust().is_being_written() {
        true => "Run the command again. If that fails too, take a base backup and read the backup.",
        false => {
            "The end of the WAL is missing, or was copied before the other files. Copy pg_wal again, or name the WAL archive with --wal."
        }
    };
    let defect =
        defect!(WalNotReplayed, "{doubt}, so rows may be missing, duplicated or out of date");
    Some(relation.finding(defect).with_next_step(advice))
}

/// A finding if the WAL has changes that the pages of `table` or of its TOAST table may lack. On a
/// running server, call it after reading the pages.
pub fn check_rows(table: &Relation) -> Option<Finding> {
    // The rows of an unlogged or temporary table are not in the WAL.
    table.staleness().is_none().then_some(())?;
    table.logs.wal.replay().into_iter().for_each(Replay::catch_up);
    // A TOAST table that lacks a value is noticed when the value is read.
    if let Some(finding) = table.rewind_finding(true) {
        return Some(finding);
    }
    if let Some(finding) =
        replay_finding(table, [table].into_iter().chain(table.toast().map(|toast| &**toast)))
    {
        return Some(finding);
    }
    unreplayed_finding(table, |wal| {
        let is_behind =
            wal.is_ahead_of(table) || table.toast().is_some_and(|toast| wal.is_ahead_of(toast));
        is_behind.then_some("has changes to this table that its files may lack")
    })
}

/// A finding if the WAL has catalog changes that may alter a table's file, its columns, their types
/// or its partitions.
pub fn check_definition(table: &Relation, schema: &Schema, database: &Database) -> Option<Finding> {
    let catalogs = [Catalog::CLASS, Catalog::ATTRIBUTE, Catalog::INHERITS, Catalog::ENUM];
    if let Some(finding) =
        replay_finding(table, catalogs.into_iter().filter_map(|catalog| database.catalog(catalog)))
    {
        return Some(finding);
    }
    unreplayed_finding(table, |wal| {
        let is_behind = |catalogs: &[Catalog]| {
            catalogs
                .iter()
                .filter_map(|&catalog| database.catalog(catalog))
                .any(|catalog| wal.is_ahead_of(catalog))
        };
        let has_own_type = schema.shown().any(|column| column.type_.schema.is_some());
        let has_changed = (wal.has_locked(table) || table.logs.wal.is_minimal())
            && is_behind(&[Catalog::CLASS, Catalog::ATTRIBUTE])
            || table.kind == Some(RelationKind::PartitionedTable)
                && is_behind(&[Catalog::INHERITS])
            || has_own_type && is_behind(&[Catalog::ENUM, Catalog::ATTRIBUTE]);
        has_changed.then_some("has changes to the catalogs that may alter this table")
    })
}

/// A finding for each `pg_class`, and for `pg_database` if it is given, that may lack changes in
/// the WAL. Tables or databases may then be missing from an export.
pub fn check_table_list(pg_database: Option<&Relation>, databases: &[Database]) -> Vec<Finding> {
    let catalogs =
        databases.iter().filter_map(|database| database.catalog(Catalog::CLASS)).chain(pg_database);
    let cause = "has changes to this catalog, such as new tables, that its files may lack";
    catalogs
        .filter_map(|catalog| {
            replay_finding(catalog, [catalog].into_iter()).or_else(|| {
                unreplayed_finding(catalog, |wal| wal.is_ahead_of(catalog).then_some(cause))
            })
        })
        .collect()
}

/// A warning for figures that are not exact, because the WAL could not all be replayed.
pub fn check_figures(cluster: &Cluster) -> Option<Finding> {
    let defect = defect!(
        WalNotReplayed,
        "the cluster was not shut down, and the WAL since its last checkpoint could not all be replayed, so the figures are not exact"
    );
    let finding = defect.in_file(cluster.storage.source.describe(WAL_FOLDER)).downgraded();
    cluster.trust().lacks_wal().then(|| finding.with_next_step(GET_THE_WAL))
}
