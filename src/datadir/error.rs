//! The errors that end a command before it has an answer.

use std::io;

use crate::{
    base::{dialect::SUPPORTED, progress::Cancelled},
    server,
    source::ArchiveError,
};

/// Why a command cannot run at all. The message's first line gives the cause, and the rest says
/// what to do.
#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error(
        "no data directory was given.\nPass -D PATH or --server CONNINFO, set PGDATA, or name a relation file."
    )]
    NoInput,
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
    #[error(transparent)]
    Server(#[from] server::ServerError),
    #[error("{path}: no such file or folder.\nCheck the path.")]
    NotFound { path: String },
    #[error(
        "{path}: permission denied.\nRun as the owner of the data directory (usually postgres), or as root."
    )]
    PermissionDenied { path: String },
    #[error("{path}: {cause}.\nCheck the path and the disk.")]
    Unreadable { path: String, cause: io::Error },
    #[error(
        "a temporary file in {folder} cannot be used: {0}.\nSet TMPDIR to a folder that has room.",
        folder = std::env::temp_dir().display()
    )]
    NoScratch(io::Error),
    #[error("{path}: {cause}")]
    Archive { path: String, cause: ArchiveError },
    #[error(
        "{path} is not a data directory. A data directory has global/pg_control, or PG_VERSION and a directory named global, or databases in a directory named base.\n{advice}"
    )]
    NotADataDirectory { path: String, advice: String },
    #[error("{path} is not a relation file: {cause}.\n{advice}")]
    NotARelationFile { path: String, cause: &'static str, advice: &'static str },
    #[error(
        "{path} has no readable WAL: {cause}.\nName a WAL segment, or a folder or a tar of segments. Or give -D a data directory that has its pg_wal."
    )]
    NoWal { path: String, cause: &'static str },
    #[error("{path}: {version} is not supported.\npgstrata reads the releases of {SUPPORTED}.")]
    UnknownVersion { path: String, version: String },
    #[error(
        "{path}: the PostgreSQL version cannot be determined: {cause}.\nIn a copy of the directory, write the server's major version, such as 17, to PG_VERSION."
    )]
    NoVersion { path: String, cause: String },
    #[error(
        "{path} was written by {build}, which is not supported.\n\
         pgstrata reads little-endian 64-bit clusters with a block size of 8192 and NAMEDATALEN 64."
    )]
    UnsupportedBuild { path: String, build: String },
    #[error(
        "{path} was written by a server with WAL pages of {size} bytes (wal_block_size), which is not supported.\n\
         pgstrata reads only WAL pages of 8192 bytes. It can read the cluster's tables and indexes."
    )]
    WalBlockSize { path: String, size: u32 },
    #[error(
        "{path}: this is an incremental backup, which holds only changed blocks.\nPut it into a folder beside the backups that it builds on, each unpacked or as pg_basebackup wrote it, and give -D that folder."
    )]
    Incremental { path: String },
    #[error(
        "{0} cannot be read through pageinspect.\nUse --via files, which names the privileges that it needs, or -D."
    )]
    NeedsFiles(&'static str),
    #[error("this command needs the WAL.\nLeave out --no-replay.")]
    NeedsReplay,
    #[error("{first} and {second} are different clusters.\nRun the command once for each.")]
    SeveralClusters { first: String, second: String },
    #[error("there is no database {name}.\n{advice}")]
    NoSuchDatabase { name: String, advice: String },
    #[error(
        "database {name} cannot be read: {cause}.\nCopy that folder too, or leave out -d to cover the other databases."
    )]
    DatabaseAbsent { name: String, cause: String },
    #[error("there is no relation {name}.\n{advice}")]
    NoSuchRelation { name: String, advice: String },
    #[error("{name} is ambiguous. Give its full name, or choose a database with -d:\n{choices}")]
    Ambiguous { name: String, choices: String },
    #[error("{name} {cause}.\n{advice}")]
    Unsuitable { name: String, cause: String, advice: String },
}

impl JobError {
    /// The error for a path that cannot be read, with advice that fits the cause.
    pub fn from_io(path: String, cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::NotFound => Self::NotFound { path },
            io::ErrorKind::PermissionDenied => Self::PermissionDenied { path },
            _ => Self::Unreadable { path, cause },
        }
    }

    /// The message's first line, without its full stop and without the advice.
    pub fn cause(&self) -> String {
        self.to_string().lines().next().unwrap_or_default().trim_end_matches('.').into()
    }

    /// The error for an archive that cannot be opened.
    pub fn of_archive(path: String, cause: ArchiveError) -> Self {
        match cause {
            ArchiveError::Io(cause) => Self::from_io(path, cause),
            cause => Self::Archive { path, cause },
        }
    }

    /// The error for files that a big-endian server wrote.
    pub fn big_endian(path: String) -> Self {
        Self::UnsupportedBuild { path, build: "a big-endian server".into() }
    }

    /// The error for files from a server that was built with pages of `size` bytes.
    pub fn block_size(path: String, size: u32) -> Self {
        Self::UnsupportedBuild { path, build: format!("a server with a block size of {size}") }
    }
}
