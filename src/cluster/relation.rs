//! A table, an index or another relation, with its files.

use std::sync::Arc;

use super::{Engine, IndexFacts, Kind, Logs, Persistence, Statistics, Storage, TableOptions};
use crate::{
    base::{
        finding::{Defect, Finding, Journal, defect},
        types::{Fork, Identity, Locator, Oid},
    },
    datadir::{
        JobError, Trust,
        layout::{DEFAULT_TABLESPACE, GLOBAL_TABLESPACE},
    },
    format::file_name::{FileName, FileStem},
    source::join,
};

/// Why a relation that should have a main fork has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    /// System catalogs are missing too, and no server runs without those.
    PrunedCopy,
    TablespaceAbsent,
    FolderUnreadable,
    /// Base backups leave unlogged and temporary tables out. Recovery makes the former anew, and
    /// any restart removes the latter.
    NotKept,
    Lost,
}

impl Absence {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::PrunedCopy => "its file was left out of this copy",
            Self::TablespaceAbsent => "its tablespace is not there",
            Self::FolderUnreadable => "its folder cannot be read",
            Self::NotKept => {
                "it has no file, as is usual for unlogged and temporary tables in a backup"
            }
            Self::Lost => "its file is missing",
        }
    }
}

/// One file of a relation.
#[derive(Clone, Debug)]
pub struct StoredFile {
    pub fork: Fork,
    pub segment: u32,
    pub path: String,
}

/// A relation, or files that look like one. What only the catalogs can tell may be unknown.
pub struct Relation {
    pub identity: Identity,
    pub database_oid: Option<Oid>,
    pub kind: Option<Kind>,
    pub persistence: Option<Persistence>,
    pub am: Option<String>,
    pub engine: Option<Engine>,
    pub filenode: Option<Oid>,
    pub tablespace: Option<String>,
    /// Where the first file belongs, as `pg_relation_filepath` gives it.
    pub path: Option<String>,
    /// The files that are there, in order of fork and segment.
    pub files: Vec<StoredFile>,
    pub absence: Option<Absence>,
    /// Whether it is unknown if the transaction that made, changed or dropped it committed.
    pub is_undecided: bool,
    /// How many columns it has, dropped ones included.
    pub natts: Option<usize>,
    pub fillfactor: Option<u8>,
    pub options: TableOptions,
    pub statistics: Statistics,
    pub index: Option<IndexFacts>,
    /// The table that this is a partition, the TOAST table or an index of.
    pub parent: Option<Identity>,
    pub children: Vec<Arc<Relation>>,
    pub storage: Arc<Storage>,
    pub logs: Arc<Logs>,
}

impl Relation {
    /// Files that no catalog describes.
    pub(super) fn anonymous(
        storage: &Arc<Storage>,
        logs: &Arc<Logs>,
        path: String,
        files: Vec<StoredFile>,
    ) -> Self {
        Self {
            identity: Identity::default(),
            database_oid: None,
            kind: None,
            persistence: None,
            am: None,
            engine: None,
            filenode: None,
            tablespace: None,
            path: Some(path),
            files,
            absence: None,
            is_undecided: false,
            natts: None,
            fillfactor: None,
            options: TableOptions::default(),
            statistics: Statistics::default(),
            index: None,
            parent: None,
            children: Vec::new(),
            storage: storage.clone(),
            logs: logs.clone(),
        }
    }

    /// The files among `names`, of one folder, that share a stem.
    pub(super) fn from_names(
        storage: &Arc<Storage>,
        logs: &Arc<Logs>,
        folder: &str,
        stem: FileStem,
        names: &[FileName],
    ) -> Self {
        let stored = |name: &FileName| StoredFile {
            fork: name.fork,
            segment: name.segment,
            path: join(folder, &name.to_string()),
        };
        let files = names.iter().map(stored).collect();
        Self {
            filenode: Some(stem.filenode),
            ..Self::anonymous(storage, logs, join(folder, &stem.to_string()), files)
        }
    }

    /// How far its files can be trusted.
    pub fn trust(&self) -> Trust {
        self.storage.trust
    }

    /// Where damage to it is reported.
    pub fn journal(&self) -> &Arc<Journal> {
        &self.storage.journal
    }

    /// Its qualified name, or else its path.
    pub fn label(&self) -> String {
        self.identity.qualified().unwrap_or_else(|| self.describe_path())
    }

    pub fn describe_path(&self) -> String {
        self.storage.source.describe(self.path.as_deref().unwrap_or_default())
    }

    pub fn toast(&self) -> Option<&Arc<Relation>> {
        self.children.iter().find(|child| child.kind == Some(Kind::Toast))
    }

    pub fn has_index(&self) -> bool {
        self.children.iter().any(|child| child.kind == Some(Kind::Index))
    }

    /// Gives a defect in the whole of it its place.
    pub fn finding(&self, defect: Defect) -> Finding {
        match &self.path {
            Some(path) => self.finding_in(path, defect),
            // A partitioned table has no file.
            None => Finding { path: None, ..self.finding_in("", defect) },
        }
    }

    /// The same for one of its files.
    pub(super) fn finding_in(&self, path: &str, defect: Defect) -> Finding {
        let finding = defect.in_file(self.storage.source.describe(path)).of(&self.identity);
        let file_argument = self.path.as_ref().map(|_| self.storage.file_argument(path));
        Finding { file_argument, ..finding }
    }

    pub fn report_lost(&self) {
        let finding = self.finding(defect!(FileMissing, "the file is missing"));
        self.journal().report(self.trust().downgrade_if_changing(finding));
    }

    /// How the WAL names its files. It comes from the path, which even a file without a name has.
    pub fn locator(&self) -> Option<Locator> {
        let folders: Vec<_> = self
            .path
            .as_deref()
            .filter(|_| self.trust().has_data_directory())?
            .split('/')
            .collect();
        let oid = |text: &str| text.parse().ok().map(Oid);
        let (reltablespace, reldatabase) = match folders[..] {
            ["global", _] => (GLOBAL_TABLESPACE, Oid::default()),
            ["base", database, _] => (DEFAULT_TABLESPACE, oid(database)?),
            ["pg_tblspc", tablespace, _, database, _] => (oid(tablespace)?, oid(database)?),
            _ => return None,
        };
        Some(Locator { reltablespace, reldatabase, relfilenode: self.filenode? })
    }

    /// For a job that needs the file that it lacks.
    pub fn absence_error(&self) -> JobError {
        JobError::Unsuitable {
            name: self.label(),
            cause: format!(
                "cannot be read: {}",
                self.absence.unwrap_or(Absence::Lost).explanation()
            ),
            advice: match self.absence {
                Some(Absence::TablespaceAbsent) => format!(
                    "Say where its tablespace is with -T. Its file is {}.",
                    self.path.as_deref().unwrap_or_default()
                ),
                _ => format!("Its file belongs at {}.", self.describe_path()),
            },
        }
    }

    pub fn has_storage(&self) -> bool {
        self.kind.is_none_or(Kind::has_storage)
    }

    pub fn has_fork(&self, fork: Fork) -> bool {
        self.files.iter().any(|file| file.fork == fork)
    }

    /// Why its files may lag the server by more than one checkpoint.
    pub fn staleness(&self) -> Option<&'static str> {
        match self.persistence? {
            Persistence::Temporary => {
                Some("it is temporary, so its newest pages are only in its session's memory")
            }
            Persistence::Unlogged if !self.trust().is_shut_down() => {
                Some("it is unlogged, and only a shutdown writes all its pages")
            }
            _ => None,
        }
    }

    /// Whether its changes are known to go to the WAL.
    pub fn is_logged(&self) -> bool {
        self.persistence == Some(Persistence::Permanent)
    }

    /// Whether logical decoding needs its old rows.
    pub fn is_catalog(&self) -> bool {
        self.is_system() || self.options.user_catalog_table
    }

    /// Whether `initdb` made it.
    pub fn is_system(&self) -> bool {
        self.identity.oid.is_some_and(|oid| oid < Oid::FIRST_NORMAL)
    }
}
