//! Opening a cluster in stages: its source, its data directory, its logs and its shared catalogs.

use std::{path::Path, sync::Arc};

use super::{Cluster, Input, Logs, Storage};
use crate::{
    datadir::{DataDirectory, JobError, locate},
    source::Source,
};

impl Input<'_> {
    /// Opens the data directory, the backup, the archive or the server that the options name.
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
        let source = locate::open(path, &self.tablespaces, self.source_options())?;
        Cluster::of_files(source, path, self)
    }
}

impl Cluster {
    pub(super) fn of_files(
        source: Arc<dyn Source>,
        path: &Path,
        input: &Input,
    ) -> Result<Self, JobError> {
        let directory = Arc::new(DataDirectory::identify(source, &input.journal)?);
        let storage = Arc::new(Storage::of(&directory, &input.journal));
        let logs =
            Logs::open(&directory, &storage, input.unfinished, input.reads_rows, input.progress);
        Ok(Self::new(path.into(), directory, storage, logs))
    }
}
