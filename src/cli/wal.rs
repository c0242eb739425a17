//! The `wal` command and its subcommands.

use std::{io::Write, path::PathBuf};

use clap::ValueHint;

use super::{CliSession, limit::Limit, session::StandardOutput};
use crate::{
    analysis::{
        inspect::BlockRange,
        wal::{Dumped, RecordConditions, WalBounds, WalGrouping, WalScope},
    },
    base::types::{Count, Fork, Lsn, TypedTime, Xid},
    cluster::Input,
    output::{
        json,
        json::{JsonRecord, wal_record::WalJsonLines},
        text::{wal_dump, wal_stats},
    },
    recovery::Target,
    wal::WalRequest,
};

/// Show what is in the WAL, and which tables and transactions wrote it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgstrata wal stats -D /var/lib/postgresql/17/main
  pgstrata wal dump --relation orders /mnt/archive
  pgstrata wal images --relation orders -b 7 --output /tmp/pages")]
pub struct WalArguments {
    #[command(subcommand)]
    command: WalCommand,
}

#[derive(clap::Subcommand)]
enum WalCommand {
    /// Print each record with its fields and the names of its relations
    #[command(after_help = "\
Examples:
  pgstrata wal dump --start 0/16B3748 -n 20
  pgstrata wal dump --xid 7431 --hex
  pgstrata wal dump --rmgr Heap/DELETE,Storage --since '2026-03-01 14:00' /mnt/archive
  pgstrata wal dump --follow --relation orders")]
    Dump(WalDumpArguments),
    /// Sum up the WAL by table, relation, record type or transaction, and over time
    #[command(after_help = "\
Examples:
  pgstrata wal stats
  pgstrata wal stats --by record 000000010000000000000007.gz
  pgstrata wal stats --by xid --relation orders --json")]
    Stats(WalStatsArguments),
    /// Save full-page images as files that `pgstrata page` can open
    #[command(
        after_help = "Example:\n  pgstrata wal images --relation orders -b 7 --output /tmp/pages"
    )]
    Images(WalImagesArguments),
}

#[derive(clap::Args)]
struct WalDumpArguments {
    /// Stop after N records; 0 is no limit
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<Limit>,

    /// Show every byte, each range with the name of its field
    #[arg(long)]
    hex: bool,

    /// At the end of the WAL, wait for new records
    #[arg(short, long, conflicts_with = "until")]
    follow: bool,

    #[command(flatten)]
    wal: WalOptions,
}

#[derive(clap::Args)]
struct WalStatsArguments {
    /// What to group by
    #[arg(long, default_value_t = WalGrouping::Table)]
    by: WalGrouping,

    /// Only the N largest groups; 0 is no limit [default: 20 in text, all in JSON]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<Limit>,

    #[command(flatten)]
    wal: WalOptions,
}

#[derive(clap::Args)]
struct WalImagesArguments {
    /// The folder to save the images in. It is created if it does not exist
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: PathBuf,

    /// Stop after N images; 0 is no limit
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<Limit>,

    #[command(flatten)]
    wal: WalOptions,
}

#[derive(clap::Args)]
struct WalOptions {
    /// WAL segments or folders of segments, compressed or not [default: the cluster's pg_wal]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Also read the old WAL that is left in recycled segments
    #[arg(long)]
    recycled: bool,

    /// Do not search the WAL for the names of files that the catalogs do not know
    #[arg(long)]
    quick: bool,

    #[command(flatten, next_help_heading = "Which records")]
    records: RecordOptions,
}

#[derive(clap::Args)]
struct RecordOptions {
    /// Only records that start at or after this LSN
    #[arg(short, long, value_name = "LSN")]
    start: Option<Lsn>,

    /// Only records that end at or before this LSN
    #[arg(short, long, value_name = "LSN")]
    end: Option<Lsn>,

    /// Only records after the last commit before this time (UTC unless it has an offset)
    #[arg(long, value_name = "TIME")]
    since: Option<TypedTime>,

    /// Only records up to the last commit at or before this time
    #[arg(long, value_name = "TIME")]
    until: Option<TypedTime>,

    /// Only records of these transactions
    #[arg(short, long, value_delimiter = ',')]
    xid: Vec<Xid>,

    /// Only records of these resource managers or types, such as Btree or Heap/DELETE
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    rmgr: Vec<String>,

    /// Only records of this relation, even a dropped one: a name, an OID, or TABLESPACE/DATABASE/FILE
    #[arg(short = 'R', long, value_name = "REL")]
    relation: Vec<String>,

    /// Only records of this block, or of the blocks FIRST-LAST
    #[arg(short, long = "block", value_name = "N")]
    blocks: Option<BlockRange>,

    /// Only records of this fork
    #[arg(long)]
    fork: Option<Fork>,

    /// Only records with a full-page image
    #[arg(long)]
    fullpage: bool,
}

impl WalOptions {
    fn open(&self, is_followed: bool, session: &CliSession) -> anyhow::Result<WalScope> {
        let RecordOptions { start, end, since, until, blocks, fork, fullpage, .. } = self.records;
        let request = WalRequest {
            paths: [&self.files[..], &session.options.wal].concat(),
            timeline: session.options.timeline,
            with_recycled: self.recycled,
            shows_records: true,
            is_followed,
        };
        let conditions = RecordConditions {
            xids: self.records.xid.clone(),
            types: self.records.rmgr.clone(),
            relations: self.records.relation.clone(),
            blocks,
            fork,
            only_images: fullpage,
        };
        let input = Input {
            first_moment: start.map(Target::Lsn).or(since.map(Target::Time)),
            ..session.input()
        };
        let target = input.target().map(|target| input.open_past()?.locate(target)).transpose()?;
        let end = end.into_iter().chain(target).min();
        // The names of new relations come from the WAL's own records, so a replay would add nothing.
        Ok(WalScope::open(
            &Input { replay: None, ..input },
            request,
            &WalBounds { start, end, since, until },
            conditions,
            !self.quick,
        )?)
    }
}

/// Runs the chosen subcommand.
pub fn run(arguments: &WalArguments, session: &CliSession) -> anyhow::Result<()> {
    match &arguments.command {
        WalCommand::Dump(arguments) => dump(arguments, session),
        WalCommand::Stats(arguments) => stats(arguments, session),
        WalCommand::Images(arguments) => images(arguments, session),
    }
}

fn dump(arguments: &WalDumpArguments, session: &CliSession) -> anyhow::Result<()> {
    let WalDumpArguments { hex, follow, .. } = *arguments;
    let mut subject = arguments.wal.open(follow, session)?;
    subject.prepare_names(&session.progress);
    let (is_json, limit) = (session.is_json(), Limit::max_count(arguments.limit));
    let write = |out: &mut StandardOutput, dumped: Dumped| match dumped {
        Dumped::Records(bytes) => out.write_all(bytes),
        Dumped::Gap(gap) if is_json => json::write(out, [JsonRecord::WalGap(gap)]),
        Dumped::Gap(gap) => wal_dump::gap(out, gap),
        Dumped::Pause => out.flush(),
    };
    Ok(session.print_as(hex && !is_json, |out| {
        if is_json {
            return subject.dump(
                limit,
                follow,
                || WalJsonLines::new(hex),
                |dumped| write(out, dumped),
            );
        }
        writeln!(out, "{}", wal_dump::heading())?;
        subject.dump(
            limit,
            follow,
            || wal_dump::WalTextLines::new(hex),
            |dumped| write(out, dumped),
        )
    })?)
}

fn stats(arguments: &WalStatsArguments, session: &CliSession) -> anyhow::Result<()> {
    let stats = arguments.wal.open(false, session)?.stats(arguments.by, &session.progress);
    let limit = Limit::or(
        arguments.limit,
        if session.is_json() { usize::MAX } else { wal_stats::DEFAULT_GROUP_LIMIT as usize },
    );
    Ok(session.print(|out| {
        if !session.is_json() {
            return wal_stats::write(out, stats, limit);
        }
        stats
            .groups
            .take(limit)
            .try_for_each(|group| json::write(out, [JsonRecord::WalGroup(&group)]))?;
        json::write(out, [JsonRecord::WalSummary(&stats.summary)])
    })?)
}

fn images(arguments: &WalImagesArguments, session: &CliSession) -> anyhow::Result<()> {
    let (subject, folder) = (arguments.wal.open(false, session)?, &arguments.output);
    subject.prepare_folder(folder)?;
    subject.prepare_names(&session.progress);
    session.print_as(false, |out| {
        let count =
            subject.save_images(
                folder,
                Limit::max_count(arguments.limit),
                |image| match session.is_json() {
                    true => anyhow::Ok(json::write(out, [JsonRecord::WalImage(image)])?),
                    false => Ok(wal_dump::image(out, image)?),
                },
            )?;
        if !session.is_json() {
            writeln!(out, "Saved {}. `pgstrata page FILE` shows one.", Count(count, "image"))?;
        }
        Ok(())
    })
}
