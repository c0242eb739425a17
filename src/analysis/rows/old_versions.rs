//! Reports when the old row versions that `--deleted` or `--snapshot` asks for may be gone.

use super::{export::SourceTable, options::RowsOptions};
use crate::{
    access::shared::rows::{RowReadCounts, WantedVersions},
    base::{
        finding::{Defect, Finding, Journal, defect},
        types::{Count, Identity, Snapshot, Xid},
    },
    cluster::{
        Input, Relation,
        wal::{Replacement, ReplacementKind, Replacements},
    },
    datadir::JobError,
};

/// What to run for the rows of `table` at `target`.
fn time_travel_advice(table: &Identity, target: &str, journal: &Journal) -> String {
    let name = table.qualified().unwrap_or_default();
    format!(
        "To get the earlier rows from the WAL, run {}. If that lacks rows, give it a base backup with -D, and the WAL since that backup with --wal.",
        journal.command(&["rows", &name, "--at", target])
    )
}

/// `xid` is the first transaction whose changes are not wanted.
fn lost_rows_finding(table: &Relation, defect: Defect, xid: Xid) -> Finding {
    let advice = time_travel_advice(&table.identity, &format!("before:{xid}"), table.journal());
    table.finding(defect).with_next_step(advice)
}

/// Reports the TRUNCATEs, rewrites and DROPs that may have removed wanted rows. Each of them
/// removes the table's file, with every old version in it.
pub(super) fn report_replacements(table: &Relation, all: &Replacements, options: &RowsOptions) {
    let (storage, logs) = (&table.storage, &table.logs);
    let mut replacements = all.of(table);
    let is_own = |replacement: &Replacement| replacement.kind != ReplacementKind::Dropped;
    if !replacements.iter().any(is_own)
        && table.filenode != table.identity.oid
        && matches!(options.wanted, WantedVersions::Deleted(None))
    {
        storage.journal.note(format!(
            "{} was truncated or rewritten before the available WAL begins. Rows that were deleted before the truncation or rewrite cannot be recovered.",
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
        WantedVersions::AsOf(snapshot) => !statuses.had_ended(replacement.xid, snapshot),
        WantedVersions::Deleted(Some(xid)) => !replacement.xid.precedes(*xid),
        _ => true,
    } && had_rows(replacement));
    // Report only the first and the last. The first lost the most rows, and the last is most often
    // the mistake.
    let between = 1..replacements.len().saturating_sub(1).max(1);
    for (_, replacement) in
        replacements.iter().enumerate().filter(|(nth, _)| !between.contains(nth))
    {
        let defect = match replacement.kind {
            ReplacementKind::Dropped if matches!(options.wanted, WantedVersions::Deleted(None)) => {
                storage.journal.note(format!(
                    "An earlier table named {} was {replacement}. This export does not include the rows of that table.",
                    table.label()
                ));
                continue;
            }
            ReplacementKind::Dropped => defect!(
                RowsMissing,
                "an earlier table of this name was {replacement}, which removed its file and all its rows"
            ),
            ReplacementKind::Rewritten => defect!(
                RowsMissing,
                "the table was {replacement}, which removed its old file and all the dead rows in that file"
            ),
            _ => defect!(
                RowsMissing,
                "the table was {replacement}, which removed its old file and all the row versions in that file"
            ),
        };
        storage.journal.report(lost_rows_finding(table, defect, replacement.xid));
    }
}

/// A finding if versions that the snapshot saw may be gone from `source`. `counts` must be for
/// `source` alone.
pub(super) fn check_snapshot(
    source: &SourceTable,
    snapshot: &Snapshot,
    counts: &RowReadCounts,
) -> Option<Finding> {
    let table = &*source.relation;

    let replaced = counts.old_versions_lost();
    let defect = if replaced > 0 {
        let defect = defect!(
            RowsMissing,
            "the export lacks up to {} that the snapshot saw: later updates replaced those versions, and pruning removed them",
            Count(replaced, "row")
        );
        return Some(Finding {
            count: Some(replaced),
            ..lost_rows_finding(table, defect, snapshot.xmin)
        });
    } else if counts.undated_versions > 0 {
        defect!(
            RowsMissing,
            "the export leaves out {} whose xmin is newer than the snapshot; such a row may really be older, if its xmin is from before an xid wraparound",
            Count(counts.undated_versions, "frozen row")
        )
    } else {
        source.method.loss_since(snapshot, table, counts)?
    };
    Some(lost_rows_finding(table, defect, snapshot.xmin))
}

/// If `error` says that no relation has a name, and a table of that name was dropped, replaces the
/// advice with when it was dropped. Any other error is returned unchanged.
pub fn explain_dropped_table(error: JobError, options: &RowsOptions, input: &Input) -> JobError {
    let (JobError::NoSuchRelation { name, .. }, None) = (&error, input.target()) else {
        return error;
    };
    let quiet = Input { journal: Default::default(), ..input.clone() };
    let advice = quiet.select(&[]).ok().and_then(|selection| {
        let replacements = Replacements::read(&selection, &options.wal, &quiet).ok()??;
        let (table, drop) = replacements.dropped_as(name)?;
        Some(format!(
            "{} was {drop}, which removed its file and all its rows.\n{}",
            table.qualified()?,
            time_travel_advice(table, &format!("before:{}", drop.xid), &input.journal)
        ))
    });
    advice.map(|advice| JobError::NoSuchRelation { name: name.clone(), advice }).unwrap_or(error)
}
