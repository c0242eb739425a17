use std::{cmp::Reverse, ffi::OsString};

use super::Session;
use crate::{
    analysis::inventory::{Inventory, StraySearch},
    output::{
        json::{self, Record},
        text::{self, ls::Layout},
    },
};

/// Which relations there are, in which files, how large; and which files belong to none
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgstrata ls -d shop --sort size
  pgstrata ls 'sales.*' --files
  pgstrata ls base/16384/16402")]
pub struct Arguments {
    /// A name as in SQL, a pattern with *, an OID, or the path of a file [default: all]
    #[arg(value_name = "REL")]
    relations: Vec<OsString>,

    /// List each fork and segment
    #[arg(long)]
    files: bool,

    /// List the system catalogs and empty TOAST tables too, as JSON always does
    #[arg(long)]
    system: bool,

    /// The order of the list
    #[arg(long, value_name = "KEY", default_value = "name")]
    sort: Order,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Order {
    Name,
    Size,
}

pub fn run(arguments: &Arguments, session: &Session) -> anyhow::Result<()> {
    let input = session.input();
    let is_named = !arguments.relations.is_empty();
    let search = StraySearch::for_arguments(is_named, &input);
    let mut inventory = Inventory::of(&input.select(&arguments.relations)?, search);
    if arguments.sort == Order::Size {
        inventory.relations.sort_by_key(|entry| Reverse(entry.size));
    }
    Ok(session.print(|out| {
        if !session.is_json() {
            let layout =
                Layout { with_system: arguments.system || is_named, with_files: arguments.files };
            return text::ls::write(out, &inventory, &layout);
        }
        json::write(out, inventory.relations.iter().map(Record::Relation))?;
        json::write(out, inventory.strays.iter().map(Record::Orphan))
    })?)
}
