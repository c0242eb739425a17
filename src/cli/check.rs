//! `pgstrata check`: its options, and printing its result.

use std::{ffi::OsString, io::Write};

use super::{CliSession, lost_rows, unfreed::Unfreed};
use crate::{
    analysis::{
        check, check::CheckOptions, inventory::StraySearch, overview::ClusterSummary, repair,
    },
    output::{json, json::JsonRecord, text},
};

const EXAMPLES: &str = "\
Examples:
  pgstrata check -D /var/lib/postgresql/17/main
  pgstrata check -d shop orders
  pgstrata check -D /backups/monday --checksums-only";

/// Check files, pages, rows and indexes for damage, and check that they agree with each other
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CheckArguments {
    /// The relations: names as in SQL, patterns with *, OIDs, or paths of files [default: all]
    #[arg(value_name = "REL")]
    relations: Vec<OsString>,

    /// Check only the files, and each page's header and checksum
    #[arg(long)]
    checksums_only: bool,

    /// Check only the indexes' own structure and key order, without reading their tables
    #[arg(long, requires = "relations", conflicts_with = "checksums_only")]
    indexes_only: bool,

    /// Files were left out of this copy on purpose. List them as not checked, instead of as errors
    #[arg(long)]
    partial: bool,
}

/// Checks the selected relations, or the whole cluster, and prints the summary. The findings are
/// printed when the session ends.
pub fn run(arguments: &CheckArguments, session: &CliSession) -> anyhow::Result<()> {
    let input = session.input();
    let selection = Unfreed::new(input.select(&arguments.relations)?);
    let options = CheckOptions {
        takes_shortcuts: true,
        checksums_only: arguments.checksums_only,
        indexes_only: arguments.indexes_only,
        is_partial: arguments.partial,
        strays: StraySearch::for_arguments(!arguments.relations.is_empty(), &input),
        memory: session.options.memory.0,
    };
    let summary = check::run(&selection, &options, &input)?;
    session.lost_server().map_or(Ok(()), |loss| Err(loss.clone()))?;
    let cluster = selection.cluster.as_ref().map(ClusterSummary::of);
    selection.cluster.iter().for_each(|cluster| repair::suggest(cluster, &input));
    session.print(|out| {
        if session.is_json() {
            return json::write(
                out,
                cluster.iter().map(JsonRecord::Cluster).chain([JsonRecord::Summary(&summary)]),
            );
        }
        if let Some(cluster) = &cluster {
            text::cluster::state(out, cluster)?;
            writeln!(out)?;
        }
        text::check::write(out, &summary)
    })?;
    if !arguments.checksums_only {
        lost_rows::print(&selection, session)?;
    }
    Ok(())
}
