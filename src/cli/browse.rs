//! `pgstrata browse`: its options, and starting the browser.

use std::{
    ffi::OsString,
    io::{self, IsTerminal},
};

use anyhow::bail;

use super::{CliSession, value_options::ValueOptions};
use crate::{base::types::BlockNumber, tui, tui::BrowseOptions};

const EXAMPLES: &str = "\
Examples:
  pgstrata browse -D /var/lib/postgresql/17/main
  pgstrata browse -D customer.tar.zst orders -b 7
  pgstrata browse /tmp/16402 --columns 'id int, name text'

The last line of the screen shows the keys that you can use. Press ? to list all keys.";

/// Browse the cluster in the terminal, from its databases down to single bytes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct BrowseArguments {
    /// The relation to start at: a name as in SQL, an OID, or the path of a file [default: the whole cluster]
    #[arg(value_name = "REL")]
    relation: Option<OsString>,

    /// The block to start at
    #[arg(short, long, value_name = "N", requires = "relation")]
    block: Option<BlockNumber>,

    /// Files were left out of this copy on purpose. Do not report them as missing
    #[arg(long)]
    partial: bool,

    #[command(flatten, next_help_heading = "Without catalogs")]
    value_options: ValueOptions,
}

/// Runs the browser until the user quits. Without a terminal, fails and suggests another command.
pub fn run(arguments: &BrowseArguments, session: &CliSession) -> anyhow::Result<()> {
    let problem = if session.is_json() {
        "browse has no JSON output"
    } else if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        "browse needs a terminal, but standard input or standard output is not a terminal"
    } else {
        let value_options = arguments.value_options.clone();
        let options = BrowseOptions {
            input: session.input_without_progress(),
            relation: arguments.relation.clone(),
            block: arguments.block,
            is_partial: arguments.partial,
            describe: Box::new(move |selection, input| value_options.overrides(selection, input)),
        };
        return Ok(tui::run(options, session.has_colour())??);
    };
    let instead = match (&arguments.relation, arguments.block) {
        (_, Some(block)) => format!("page REL -b {block} --hex"),
        (Some(_), None) => "bloat REL --map".into(),
        (None, None) => "bloat".into(),
    };
    bail!(
        "{problem}.\nUse `pgstrata {instead}` instead, with or without --json. Over ssh, use `ssh -t` to get a terminal."
    )
}
