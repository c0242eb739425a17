//! `pgstrata live` and its three subcommands.

mod duration;
mod follow;
mod run;
mod watch;

use anyhow::ensure;

use super::CliSession;
use crate::{
    live::scenarios,
    output::{
        json::{self, JsonRecord},
        text,
    },
};

const EXAMPLES: &str = "\
Examples:
  pgstrata live list
  pgstrata live run long-transaction
  pgstrata live watch --server shop orders";

/// Measure what a workload does to storage on a running server
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct LiveArguments {
    #[command(subcommand)]
    command: LiveCommand,
}

#[derive(clap::Subcommand)]
enum LiveCommand {
    /// List the scenarios that `live run` can run
    #[command(after_help = "Example:\n  pgstrata live list --json")]
    List,
    Run(run::RunArguments),
    Watch(watch::WatchArguments),
}

/// Runs `live list`, `live run` or `live watch`.
pub fn run(arguments: &LiveArguments, session: &CliSession) -> anyhow::Result<()> {
    ensure!(
        !session.names_directory(),
        "live works with a running server, and not with -D.\nName one with --server. Without it, `live run` starts its own."
    );
    match &arguments.command {
        LiveCommand::List => Ok(session.print(|out| match session.is_json() {
            true => json::write(out, scenarios::ALL.map(JsonRecord::Scenario)),
            false => text::live::list(out, &scenarios::ALL),
        })?),
        LiveCommand::Run(arguments) => run::run(arguments, session),
        LiveCommand::Watch(arguments) => watch::run(arguments, session),
    }
}
