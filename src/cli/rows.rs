//! `pgstrata rows`: its options, and printing its result.

use std::{ffi::OsString, path::PathBuf, slice};

use anyhow::ensure;
use clap::ValueHint;

use super::{
    CliSession, limit::Limit, lost_rows, rows_to_folder::FolderExport, value_options::ValueOptions,
};
use crate::{
    access::shared::rows::WantedVersions,
    analysis::{
        inspect::BlockRange,
        overview::ClusterSummary,
        rows,
        rows::{ExportPlanner, OnDamage, RowsOptions},
    },
    base::types::{Snapshot, Xid},
    cluster::Input,
    output::{
        json,
        json::JsonRecord,
        rows::{ExportFormat, Exporter},
        text,
    },
    wal::WalRequest,
};

const EXAMPLES: &str = "\
Examples:
  pgstrata rows -d shop orders --format csv > orders.csv
  pgstrata rows orders --at '2026-03-01 14:02'
  pgstrata rows orders --deleted --carve --from-wal --format sql | psql rescue
  pgstrata rows -d shop --format sql --output /tmp/shop
  psql -d new_shop -f /tmp/shop/shop.restore.sql
  pgstrata rows /tmp/16402 --columns 'id int, placed timestamptz, note text'";

/// Export a table's rows: live rows, deleted rows, or the rows that an older snapshot sees
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct RowsArguments {
    /// The table: a name as in SQL, an OID, or the path of a file. With --output, give any number of tables, or none for all
    #[arg(value_name = "REL", required_unless_present = "output")]
    relations: Vec<OsString>,

    /// The output format. --json overrides it
    #[arg(long, default_value = "text")]
    format: ExportFormat,

    /// Write each table to a file of its own in this folder. With --format sql, also write a script that restores each database
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: Option<PathBuf>,

    /// With --format sql, load the rows into tables that exist already, and create nothing
    #[arg(long, conflicts_with_all = ["ctid", "all"])]
    data_only: bool,

    /// Add each row's ctid as the first column
    #[arg(long)]
    ctid: bool,

    /// Export only these columns, in this order
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    select: Vec<String>,

    /// What to do with a value that cannot be read
    #[arg(long, value_name = "HOW", default_value = "mark")]
    on_damage: OnDamage,

    #[command(flatten, next_help_heading = "Which rows")]
    choice: RowChoice,

    #[command(flatten, next_help_heading = "Without catalogs")]
    value_options: ValueOptions,
}

#[derive(clap::Args)]
struct RowChoice {
    /// Export the last version of each deleted row
    #[arg(long, group = "versions")]
    deleted: bool,

    /// Export every version of every row, with state, xmin and xmax as the first columns
    #[arg(long, group = "versions")]
    all: bool,

    /// Export the rows that this snapshot sees. Write it as pg_current_snapshot() prints it
    #[arg(long, group = "versions", value_name = "XMIN:XMAX:XIP")]
    snapshot: Option<Snapshot>,

    /// With --deleted, export only the rows that this transaction deleted
    #[arg(short, long, requires = "deleted", conflicts_with_all = ["all", "snapshot"])]
    xid: Option<Xid>,

    /// Also search for tuples in free space, and on pages whose header is damaged
    #[arg(long)]
    carve: bool,

    /// Also rebuild deleted rows and missing TOAST values from the WAL
    #[arg(long)]
    from_wal: bool,

    /// Read only this block, or the blocks FIRST-LAST
    #[arg(short, long = "block", value_name = "N")]
    blocks: Option<BlockRange>,

    /// Stop after N rows of each table; 0 is no limit
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<Limit>,
}

impl RowsArguments {
    fn options(&self, session: &CliSession) -> RowsOptions {
        let RowChoice { deleted, all, xid, carve, from_wal, blocks, limit, .. } = self.choice;
        RowsOptions {
            wanted: match &self.choice.snapshot {
                Some(snapshot) => WantedVersions::AsOf(snapshot.clone()),
                None if deleted => WantedVersions::Deleted(xid),
                None if all => WantedVersions::All,
                None => WantedVersions::Visible,
            },
            carves: carve,
            from_wal,
            wal: WalRequest {
                paths: session.options.wal.clone(),
                timeline: session.options.timeline,
                with_recycled: true,
                shows_records: false,
                is_followed: false,
            },
            blocks,
            select: self.select.clone(),
            omits_generated: self.data_only,
            limit: Limit::max_count(limit),
            on_damage: self.on_damage,
            is_second_read: false,
        }
    }
}

/// Writes one table's rows to standard output, or with `--output` each table's rows to a file.
pub fn run(arguments: &RowsArguments, session: &CliSession) -> anyhow::Result<()> {
    session.send_findings_to_stderr();
    let input = Input { reads_rows: true, ..session.input() };
    let (options, is_json) = (arguments.options(session), session.is_json());
    let (format, with_ctid, is_one_of_many) =
        (arguments.format, arguments.ctid, arguments.output.is_some());
    let is_data_only = arguments.data_only;
    let exporter = Exporter { format, is_json, with_ctid, is_one_of_many, is_data_only };
    ensure!(
        !is_data_only || format == ExportFormat::Sql && !is_json,
        "--data-only is for SQL scripts.\nAdd --format sql. The other formats have only data anyway."
    );
    ensure!(
        is_one_of_many || arguments.relations.len() == 1,
        "only one table can be written to standard output.\nName one table, or give --output DIR to write a file for each table."
    );
    let selection = input
        .select(&arguments.relations)
        .map_err(|error| rows::explain_dropped_table(error, &options, &input))?;
    let RowChoice { from_wal, xid, ref snapshot, .. } = arguments.choice;
    let is_replayed =
        selection.cluster.as_ref().is_some_and(|cluster| cluster.logs.wal.replay().is_some());
    if (!options.wal.paths.is_empty() || options.wal.timeline.is_some())
        && !(is_replayed || from_wal || xid.is_some() || snapshot.is_some())
    {
        input
            .journal
            .note("The WAL was not searched for rows. Add --from-wal to use --wal and --timeline.");
    }
    if let Some(cluster) = selection.cluster.as_ref().filter(|cluster| cluster.trust().is_in_past())
    {
        input
            .journal
            .note(text::cluster::state_and_age_in_words(&ClusterSummary::of(cluster)).join(" "));
    }
    let overrides = arguments.value_options.overrides(&selection, &input)?;
    rows::learn_subtransactions(&options, &selection, &input)?;
    if let Some(folder) = &arguments.output {
        let (input, selection, options, overrides) = (&input, &selection, &options, &overrides);
        let is_whole = arguments.relations.is_empty();
        return FolderExport {
            session,
            input,
            selection,
            options,
            overrides,
            exporter,
            folder,
            is_whole,
        }
        .run();
    }
    let table = &selection.single(&arguments.relations[0])?.relation;
    let planner =
        ExportPlanner::new(&selection, slice::from_ref(table), &overrides, &options, &input)?;
    let mut job = planner.plan(table)?;
    planner.prepare(slice::from_mut(&mut job))?;
    session.print_as(false, |out| {
        let summary = exporter.write(&job, &options, &(), out)?;
        json::write(out, is_json.then_some(JsonRecord::RowsSummary(&summary)))
    })?;
    Ok(lost_rows::print(&selection, session).map(drop)?)
}
