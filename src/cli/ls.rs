//! `pgstrata ls`: its options, and printing its result.

use std::{cmp::Reverse, ffi::OsString};

use super::CliSession;
use crate::{
    analysis::inventory::{Inventory, StraySearch},
    base::sort::Sort,
    output::{
        json::{self, JsonRecord},
        text::{self, ls::LsLayout},
    },
};

const EXAMPLES: &str = "\
Examples:
  pgstrata ls -d shop --sort size
  pgstrata ls 'sales.*' --files
  pgstrata ls base/16384/16402";

/// List relations with their files and sizes, and files that belong to no relation
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct LsArguments {
    /// The relations: names as in SQL, patterns with *, OIDs, or paths of files [default: all]
    #[arg(value_name = "REL")]
    relations: Vec<OsString>,

    /// Also list the file of each fork and segment
    #[arg(long)]
    files: bool,

    /// Also list system catalogs and empty TOAST tables. JSON always includes them
    #[arg(long)]
    system: bool,

    /// What to sort the list by
    #[arg(long, value_name = "KEY", default_value = "name")]
    sort: LsOrder,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum LsOrder {
    Name,
    Size,
}

/// Lists the selected relations, and the files that belong to no relation.
pub fn run(arguments: &LsArguments, session: &CliSession) -> anyhow::Result<()> {
    let input = session.input();
    let is_named = !arguments.relations.is_empty();
    let search = StraySearch::for_arguments(is_named, &input);
    let mut inventory = Inventory::of(&input.select(&arguments.relations)?, search);
    if arguments.sort == LsOrder::Size {
        inventory.relations.order_by_key(|entry| Reverse(entry.size));
    }
    Ok(session.print(|out| {
        if !session.is_json() {
            let layout =
                LsLayout { with_system: arguments.system || is_named, with_files: arguments.files };
            return text::ls::write(out, &inventory, &layout);
        }
        json::write(out, inventory.relations.iter().map(JsonRecord::Relation))?;
        json::write(out, inventory.strays.iter().map(JsonRecord::Orphan))
    })?)
}
