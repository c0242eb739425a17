use std::{
    ffi::OsString,
    io::{self, IsTerminal},
};

use anyhow::bail;

use super::{Session, values::Description};
use crate::{base::types::BlockNumber, tui, tui::Origin};

/// Look through it all in the terminal, from the whole cluster down to one byte
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgstrata browse -D /var/lib/postgresql/17/main
  pgstrata browse -D customer.tar.zst orders -b 7
  pgstrata browse /tmp/16402 --columns 'id int, name text'

The footer shows the keys that apply, and ? lists them all.")]
pub struct Arguments {
    /// A name as in SQL, an OID, or the path of a file, to start at [default: the cluster]
    #[arg(value_name = "REL")]
    relation: Option<OsString>,

    /// The block to start at
    #[arg(short, long, value_name = "N", requires = "relation")]
    block: Option<BlockNumber>,

    /// The copy was pruned on purpose: missing files are not findings
    #[arg(long)]
    partial: bool,

    #[command(flatten, next_help_heading = "Without catalogs")]
    description: Description,
}

pub fn run(arguments: &Arguments, session: &Session) -> anyhow::Result<()> {
    let obstacle = if session.is_json() {
        "browse has no JSON"
    } else if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        "browse needs a terminal, and its input or output is not one"
    } else {
        let description = arguments.description.clone();
        let origin = Origin {
            input: session.unwatched_input(),
            relation: arguments.relation.clone(),
            block: arguments.block,
            is_partial: arguments.partial,
            describe: Box::new(move |selection, input| description.overrides(selection, input)),
        };
        return Ok(tui::run(origin, session.has_colour())??);
    };
    let instead = match (&arguments.relation, arguments.block) {
        (_, Some(block)) => format!("page REL -b {block} --hex"),
        (Some(_), None) => "bloat REL --map".into(),
        (None, None) => "bloat".into(),
    };
    bail!(
        "{obstacle}.\nUse `pgstrata {instead}` instead, with or without --json. Over ssh, -t gives a terminal."
    )
}
