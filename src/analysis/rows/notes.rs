//! What an export says beside its rows: before them what may be amiss, and after them what was.

use super::{Job, Leaf, Options, Summary, Tally};
use crate::{
    cluster::{Activity, Context, Engine, Unfinished},
    finding::{Finding, defect},
    table::Wanted,
    types::{Count, Quoted},
};

impl Job {
    pub(super) fn warn(&self, options: &Options) {
        let (journal, table) = (&self.relation.context.journal, self.relation.label());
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
        for Leaf { relation, engine, .. } in &self.leaves {
            relation.staleness().into_iter().for_each(|why| {
                journal.note(format!("{} may lack rows: {why}.", relation.label()))
            });
            if matches!(options.wanted, Wanted::AsOf(_)) {
                journal.note("Unless the snapshot was held until now, rows that it saw may be gone without a trace.");
            }
            if options.carves && *engine == Engine::Zheap {
                journal.note("--carve finds nothing on zheap, whose tuples have too small a header to be told by. Its deleted rows come from undo.");
            }
        }
        let Context { activity, transactions, is_buffered, .. } = &*self.relation.context;
        if *is_buffered {
            journal.note("pageinspect gives one page after another, so a row that changes meanwhile may be missed or come twice.");
        } else if activity.is_unsettled() {
            let reading = match (transactions.logged.get(), transactions.unfinished) {
                (Some(_), _) => " The WAL tells which transactions committed, but is not replayed.",
                (_, Some(Unfinished::Running)) if *activity != Activity::Running => {
                    " --unfinished aborted asks the WAL which transactions committed."
                }
                _ => "",
            };
            journal.note(format!(
                "The cluster was not shut down, so changes since its last checkpoint may be missing.{reading}"
            ));
        }
    }

    pub(super) fn conclude(&self, mut tally: Tally, options: &Options) -> Summary {
        let is_whole = options.blocks.is_none() && options.limit != Some(tally.rows);
        let replaced =
            if is_whole { tally.later_versions.saturating_sub(tally.earlier_versions) } else { 0 };
        tally.pruned_versions = tally.pruned_versions.max(replaced);
        let (journal, table) = (&self.relation.context.journal, self.relation.label());
        if tally.unknown_versions > 0 {
            let reading = match options.wanted {
                Wanted::All => "",
                Wanted::Deleted(_) => "; they are left out",
                _ => "; they are read as if their transactions had committed",
            };
            let versions = Count(tally.unknown_versions, "row version");
            journal.report(
                self.relation.finding(defect!(
                    RowStateUnknown,
                    "the state of {versions} is unknown{reading}"
                )),
            );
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
            && matches!(options.wanted, Wanted::Deleted(_) | Wanted::AsOf(_))
        {
            let advice = match (options.carves, options.from_wal) {
                _ if matches!(options.wanted, Wanted::AsOf(_)) => {
                    " The snapshot may have seen some of them."
                }
                (false, false) => " --carve and --from-wal may find them.",
                (true, false) => " --from-wal may find them.",
                (_, true) => "",
            };
            let missing = Count(tally.pruned_versions, "row");
            journal.note(format!("{table} is missing {missing} that were deleted or updated, and then pruned.{advice}"));
        }
        if options.from_wal && !is_cut_short {
            journal.note(match (self.wal, tally.unrecovered_deletes) {
                (None, _) => format!("{table}: the WAL has no record."),
                (Some(wal), 0) => format!(
                    "{table}: the WAL was searched from {wal}, and no row that it deletes is lost."
                ),
                (Some(wal), lost) => format!(
                    "{table}: the WAL was searched from {wal}, and has {} whose row could not be recovered.",
                    Count(lost, "delete")
                ),
            });
        }
        Summary { relation: self.relation.identity.clone(), tally, wal: self.wal, path: None }
    }
}
