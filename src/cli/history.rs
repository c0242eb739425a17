//! `pgstrata history`: its options, and printing its result.

use std::{ffi::OsString, slice};

use super::{CliSession, value_options::ValueOptions};
use crate::{
    analysis::{
        history,
        schemas::{RelationSchemas, table_method_of},
    },
    base::types::Tid,
    cluster::Input,
    output::{json, json::JsonRecord, text},
};

const EXAMPLES: &str = "\
Examples:
  pgstrata history -d shop orders '(3,14)'
  pgstrata history orders 3,14 --wal /mnt/archive --json";

/// Show the versions of one row, and which transaction wrote each version and when
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct HistoryArguments {
    /// The table: a name as in SQL, an OID, or the path of a file
    #[arg(value_name = "REL")]
    relation: OsString,

    /// The ctid of any version of the row, such as '(3,14)'
    tid: Tid,

    #[command(flatten, next_help_heading = "Without catalogs")]
    value_options: ValueOptions,
}

/// Follows the versions of one row, and prints them.
pub fn run(arguments: &HistoryArguments, session: &CliSession) -> anyhow::Result<()> {
    let input = Input { reads_rows: true, ..session.input() };
    let selection = input.select(slice::from_ref(&arguments.relation))?;
    let relation = &*selection.single(&arguments.relation)?.relation;
    let (method, overrides) =
        (table_method_of(relation)?, arguments.value_options.overrides(&selection, &input)?);
    let schema =
        RelationSchemas::read(&selection, [relation].into_iter(), &overrides).of(relation)?;
    // Without the WAL, the history says where pruning cut it off.
    let open_past = || input.past_of(selection.cluster.as_ref()?).ok();
    let mut history = history::follow(relation, method, &schema, arguments.tid, &open_past)?;
    history.add_commit_times(&session.options.wal, &selection, &input)?;
    Ok(session.print(|out| match session.is_json() {
        true => json::write(
            out,
            history.entries.iter().map(JsonRecord::Version).chain([JsonRecord::Trail(&history)]),
        ),
        false => text::history::write(out, &history),
    })?)
}
