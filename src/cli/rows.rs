use std::{ffi::OsString, path::PathBuf, slice};

use anyhow::ensure;
use clap::ValueHint;

use super::{Session, limit::Limit, values::Description};
use crate::{
    access::shared::rows::Wanted,
    analysis::{
        inspect::BlockRange,
        rows,
        rows::{OnDamage, Planner, RowsOptions},
    },
    base::types::{Count, Snapshot, Xid},
    cluster::{Input, output_folder, saving::ExportFolder},
    output::{
        json,
        json::Record,
        rows::{Export, Format},
        text,
    },
    wal::WalRequest,
};

/// They share a pass over the WAL, and each may hold a few temporary files open.
const TABLES_AT_ONCE: usize = 256;

/// Give me the data: live rows, deleted ones, or those of an older snapshot
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgstrata rows -d shop orders --format csv > orders.csv
  pgstrata rows orders --deleted --carve --from-wal --format sql | psql rescue
  pgstrata rows -d shop --format sql --output /tmp/shop
  pgstrata rows /tmp/16402 --columns 'id int, placed timestamptz, note text'")]
pub struct Arguments {
    /// A name as in SQL, an OID, or the path of a file. With --output, any number [default: all tables]
    #[arg(value_name = "REL", required_unless_present = "output")]
    relations: Vec<OsString>,

    /// How to write the rows, unless --json is given
    #[arg(long, default_value = "text")]
    format: Format,

    /// Write a file for each table into this folder
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: Option<PathBuf>,

    /// Put each row's ctid first
    #[arg(long)]
    ctid: bool,

    /// Only these columns, in this order
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    select: Vec<String>,

    /// What to do with a value that cannot be read
    #[arg(long, value_name = "HOW", default_value = "mark")]
    on_damage: OnDamage,

    #[command(flatten, next_help_heading = "Which rows")]
    choice: Choice,

    #[command(flatten, next_help_heading = "Without catalogs")]
    description: Description,
}

#[derive(clap::Args)]
struct Choice {
    /// The last version of each deleted row
    #[arg(long, group = "versions")]
    deleted: bool,

    /// Every version, with its state, xmin and xmax first
    #[arg(long, group = "versions")]
    all: bool,

    /// Those that this snapshot sees, as pg_current_snapshot() prints it
    #[arg(long, group = "versions", value_name = "XMIN:XMAX:XIP")]
    snapshot: Option<Snapshot>,

    /// With --deleted, only those that this transaction deleted
    #[arg(short, long, requires = "deleted", conflicts_with_all = ["all", "snapshot"])]
    xid: Option<Xid>,

    /// Also search free space, and pages whose header is ruined
    #[arg(long)]
    carve: bool,

    /// Also rebuild deleted rows, and lost TOAST values, from the WAL
    #[arg(long)]
    from_wal: bool,

    /// For --from-wal, --xid and --snapshot: an archive folder or a segment [default: the cluster's pg_wal]
    #[arg(long, value_name = "PATH")]
    wal: Vec<PathBuf>,

    /// The timeline to follow in it [default: the cluster's]
    #[arg(long, value_name = "N")]
    timeline: Option<u32>,

    /// Only this block, or FIRST-LAST
    #[arg(short, long = "block", value_name = "N")]
    blocks: Option<BlockRange>,

    /// Stop after N rows of a table; 0 is no limit
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<Limit>,
}

impl Arguments {
    fn options(&self) -> RowsOptions {
        let Choice { deleted, all, xid, carve, from_wal, blocks, limit, .. } = self.choice;
        RowsOptions {
            wanted: match &self.choice.snapshot {
                Some(snapshot) => Wanted::AsOf(snapshot.clone()),
                None if deleted => Wanted::Deleted(xid),
                None if all => Wanted::All,
                None => Wanted::Visible,
            },
            carves: carve,
            from_wal,
            wal: WalRequest {
                paths: self.choice.wal.clone(),
                timeline: self.choice.timeline,
                with_recycled: true,
                is_followed: false,
            },
            blocks,
            select: self.select.clone(),
            limit: Limit::most(limit),
            on_damage: self.on_damage,
        }
    }
}

pub fn run(arguments: &Arguments, session: &Session) -> anyhow::Result<()> {
    session.keep_findings_apart();
    let input = Input { reads_rows: true, ..session.input() };
    let (options, is_json) = (arguments.options(), session.is_json());
    let (format, with_ctid, is_one_of_many) =
        (arguments.format, arguments.ctid, arguments.output.is_some());
    let export = Export { format, is_json, with_ctid, is_one_of_many };
    ensure!(
        is_one_of_many || arguments.relations.len() == 1,
        "several tables cannot go to standard output.\nName one, or give --output DIR for a file for each."
    );
    let Choice { from_wal, xid, ref snapshot, ref wal, timeline, .. } = arguments.choice;
    if (!wal.is_empty() || timeline.is_some()) && !(from_wal || xid.is_some() || snapshot.is_some())
    {
        input.journal.note("The WAL was not read: that takes --from-wal.");
    }
    let selection = input
        .select(&arguments.relations)
        .map_err(|error| rows::explain_absence(error, &options, &input))?;
    let overrides = arguments.description.overrides(&selection, &input)?;
    let tables = match &arguments.output {
        Some(_) => rows::tables(&selection),
        None => vec![selection.single(&arguments.relations[0])?.relation.clone()],
    };
    rows::learn_subtransactions(&options, &selection, &input)?;
    let planner = Planner::new(&selection, &tables, &overrides, &options, &input)?;
    let Some(folder) = &arguments.output else {
        let mut job = planner.plan(&tables[0])?;
        planner.prepare(slice::from_mut(&mut job))?;
        return Ok(session.print_as(false, |out| {
            let summary = export.write(&job, &options, &(), out)?;
            json::write(out, is_json.then_some(Record::RowsSummary(&summary)))
        })?);
    };
    output_folder::prepare(
        folder,
        selection.cluster.as_ref(),
        arguments.choice.wal.iter().cloned(),
    )?;
    let mut files =
        ExportFolder::open(folder, tables.iter().map(|table| export.file_for(table, folder)))?;
    let by_pattern = arguments.relations.is_empty()
        || selection.relations.iter().any(|selected| selected.by_pattern);
    for some in tables.chunks(TABLES_AT_ONCE) {
        let mut jobs = match &tables[..] {
            [only] if !by_pattern => vec![planner.plan(only)?],
            _ => planner.plan_each(some)?,
        };
        planner.prepare(&mut jobs)?;
        for job in jobs {
            let path = export.file_for(&job.relation, folder);
            let summary = export.save(&job, &options, &session.progress, &mut files, &path)?;
            session.print(|out| match is_json {
                true => json::write(out, [Record::RowsSummary(&summary)]),
                false => text::saved(out, Count(summary.tally.rows, "row"), &path),
            })?;
        }
    }
    if by_pattern {
        planner.report_unseen_tables()?;
    }
    Ok(files.finish()?)
}
