//! The options that name the input, and the opening of its cluster.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Cluster, JobError, Served, TablespaceMapping, Unfinished};
use crate::base::{finding::Journal, progress::Progress};

#[derive(Clone)]
pub struct Input<'a> {
    /// From `-D`.
    pub pgdata: Option<PathBuf>,
    /// From `$PGDATA`, which a file named by its path overrides.
    pub default_pgdata: Option<PathBuf>,
    /// From `--server`, which overrides both.
    pub server: Option<Arc<Served>>,
    pub dbname: Option<String>,
    pub tablespaces: Vec<TablespaceMapping>,
    pub unfinished: Option<Unfinished>,
    /// Whether the command gives out rows. Unless the cluster was shut down, it must then know from
    /// the WAL which transactions committed, and which pages are behind.
    pub reads_rows: bool,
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
            reads_rows: false,
            journal,
            progress: &(),
        }
    }
}

impl Input<'_> {
    pub fn open_cluster(&self) -> Result<Cluster, JobError> {
        if let Some(server) = &self.server {
            return server.cluster(self);
        }
        self.open(self.pgdata.as_ref().or(self.default_pgdata.as_ref()).ok_or(JobError::NoInput)?)
    }

    pub(super) fn open(&self, path: &Path) -> Result<Cluster, JobError> {
        let mappings =
            self.tablespaces.iter().flat_map(|mapping| ["-T".into(), mapping.to_string()]);
        let options = ["-D".into(), path.display().to_string()].into_iter().chain(mappings);
        self.journal.name_input(options.collect());
        Cluster::open(path, self)
    }

    pub(super) fn names_cluster(&self) -> bool {
        self.pgdata.is_some() || self.server.is_some()
    }
}
