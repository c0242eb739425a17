//! The options that name the input.

use std::{path::PathBuf, sync::Arc};

use super::Served;
use crate::{
    base::{finding::Journal, progress::Progress},
    datadir::{Unfinished, backup::TablespaceMapping},
    source::{ReadLimits, SourceOptions},
};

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

    pub(super) fn names_cluster(&self) -> bool {
        self.pgdata.is_some() || self.server.is_some()
    }
}
