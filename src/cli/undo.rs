use std::{ffi::OsString, io::Write, path::PathBuf};

use super::{Session, limit::Limit, session::Output};
use crate::{
    analysis::{
        inspect::BlockRange,
        overview::ClusterSummary,
        undo::{UndoFilter, UndoScope},
    },
    base::types::{UndoPtr, Xid},
    output::{json, json::Record, text},
};

/// What is in zheap's undo
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgstrata undo logs -D /var/lib/zheap/data
  pgstrata undo stats --json
  pgstrata undo dump --relation accounts -b 7")]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Each log, with its discard, insert and end pointers
    #[command(after_help = "Example:\n  pgstrata undo logs -D /var/lib/zheap/data")]
    Logs(Segment),
    /// The records, by log and in the order written
    #[command(after_help = "\
Examples:
  pgstrata undo dump --xid 674
  pgstrata undo dump --pointer 0000010000139E7C --hex
  pgstrata undo dump /tmp/000001.0000100000")]
    Dump(Dump),
    /// The bytes by table, type and transaction, and the oldest transaction whose undo is kept
    #[command(after_help = "Example:\n  pgstrata undo stats -d shop")]
    Stats(Segment),
}

#[derive(clap::Args)]
struct Segment {
    /// One segment file [default: all the cluster's undo]
    file: Option<PathBuf>,
}

#[derive(clap::Args)]
struct Dump {
    #[command(flatten)]
    segment: Segment,

    /// Only this log
    #[arg(long, value_name = "N")]
    log: Option<u32>,

    /// Only the records of these transactions
    #[arg(short, long, value_delimiter = ',')]
    xid: Vec<Xid>,

    /// Only those of this table, with its partitions and TOAST table
    #[arg(short = 'R', long, value_name = "REL")]
    relation: Option<OsString>,

    /// Only those of this block, or of FIRST-LAST
    #[arg(short, long = "block", value_name = "N")]
    blocks: Option<BlockRange>,

    /// Only the record at this undo pointer, in hex
    #[arg(long, value_name = "PTR")]
    pointer: Option<UndoPtr>,

    /// Stop after N records; 0 is no limit
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<Limit>,

    /// Show every byte, each range with the name of its field
    #[arg(long)]
    hex: bool,
}

pub fn run(arguments: &Arguments, session: &Session) -> anyhow::Result<()> {
    let (Command::Logs(segment) | Command::Stats(segment) | Command::Dump(Dump { segment, .. })) =
        &arguments.command;
    let subject = UndoScope::open(&session.input(), segment.file.as_deref())?;
    match &arguments.command {
        Command::Logs(_) => logs(&subject, session),
        Command::Dump(arguments) => dump(arguments, &subject, session),
        Command::Stats(_) => stats(&subject, session),
    }
}

fn currency(out: &mut Output, subject: &UndoScope) -> std::io::Result<()> {
    let cluster = subject.selection().and_then(|selection| selection.cluster.as_ref());
    cluster.into_iter().try_for_each(|cluster| {
        text::cluster::currency(out, &ClusterSummary::of(cluster)).and_then(|()| writeln!(out))
    })
}

fn logs(subject: &UndoScope, session: &Session) -> anyhow::Result<()> {
    let logs = subject.log_summaries();
    Ok(session.print(|out| match session.is_json() {
        true => json::write(out, logs.iter().map(Record::UndoLog)),
        false => currency(out, subject).and_then(|()| text::undo::logs(out, &logs)),
    })?)
}

fn dump(arguments: &Dump, subject: &UndoScope, session: &Session) -> anyhow::Result<()> {
    let filter = UndoFilter {
        log: arguments.log,
        xids: arguments.xid.clone(),
        tables: arguments
            .relation
            .as_ref()
            .map(|relation| subject.tables_named(&session.input(), relation))
            .transpose()?,
        blocks: arguments.blocks,
        pointers: arguments.pointer.map(|pointer| [pointer].into()),
        from: UndoPtr::default(),
        limit: Limit::most(arguments.limit),
    };
    let mut dump = text::undo::Dump::default();
    Ok(session.print(|out| {
        subject.dump(&filter, arguments.hex, |record| match session.is_json() {
            true => json::write(out, [Record::UndoRecord(record)]),
            false => dump.record(out, record),
        })
    })?)
}

fn stats(subject: &UndoScope, session: &Session) -> anyhow::Result<()> {
    Ok(session.print(|out| {
        if !session.is_json() {
            currency(out, subject)?;
            return subject.stats(|_| Ok(())).and_then(|stats| text::undo::stats(out, &stats));
        }
        let stats = subject
            .stats(|transaction| json::write(out, [Record::UndoTransaction(transaction)]))?;
        json::write(
            out,
            stats.groups.iter().map(Record::UndoGroup).chain([Record::UndoSummary(&stats)]),
        )
    })?)
}
