use std::{ffi::OsString, io::Write};

use super::{Session, Unfreed};
use crate::{
    analysis::{check, check::CheckOptions, inventory::StraySearch, overview::ClusterSummary},
    base::types::Size,
    output::{json, json::Record, text},
};

/// Whether anything is damaged: files, pages, rows, indexes, and each against the others
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgstrata check -D /var/lib/postgresql/17/main
  pgstrata check -d shop orders
  pgstrata check -D /backups/monday --checksums-only")]
pub struct Arguments {
    /// A name as in SQL, a pattern with *, an OID, or the path of a file [default: all]
    #[arg(value_name = "REL")]
    relations: Vec<OsString>,

    /// Only the files, and each page's header and checksum
    #[arg(long)]
    checksums_only: bool,

    /// The copy was pruned on purpose: list missing files as not checked, instead of as errors
    #[arg(long)]
    partial: bool,

    /// The most memory for what grows with a relation; the rest goes to a file in $TMPDIR
    #[arg(long, value_name = "SIZE", default_value = "256MB")]
    memory: Size,
}

pub fn run(arguments: &Arguments, session: &Session) -> anyhow::Result<()> {
    let input = session.input();
    let selection = Unfreed::new(input.select(&arguments.relations)?);
    let options = CheckOptions {
        takes_shortcuts: true,
        checksums_only: arguments.checksums_only,
        is_partial: arguments.partial,
        strays: StraySearch::for_arguments(!arguments.relations.is_empty(), &input),
        memory: arguments.memory.0,
    };
    let summary = check::run(&selection, &options, &input)?;
    session.lost_server().map_or(Ok(()), |loss| Err(loss.clone()))?;
    let cluster = selection.cluster.as_ref().map(ClusterSummary::of);
    Ok(session.print(|out| {
        if session.is_json() {
            return json::write(
                out,
                cluster.iter().map(Record::Cluster).chain([Record::Summary(&summary)]),
            );
        }
        if let Some(cluster) = &cluster {
            text::cluster::state(out, cluster)?;
            writeln!(out)?;
        }
        text::check::write(out, &summary)
    })?)
}
