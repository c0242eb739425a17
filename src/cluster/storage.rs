//! Where a relation's files are, and all that is needed to read its pages.

use std::{io, sync::Arc};

use crate::{
    base::{
        dialect::Dialect,
        finding::{Defect, Journal},
    },
    datadir::{DataDirectory, Trust},
    source::Source,
};

/// The files of a cluster, or a lone file and the files beside it. All relations in those files
/// share one `Storage`.
pub struct Storage {
    pub source: Arc<dyn Source>,
    pub trust: Trust,
    /// `None` for a lone file, unless the user named its cluster.
    pub dialect: Option<Dialect>,
    /// The blocks in each segment file: `RELSEG_SIZE`.
    pub segment_blocks: u32,
    /// Where damage to the files is reported.
    pub journal: Arc<Journal>,
}

impl Storage {
    /// The storage of the relations in `directory`. Damage is reported to `journal`.
    pub(super) fn of(directory: &DataDirectory, journal: &Arc<Journal>) -> Self {
        Self {
            source: directory.source.clone(),
            trust: directory.trust,
            dialect: Some(directory.dialect),
            segment_blocks: directory.segment_blocks(),
            journal: journal.clone(),
        }
    }

    /// Reports a defect in the file or folder at `path`.
    pub(super) fn report(&self, path: &str, defect: Defect) {
        self.journal.report(defect.in_file(self.source.describe(path)));
    }

    /// The names in a folder. Every error is also reported, except that the folder does not exist.
    pub(super) fn list_or_report(&self, folder: &str) -> io::Result<Vec<String>> {
        self.source.list(folder).inspect_err(|error| {
            if error.kind() != io::ErrorKind::NotFound {
                self.report(folder, Defect::from_io(error));
            }
        })
    }

    /// A path as JSON records give it: within the data directory, or for a lone file as the user
    /// typed it.
    pub fn record_path(&self, path: &str) -> String {
        if self.trust.has_data_directory() { path.into() } else { self.source.describe(path) }
    }

    /// A path as an argument of a suggested command. It always has a slash, because a bare number
    /// would be read as an OID.
    pub(super) fn file_argument(&self, path: &str) -> String {
        match self.record_path(path) {
            path if path.contains('/') => path,
            name => format!("./{name}"),
        }
    }
}
