//! The causes that belong to no one table.

use std::collections::BTreeMap;

use super::{Cause, CauseCode, MIN_LEN};
use crate::{
    analysis::inventory::{StraySearch, strays},
    base::types::{Count, Identity, Size, printable},
    cluster::{Relation, Selection, StrayReason},
};

/// Half of the way to where the server stops, and five times where autovacuum must step in.
const OLD_AGE: u32 = 1_000_000_000;

/// It refuses to write a few million short of this.
const WRAPAROUND_AGE: u32 = 1 << 31;

/// The oldest table of each database that has old ones.
pub fn old_xids<'a>(
    tables: impl Iterator<Item = &'a Relation>,
    is_safe_to_vacuum: bool,
) -> Vec<Cause> {
    let mut old = BTreeMap::<_, Vec<_>>::new();
    for table in tables {
        let age = table.logs.transactions.age_of(table.statistics.relfrozenxid);
        if let Some(age @ OLD_AGE..) = age {
            old.entry(table.database_oid).or_default().push((age, table));
        }
    }
    let cause = |tables: Vec<(u32, &Relation)>| {
        let &(age, oldest) = tables.iter().max_by_key(|(age, table)| (*age, !table.is_system()))?;
        Some(Cause {
            summary: format!("{} are left before xid wraparound.", Count(WRAPAROUND_AGE.saturating_sub(age), "transaction")),
            evidence: format!(
                "Its relfrozenxid is {}, {} old. {} of its database are over a billion old, and it is the oldest.",
                oldest.statistics.relfrozenxid,
                Count(age, "transaction"),
                Count(tables.len(), "table")
            ),
            next_step: match is_safe_to_vacuum {
                true => "End whatever holds the horizon, and VACUUM the database now, this table first. Three million short, the server refuses all writes.",
                false => "Repair the damage that this report lists first, since freezing could destroy rows. Three million short, the server refuses all writes.",
            }.into(),
            sql: match is_safe_to_vacuum {
                true => [Cause::statement("VACUUM (FREEZE)", oldest), vec!["VACUUM;".into()]].concat(),
                false => Vec::new(),
            },
            len: None,
            ..Cause::new(CauseCode::XidAge, oldest, 0)
        })
    };
    old.into_values().filter_map(cause).collect()
}

pub fn orphans(selection: &Selection, search: StraySearch) -> Option<Cause> {
    let mut strays = strays(selection, search);
    strays.retain(|stray| !matches!(stray.reason, StrayReason::Foreign | StrayReason::Uncommitted));
    let len = strays.iter().filter_map(|stray| stray.size).sum();
    let largest = strays.iter().max_by_key(|stray| stray.size).filter(|_| len >= MIN_LEN)?;
    let is_certain = strays.iter().all(|stray| stray.certain);
    let (verb, next_step) = match is_certain {
        true => (
            "belong",
            "Move them aside while the server is stopped, and delete them once it runs well.",
        ),
        false => (
            "seem to belong",
            "The cluster was not shut down, so run this again after a clean shutdown before you move any.",
        ),
    };
    Some(Cause {
        summary: format!("Files of {} {verb} to no relation.", Size(len)),
        evidence: format!(
            "The largest of {} is {}. A crash leaves the files of uncommitted tables behind.",
            Count(strays.len(), ""),
            printable(&largest.path)
        ),
        next_step: format!(
            "{next_step} To list them: {}",
            selection.cluster.as_ref()?.journal().command(&["ls"])
        ),
        ..Cause::about(
            CauseCode::OrphanedFiles,
            Identity::default(),
            "The cluster".into(),
            Some(len),
        )
    })
}
