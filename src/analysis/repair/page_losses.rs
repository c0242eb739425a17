//! Reports the pages of a table that were replaced, and names the rows that it lost with them.

use super::{
    donors::Donor,
    relations::{holds_statistics, is_catalog},
    report::{RepairAction, RepairStep},
    state::Repair,
};
use crate::{
    access::shared::salvage::PageSalvager,
    analysis::lost_rows::{LostRowSearch, LostRowTally},
    base::{
        finding::defect,
        types::{BlockNumber, Count, Fork, Locator},
    },
    cluster::{Block, ForkFiles, Gaps, Relation, RelationKind, SearchEffort},
    datadir::layout::GLOBAL_TABLESPACE,
    format::page::{BLOCK_SIZE, Page},
};
use std::ops::Range;

const FETCH_ADVICE: &str = "Fetch those rows from a backup or from another system. lost-rows.jsonl in the copy has every key.";

const COMPARE_ADVICE: &str = "Compare the table with a backup or with another system.";

/// What takes the place of a page.
#[derive(Clone, Copy)]
pub enum SubstitutePage<'a> {
    Salvaged,
    Older(&'a Donor<'a>),
    Empty,
}

/// Consecutive blocks with the same [`SubstitutePage`], and how many rows they now have.
pub struct ReplacedRun<'a> {
    pub blocks: Range<BlockNumber>,
    pub replacement: SubstitutePage<'a>,
    pub rows: u64,
}

/// Appends `next`, or extends the last run.
pub fn add_run<'a>(runs: &mut Vec<ReplacedRun<'a>>, next: ReplacedRun<'a>) {
    let is_same = |one: SubstitutePage, other: SubstitutePage| match (one, other) {
        (SubstitutePage::Older(one), SubstitutePage::Older(other)) => one.label == other.label,
        _ => std::mem::discriminant(&one) == std::mem::discriminant(&other),
    };
    match runs.last_mut() {
        Some(last)
            if last.blocks.end == next.blocks.start
                && is_same(last.replacement, next.replacement) =>
        {
            (last.blocks.end, last.rows) = (next.blocks.end, last.rows + next.rows)
        }
        _ => runs.push(next),
    }
}

impl Repair<'_> {
    /// Adds the steps and the loss for `runs`. Returns false if the table is as it was, and the index shows no loss.
    pub(super) fn report_replacements(
        &mut self,
        (table, file): (&Relation, Locator),
        (runs, has_new_rows): (&[ReplacedRun], bool),
        search: &LostRowSearch,
        salvager: &mut dyn PageSalvager,
    ) -> bool {
        // The rows of `pg_class` are reported once they have been made again, and a TOAST value in its own table.
        let counts_rows = table.kind != Some(RelationKind::Toast)
            && !holds_statistics(table)
            && !self.incomplete_classes.contains(&file);
        let blocks: Vec<_> = runs.iter().map(|run| run.blocks.clone()).collect();
        let (mut counts, mut tally) = (vec![0; runs.len()], LostRowTally::default());
        let why_uncounted = search.run(&blocks, Some(salvager), &mut |nth, row| {
            counts[nth] += 1;
            tally.add(row);
            if counts_rows {
                self.plan.list_lost_row(&self.copy, row);
            }
        });
        let is_whole = |(run, count): &(&ReplacedRun, u64)| {
            run.blocks.end == BlockNumber::MAX
                && *count == 0
                && why_uncounted.is_none()
                && !has_new_rows
        };
        let losing: Vec<_> = runs.iter().zip(counts).filter(|run| !is_whole(run)).collect();
        if losing.is_empty() {
            let description = "Made the missing file. An index shows that it had no rows.";
            self.plan.steps.extend(
                (!table.has_fork(Fork::Main))
                    .then(|| RepairStep::of(RepairAction::MakeFile, table, description)),
            );
            return !table.has_fork(Fork::Main);
        }
        for (run, count) in losing {
            let is_counted =
                why_uncounted.is_none() && !matches!(run.replacement, SubstitutePage::Older(_));
            let rows_lost = if counts_rows { is_counted.then_some(count) } else { Some(0) };
            self.plan
                .steps
                .push(self.step_for(table, run).on_blocks(run.blocks.clone()).losing(rows_lost));
        }
        if holds_statistics(table) {
            self.tasks_of(table).into_iter().for_each(|tasks| tasks.has_lost_statistics = true);
        } else {
            self.report_loss(table, runs, counts_rows.then_some((tally, why_uncounted)));
        }
        if file.reltablespace == GLOBAL_TABLESPACE {
            self.incomplete_shared.extend(table.identity.oid.filter(|_| is_catalog(table)));
            self.has_shared_damage = true;
        }
        true
    }

    fn step_for(&self, table: &Relation, run: &ReplacedRun) -> RepairStep {
        let noun = if table.kind == Some(RelationKind::Toast) { "chunk" } else { "row" };
        let (pages, rows) = (Count(run.blocks.len(), "page"), Count(run.rows, noun));
        let emptied =
            |description: &str| RepairStep::of(RepairAction::EmptyPage, table, description);
        match run.replacement {
            SubstitutePage::Salvaged => RepairStep::of(
                RepairAction::SalvagePage,
                table,
                format!("Salvaged {rows} from {pages}."),
            )
            .from("data"),
            SubstitutePage::Older(donor) => {
                let description = format!(
                    "Took {pages} with {rows} from {}, {}.",
                    donor.label,
                    self.age_of(donor)
                );
                RepairStep::of(RepairAction::UseOlderPage, table, description).from(&donor.label)
            }
            SubstitutePage::Empty if run.blocks.end < BlockNumber::MAX => {
                emptied(&format!("Emptied {pages}."))
            }
            SubstitutePage::Empty if run.blocks.start == 0 => {
                emptied("This and all later blocks are lost, so the file is now empty.")
            }
            SubstitutePage::Empty => emptied("This and all later blocks are lost."),
        }
    }

    /// `lost` has the rows that an index names, and why there may be more.
    fn report_loss(
        &mut self,
        table: &Relation,
        runs: &[ReplacedRun],
        lost: Option<(LostRowTally, Option<String>)>,
    ) {
        let describes_objects = is_catalog(table) && table.database_oid.is_some() && lost.is_some();
        let (tally, why_uncounted) = lost.unwrap_or_default();
        let has_salvaged =
            runs.iter().any(|run| matches!(run.replacement, SubstitutePage::Salvaged));
        let has_older = runs.iter().any(|run| matches!(run.replacement, SubstitutePage::Older(_)));
        let breaks_objects = describes_objects && (tally.count > 0 || why_uncounted.is_some());
        let noun = if table.kind == Some(RelationKind::Toast) { "values" } else { "rows" };
        let clauses = [
            (tally.count > 0).then(|| format!("the copy lacks up to {}: {tally}", Count(tally.count, "row"))),
            why_uncounted.as_ref().map(|reason| format!("the lost rows cannot be counted, because {reason}")),
            (tally.count > 0 && runs.last().is_some_and(|run| run.blocks.start > 0 && run.blocks.end == BlockNumber::MAX)).then(|| "if the file is an older version, and was not only cut short, other rows are out of date".into()),
            has_salvaged.then(|| format!("{noun} that were salvaged from a damaged page may be wrong")),
            has_older.then(|| format!("{noun} from an older page lack the changes since then, which cannot be counted")),
            breaks_objects.then(|| "the objects that those rows described may be unusable, and their rows cannot be counted".into()),
            (describes_objects && !breaks_objects).then(|| "built-in objects may have lost changes, such as their privileges".into()),
        ];
        let clauses: Vec<_> = clauses.into_iter().flatten().collect();
        if !clauses.is_empty() {
            let count =
                (why_uncounted.is_none() && !has_older && !breaks_objects).then_some(tally.count);
            let advice = if tally.count > 0 { FETCH_ADVICE } else { COMPARE_ADVICE };
            self.plan.lose_in(table, defect!(RowsMissing, "{}", clauses.join("; ")), count, advice);
            self.check_constraints_of(table);
        }
    }

    /// A clause that says how old a donor is.
    pub(super) fn age_of(&self, donor: &Donor) -> String {
        match (donor.cluster.directory.moment.and_then(|moment| moment.time), self.original.time())
        {
            (Some(then), Some(now)) if then <= now => {
                format!("which is from {then}, {} before the damaged cluster", then.span_until(now))
            }
            (Some(then), _) => format!("which is from {then}"),
            (None, _) => "whose age is unknown".into(),
        }
    }

    /// Reports a table that may have lost rows without a trace: it has no index with every row, and it has pages
    /// of zeros where a bulk load leaves none, or fewer pages than `pg_class` says.
    pub(super) fn doubt_gaps(&mut self, table: &Relation, file: Locator) {
        let Some(fork) = ForkFiles::open_without_findings(table, Fork::Main) else { return };
        let (progress, mut gaps) = (self.file(file), Gaps::default());
        progress
            .zeros
            .iter()
            .cloned()
            .flatten()
            .for_each(|block| gaps.see(block, Block::New(Page::new(&[0; BLOCK_SIZE]))));
        let (relpages, count) = (table.statistics.relpages, fork.block_count());
        let cause = match () {
            _ if progress.times_mended > 0 || holds_statistics(table) => return,
            _ if relpages > count && !progress.has_proven_end => format!(
                "pg_class gives the table {}, but its file has {count}",
                Count(relpages, "page")
            ),
            _ if !progress.zeros.is_empty()
                && gaps.examine(&fork, SearchEffort::Full).is_suspicious =>
            {
                format!(
                    "the table has {} of zeros",
                    Count(progress.zeros.iter().map(Range::len).sum::<usize>(), "page")
                )
            }
            _ => return,
        };
        let defect = defect!(
            RowsMissing,
            "rows may be lost, and cannot be counted: {cause}, and no usable index shows whether rows were there"
        );
        self.plan.lose_in(table, defect, None, COMPARE_ADVICE);
        self.check_constraints_of(table);
    }
}
