use std::{
    ffi::OsString,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use clap::ValueHint;

use super::{Session, values::Description};
use crate::{
    analysis::{
        folder,
        inspect::BlockRange,
        rows::{self, Job, OnDamage, Options, Summary},
    },
    cluster::{Error, Input, Relation, wal::Request},
    output::{
        copy::{Copy, Dialect, Leading},
        json::{self, Record},
        json_row::JsonRows,
        sql,
    },
    progress::Progress,
    table::Wanted,
    types::{Count, Snapshot, Xid, printable},
};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// COPY's text format
    Text,
    /// CSV with a header
    Csv,
    /// CREATE TABLE and the data, for psql
    Sql,
}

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
    #[arg(long, requires = "deleted", conflicts_with_all = ["all", "snapshot"])]
    xid: Option<u32>,

    /// Also search free space, and pages whose header is ruined
    #[arg(long)]
    carve: bool,

    /// Also rebuild deleted rows from the WAL
    #[arg(long, requires = "versions")]
    from_wal: bool,

    /// An archive folder or a segment [default: the cluster's pg_wal]
    #[arg(long, value_name = "PATH", requires = "versions")]
    wal: Vec<PathBuf>,

    /// The timeline to follow in it [default: the cluster's]
    #[arg(long, value_name = "N", requires = "versions")]
    timeline: Option<u32>,

    /// Only this block, or FIRST-LAST
    #[arg(short, long = "block", value_name = "N")]
    blocks: Option<BlockRange>,

    /// Stop after N rows of a table; 0 is no limit
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<u64>,
}

impl Arguments {
    fn options(&self) -> Options {
        let Choice { deleted, all, xid, carve, from_wal, blocks, limit, .. } = self.choice;
        Options {
            wanted: match &self.choice.snapshot {
                Some(snapshot) => Wanted::AsOf(snapshot.clone()),
                None if deleted => Wanted::Deleted(xid.map(Xid)),
                None if all => Wanted::All,
                None => Wanted::Visible,
            },
            carves: carve,
            from_wal,
            wal: Request {
                paths: self.choice.wal.clone(),
                timeline: self.choice.timeline,
                with_recycled: true,
                is_followed: false,
            },
            blocks,
            select: self.select.clone(),
            limit: limit.filter(|&limit| limit > 0),
            on_damage: self.on_damage,
        }
    }

    fn export(
        &self,
        job: &Job,
        options: &Options,
        is_json: bool,
        progress: &dyn Progress,
        out: &mut impl Write,
    ) -> io::Result<Summary> {
        if is_json {
            return job.run(options, &JsonRows, progress, |bytes| out.write_all(bytes));
        }
        let leading = Leading { ctid: self.ctid, state: self.choice.all };
        let has_one_column = leading.columns().count() + job.schema.shown.len() == 1;
        let mut copy = Copy {
            dialect: Dialect::Text,
            leading,
            on_damage: self.on_damage,
            statement: Vec::new(),
            has_one_column,
        };
        let mut ending = String::new();
        if self.format == Format::Csv {
            copy.dialect = Dialect::Csv;
            out.write_all(&copy.header(&job.schema))?;
        } else if self.format == Format::Sql {
            let keeps_not_null =
                matches!(options.wanted, Wanted::Visible) && self.on_damage != OnDamage::Null;
            let manner =
                sql::Manner { leading, keeps_not_null, is_one_of_many: self.output.is_some() };
            let frame = sql::Frame::new(&job.relation.identity, &job.schema, manner);
            write!(out, "{}{}", frame.preamble, frame.copy)?;
            (copy.dialect, copy.statement, ending) =
                (Dialect::Sql, frame.copy.into_bytes(), frame.ending);
        }
        let summary = job.run(options, &copy, progress, |bytes| out.write_all(bytes))?;
        out.write_all(ending.as_bytes()).map(|()| summary)
    }

    /// `DATABASE.SCHEMA.TABLE.EXTENSION`. No name can lead out of the folder, or collide with another.
    fn file_for(&self, table: &Relation, folder: &Path, is_json: bool) -> PathBuf {
        let encode = |c: char| match c.is_alphanumeric() || "_- ".contains(c) {
            true => c.to_string(),
            false => c.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
        };
        let (identity, number) = (
            &table.identity,
            table.identity.oid.or(table.filenode).unwrap_or_default().to_string(),
        );
        let names = [&identity.database, &identity.schema, &identity.name].into_iter().flatten();
        let stem = names
            .map(|name| name.chars().map(encode).collect::<String>())
            .collect::<Vec<_>>()
            .join(".");
        let stem = if (1..240).contains(&stem.len()) {
            stem
        } else {
            format!("{}.{number}", table.database_oid.unwrap_or_default())
        };
        let extension = match self.format {
            _ if is_json => "jsonl",
            Format::Text => "copy",
            Format::Csv => "csv",
            Format::Sql => "sql",
        };
        folder.join(format!("{stem}.{extension}"))
    }
}

pub fn run(arguments: &Arguments, session: &Session) -> anyhow::Result<()> {
    session.keep_findings_apart();
    let input = Input { reads_commits: true, ..session.input() };
    let (options, is_json) = (arguments.options(), session.is_json());
    let selection = input.select(&arguments.relations)?;
    let overrides = arguments.description.overrides(&selection, &input)?;
    let tables = match &arguments.output {
        Some(_) => rows::tables(&selection),
        None => vec![selection.single(&arguments.relations.join(" ".as_ref()))?.relation.clone()],
    };
    rows::learn_subtransactions(&options, &selection, &input)?;
    let schemas = rows::schemas(&selection, &tables, &overrides);
    let plan = |table: &Arc<Relation>| Job::plan(table, &schemas, &options, &selection, &input);
    let Some(folder) = &arguments.output else {
        let job = plan(&tables[0])?;
        return Ok(session.print_as(false, |out| {
            let summary = arguments.export(&job, &options, is_json, &(), out)?;
            json::write(out, is_json.then_some(Record::RowsSummary(&summary)))
        })?);
    };
    folder::prepare(folder, selection.cluster.as_ref(), arguments.choice.wal.iter().cloned())?;
    for table in &tables {
        let job = match plan(table) {
            Err(error @ Error::Unsuitable { .. }) if tables.len() > 1 => {
                rows::leave_out(table, &error);
                continue;
            }
            job => job?,
        };
        let path = arguments.file_for(table, folder, is_json);
        let save = |file| {
            let mut out = BufWriter::new(file);
            let summary = arguments.export(&job, &options, is_json, &session.progress, &mut out)?;
            out.flush().map(|()| Summary { path: Some(path.display().to_string()), ..summary })
        };
        let summary = folder::create_file(&path)
            .and_then(save)
            .map_err(|cause| folder::unwritable(&path, &cause))?;
        session.print(|out| match is_json {
            true => json::write(out, [Record::RowsSummary(&summary)]),
            false => writeln!(
                out,
                "{:>16}  {}",
                Count(summary.tally.rows, "row").to_string(),
                printable(&path.display().to_string())
            ),
        })?;
    }
    Ok(())
}
