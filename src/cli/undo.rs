//! `pgstrata undo` and its three subcommands.

use std::{ffi::OsString, io::Write, path::PathBuf};

use super::{CliSession, limit::Limit, session::StandardOutput};
use crate::{
    analysis::{
        inspect::BlockRange,
        overview::ClusterSummary,
        undo::{UndoFilter, UndoScope},
    },
    base::types::{UndoPtr, Xid},
    output::{json, json::JsonRecord, text},
};

const EXAMPLES: &str = "\
Examples:
  pgstrata undo logs -D /var/lib/zheap/data
  pgstrata undo stats --json
  pgstrata undo dump --relation accounts -b 7";

/// Show what is in zheap's undo logs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct UndoArguments {
    #[command(subcommand)]
    command: UndoCommand,
}

#[derive(clap::Subcommand)]
enum UndoCommand {
    /// List each undo log, with its discard, insert and end pointers
    #[command(after_help = "Example:\n  pgstrata undo logs -D /var/lib/zheap/data")]
    Logs(UndoFileArgument),
    /// Print the undo records, log by log, in the order that they were written
    #[command(after_help = "\
Examples:
  pgstrata undo dump --xid 674
  pgstrata undo dump --pointer 0000010000139E7C --hex
  pgstrata undo dump /tmp/000001.0000100000")]
    Dump(UndoDumpArguments),
    /// Sum up the undo by table, record type and transaction, and show the oldest transaction that still has undo
    #[command(after_help = "Example:\n  pgstrata undo stats -d shop")]
    Stats(UndoFileArgument),
}

#[derive(clap::Args)]
struct UndoFileArgument {
    /// Read only this undo segment file [default: all of the cluster's undo]
    file: Option<PathBuf>,
}

#[derive(clap::Args)]
struct UndoDumpArguments {
    #[command(flatten)]
    segment: UndoFileArgument,

    /// Only records in the undo log with this number
    #[arg(long, value_name = "N")]
    log: Option<u32>,

    /// Only records of these transactions
    #[arg(short, long, value_delimiter = ',')]
    xid: Vec<Xid>,

    /// Only records of this table, its partitions and its TOAST table
    #[arg(short = 'R', long, value_name = "REL")]
    relation: Option<OsString>,

    /// Only records of this block, or of the blocks FIRST-LAST
    #[arg(short, long = "block", value_name = "N")]
    blocks: Option<BlockRange>,

    /// Only the record at this undo pointer, given in hex
    #[arg(long, value_name = "PTR")]
    pointer: Option<UndoPtr>,

    /// Stop after N records; 0 is no limit
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<Limit>,

    /// Show every byte, each range with the name of its field
    #[arg(long)]
    hex: bool,
}

/// Runs `undo logs`, `undo dump` or `undo stats`.
pub fn run(arguments: &UndoArguments, session: &CliSession) -> anyhow::Result<()> {
    let (UndoCommand::Logs(segment)
    | UndoCommand::Stats(segment)
    | UndoCommand::Dump(UndoDumpArguments { segment, .. })) = &arguments.command;
    let scope = UndoScope::open(&session.input(), segment.file.as_deref())?;
    match &arguments.command {
        UndoCommand::Logs(_) => logs(&scope, session),
        UndoCommand::Dump(arguments) => dump(arguments, &scope, session),
        UndoCommand::Stats(_) => stats(&scope, session),
    }
}

/// Prints nothing for a segment file that came without its cluster.
fn write_cluster_state(out: &mut StandardOutput, scope: &UndoScope) -> std::io::Result<()> {
    let cluster = scope.selection().and_then(|selection| selection.cluster.as_ref());
    cluster.into_iter().try_for_each(|cluster| {
        text::cluster::state_and_age(out, &ClusterSummary::of(cluster)).and_then(|()| writeln!(out))
    })
}

fn logs(scope: &UndoScope, session: &CliSession) -> anyhow::Result<()> {
    let logs = scope.log_summaries();
    Ok(session.print(|out| match session.is_json() {
        true => json::write(out, logs.iter().map(JsonRecord::UndoLog)),
        false => write_cluster_state(out, scope).and_then(|()| text::undo::logs(out, &logs)),
    })?)
}

fn dump(
    arguments: &UndoDumpArguments,
    scope: &UndoScope,
    session: &CliSession,
) -> anyhow::Result<()> {
    let filter = UndoFilter {
        log: arguments.log,
        xids: arguments.xid.clone(),
        tables: arguments
            .relation
            .as_ref()
            .map(|relation| scope.tables_named(&session.input(), relation))
            .transpose()?,
        blocks: arguments.blocks,
        pointers: arguments.pointer.map(|pointer| [pointer].into()),
        from: UndoPtr::default(),
        limit: Limit::max_count(arguments.limit),
    };
    let mut writer = text::undo::UndoDumpWriter::default();
    Ok(session.print(|out| {
        scope.dump(&filter, arguments.hex, |record| match session.is_json() {
            true => json::write(out, [JsonRecord::UndoRecord(record)]),
            false => writer.write(out, record),
        })
    })?)
}

fn stats(scope: &UndoScope, session: &CliSession) -> anyhow::Result<()> {
    Ok(session.print(|out| {
        if !session.is_json() {
            write_cluster_state(out, scope)?;
            return scope.stats(|_| Ok(())).and_then(|stats| text::undo::stats(out, &stats));
        }
        let stats = scope
            .stats(|transaction| json::write(out, [JsonRecord::UndoTransaction(transaction)]))?;
        json::write(
            out,
            stats.groups.iter().map(JsonRecord::UndoGroup).chain([JsonRecord::UndoSummary(&stats)]),
        )
    })?)
}
