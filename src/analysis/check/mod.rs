//! Whether anything is damaged: the answers of `check`.

mod absences;
mod files;
mod frames;
mod index_scan;
mod passes;
mod run;
mod start_up;
mod table_scan;

use rayon::prelude::*;
pub use run::CheckOptions;

use self::run::CheckRun;
use super::plan::{self, Job, Scope};
use crate::{
    access::shared::check::{CheckCoverage, CheckSummary, RecentChanges},
    cluster::{Input, Selection},
    datadir::JobError,
};

/// The findings go to the journal.
pub fn run(
    selection: &Selection,
    options: &CheckOptions,
    input: &Input,
) -> Result<CheckSummary, JobError> {
    selection.require_links(!options.checksums_only);
    let chosen = plan::roots(selection, Scope::Sequences)?;
    let roots: Vec<_> =
        chosen.into_par_iter().map(|relation| Job::open(relation, Scope::Sequences)).collect();
    let hidden =
        if options.checksums_only { Vec::new() } else { plan::hidden_tables(selection, &roots) };
    let jobs: Vec<_> = roots.iter().flat_map(Job::descendants).chain(&hidden).collect();

    let flux = RecentChanges::new(selection.cluster.as_ref(), !options.checksums_only, input);
    let run = CheckRun { selection, options, input, flux, coverage: CheckCoverage::default() };
    run.relations(&jobs)?;
    run.unclaimed_files()?;
    run.cluster_files();
    run.missing_relations(&jobs)?;
    run.weigh_file_findings(&jobs);
    input.journal.report_all(run.flux.page_beyond_wal());
    Ok(run.coverage.summary(&input.journal.findings()))
}
