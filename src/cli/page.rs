//! `pgstrata page`: its options, and printing its result.

use std::{ffi::OsString, slice};

use super::{CliSession, value_options::ValueOptions};
use crate::{
    access::{shared::rows::RowValues, view::PageView},
    analysis::{
        inspect::{BlockRange, ForkInspector, InspectedFork, PageSink},
        schemas::RelationSchemas,
    },
    base::types::Fork,
    output::{json, text},
};

/// How much of each value is kept for the text report, which always shows less than this.
const KEPT_CHARACTERS: usize = 256;

const EXAMPLES: &str = "\
Examples:
  pgstrata page -d shop orders -b 0
  pgstrata page orders -b 10-12 --hex
  pgstrata page orders --fork vm
  pgstrata page /tmp/16402.1 --json";

/// Show what is on a relation's pages: header, checksum, line pointers, and tuples with their states
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct PageArguments {
    /// The relation: a name as in SQL, an OID, or the path of a file
    #[arg(value_name = "REL")]
    relation: OsString,

    /// Show only this block, or the blocks FIRST-LAST. Blocks count from the start of the relation, not of the file [default: all]
    #[arg(short, long = "block", value_name = "N")]
    blocks: Option<BlockRange>,

    /// The fork to read [default: main, or the fork of the file that you name]
    #[arg(long)]
    fork: Option<Fork>,

    /// Show every byte, each range with the name of its field
    #[arg(long)]
    hex: bool,

    /// Show the pages as WAL replay rebuilds them, instead of the bytes on disk
    #[arg(long, conflicts_with = "no_replay")]
    replayed: bool,

    #[command(flatten, next_help_heading = "Without catalogs")]
    value_options: ValueOptions,
}

/// Prints the selected pages of one relation.
pub fn run(arguments: &PageArguments, session: &CliSession) -> anyhow::Result<()> {
    let selection = session.input().select(slice::from_ref(&arguments.relation))?;
    let selected = selection.single(&arguments.relation)?;
    let target = InspectedFork::of(selected, arguments.fork, arguments.blocks)?;
    let target = if arguments.replayed { target } else { as_on_disk(target, session) };
    let (relation, overrides) =
        (&*selected.relation, arguments.value_options.overrides(&selection, &session.input())?);
    let schema =
        RelationSchemas::read(&selection, [relation].into_iter(), &overrides).of(relation).ok();
    let is_json = session.is_json();
    let render = |view: &mut PageView, values: Option<&mut RowValues>, sink: &mut PageSink| {
        if is_json {
            return json::page::write(view, values, sink);
        }
        view.add_shortened_values(values, Some(KEPT_CHARACTERS));
        text::page::write(sink.bytes(), view).expect("a Vec takes any bytes");
    };
    Ok(session.print(|out| {
        ForkInspector::new(&target, schema.as_ref(), arguments.hex).stream(render, out)
    })?)
}

/// The pages as they are on disk, with a note if replay changes some of them.
fn as_on_disk<'a>(target: InspectedFork<'a>, session: &CliSession) -> InspectedFork<'a> {
    let (changed, on_disk) = (target.blocks_changed_by_replay(), target.before_replay());
    let blocks = match changed[..] {
        [] => None,
        [only] => Some(format!("block {only}")),
        [first, .., last] => Some(format!("{} of the blocks {first} to {last}", changed.len())),
    };
    match (blocks, &on_disk) {
        (Some(blocks), Some(_)) => session.journal.note(format!(
            "These are the bytes on disk. The WAL has later changes to {blocks}. Add --replayed to see the rebuilt pages."
        )),
        (Some(_), None) => session.journal.note("These pages are not on disk yet. They were rebuilt from the WAL."),
        (None, _) => {}
    }
    on_disk.unwrap_or(target)
}
