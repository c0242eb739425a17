//! What an export says beside its rows: before them what may be amiss, and after them what was.

use super::{RowsOptions, RowsSummary, SourceTable, TableExport, old_versions};
use crate::{
    access::shared::rows::{RowReadCounts, Wanted},
    analysis::unreplayed,
    base::{
        finding::{Finding, defect},
        types::{Count, Quoted},
    },
    cluster::{ForkFiles, Gaps, Persistence, SearchEffort},
};

impl TableExport<'_> {
    pub(super) fn warn(&self, options: &RowsOptions) {
        let (journal, table) = (self.relation.journal(), self.relation.label());
        for &nth in
            self.schema.shown.iter().filter(|&&nth| !self.schema.attributes[nth].type_.is_known())
        {
            let (name, type_) = (
                Quoted(&self.schema.attributes[nth].name),
                Quoted(&self.schema.attributes[nth].type_.name),
            );
            let defect = defect!(
                TypeUnknown,
                "column {name} has the type {type_}, and is written as its bytes in hex"
            );
            journal.report(Finding { attnum: Some(nth + 1), ..self.relation.finding(defect) });
        }
        for attribute in self
            .schema
            .attributes
            .iter()
            .filter(|attribute| attribute.is_virtual && !attribute.is_dropped)
        {
            journal.note(format!(
                "Column {} of {table} is virtual: it is not on disk, and is left out.",
                Quoted(&attribute.name)
            ));
        }
        let is_undecided = self.relation.is_undecided
            || self.leaves.iter().any(|leaf| leaf.relation.is_undecided)
            || self.schema.attributes.iter().any(|column| column.is_undecided);
        if is_undecided {
            let defect = defect!(
                RowStateUnknown,
                "it is unknown whether the transaction that made or last altered the table committed"
            );
            journal.report(Finding { file_argument: None, ..self.relation.finding(defect) });
        }
        if options.carves
            && let Some(reason) = self.leaves.iter().find_map(|leaf| leaf.method.why_not_carved())
        {
            journal.note(reason);
        }
    }

    /// After all the leaves. `errors` is the journal's count from before they were read.
    pub(super) fn conclude(
        &self,
        mut tally: RowReadCounts,
        options: &RowsOptions,
        errors: u64,
    ) -> RowsSummary {
        let is_whole = options.blocks.is_none() && options.limit != Some(tally.rows);
        let replaced =
            if is_whole { tally.later_versions.saturating_sub(tally.earlier_versions) } else { 0 };
        tally.pruned_versions = tally.pruned_versions.max(replaced);
        let (journal, table) = (self.relation.journal(), self.relation.label());
        let leaves = self.leaves.iter().map(|leaf| &leaf.relation);
        let definition = || {
            let mut tables = [&self.relation].into_iter().chain(leaves.clone());
            tables.find_map(|table| unreplayed::definition_of(table, &self.schema, self.database?))
        };
        let unreplayed: Vec<_> =
            leaves.clone().filter_map(|table| unreplayed::rows_of(table)).collect();
        journal.report_all(
            unreplayed.is_empty().then(definition).flatten().into_iter().chain(unreplayed),
        );
        if tally.unknown_versions > 0 {
            let reading = match options.wanted {
                Wanted::All => "",
                Wanted::Deleted(_) => "; they are left out",
                _ => "; they are read as if their transactions had committed",
            };
            let versions = Count(tally.unknown_versions, "row version");
            let finding = self
                .relation
                .finding(defect!(RowStateUnknown, "the state of {versions} is unknown{reading}"));
            journal.report(match options.wanted {
                // Every version is there, and says that its state is unknown.
                Wanted::All => Finding { file_argument: None, ..finding.downgraded() },
                _ => finding,
            });
        }
        if let Some(xid) = self.relation.logs.transactions.savepoints.uncertain_parent() {
            let defect = defect!(
                RowStateUnknown,
                "the snapshot does not see xid {xid}, and it is unknown which rows were written in savepoints of that transaction"
            );
            let advice = "Give the WAL that has the transaction's commit with --wal.";
            journal.report(self.relation.finding(defect).with_next_step(advice));
        }
        if let Wanted::Deleted(_) = options.wanted {
            let sources = [(tally.carved_rows, "carved"), (tally.rows_from_wal, "from the WAL")];
            let sources: String = sources
                .iter()
                .filter(|(rows, _)| *rows > 0)
                .map(|&(rows, how)| format!(", {} {how}", Count(rows, "")))
                .collect();
            journal.note(format!(
                "{table}: {} brought back{sources}.",
                Count(tally.rows, "deleted row")
            ));
        }
        let is_cut_short = options.limit == Some(tally.rows);
        if tally.pruned_versions > 0
            && !is_cut_short
            && matches!(options.wanted, Wanted::Deleted(_))
        {
            let advice = match (options.carves, options.from_wal) {
                (false, false) => " --carve and --from-wal may find them.",
                (true, false) => " --from-wal may find them.",
                (_, true) => "",
            };
            let missing = Count(tally.pruned_versions, "row");
            journal.note(format!("{table} is missing {missing} that were deleted or updated, and then pruned.{advice}"));
        }
        let complete = !self.has_error && journal.errors_reported() == errors;
        if options.from_wal && !is_cut_short && !matches!(options.wanted, Wanted::Visible) {
            journal.note(match (self.wal, tally.unrecovered_deletes) {
                (None, _) => format!("{table}: the WAL has no record."),
                (Some(wal), 0) if complete => format!(
                    "{table}: the WAL was searched from {wal}. Every row that a DELETE in it removed was found."
                ),
                (Some(wal), 0) => format!("{table}: the WAL was searched from {wal}."),
                (Some(wal), lost) => format!(
                    "{table}: the WAL was searched from {wal}, and has {} whose row could not be recovered.",
                    Count(lost, "delete")
                ),
            });
        }
        RowsSummary {
            relation: self.relation.identity.clone(),
            tally,
            complete,
            wal: self.wal,
            path: None,
        }
    }
}

impl SourceTable {
    /// Reports the rows that a scan to its end could not give. `tally` is its own, and `errors` the
    /// journal's count from before its files were opened.
    pub(super) fn report_missing_rows(
        &self,
        fork: &ForkFiles,
        gaps: &Gaps,
        tally: &RowReadCounts,
        options: &RowsOptions,
        errors: u64,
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
                "{} has {} of zeros, which a bulk load or a crash can leave. No index, map, link or WAL record shows that rows were there.",
                table.label(),
                Count(missing.doubtful_pages, "page")
            ));
        }
        // Where the files may have been changing, their faults are only warnings or notes.
        let caveats = fork.caveats(tally.unsound_pages);
        if !caveats.is_empty() && journal.errors_reported() == errors {
            let finding =
                table.finding(defect!(RowsMissing, "rows may be missing: {}", caveats.join("; ")));
            journal.report(finding.with_next_step(match table.persistence {
                Some(Persistence::Temporary) => "Export a temporary table from the session that made it: its rows may be only in that session's memory.",
                Some(Persistence::Unlogged) => "Read the files again after a clean shutdown. A crash or a backup loses the rows of an unlogged table.",
                _ => "Read the files again after a clean shutdown.",
            }));
        }
        if tally.changed_pages > 0 {
            let defect = defect!(
                RowsMissing,
                "the server changed {} while pageinspect read the table, so rows may be missing or doubled",
                Count(tally.changed_pages, "page")
            );
            journal.report(
                table
                    .finding(defect)
                    .with_next_step("Run the command again while nothing writes to the table."),
            );
        }
        if let Wanted::AsOf(snapshot) = &options.wanted {
            let is_whole = options.blocks.is_none();
            let tally = RowReadCounts {
                later_versions: if is_whole { tally.later_versions } else { 0 },
                ..*tally
            };
            journal.report_all(old_versions::lost_to_snapshot(self, snapshot, &tally));
        }
    }
}
