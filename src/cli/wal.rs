use std::{io::Write, path::PathBuf};

use clap::ValueHint;

use super::{Session, limit::Limit, session::Output};
use crate::{
    analysis::{
        inspect::BlockRange,
        wal::{Bounds, Conditions, Dumped, GroupedBy, Subject},
    },
    base::types::{Count, Fork, Lsn, TimestampTz, Xid},
    output::{
        json,
        json::{Record, wal_record::JsonLines},
        text::{wal_dump, wal_stats},
    },
    wal::WalRequest,
};

/// What is in the WAL, and who wrote it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgstrata wal stats -D /var/lib/postgresql/17/main
  pgstrata wal dump --relation orders /mnt/archive
  pgstrata wal images --relation orders -b 7 --output /tmp/pages")]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Each record, with its relations by name and its fields
    #[command(after_help = "\
Examples:
  pgstrata wal dump --start 0/16B3748 -n 20
  pgstrata wal dump --xid 7431 --hex
  pgstrata wal dump --rmgr Heap/DELETE,Storage --since '2026-03-01 14:00' /mnt/archive
  pgstrata wal dump --follow --relation orders")]
    Dump(Dump),
    /// The bytes by table, relation, type or transaction, and over time
    #[command(after_help = "\
Examples:
  pgstrata wal stats
  pgstrata wal stats --by record 000000010000000000000007.gz
  pgstrata wal stats --by xid --relation orders --json")]
    Stats(Stats),
    /// Saves full-page images as files that `pgstrata page` opens
    #[command(
        after_help = "Example:\n  pgstrata wal images --relation orders -b 7 --output /tmp/pages"
    )]
    Images(Images),
}

#[derive(clap::Args)]
struct Dump {
    /// Stop after N records; 0 is no limit
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<Limit>,

    /// Show every byte, each range with the name of its field
    #[arg(long)]
    hex: bool,

    /// Wait for more at the end of the WAL
    #[arg(short, long, conflicts_with = "until")]
    follow: bool,

    #[command(flatten)]
    choice: Choice,
}

#[derive(clap::Args)]
struct Stats {
    /// What to group by
    #[arg(long, default_value_t = GroupedBy::Table)]
    by: GroupedBy,

    /// Only the N largest groups; 0 is no limit [default: 20 in text, all in JSON]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<Limit>,

    #[command(flatten)]
    choice: Choice,
}

#[derive(clap::Args)]
struct Images {
    /// The folder to save them in. It is made if need be
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: PathBuf,

    /// Stop after N images; 0 is no limit
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<Limit>,

    #[command(flatten)]
    choice: Choice,
}

#[derive(clap::Args)]
struct Choice {
    /// Segments, or folders of them: plain or compressed [default: the cluster's pg_wal]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Follow the history of this timeline [default: the newest]
    #[arg(long, value_name = "N")]
    timeline: Option<u32>,

    /// Also read the old WAL that is left in recycled segments
    #[arg(long)]
    recycled: bool,

    /// Do not search the WAL for the names of files that the catalogs do not know
    #[arg(long)]
    quick: bool,

    #[command(flatten, next_help_heading = "Which records")]
    records: Records,
}

#[derive(clap::Args)]
struct Records {
    /// Those that start at or after this LSN
    #[arg(short, long, value_name = "LSN")]
    start: Option<Lsn>,

    /// Those that end at or before this LSN
    #[arg(short, long, value_name = "LSN")]
    end: Option<Lsn>,

    /// Those after the last commit before this time (UTC unless it has an offset)
    #[arg(long, value_name = "TIME")]
    since: Option<TimestampTz>,

    /// Those up to the last commit at or before this time
    #[arg(long, value_name = "TIME")]
    until: Option<TimestampTz>,

    /// Those of these transactions
    #[arg(short, long, value_delimiter = ',')]
    xid: Vec<Xid>,

    /// Those of these resource managers or types, such as Btree or Heap/DELETE
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    rmgr: Vec<String>,

    /// Those of this relation, even a dropped one: a name, an OID, or TABLESPACE/DATABASE/FILE
    #[arg(short = 'R', long, value_name = "REL")]
    relation: Vec<String>,

    /// Those of this block, or of FIRST-LAST
    #[arg(short, long = "block", value_name = "N")]
    blocks: Option<BlockRange>,

    /// Those of this fork
    #[arg(long)]
    fork: Option<Fork>,

    /// Those with a full-page image
    #[arg(long)]
    fullpage: bool,
}

impl Choice {
    fn open(&self, is_followed: bool, session: &Session) -> anyhow::Result<Subject> {
        let Records { start, end, since, until, blocks, fork, fullpage, .. } = self.records;
        let request = WalRequest {
            paths: self.files.clone(),
            timeline: self.timeline,
            with_recycled: self.recycled,
            is_followed,
        };
        let conditions = Conditions {
            xids: self.records.xid.clone(),
            types: self.records.rmgr.clone(),
            relations: self.records.relation.clone(),
            blocks,
            fork,
            only_images: fullpage,
        };
        Ok(Subject::open(
            &session.input(),
            request,
            &Bounds { start, end, since, until },
            conditions,
            !self.quick,
        )?)
    }
}

pub fn run(arguments: &Arguments, session: &Session) -> anyhow::Result<()> {
    match &arguments.command {
        Command::Dump(arguments) => dump(arguments, session),
        Command::Stats(arguments) => stats(arguments, session),
        Command::Images(arguments) => images(arguments, session),
    }
}

fn dump(arguments: &Dump, session: &Session) -> anyhow::Result<()> {
    let Dump { hex, follow, .. } = *arguments;
    let mut subject = arguments.choice.open(follow, session)?;
    subject.prepare_names(&session.progress);
    let (is_json, limit) = (session.is_json(), Limit::most(arguments.limit));
    let write = |out: &mut Output, dumped: Dumped| match dumped {
        Dumped::Records(bytes) => out.write_all(bytes),
        Dumped::Gap(gap) if is_json => json::write(out, [Record::WalGap(gap)]),
        Dumped::Gap(gap) => wal_dump::gap(out, gap),
        Dumped::Pause => out.flush(),
    };
    Ok(session.print_as(hex && !is_json, |out| {
        if is_json {
            return subject.dump(
                limit,
                follow,
                || JsonLines::new(hex),
                |dumped| write(out, dumped),
            );
        }
        writeln!(out, "{}", wal_dump::heading())?;
        subject.dump(limit, follow, || wal_dump::Lines::new(hex), |dumped| write(out, dumped))
    })?)
}

fn stats(arguments: &Stats, session: &Session) -> anyhow::Result<()> {
    let stats = arguments.choice.open(false, session)?.stats(arguments.by, &session.progress);
    let limit = Limit::or(
        arguments.limit,
        if session.is_json() { usize::MAX } else { wal_stats::MOST_GROUPS as usize },
    );
    Ok(session.print(|out| {
        if !session.is_json() {
            return wal_stats::write(out, stats, limit);
        }
        stats
            .groups
            .take(limit)
            .try_for_each(|group| json::write(out, [Record::WalGroup(&group)]))?;
        json::write(out, [Record::WalSummary(&stats.summary)])
    })?)
}

fn images(arguments: &Images, session: &Session) -> anyhow::Result<()> {
    let (subject, folder) = (arguments.choice.open(false, session)?, &arguments.output);
    subject.prepare_folder(folder)?;
    subject.prepare_names(&session.progress);
    session.print_as(false, |out| {
        let count =
            subject.save_images(folder, Limit::most(arguments.limit), |image| {
                match session.is_json() {
                    true => anyhow::Ok(json::write(out, [Record::WalImage(image)])?),
                    false => Ok(wal_dump::image(out, image)?),
                }
            })?;
        if !session.is_json() {
            writeln!(out, "Saved {}. `pgstrata page FILE` shows one.", Count(count, "image"))?;
        }
        Ok(())
    })
}
