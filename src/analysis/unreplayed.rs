//! Telling when rows cannot be trusted because the WAL has changes that the files lack.

use crate::{
    access::shared::rows::Schema,
    base::finding::{Finding, defect},
    cluster::{Catalog, Database, Kind, Relation},
    recovery::ChangesSinceCheckpoint,
};

/// `ask` gives what the WAL changes, in words. It is asked only if all the WAL is there.
fn finding(
    relation: &Relation,
    ask: impl FnOnce(&ChangesSinceCheckpoint) -> Option<&'static str>,
) -> Option<Finding> {
    let logs = Some(&relation.logs).filter(|_| relation.trust().is_behind_wal())?;
    logs.wal.with_changes(&(), |changes| {
        let cause = match changes {
            Ok(changes) if changes.is_complete() => {
                let defect = defect!(WalNotReplayed, "the WAL {}, so rows may be missing, doubled or out of date", ask(changes)?);
                return Some(relation.finding(defect));
            }
            Ok(changes) => (changes.findings.first()).map_or("some of it is missing".into(), |first| first.message.clone()),
            Err(error) => error.cause(),
        };
        let defect = defect!(
            WalNotReplayed,
            "the cluster was not shut down, and the WAL since its last checkpoint cannot all be read, so any change since then may be missing ({cause})"
        );
        let advice = "Copy all of pg_wal too, or fill it from the WAL archive. Then run the command again.";
        Some(relation.finding(defect).with_next_step(advice))
    })
}

/// For the pages of a table and of its TOAST table. On a running server, call it after reading them.
pub fn rows_of(table: &Relation) -> Option<Finding> {
    // An unlogged table is in no WAL.
    table.staleness().is_none().then_some(())?;
    finding(table, |wal| {
        let is_behind =
            wal.is_ahead_of(table) || table.toast().is_some_and(|toast| wal.is_ahead_of(toast));
        is_behind.then_some("has changes to this table that its files may lack")
    })
}

/// For the catalog rows that give a table its file, its columns, their types and its partitions.
pub fn definition_of(table: &Relation, schema: &Schema, database: &Database) -> Option<Finding> {
    finding(table, |wal| {
        let is_behind = |catalogs: &[Catalog]| {
            catalogs
                .iter()
                .filter_map(|&catalog| database.catalog(catalog))
                .any(|catalog| wal.is_ahead_of(catalog))
        };
        let has_own_type = schema.shown().any(|column| column.type_.schema.is_some());
        let has_changed = (wal.has_locked(table) || table.logs.wal.is_minimal())
            && is_behind(&[Catalog::CLASS, Catalog::ATTRIBUTE])
            || table.kind == Some(Kind::PartitionedTable) && is_behind(&[Catalog::INHERITS])
            || has_own_type && is_behind(&[Catalog::ENUM, Catalog::ATTRIBUTE]);
        has_changed.then_some("has changes to the catalogs that may alter this table")
    })
}

/// For the catalogs that tell which tables there are, and which databases if that matters.
pub fn list_of_tables(pg_database: Option<&Relation>, databases: &[Database]) -> Vec<Finding> {
    let catalogs =
        databases.iter().filter_map(|database| database.catalog(Catalog::CLASS)).chain(pg_database);
    let cause = "has changes to this catalog, such as new tables, that its files may lack";
    catalogs
        .filter_map(|catalog| finding(catalog, |wal| wal.is_ahead_of(catalog).then_some(cause)))
        .collect()
}
