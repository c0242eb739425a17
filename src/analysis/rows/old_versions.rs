//! Telling when the old versions that `--deleted` or `--snapshot` asks for may be gone.

use super::{RowsOptions, SourceTable};
use crate::{
    access::shared::rows::{RowReadCounts, Wanted},
    base::{
        finding::{Defect, Finding, defect},
        types::{Count, Snapshot},
    },
    cluster::{
        Input, Relation,
        wal::{Replacement, ReplacementKind, Replacements},
    },
    datadir::JobError,
};

const FROM_BACKUP: &str =
    "Restore a backup to that moment, with point-in-time recovery, and take the rows from there.";

fn lost(table: &Relation, defect: Defect) -> Finding {
    table.finding(defect).with_next_step(FROM_BACKUP)
}

/// A TRUNCATE, a rewrite or a DROP takes a table's file away, with every old version in it.
pub(super) fn report_replacements(table: &Relation, all: &Replacements, options: &RowsOptions) {
    let (storage, logs) = (&table.storage, &table.logs);
    let mut replacements = all.of(table);
    let is_own = |replacement: &Replacement| replacement.kind != ReplacementKind::Dropped;
    if !replacements.iter().any(is_own)
        && table.filenode != table.identity.oid
        && matches!(options.wanted, Wanted::Deleted(None))
    {
        storage.journal.note(format!(
            "{} was truncated or rewritten before the WAL that is here begins. Rows that were deleted before then cannot be found.",
            table.label()
        ));
    }
    let had_rows = |replacement: &Replacement| {
        let file = replacement
            .old_file
            .filter(|_| table.is_logged())
            .and_then(|file| logs.wal.history().file(file));
        !file.is_some_and(|file| file.was_always_empty() && !logs.wal.is_minimal())
    };
    let mut statuses = table.statuses();
    replacements.retain(|replacement| match &options.wanted {
        Wanted::AsOf(snapshot) => !statuses.had_ended(replacement.xid, snapshot),
        Wanted::Deleted(Some(xid)) => !replacement.xid.precedes(*xid),
        _ => true,
    } && had_rows(replacement));
    // The first costs the most rows, and the last is most often the mistake.
    let between = 1..replacements.len().saturating_sub(1).max(1);
    for (_, replacement) in
        replacements.iter().enumerate().filter(|(nth, _)| !between.contains(nth))
    {
        let defect = match replacement.kind {
            ReplacementKind::Dropped if matches!(options.wanted, Wanted::Deleted(None)) => {
                storage.journal.note(format!(
                    "An earlier table named {} was {replacement}. Its rows are not searched for.",
                    table.label()
                ));
                continue;
            }
            ReplacementKind::Dropped => defect!(
                RowsMissing,
                "an earlier table of this name was {replacement}, and its rows went with its file"
            ),
            ReplacementKind::Rewritten => defect!(
                RowsMissing,
                "the table was {replacement}, and the rows that were dead by then went with its old file"
            ),
            _ => defect!(
                RowsMissing,
                "the table was {replacement}, and the rows from before went with its old file"
            ),
        };
        storage.journal.report(lost(table, defect));
    }
}

/// `None` if every version that the snapshot saw must still be there. `tally` is the leaf's own.
pub(super) fn lost_to_snapshot(
    leaf: &SourceTable,
    snapshot: &Snapshot,
    tally: &RowReadCounts,
) -> Option<Finding> {
    let table = &*leaf.relation;

    let replaced = tally.later_versions.saturating_sub(tally.earlier_versions);
    let defect = if replaced > 0 {
        let defect = defect!(
            RowsMissing,
            "up to {} that the snapshot saw are gone: they were updated since, and then pruned",
            Count(replaced, "row")
        );
        return Some(Finding { count: Some(replaced), ..lost(table, defect) });
    } else if tally.undated_versions > 0 {
        defect!(
            RowsMissing,
            "{} were left out as newer than the snapshot, but they are frozen, and their xids may be from before a wraparound",
            Count(tally.undated_versions, "row")
        )
    } else {
        leaf.method.loss_since(snapshot, table, tally)?
    };
    Some(lost(table, defect))
}

/// For a name that no relation has: says so if a table of that name was dropped.
pub fn explain_absence(error: JobError, options: &RowsOptions, input: &Input) -> JobError {
    let JobError::NoSuchRelation { name, .. } = &error else { return error };
    let quiet = Input { journal: Default::default(), ..input.clone() };
    let advice = quiet.select(&[]).ok().and_then(|selection| {
        let replacements = Replacements::read(&selection, &options.wal, &quiet).ok()??;
        let (table, drop) = replacements.dropped_as(name)?;
        Some(format!(
            "{} was {drop}, and its rows went with its file.\n{FROM_BACKUP}",
            table.qualified()?
        ))
    });
    advice.map(|advice| JobError::NoSuchRelation { name: name.clone(), advice }).unwrap_or(error)
}
