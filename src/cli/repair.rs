//! `pgstrata repair`: its options, and printing its report.

use std::path::PathBuf;

use clap::ValueHint;

use super::CliSession;
use crate::{
    analysis::repair::{self, RepairOptions},
    output::{json, json::JsonRecord, text},
};

const EXAMPLES: &str = "\
Examples:
  pgstrata repair -D /var/lib/postgresql/17/main --dry-run
  pgstrata repair -D /var/lib/postgresql/17/main -o /srv/repaired
  pgstrata repair -D broken -o repaired --from /backups/monday --wal /backups/wal

Exit codes:
  0  The copy has lost nothing
  1  The copy has lost rows or values, or may have
  2  No copy was written";

/// Write a copy of a damaged cluster that a server can start, and name what was lost
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct RepairArguments {
    /// The new data directory. It must be empty or absent, and outside the damaged cluster
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath, required_unless_present = "dry_run")]
    output: Option<PathBuf>,

    /// A backup or a standby to take lost pages from. For lost shared catalogs, a new cluster will do. May be repeated
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    from: Vec<PathBuf>,

    /// Print what would be done and lost, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Do not wait until the copy is safely on disk
    #[arg(long)]
    no_sync: bool,
}

/// Repairs the cluster, and prints each step. The losses are printed when the session ends.
pub fn run(arguments: &RepairArguments, session: &CliSession) -> anyhow::Result<()> {
    let options = RepairOptions {
        output: arguments.output.clone(),
        from: arguments.from.clone(),
        is_dry_run: arguments.dry_run,
        syncs: !arguments.no_sync,
        memory: session.options.memory.0,
    };
    let report = repair::run(&session.input(), &options)?;
    Ok(session.print(|out| {
        if !session.is_json() {
            return text::repair::write(out, &report);
        }
        json::write(out, report.steps.iter().map(JsonRecord::Repair))?;
        report.copy_lost_rows(out)?;
        json::write(out, [JsonRecord::RepairSummary(&report.summary)])
    })?)
}
