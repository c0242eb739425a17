//! Opening a cluster in stages: its source, its data directory, its logs and its shared catalogs.

use std::{path::Path, sync::Arc};

use super::{Cluster, Input, Logs, ServerAccess, Storage, Via};
use crate::{
    datadir::{DataDirectory, JobError, locate},
    source::Source,
};

impl Input<'_> {
    /// Opens the data directory, the backup, the archive or the server that the options name.
    pub fn open_cluster(&self) -> Result<Cluster, JobError> {
        if let Some(server) = &self.server {
            return self.open_server(server);
        }
        self.open(self.pgdata.as_ref().or(self.default_pgdata.as_ref()).ok_or(JobError::NoInput)?)
    }

    /// Opens the data directory, the backup or the archive at `path`.
    pub(super) fn open(&self, path: &Path) -> Result<Cluster, JobError> {
        let mappings =
            self.tablespaces.iter().flat_map(|mapping| ["-T".into(), mapping.to_string()]);
        let options = ["-D".into(), path.display().to_string()].into_iter().chain(mappings);
        self.journal.set_input_options(options.collect());
        let source = locate::open(path, &self.tablespaces, self.source_options())?;
        self.open_files(source, path)
    }

    fn open_server(&self, server: &ServerAccess) -> Result<Cluster, JobError> {
        let path = server.data_directory()?;
        match server.via() {
            Via::Files => self.open_files(server.files(), &path),
            Via::Pageinspect => {
                let (directory, storage, logs) = server.current_state(&self.journal)?;
                Ok(Cluster::new(path, Arc::new(directory), storage, logs))
            }
        }
    }

    fn open_files(&self, source: Arc<dyn Source>, path: &Path) -> Result<Cluster, JobError> {
        let directory = Arc::new(DataDirectory::identify(source, &self.journal)?);
        let storage = Arc::new(Storage::of(&directory, &self.journal));
        let logs =
            Logs::open(&directory, &storage, self.unfinished, self.reads_rows, self.progress);
        Ok(Cluster::new(path.into(), directory, storage, logs))
    }
}
