//! `pgstrata diff`: its options, and printing its result.

use std::{ffi::OsString, path::PathBuf};

use clap::ValueHint;

use super::CliSession;
use crate::{
    analysis::diff::{ClusterDiff, DiffError},
    cluster::Input,
    datadir::repository::BackupRequest,
    output::{json, json::JsonRecord, text},
};

const EXAMPLES: &str = "\
Examples:
  pgstrata diff -D /srv/primary /srv/standby
  pgstrata diff -D /var/lib/pgbackrest /var/lib/postgresql/17/main orders --rows
  pgstrata diff -D old-12.tar.zst /var/lib/postgresql/18/main -d shop --rows";

/// Compare two clusters: their relations, sizes and blocks, or their rows
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct DiffArguments {
    /// The other cluster: anything that -D accepts
    #[arg(value_name = "OTHER", value_hint = ValueHint::AnyPath)]
    other: PathBuf,

    /// Compare only these relations: names as in SQL, or patterns
    #[arg(value_name = "REL")]
    relations: Vec<OsString>,

    /// Compare the rows of tables. This also works between unrelated clusters, and between major versions
    #[arg(long)]
    rows: bool,

    /// The database in OTHER, if its name is not that of -d
    #[arg(long, value_name = "NAME", requires = "dbname", value_hint = ValueHint::Other)]
    other_dbname: Option<String>,

    /// The backup to read, if OTHER is a repository
    #[arg(long, value_name = "LABEL", value_hint = ValueHint::Other)]
    other_backup: Option<String>,
}

/// Prints each difference as it is found, and then a summary.
pub fn run(arguments: &DiffArguments, session: &CliSession) -> anyhow::Result<()> {
    let here = Input { reads_rows: true, ..session.input() };
    let there = Input {
        pgdata: Some(arguments.other.clone()),
        server: None,
        dbname: arguments.other_dbname.clone().or(here.dbname.clone()),
        tablespaces: Vec::new(),
        backup: BackupRequest { label: arguments.other_backup.clone(), stanza: None },
        ..here.clone()
    };
    let diff = ClusterDiff::open(
        [here, there],
        &arguments.relations,
        arguments.rows,
        session.options.memory.0,
    )?;
    let is_json = session.is_json();
    session.print_as(!is_json, |out| {
        if !is_json {
            text::diff::sides(out, &diff.sides())?;
        }
        let summary = diff.run(&mut |difference| {
            session.fail();
            session.progress.clear();
            match is_json {
                true => json::write(out, [JsonRecord::Difference(difference)]),
                false => text::diff::difference(out, difference),
            }
        });
        let summary = summary.map_err(|error| match error {
            DiffError::Job(error) => anyhow::Error::from(error),
            DiffError::Output(error) => error.into(),
        })?;
        session.progress.clear();
        Ok(match is_json {
            true => json::write(out, [JsonRecord::DiffSummary(&summary)]),
            false => text::diff::summary(out, &summary),
        }?)
    })
}
