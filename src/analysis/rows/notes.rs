//! The notes and findings that accompany an export: what may be wrong before its rows are read, and
//! what is missing afterwards.

use super::{
    export::{RowsSummary, SourceTable, TableExport},
    old_versions,
    options::RowsOptions,
};
use crate::{
    access::shared::rows::{RowReadCounts, WantedVersions},
    analysis::unreplayed,
    base::{
        finding::{Finding, defect},
        types::{Count, Quoted},
    },
    cluster::{ForkFiles, Gaps, Persistence, SearchEffort},
};

impl TableExport<'_> {
    /// Reports what the catalogs and the options already show: unknown types, virtual columns, an
    /// uncertain definition, and a `--carve` that cannot work.
    pub(super) fn report_before_reading(&self, options: &RowsOptions) {
        let (journal, table) = (self.relation.journal(), self.relation.label());
        for &nth in &self.schema.shown {
            let column = &self.schema.attributes[nth];
            let Some(cause) = column.type_.why_unknown() else { continue };
            let defect = defect!(TypeUnknown, "column {} has {cause}", Quoted(&column.name));
            journal.report(Finding { attnum: Some(nth + 1), ..self.relation.finding(defect) });
        }
        for attribute in self.schema.attributes.iter().filter(|attribute| {
            attribute.is_virtual && !attribute.is_dropped && !options.omits_generated
        }) {
            journal.note(format!(
                "Column {} of {table} is left out, because a virtual generated column is not stored on disk.",
                Quoted(&attribute.name)
            ));
        }
        let is_undecided = self.relation.is_undecided
            || self.sources.iter().any(|source| source.relation.is_undecided)
            || self.schema.attributes.iter().any(|column| column.is_undecided);
        if is_undecided {
            let defect = defect!(
                RowStateUnknown,
                "the files do not show whether the transaction that created or last altered the table committed"
            );
            journal.report(Finding { file_argument: None, ..self.relation.finding(defect) });
        }
        if options.carves
            && let Some(reason) =
                self.sources.iter().find_map(|source| source.method.why_not_carved())
        {
            journal.note(reason);
        }
    }

    /// Reports what applies to the whole export, after all its source tables have been read.
    /// `errors_before` is the count of errors about the table from before they were read.
    pub(super) fn summarize(
        &self,
        mut counts: RowReadCounts,
        options: &RowsOptions,
        errors_before: u64,
    ) -> RowsSummary {
        let reached_limit = options.limit == Some(counts.rows);
        if options.blocks.is_none() && !reached_limit {
            counts.pruned_versions = counts.pruned_versions.max(counts.old_versions_lost());
        }
        self.report_unreplayed_wal();
        self.report_unknown_states(&counts, &options.wanted);
        if let WantedVersions::Deleted(_) = options.wanted {
            self.note_recovered_rows(&counts, options);
            if counts.pruned_versions > 0 && !reached_limit {
                self.note_pruned_rows(&counts, options);
            }
        }
        let complete = !self.has_error && self.errors_reported() == errors_before;
        if options.from_wal && !reached_limit && !matches!(options.wanted, WantedVersions::Visible)
        {
            self.note_wal_search(&counts, complete);
        }
        RowsSummary {
            relation: self.relation.identity.clone(),
            counts,
            complete,
            wal: self.wal,
            path: None,
        }
    }

    /// Reports WAL changes that the rows may lack. Only if there are none, it looks for catalog
    /// changes that the table's definition may lack.
    fn report_unreplayed_wal(&self) {
        let sources = self.sources.iter().map(|source| &source.relation);
        let mut findings: Vec<_> =
            sources.clone().filter_map(|table| unreplayed::check_rows(table)).collect();
        if findings.is_empty() {
            let mut tables = [&self.relation].into_iter().chain(sources);
            findings.extend(tables.find_map(|table| {
                unreplayed::check_definition(table, &self.schema, self.database?)
            }));
        }
        self.relation.journal().report_all(findings);
    }

    fn report_unknown_states(&self, counts: &RowReadCounts, wanted: &WantedVersions) {
        let journal = self.relation.journal();
        if counts.unknown_versions > 0 {
            let treatment = match wanted {
                WantedVersions::All => "",
                WantedVersions::Deleted(_) => "; such versions are left out",
                _ if self.relation.trust().is_rewound() => "; such versions are left out",
                _ => "; such versions are read as if their transactions had committed",
            };
            let versions = Count(counts.unknown_versions, "row version");
            let finding = self
                .relation
                .finding(defect!(RowStateUnknown, "the state of {versions} is unknown{treatment}"));
            journal.report(match wanted {
                // The output has every version, and shows which states are unknown.
                WantedVersions::All => Finding { file_argument: None, ..finding.downgraded() },
                _ => finding,
            });
        }
        if let Some(xid) = self.relation.logs.transactions.savepoints.uncertain_parent() {
            let defect = defect!(
                RowStateUnknown,
                "the export may include changes that the snapshot did not see: xid {xid} was in progress in the snapshot, and its subtransactions (savepoints) are unknown"
            );
            let advice = "Use --wal to give the WAL that has the transaction's commit record.";
            journal.report(self.relation.finding(defect).with_next_step(advice));
        }
    }

    fn note_recovered_rows(&self, counts: &RowReadCounts, options: &RowsOptions) {
        let (table, rows) = (self.relation.label(), Count(counts.rows, "deleted row"));
        let origins =
            [(counts.carved_rows, "from free space"), (counts.rows_from_wal, "from the WAL")];
        let origins: Vec<_> = origins
            .iter()
            .filter(|(rows, _)| *rows > 0)
            .map(|&(rows, how)| format!("{} {how}", Count(rows, "")))
            .collect();
        // If rows were pruned, the note about them gives the advice.
        let suggests_wal =
            !options.from_wal && counts.pruned_versions == 0 && self.database.is_some();
        self.relation.journal().note(match counts.rows {
0 if suggests_wal => format!("{table}: found no deleted rows. If VACUUM has removed them, --from-wal may still find them."),
0 => format!("{table}: found no deleted rows."),
            _ if origins.is_empty() => format!("{table}: recovered {rows}."),
            _ => format!("{table}: recovered {rows} ({}).", origins.join(", ")),
        });
    }

    fn note_pruned_rows(&self, counts: &RowReadCounts, options: &RowsOptions) {
        let advice = match (options.carves, options.from_wal) {
            (false, false) => {
                " Add --carve and --from-wal to search for such rows in free space and in the WAL."
            }
            (true, false) => " Add --from-wal to search for such rows in the WAL.",
            (_, true) => "",
        };
        self.relation.journal().note(format!(
            "{}: this export lacks {} that pruning has removed.{advice}",
            self.relation.label(),
            Count(counts.pruned_versions, "deleted or updated row")
        ));
    }

    /// `is_complete` is false if any error was reported about the table.
    fn note_wal_search(&self, counts: &RowReadCounts, is_complete: bool) {
        let (journal, table) = (self.relation.journal(), self.relation.label());
        let Some(wal) = self.wal else {
            return journal.note(format!("{table}: the WAL has no records to search."));
        };
        let mut searched = self.sources.iter().filter_map(|source| source.wal_deletes.as_ref());
        let has_delete = searched.any(|deletes| deletes.records.has_delete);
        let result = match counts.unrecovered_deletes {
            0 if !has_delete => " No DELETE on this table was found in that range.".into(),
            0 if is_complete => " Every row that was deleted in that range was found.".into(),
            0 => String::new(),
            lost => format!(
                " {} deleted in that range could not be recovered, because the WAL does not have the column values.",
                Count(lost, "row")
            ),
        };
        journal.note(format!("{table}: the WAL was searched from {wal}.{result}"));
    }
}

impl SourceTable {
    /// Reports why rows may be missing, after the table has been read to its end. `counts` must be
    /// for this table alone. `has_error` tells whether an error about it has been reported.
    pub(super) fn report_missing_rows(
        &self,
        fork: &ForkFiles,
        gaps: &Gaps,
        counts: &RowReadCounts,
        options: &RowsOptions,
        has_error: &dyn Fn() -> bool,
    ) {
        let (table, journal) = (&self.relation, self.relation.journal());
        let missing = gaps.examine(fork, SearchEffort::Full);
        let wanted = options.blocks.map_or(0..u32::MAX, |blocks| blocks.range());
        journal.report_all(missing.findings.into_iter().filter(|finding| {
            finding.block < Some(wanted.end)
                && finding.last_block.or(finding.block) >= Some(wanted.start)
        }));
        if missing.is_suspicious {
            journal.note(format!(
                "{} has {} of zeros. A bulk load or a crash can leave such pages. No index, map, ctid or WAL record shows that they ever had rows.",
                table.label(),
                Count(missing.doubtful_pages, "page")
            ));
        }
        // If the files may have been changing, their faults were reported only as warnings or
        // notes. The export still needs an error to show that it may be incomplete.
        let caveats = fork.caveats(counts.damaged_pages);
        if !caveats.is_empty() && !has_error() {
            let finding =
                table.finding(defect!(RowsMissing, "rows may be missing: {}", caveats.join("; ")));
            journal.report(finding.with_next_step(match table.persistence {
                Some(Persistence::Temporary) => "Export a temporary table from the session that created it. Its rows may be only in that session's memory.",
                Some(Persistence::Unlogged) if table.trust().is_in_past() => "An unlogged table has no WAL, so only a dump can have all its earlier rows.",
                Some(Persistence::Unlogged) => "Read the files again after a clean shutdown. A crash or a backup loses the rows of an unlogged table.",
                _ => "Read the files again after a clean shutdown.",
            }));
        }
        if counts.changed_pages > 0 {
            let defect = defect!(
                RowsMissing,
                "the server changed {} while pageinspect read the table, so rows may be missing or duplicated",
                Count(counts.changed_pages, "page")
            );
            journal.report(
                table
                    .finding(defect)
                    .with_next_step("Run the command again while nothing writes to the table."),
            );
        }
        if let WantedVersions::AsOf(snapshot) = &options.wanted {
            let is_whole = options.blocks.is_none();
            let counts = RowReadCounts {
                new_versions_since_snapshot: if is_whole {
                    counts.new_versions_since_snapshot
                } else {
                    0
                },
                ..*counts
            };
            journal.report_all(old_versions::check_snapshot(self, snapshot, &counts));
        }
    }
}
