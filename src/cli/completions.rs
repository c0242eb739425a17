use std::io::Write;

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Session};

/// Completions for a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgstrata completions bash > ~/.local/share/bash-completion/completions/pgstrata
  pgstrata completions fish > ~/.config/fish/completions/pgstrata.fish")]
pub struct Arguments {
    shell: Shell,
}

pub fn run(arguments: &Arguments, session: &Session) -> anyhow::Result<()> {
    // The generator panics when its writer fails, as a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut Cli::command(), "pgstrata", &mut script);
    Ok(session.print(|out| out.write_all(&script))?)
}
