use std::{ffi::OsString, slice};

use super::{Session, values::Description};
use crate::{
    access::{shared::rows::RowValues, view::PageView},
    analysis::{
        inspect,
        inspect::{BlockRange, Inspector, PageSink},
        schemas::Schemas,
    },
    base::types::Fork,
    output::{json, text},
};

/// More of a value than the text ever shows.
const KEPT_CHARACTERS: usize = 256;

/// What is on these pages: header, checksum, line pointers, tuples and their states
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgstrata page -d shop orders -b 0
  pgstrata page orders -b 10-12 --hex
  pgstrata page orders --fork vm
  pgstrata page /tmp/16402.1 --json")]
pub struct Arguments {
    /// A name as in SQL, an OID, or the path of a file
    #[arg(value_name = "REL")]
    relation: OsString,

    /// One block, or FIRST-LAST, counted from the start of the relation [default: all]
    #[arg(short, long = "block", value_name = "N")]
    blocks: Option<BlockRange>,

    /// Which of the relation's forks [default: main, or that of the file named]
    #[arg(long)]
    fork: Option<Fork>,

    /// Show every byte, each range with the name of its field
    #[arg(long)]
    hex: bool,

    #[command(flatten, next_help_heading = "Without catalogs")]
    description: Description,
}

pub fn run(arguments: &Arguments, session: &Session) -> anyhow::Result<()> {
    let selection = session.input().select(slice::from_ref(&arguments.relation))?;
    let selected = selection.single(&arguments.relation)?;
    let target = inspect::Target::of(selected, arguments.fork, arguments.blocks)?;
    let (relation, overrides) =
        (&*selected.relation, arguments.description.overrides(&selection, &session.input())?);
    let schema = Schemas::read(&selection, [relation].into_iter(), &overrides).of(relation).ok();
    let is_json = session.is_json();
    let render = |view: &mut PageView, values: Option<&mut RowValues>, sink: &mut PageSink| {
        if is_json {
            return json::page::write(view, values, sink);
        }
        view.add_abridged_values(values, Some(KEPT_CHARACTERS));
        text::page::write(sink.bytes(), view).expect("a Vec takes any bytes");
    };
    Ok(session
        .print(|out| Inspector::new(&target, schema.as_ref(), arguments.hex).stream(render, out))?)
}
