//! Whether anything is damaged: the answers of `check`.

mod absences;
mod coverage;
mod files;
mod flux;
mod frames;
mod index;
mod inquiry;
mod links;
mod overlaps;
mod passes;
mod start_up;
mod table;
mod values;

pub use coverage::{Aspect, Omission, Summary};
use rayon::prelude::*;

use self::{coverage::Coverage, flux::Flux};
use super::{
    inventory::StraySearch,
    plan::{self, Job, Scope},
};
use crate::{
    cluster::{Input, Selection},
    datadir::JobError,
};

pub struct Options {
    /// Looks only at the files, and at each page's header and checksum.
    pub checksums_only: bool,
    /// Whether the copy was pruned on purpose, so that a missing file is no error.
    pub is_partial: bool,
    /// Whether to take in the files of no relation, and those of the cluster as a whole.
    pub strays: StraySearch,
    /// For what grows with a relation: the bits of a table's rows, and what each index has of them.
    pub memory: u64,
}

/// What all parts of one check share.
struct Run<'a> {
    selection: &'a Selection,
    options: &'a Options,
    input: &'a Input<'a>,
    flux: Flux,
    coverage: Coverage,
}

/// The findings go to the journal.
pub fn run(selection: &Selection, options: &Options, input: &Input) -> Result<Summary, JobError> {
    selection.require_links(!options.checksums_only);
    let chosen = plan::roots(selection, Scope::Sequences)?;
    let roots: Vec<_> =
        chosen.into_par_iter().map(|relation| Job::open(relation, Scope::Sequences)).collect();
    let hidden =
        if options.checksums_only { Vec::new() } else { plan::hidden_tables(selection, &roots) };
    let jobs: Vec<_> = roots.iter().flat_map(Job::descendants).chain(&hidden).collect();

    let flux = Flux::new(selection.cluster.as_ref(), !options.checksums_only, input);
    let run = Run { selection, options, input, flux, coverage: Coverage::default() };
    run.relations(&jobs)?;
    run.unclaimed_files()?;
    run.cluster_files();
    run.missing_relations(&jobs)?;
    run.weigh_file_findings(&jobs);
    input.journal.report_all(run.flux.page_beyond_wal());
    Ok(run.coverage.summary(&input.journal.findings()))
}
