//! The parts of a cluster that a running server supplies: its files, or its current state.

use std::{path::PathBuf, sync::Arc};

use super::{ServerAccess, control};
use crate::{
    base::{finding::Journal, types::Fork},
    cluster::{Engine, Logs, Relation, Storage, StoredFile, transactions::Transactions},
    datadir::{DataDirectory, JobError},
    format::page::BLOCK_SIZE,
    source::{ServerBuffers, ServerFiles, Source},
};

impl ServerAccess {
    /// The server's `data_directory` setting, or an empty path if this role may not see it. The path
    /// matters only if the server runs on this machine.
    pub(in crate::cluster) fn data_directory(&self) -> Result<PathBuf, JobError> {
        let sql = "SELECT setting FROM pg_settings WHERE name = 'data_directory'";
        let rows = self.readers.query(sql, &[])?;
        Ok(rows.first().map_or(PathBuf::new(), |row| row.get::<_, &str>(0).into()))
    }

    /// The server's files, read with `pg_read_binary_file`.
    pub(in crate::cluster) fn files(&self) -> Arc<dyn Source> {
        Arc::new(ServerFiles::new(&self.readers, &self.throttle))
    }

    /// Makes relations for tables without reading any catalog. Each table is given by its path, its
    /// engine and its size in bytes. Transaction status comes from the server, however the pages
    /// are read.
    pub fn tables(&self, tables: &[(&str, Engine, u64)]) -> Result<Vec<Relation>, JobError> {
        let (_, storage, logs) = self.current_state(&Arc::default())?;
        let logs = Arc::new(logs);
        let segment_len = u64::from(storage.segment_blocks) * BLOCK_SIZE as u64;
        let table = |&(path, engine, len): &(&str, Engine, u64)| {
            let file = |segment| StoredFile {
                fork: Fork::Main,
                segment,
                path: if segment == 0 { path.into() } else { format!("{path}.{segment}") },
            };
            let files = (0..len.div_ceil(segment_len) as u32).map(file).collect();
            Relation {
                engine: Some(engine),
                ..Relation::anonymous(&storage, &logs, path.into(), files)
            }
        };
        Ok(tables.iter().map(table).collect())
    }

    /// The cluster as the server has it now. This moment takes the place of the last checkpoint: a
    /// page with an older LSN has not changed since.
    pub(in crate::cluster) fn current_state(
        &self,
        journal: &Arc<Journal>,
    ) -> Result<(DataDirectory, Arc<Storage>, Logs), JobError> {
        let (dialect, control, now) = control::query(&self.readers)?;
        let source: Arc<dyn Source> = match &self.get_raw_page {
            Some(call) => Arc::new(ServerBuffers::new(
                &self.readers,
                call,
                control.relseg_size,
                &self.throttle,
            )),
            None => self.files(),
        };
        let directory = DataDirectory::of_server_buffers(source, dialect, control, now.redo);
        let storage = Arc::new(Storage::of(&directory, journal));
        let transactions = Transactions::of_server(&self.readers, now, directory.trust)?;
        Ok((directory, storage, Logs::of_server(transactions)))
    }
}
