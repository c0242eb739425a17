//! `pgstrata bloat`: its options, and printing its result.

use std::{ffi::OsString, io::Write, path::PathBuf};

use clap::ValueHint;

use super::{CliSession, limit::Limit, unfreed::Unfreed};
use crate::{
    analysis::unreplayed,
    analysis::{
        bloat,
        bloat::{
            BloatOptions, SortKey,
            baseline::{Baseline, Growth},
            threshold,
            threshold::Threshold,
        },
        overview::ClusterSummary,
    },
    base::types::Size,
    cluster::{output_folder, saving},
    output::{
        html, html::bloat::BloatPageContents, json, json::JsonRecord, prometheus, text,
        text::bloat::BloatLayout,
    },
};

/// How many tables the text and HTML reports show without `--limit`.
const TEXT_LIMIT: usize = 20;
const HTML_LIMIT: usize = 100;

const EXAMPLES: &str = "\
Examples:
  pgstrata bloat -D /var/lib/postgresql/17/main
  pgstrata bloat -D customer.tar.zst shop.public.orders --map
  pgstrata bloat -d shop --html ticket.html
  pgstrata bloat --baseline monday.json
  pgstrata bloat --min-size 100MB --fail-over 40%,1GB --prometheus";

/// Show where the disk went, how much of it is wasted, and what to do about it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct BloatArguments {
    /// The relations: names as in SQL, patterns with *, OIDs, or paths of files [default: all]
    #[arg(value_name = "REL")]
    relations: Vec<OsString>,

    /// Run faster by leaving out predicted sizes, causes, actions, and the figures about an index's entries
    #[arg(long)]
    quick: bool,

    /// Do not measure indexes
    #[arg(long)]
    no_indexes: bool,

    /// Draw a heat map of the dead and free space in each relation
    #[arg(long)]
    map: bool,

    /// Also save the report as one HTML page, which contains no row data. Overwrites FILE
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    html: Option<PathBuf>,

    /// Also show what has grown since FILE, the output of an earlier `bloat --json`
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with = "prometheus")]
    baseline: Option<PathBuf>,

    /// The free space on the server's disk, such as 2GB. It decides the order of the actions [default: that of the data directory's file system]
    #[arg(long, value_name = "SIZE")]
    free_space: Option<Size>,

    /// Print metrics in Prometheus's text format instead of the report
    #[arg(long, conflicts_with = "json")]
    prometheus: bool,

    /// Exit with 1 if a relation's wasted space exceeds every one of these limits, such as 40%,1GB
    #[arg(long, value_name = "LIMITS", value_delimiter = ',')]
    fail_over: Vec<Threshold>,

    /// Show the full breakdown of space and fragmentation for every table, not only for tables that you name
    #[arg(long)]
    detail: bool,

    /// Show all system catalogs, not only the bloated ones. JSON always includes them all
    #[arg(long)]
    system: bool,

    /// What to sort the tables by
    #[arg(long, value_name = "KEY", default_value = "wasted")]
    sort: SortKey,

    /// Show only the first N tables. In text output, N also limits the partitions and indexes of each table. 0 is no limit [default: 20 in text, 100 in HTML, all in JSON and metrics]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<Limit>,

    /// Skip tables smaller than this, such as 100MB. A table's size includes its partitions, TOAST table and indexes
    #[arg(long, value_name = "SIZE")]
    min_size: Option<Size>,
}

/// Measures the selected relations, and prints the report as text, JSON or metrics. With `--html`,
/// also saves it.
pub fn run(arguments: &BloatArguments, session: &CliSession) -> anyhow::Result<()> {
    let input = session.input();
    let baseline = arguments.baseline.as_deref().map(Baseline::read).transpose()?;
    let selection = Unfreed::new(input.select(&arguments.relations)?);
    let cluster = selection.cluster.as_ref().map(ClusterSummary::of);
    baseline.iter().try_for_each(|baseline| baseline.require_earlier_than(cluster.as_ref()))?;
    let is_named = !arguments.relations.is_empty();
    let options = BloatOptions {
        quick: arguments.quick,
        with_indexes: !arguments.no_indexes,
        memory: session.options.memory.0,
        with_map: arguments.map || arguments.html.is_some(),
        min_size: arguments.min_size.unwrap_or_default().0,
        sort: arguments.sort,
        with_disk: !is_named && input.target().is_none(),
        free_space: arguments.free_space.map(|size| size.0),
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
    input.journal.report_all(selection.cluster.as_ref().and_then(unreplayed::check_figures));
    let now = cluster.as_ref().and_then(ClusterSummary::moment);
    let growth = baseline
        .map(|baseline| Growth::since(&baseline, &report.nodes, report.disk.as_deref(), now));
    let limit = |default| Limit::or(arguments.limit, default);
    let with_system = arguments.system || is_named;
    let listed: Vec<_> =
        report.nodes.iter().filter(|node| with_system || node.is_notable()).collect();
    let entries = listed.iter().flat_map(|node| node.entries());
    input.journal.report_all(
        entries.filter_map(|entry| threshold::check_limits(entry, &arguments.fail_over)),
    );

    if let Some(html) = html {
        let (cluster, findings) = (cluster.as_ref(), &input.journal.findings());
        let page = html::bloat::page(BloatPageContents {
            cluster,
            report: &report,
            growth: growth.as_ref(),
            listed: &listed,
            limit: limit(HTML_LIMIT),
            findings,
        });
        html.save(&page)?;
    }
    if arguments.prometheus {
        session.send_findings_to_stderr();
        let nodes = &listed[..limit(usize::MAX).min(listed.len())];
        return Ok(session
            .print_as(false, |out| prometheus::write(out, cluster.as_ref(), &report, nodes))?);
    }
    Ok(session.print(|out| {
        if session.is_json() {
            let nodes: Vec<_> = report.nodes.iter().take(limit(usize::MAX)).collect();
            let entries = nodes.iter().flat_map(|node| node.entries()).map(JsonRecord::from);
            json::write(out, cluster.iter().map(JsonRecord::Cluster).chain(entries))?;
            json::write(out, report.blockers.iter().map(JsonRecord::Blocker))?;
            json::write(out, report.causes_of(&nodes).into_iter().map(JsonRecord::Cause))?;
            json::write(
                out,
                report.disk.iter().flat_map(|disk| &disk.parts).map(JsonRecord::Disk),
            )?;
            json::write(out, report.actions.iter().map(JsonRecord::Action))?;
            json::write(
                out,
                growth.iter().flat_map(|growth| &growth.parts).map(JsonRecord::DiskGrowth),
            )?;
            return json::write(
                out,
                growth.iter().flat_map(|growth| &growth.relations).map(JsonRecord::Growth),
            );
        }
        if let Some(cluster) = &cluster {
            text::cluster::state_and_age(out, cluster)?;
            writeln!(out)?;
        }
        let layout = BloatLayout {
            limit: limit(TEXT_LIMIT),
            with_system,
            with_detail: arguments.detail
                || selection.relations.iter().all(|selected| !selected.by_pattern),
            with_map: arguments.map,
            min_size: arguments.min_size,
        };
        text::bloat::write(out, &report, growth.as_ref(), &layout)
    })?)
}
