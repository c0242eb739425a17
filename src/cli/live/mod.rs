mod duration;
mod follow;
mod run;
mod watch;

use anyhow::ensure;

use super::Session;
use crate::{
    live::scenarios,
    output::{
        json::{self, Record},
        text,
    },
};

const EXAMPLES: &str = "\
Examples:
  pgstrata live list
  pgstrata live run long-transaction
  pgstrata live watch --server shop orders";

/// What a workload does to storage, on a running server
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// The scenarios
    #[command(after_help = "Example:\n  pgstrata live list --json")]
    List,
    Run(run::Arguments),
    Watch(watch::Arguments),
}

pub fn run(arguments: &Arguments, session: &Session) -> anyhow::Result<()> {
    ensure!(
        !session.names_directory(),
        "live works with a running server, and not with -D.\nName one with --server. Without it, `live run` starts its own."
    );
    match &arguments.command {
        Command::List => Ok(session.print(|out| match session.is_json() {
            true => json::write(out, scenarios::ALL.map(Record::Scenario)),
            false => text::live::list(out, &scenarios::ALL),
        })?),
        Command::Run(arguments) => run::run(arguments, session),
        Command::Watch(arguments) => watch::run(arguments, session),
    }
}
