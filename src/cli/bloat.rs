use std::{ffi::OsString, io::Write, path::PathBuf};

use clap::ValueHint;

use super::{Session, Unfreed, limit::Limit};
use crate::{
    analysis::{
        bloat,
        bloat::{Options, SortKey, threshold, threshold::Threshold},
        inventory::StraySearch,
        overview::ClusterSummary,
    },
    base::types::Size,
    cluster::{output_folder, saving},
    output::{
        html, html::bloat::Contents, json, json::Record, prometheus, text, text::bloat::Layout,
    },
};

/// The tables that a report for people shows unless `--limit` says otherwise.
const TEXT_LIMIT: usize = 20;
const HTML_LIMIT: usize = 100;

/// Where the space is, why, and what would give it back
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgstrata bloat -D /var/lib/postgresql/17/main
  pgstrata bloat -D customer.tar.zst shop.public.orders --map
  pgstrata bloat -d shop --html ticket.html
  pgstrata bloat --min-size 100MB --fail-over 40%,1GB --prometheus")]
pub struct Arguments {
    /// A name as in SQL, a pattern with *, an OID, or the path of a file [default: all]
    #[arg(value_name = "REL")]
    relations: Vec<OsString>,

    /// Leave out predictions, causes, and the figures that need an index's entries to be read
    #[arg(long)]
    quick: bool,

    /// Leave indexes out
    #[arg(long)]
    no_indexes: bool,

    /// Draw each file as a heat map
    #[arg(long)]
    map: bool,

    /// Also save the report as one page, which holds no row data. It replaces FILE
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    html: Option<PathBuf>,

    /// Print metrics in Prometheus's text format instead
    #[arg(long, conflicts_with = "json")]
    prometheus: bool,

    /// Exit with 1 if a relation wastes more than all of these, such as 40%,1GB
    #[arg(long, value_name = "LIMITS", value_delimiter = ',')]
    fail_over: Vec<Threshold>,

    /// Show every byte and the fragmentation of each table, as for a table that is named
    #[arg(long)]
    detail: bool,

    /// Show all the system catalogs, and not only the bloated ones, as JSON always does
    #[arg(long)]
    system: bool,

    /// What ranks the tables
    #[arg(long, value_name = "KEY", default_value = "wasted")]
    sort: SortKey,

    /// Only the first N tables, and in text N parts of each; 0 is no limit [default: 20; 100 in HTML; all in JSON and metrics]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<Limit>,

    /// Skip tables that are smaller than this with all that they bring, such as 100MB
    #[arg(long, value_name = "SIZE")]
    min_size: Option<Size>,

    /// The most memory for what grows with a relation; the rest goes to a file in $TMPDIR
    #[arg(long, value_name = "SIZE", default_value = "256MB")]
    memory: Size,
}

pub fn run(arguments: &Arguments, session: &Session) -> anyhow::Result<()> {
    let input = session.input();
    let selection = Unfreed::new(input.select(&arguments.relations)?);
    let is_named = !arguments.relations.is_empty();
    let options = Options {
        quick: arguments.quick,
        with_indexes: !arguments.no_indexes,
        memory: arguments.memory.0,
        with_map: arguments.map || arguments.html.is_some(),
        min_size: arguments.min_size.unwrap_or_default().0,
        sort: arguments.sort,
        strays: StraySearch::for_arguments(is_named, &input),
    };
    let inputs = input
        .pgdata
        .iter()
        .chain(&input.default_pgdata)
        .cloned()
        .chain(arguments.relations.iter().map(PathBuf::from));
    let prepare = |path| {
        output_folder::outside(path, selection.cluster.as_ref(), inputs)?;
        saving::ReportFile::prepare(path)
    };
    let html = arguments.html.as_deref().map(prepare).transpose()?;

    let report = bloat::measure(&selection, &options, &input)?;
    let cluster = selection.cluster.as_ref().map(ClusterSummary::of);
    let limit = |usual| Limit::or(arguments.limit, usual);
    let with_system = arguments.system || is_named;
    let listed: Vec<_> =
        report.nodes.iter().filter(|node| with_system || node.is_notable()).collect();
    let entries = listed.iter().flat_map(|node| node.entries());
    input
        .journal
        .report_all(entries.filter_map(|entry| threshold::judge(entry, &arguments.fail_over)));

    if let Some(html) = html {
        let (cluster, findings) = (cluster.as_ref(), &input.journal.findings());
        let page = html::bloat::page(Contents {
            cluster,
            report: &report,
            listed: &listed,
            limit: limit(HTML_LIMIT),
            findings,
        });
        html.save(&page)?;
    }
    if arguments.prometheus {
        session.keep_findings_apart();
        let nodes = &listed[..limit(usize::MAX).min(listed.len())];
        return Ok(session
            .print_as(false, |out| prometheus::write(out, cluster.as_ref(), &report, nodes))?);
    }
    Ok(session.print(|out| {
        if session.is_json() {
            let nodes: Vec<_> = report.nodes.iter().take(limit(usize::MAX)).collect();
            let entries = nodes.iter().flat_map(|node| node.entries()).map(Record::from);
            json::write(out, cluster.iter().map(Record::Cluster).chain(entries))?;
            json::write(out, report.blockers.iter().map(Record::Blocker))?;
            return json::write(out, report.causes_of(&nodes).into_iter().map(Record::Cause));
        }
        if let Some(cluster) = &cluster {
            text::cluster::currency(out, cluster)?;
            writeln!(out)?;
        }
        let layout = Layout {
            limit: limit(TEXT_LIMIT),
            with_system,
            with_detail: arguments.detail
                || selection.relations.iter().all(|selected| !selected.by_pattern),
            with_map: arguments.map,
            min_size: arguments.min_size,
        };
        text::bloat::write(out, &report, &layout)
    })?)
}
