//! `pgstrata completions`.

use std::io::Write;

use clap_complete::Shell;

use super::CliSession;

const EXAMPLES: &str = "\
Examples:
  pgstrata completions bash > ~/.local/share/bash-completion/completions/pgstrata
  pgstrata completions fish > ~/.config/fish/completions/pgstrata.fish";

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CompletionsArguments {
    /// The shell that will use the script
    shell: Shell,
}

/// Prints the completion script for `cli`, which describes the whole command line.
pub fn run(
    arguments: &CompletionsArguments,
    mut cli: clap::Command,
    session: &CliSession,
) -> anyhow::Result<()> {
    // Write to a buffer first, because the generator panics if a write fails, as on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut cli, "pgstrata", &mut script);
    Ok(session.print(|out| out.write_all(&script))?)
}
