//! The options that name the input.

use std::{path::PathBuf, sync::Arc};

use super::ServerAccess;
use crate::{
    base::{finding::Journal, progress::Progress},
    datadir::repository::BackupRequest,
    datadir::{Unfinished, backup::TablespaceMapping},
    recovery::ReplayOptions,
    recovery::Target,
    source::{ReadLimits, SourceOptions},
};

/// Which cluster a command reads, and how. Its methods open the cluster and select relations.
#[derive(Clone)]
pub struct Input<'a> {
    /// From `-D`.
    pub pgdata: Option<PathBuf>,
    /// From `$PGDATA`. It is not used for a file that the user names by its path.
    pub default_pgdata: Option<PathBuf>,
    /// From `--server`, which overrides `-D` and `$PGDATA`.
    pub server: Option<Arc<ServerAccess>>,
    /// From `-d`.
    pub dbname: Option<String>,
    /// From `-T`.
    pub tablespaces: Vec<TablespaceMapping>,
    pub backup: BackupRequest,
    /// The earliest moment that the command reads, if that is not the target of the replay. It chooses the backup.
    pub first_moment: Option<Target>,
    /// From `--unfinished`.
    pub unfinished: Option<Unfinished>,
    /// `None` to read the files as they are on disk.
    pub replay: Option<ReplayOptions>,
    /// Whether the command prints rows. Unless the cluster was shut down cleanly, such a command
    /// must learn from the WAL which transactions committed, and which pages are out of date.
    pub reads_rows: bool,
    pub limits: ReadLimits,
    pub journal: Arc<Journal>,
    pub progress: &'a dyn Progress,
}

impl Default for Input<'_> {
    fn default() -> Self {
        let (pgdata, default_pgdata, server, dbname, tablespaces, unfinished, journal) =
            Default::default();
        Self {
            pgdata,
            default_pgdata,
            server,
            dbname,
            tablespaces,
            unfinished,
            backup: BackupRequest::default(),
            first_moment: None,
            replay: None,
            reads_rows: false,
            limits: ReadLimits::default(),
            journal,
            progress: &(),
        }
    }
}

impl Input<'_> {
    /// What opening a folder or an archive needs from these options.
    pub fn source_options(&self) -> SourceOptions<'_> {
        SourceOptions { limits: &self.limits, journal: &self.journal, progress: self.progress }
    }

    /// Whether the user chose a cluster with `-D` or `--server`. `$PGDATA` does not count.
    pub(super) fn names_cluster(&self) -> bool {
        self.pgdata.is_some() || self.server.is_some()
    }
}
