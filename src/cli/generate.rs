//! `man` and `schemas`: the files that describe the program, for whoever has only the binary.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use clap::{CommandFactory, ValueHint};

use super::Cli;
use crate::cluster::folder;
use crate::output::json::schema;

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
    fn fill(&self, write: impl FnOnce(&Path) -> io::Result<()>) -> anyhow::Result<()> {
        let written = fs::create_dir_all(&self.folder).and_then(|()| write(&self.folder));
        Ok(written.map_err(|cause| folder::unwritable(&self.folder, &cause))?)
    }
}

pub fn man(arguments: &Man) -> anyhow::Result<()> {
    arguments.target.fill(|folder| clap_mangen::generate_to(Cli::command(), folder))
}

pub fn schemas(arguments: &Schemas) -> anyhow::Result<()> {
    arguments.target.fill(|folder| {
        schema::all().into_iter().try_for_each(|(name, schema)| {
            fs::write(
                folder.join(format!("{name}.json")),
                serde_json::to_string_pretty(&schema)? + "\n",
            )
        })
    })
}
