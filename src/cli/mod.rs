//! The command line: a file for each command, with its arguments, one call down and one to `output`.

mod bloat;
mod browse;
mod check;
mod choices;
mod completions;
mod connect;
mod generate;
mod history;
mod info;
mod limit;
mod live;
mod ls;
mod page;
mod rows;
mod secrecy;
mod session;
mod undo;
mod values;
mod wal;

use std::{env, ffi::OsString, process::ExitCode};

use clap::{Parser, Subcommand};

use self::session::{Options, Session};

/// Page-level forensics for PostgreSQL 12 to 18 and the zheap fork, from the files or through a server.
#[derive(Parser)]
#[command(name = "pgstrata", version, max_term_width = 100, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Input and output")]
    options: Options,
}

const AFTER_HELP: &str = "\
Examples:
  pgstrata bloat -D /var/lib/postgresql/17/main
  pgstrata browse -D /var/lib/postgresql/17/main
  pgstrata page -D customer.tar.zst orders -b 0
  pgstrata bloat --server 'host=db1 user=admin' -d shop
  pgstrata live run long-transaction

Exit codes: 0 nothing wrong, 1 damage found or a threshold passed, 2 could not do the job.";

#[derive(Subcommand)]
enum Command {
    Info(info::Arguments),
    Ls(ls::Arguments),
    Bloat(bloat::Arguments),
    Check(check::Arguments),
    Page(page::Arguments),
    Rows(rows::Arguments),
    History(history::Arguments),
    Undo(undo::Arguments),
    Wal(wal::Arguments),
    Browse(browse::Arguments),
    Live(live::LiveArguments),
    Completions(completions::Arguments),
    Man(generate::Man),
    Schemas(generate::Schemas),
}

/// Runs the command that the process was started with.
pub fn run() -> ExitCode {
    run_with(env::args_os())
}

pub fn run_with(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let arguments: Vec<_> = arguments.into_iter().collect();
    let Cli { command, options } = secrecy::parse(&arguments).unwrap_or_else(|error| error.exit());
    let session = Session::start(options);
    let outcome = dispatch(&command, &session);
    session.finish(outcome)
}

fn dispatch(command: &Command, session: &Session) -> anyhow::Result<()> {
    if !matches!(
        command,
        Command::Live(_) | Command::Completions(_) | Command::Man(_) | Command::Schemas(_)
    ) {
        session.open_server()?;
    }
    match command {
        Command::Info(_) => info::run(session),
        Command::Ls(arguments) => ls::run(arguments, session),
        Command::Bloat(arguments) => bloat::run(arguments, session),
        Command::Check(arguments) => check::run(arguments, session),
        Command::Page(arguments) => page::run(arguments, session),
        Command::Rows(arguments) => rows::run(arguments, session),
        Command::History(arguments) => history::run(arguments, session),
        Command::Undo(arguments) => undo::run(arguments, session),
        Command::Wal(arguments) => wal::run(arguments, session),
        Command::Browse(arguments) => browse::run(arguments, session),
        Command::Live(arguments) => live::run(arguments, session),
        Command::Completions(arguments) => completions::run(arguments, session),
        Command::Man(arguments) => generate::man(arguments, session),
        Command::Schemas(arguments) => generate::schemas(arguments, session),
    }
}

/// Freeing every relation one by one would only delay the exit.
#[cfg(not(fuzzing))]
type Unfreed<T> = std::mem::ManuallyDrop<T>;
/// A fuzzer's process lives on.
#[cfg(fuzzing)]
type Unfreed<T> = Box<T>;
