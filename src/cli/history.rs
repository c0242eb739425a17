use std::{ffi::OsString, path::PathBuf, slice};

use super::{Session, values::Description};
use crate::{
    analysis::{
        history,
        schemas::{Schemas, table_method_of},
    },
    base::types::Tid,
    cluster::Input,
    output::{json, json::Record, text},
};

/// What happened to this row: its versions, who wrote them and when
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgstrata history -d shop orders '(3,14)'
  pgstrata history orders 3,14 --wal /mnt/archive --json")]
pub struct Arguments {
    /// A name as in SQL, an OID, or the path of a file
    #[arg(value_name = "REL")]
    relation: OsString,

    /// The ctid of any of its versions
    tid: Tid,

    /// Where to look for commit times [default: the cluster's pg_wal]
    #[arg(long, value_name = "PATH")]
    wal: Vec<PathBuf>,

    #[command(flatten, next_help_heading = "Without catalogs")]
    description: Description,
}

pub fn run(arguments: &Arguments, session: &Session) -> anyhow::Result<()> {
    let input = Input { reads_rows: true, ..session.input() };
    let selection = input.select(slice::from_ref(&arguments.relation))?;
    let relation = &*selection.single(&arguments.relation)?.relation;
    let (method, overrides) =
        (table_method_of(relation)?, arguments.description.overrides(&selection, &input)?);
    let schema = Schemas::read(&selection, [relation].into_iter(), &overrides).of(relation)?;
    let mut history = history::follow(relation, method, &schema, arguments.tid)?;
    history.date(&arguments.wal, &selection, &input)?;
    Ok(session.print(|out| match session.is_json() {
        true => json::write(
            out,
            history.entries.iter().map(Record::Version).chain([Record::Trail(&history)]),
        ),
        false => text::history::write(out, &history),
    })?)
}
