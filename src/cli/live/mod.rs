mod follow;
mod run;
mod watch;

use std::time::Duration;

use anyhow::ensure;

use super::Session;
use crate::{
    live::scenarios,
    output::{
        json::{self, Record},
        text,
    },
};

/// What a workload does to storage, on a running server
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgstrata live list
  pgstrata live run long-transaction
  pgstrata live watch --server shop orders")]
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

/// A bare number is seconds, as for pgbench.
fn duration(text: &str) -> Result<Duration, &'static str> {
    let text = if text.parse::<f64>().is_ok() { format!("{text}s") } else { text.into() };
    let time = text.parse::<jiff::SignedDuration>().ok().and_then(|time| time.try_into().ok());
    time.filter(|time| (Duration::from_millis(10)..=Duration::from_hours(24 * 366)).contains(time))
        .ok_or("expected a time from 10ms to a year, such as 500ms, 30s, 5m or 2h")
}
