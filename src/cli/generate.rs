//! `pgstrata man` and `pgstrata schemas`, which give the man pages and the JSON Schemas to a user
//! who has only the binary.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::bail;
use clap::ValueHint;
use include_dir::{Dir, include_dir};

use super::CliSession;
use crate::cluster::output_folder;

/// Write a man page for each command into a folder
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgstrata man ~/.local/share/man/man1")]
pub struct ManArguments {
    #[command(flatten)]
    target: FolderArgument,
}

/// Write a JSON Schema for each type of record that --json prints
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgstrata schemas /tmp/schemas")]
pub struct SchemasArguments {
    #[command(flatten)]
    target: FolderArgument,
}

#[derive(clap::Args)]
struct FolderArgument {
    /// The folder to write to. It is created if it does not exist, and files with the same names are overwritten
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    folder: PathBuf,
}

impl FolderArgument {
    /// Creates the folder, which must be outside the cluster, and lets `write` put files in it.
    /// `contents` names those files in the closing note.
    fn fill(
        &self,
        session: &CliSession,
        contents: &str,
        write: &dyn Fn(&Path) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let (folder, input) = (&self.folder, session.input());
        output_folder::outside(folder, None, input.pgdata.into_iter().chain(input.default_pgdata))?;
        let written = fs::create_dir_all(folder).and_then(|()| write(folder));
        written.map_err(|cause| output_folder::unwritable(folder, &cause))?;
        session.journal.note(format!("The {contents} are in {}.", folder.display()));
        Ok(())
    }
}

/// Writes the man pages for `cli`, which describes the whole command line.
pub fn man(
    arguments: &ManArguments,
    cli: clap::Command,
    session: &CliSession,
) -> anyhow::Result<()> {
    let target = &arguments.target;
    if let Some(command) = cli.find_subcommand(&target.folder).filter(|_| !target.folder.exists()) {
        let name = command.get_name();
        bail!(
            "`pgstrata man` writes the man pages into a folder, but {name} is a command.\n\
             For help, run `pgstrata {name} --help`. For a folder of that name, write ./{name}."
        );
    }
    target.fill(session, "man pages", &|folder| clap_mangen::generate_to(cli.clone(), folder))
}

/// Writes the schema of each type of record to `TYPE.json`.
pub fn schemas(arguments: &SchemasArguments, session: &CliSession) -> anyhow::Result<()> {
    static SCHEMAS: Dir = include_dir!("$CARGO_MANIFEST_DIR/formats/schemas");
    arguments.target.fill(session, "schemas", &|folder| SCHEMAS.extract(folder))
}
