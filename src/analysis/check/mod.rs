//! Finds damage in files, pages, rows and indexes: the answer of `check`.

mod backups;
mod header_scan;
mod index_scan;
mod missing_files;
mod other_files;
mod passes;
mod run;
#[cfg(test)]
mod shortcut_tests;
mod start_up;
mod table_scan;
mod unique;

pub use run::CheckOptions;

use self::run::CheckRun;
use super::plan::{self, RelationJob, Scope};
use crate::{
    access::shared::check::{Aspect, CheckCoverage, CheckSummary, RecentChanges},
    base::parallel,
    cluster::{Input, Selection},
    datadir::JobError,
};

/// Checks the selected relations and, if `options` ask for it, the other files of the cluster. The
/// findings go to the journal of `input`.
pub fn run(
    selection: &Selection,
    options: &CheckOptions,
    input: &Input,
) -> Result<CheckSummary, JobError> {
    selection.require_links(!options.checksums_only);
    let chosen = plan::roots(selection, Scope::Sequences)?;
    let roots = parallel::map(chosen, |relation| RelationJob::open(relation, Scope::Sequences));
    let hidden =
        if options.checksums_only { Vec::new() } else { plan::hidden_tables(selection, &roots) };
    let mut jobs: Vec<_> = roots.iter().flat_map(RelationJob::descendants).chain(&hidden).collect();
    jobs.retain(|job| job.is_index() || !options.indexes_only);

    let changes = RecentChanges::new(selection.cluster.as_ref(), !options.checksums_only, input);
    let run = CheckRun { selection, options, input, changes, coverage: CheckCoverage::default() };
    if options.indexes_only {
        run.coverage.omit(Aspect::Tuples, None, "--indexes-only leaves out the tables");
    }
    let manifests = run.read_manifests();
    run.check_relations(&jobs)?;
    run.check_unclaimed_files()?;
    run.check_cluster_files();
    manifests.map_or(Ok(()), |manifests| run.check_manifests(manifests))?;
    run.report_missing_relations(&jobs)?;
    run.grade_file_findings(&jobs);
    input.journal.report_all(run.changes.page_beyond_wal());
    Ok(run.coverage.summary(&input.journal.findings()))
}
