//! `man` and `schemas`: the files that describe the program, for whoever has only the binary.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::bail;
use clap::{CommandFactory, ValueHint};

use super::{Cli, Session};
use crate::{cluster::output_folder, output::json::schema};

/// Writes a man page for each command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgstrata man ~/.local/share/man/man1")]
pub struct Man {
    #[command(flatten)]
    target: Target,
}

/// Writes a JSON Schema for each type of record that --json prints
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgstrata schemas /tmp/schemas")]
pub struct Schemas {
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
struct Target {
    /// The folder. It is made if need be, and files of the same names are replaced
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    folder: PathBuf,
}

impl Target {
    fn fill(
        &self,
        session: &Session,
        contents: &str,
        write: impl FnOnce(&Path) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let (folder, input) = (&self.folder, session.input());
        output_folder::outside(folder, None, input.pgdata.into_iter().chain(input.default_pgdata))?;
        let written = fs::create_dir_all(folder).and_then(|()| write(folder));
        written.map_err(|cause| output_folder::unwritable(folder, &cause))?;
        session.journal.note(format!("The {contents} are in {}.", folder.display()));
        Ok(())
    }
}

pub fn man(arguments: &Man, session: &Session) -> anyhow::Result<()> {
    let (cli, target) = (Cli::command(), &arguments.target);
    if let Some(command) = cli.find_subcommand(&target.folder).filter(|_| !target.folder.exists()) {
        let name = command.get_name();
        bail!(
            "this writes the pages into a folder, and {name} is a command.\n\
             Read `pgstrata {name} --help`, or name the folder as ./{name}."
        );
    }
    target.fill(session, "man pages", |folder| clap_mangen::generate_to(cli, folder))
}

pub fn schemas(arguments: &Schemas, session: &Session) -> anyhow::Result<()> {
    arguments.target.fill(session, "schemas", |folder| {
        schema::all().into_iter().try_for_each(|(name, schema)| {
            fs::write(
                folder.join(format!("{name}.json")),
                serde_json::to_string_pretty(&schema)? + "\n",
            )
        })
    })
}
