use std::{ffi::OsString, io::Write, mem::ManuallyDrop};

use super::Session;
use crate::{
    analysis::{
        bloat::{self, Node, Options, SortKey},
        overview::ClusterSummary,
    },
    output::{
        json::{self, Record},
        text::{self, bloat::Layout},
    },
    types::Size,
};

/// The tables that a text report shows unless `--limit` says otherwise.
const TEXT_LIMIT: usize = 20;

/// Where the space is: live, dead, free and overhead for each table and index, worst first
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgstrata bloat -D /var/lib/postgresql/17/main
  pgstrata bloat -D customer.tar.zst shop.public.orders --map
  pgstrata bloat -d shop --min-size 100MB --sort percent --json")]
pub struct Arguments {
    /// A name as in SQL, a pattern with *, an OID, or the path of a file [default: all]
    #[arg(value_name = "REL")]
    relations: Vec<OsString>,

    /// Leave out predictions, and the figures that need an index's entries to be read
    #[arg(long)]
    quick: bool,

    /// Leave indexes out
    #[arg(long)]
    no_indexes: bool,

    /// Draw each file as a heat map
    #[arg(long)]
    map: bool,

    /// Show every byte and the fragmentation of each table, as for a table that is named
    #[arg(long)]
    detail: bool,

    /// Show all the system catalogs, and not only the bloated ones, as JSON always does
    #[arg(long)]
    system: bool,

    /// What ranks the tables
    #[arg(long, value_name = "KEY", default_value = "wasted")]
    sort: SortKey,

    /// Show only the first N tables; 0 shows all [default: 20, and all in JSON]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,

    /// Skip tables that are smaller than this with all that they bring, such as 100MB
    #[arg(long, value_name = "SIZE")]
    min_size: Option<Size>,

    /// The most memory for what grows with a relation; the rest goes to a file in $TMPDIR
    #[arg(long, value_name = "SIZE", default_value = "256MB")]
    memory: Size,
}

pub fn run(arguments: &Arguments, session: &Session) -> anyhow::Result<()> {
    // Freeing every relation one by one would only delay the exit.
    let selection = ManuallyDrop::new(session.input().select(&arguments.relations)?);
    let options = Options {
        quick: arguments.quick,
        with_indexes: !arguments.no_indexes,
        memory: arguments.memory.0,
        with_map: arguments.map,
        min_size: arguments.min_size.unwrap_or_default().0,
        sort: arguments.sort,
    };
    let nodes = bloat::measure(&selection, &options, &session.progress)?;
    let cluster = selection.cluster.as_ref().map(ClusterSummary::of);
    let limit = arguments.limit.map(|limit| if limit == 0 { usize::MAX } else { limit });

    Ok(session.print(|out| {
        if session.is_json() {
            let entries = nodes.iter().take(limit.unwrap_or(usize::MAX)).flat_map(Node::entries);
            return json::write(
                out,
                cluster.iter().map(Record::Cluster).chain(entries.map(Record::from)),
            );
        }
        if let Some(cluster) = &cluster {
            text::cluster::currency(out, cluster)?;
            writeln!(out)?;
        }
        let is_named = !arguments.relations.is_empty();
        let layout = Layout {
            limit: limit.unwrap_or(TEXT_LIMIT),
            with_system: arguments.system || is_named,
            with_detail: arguments.detail
                || selection.relations.iter().all(|selected| !selected.by_pattern),
        };
        text::bloat::write(out, &nodes, &layout)
    })?)
}
