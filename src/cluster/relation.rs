//! A table, an index or another relation, with its files.

use std::sync::Arc;

use super::{
    Engine, IndexFacts, Logs, Persistence, RelationKind, Statistics, Storage, TableOptions,
};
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
    recovery::RewindDoubt,
    source::join,
};

/// Why a relation that should have a main fork has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissingFileReason {
    /// System catalogs are missing too. No server runs without them, so someone copied only some
    /// files.
    PrunedCopy,
    /// The folder of its tablespace is missing.
    TablespaceAbsent,
    /// The folder that should hold the file cannot be listed.
    FolderUnreadable,
    /// The relation is unlogged or temporary. Base backups leave both kinds out. Recovery recreates
    /// unlogged tables, and every restart removes temporary ones.
    NotKept,
    /// Nothing explains it, so the missing file is damage.
    Lost,
}

impl MissingFileReason {
    /// A clause about the relation, such as "its file is missing".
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

/// A relation, or files that look like one. A field that only the catalogs can fill is `None` if
/// they do not describe the files.
pub struct Relation {
    pub identity: Identity,
    pub database_oid: Option<Oid>,
    pub kind: Option<RelationKind>,
    pub persistence: Option<Persistence>,
    /// The name of its access method.
    pub am: Option<String>,
    pub engine: Option<Engine>,
    pub filenode: Option<Oid>,
    /// The name of its tablespace.
    pub tablespace: Option<String>,
    /// The path of its first file, as `pg_relation_filepath` gives it. The file may be missing.
    pub path: Option<String>,
    /// The files that exist, in order of fork and segment.
    pub files: Vec<StoredFile>,
    pub absence: Option<MissingFileReason>,
    /// True if the transaction that created, altered or dropped it has an unknown outcome.
    pub is_undecided: bool,
    /// How many columns it has, dropped ones included.
    pub natts: Option<usize>,
    pub fillfactor: Option<u8>,
    pub options: TableOptions,
    pub statistics: Statistics,
    pub index: Option<IndexFacts>,
    /// The table that this is a partition, the TOAST table or an index of.
    pub parent: Option<Identity>,
    /// Its TOAST table first, and then its partitions and indexes.
    pub children: Vec<Arc<Relation>>,
    /// For a catalog at a past moment whose file a later rewrite removed: the file that this rewrite
    /// made. It has the rows that the WAL lacks of the old file.
    pub rewritten: Option<Box<Relation>>,
    pub storage: Arc<Storage>,
    pub logs: Arc<Logs>,
}

impl Relation {
    /// A relation for files that no catalog describes.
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
            rewritten: None,
            storage: storage.clone(),
            logs: logs.clone(),
        }
    }

    /// A relation with no name yet, for the files `names` in `folder`. All of them have this
    /// `stem`.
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

    /// How far the relation's files can be trusted.
    pub fn trust(&self) -> Trust {
        self.storage.trust
    }

    /// Where damage to the relation is reported.
    pub fn journal(&self) -> &Arc<Journal> {
        &self.storage.journal
    }

    /// Its qualified name, or else its path.
    pub fn label(&self) -> String {
        self.identity.qualified().unwrap_or_else(|| self.describe_path())
    }

    /// The path of its first file, as the user would look for it.
    pub fn describe_path(&self) -> String {
        self.storage.source.describe(self.path.as_deref().unwrap_or_default())
    }

    /// Its TOAST table, if it has one.
    pub fn toast(&self) -> Option<&Arc<Relation>> {
        self.children.iter().find(|child| child.kind == Some(RelationKind::Toast))
    }

    /// Whether the catalogs list an index on it. The index need not be valid, or have a file.
    pub fn has_index(&self) -> bool {
        self.children.iter().any(|child| child.kind == Some(RelationKind::Index))
    }

    /// Turns a defect of the relation as a whole into a finding.
    pub fn finding(&self, defect: Defect) -> Finding {
        match &self.path {
            Some(path) => self.finding_in(path, defect),
            // A partitioned table has no file.
            None => defect.about(&self.identity),
        }
    }

    /// Turns a defect in the relation's file at `path` into a finding.
    pub(super) fn finding_in(&self, path: &str, defect: Defect) -> Finding {
        let mut finding = defect.in_file(self.storage.source.describe(path)).of(&self.identity);
        if self.kind == Some(RelationKind::Index)
            && let Some(advice) = finding.code.next_step_for_index()
        {
            finding.next_step = advice.into();
        }
        let file_argument = self.path.as_ref().map(|_| self.storage.file_argument(path));
        Finding { file_argument, ..finding }
    }

    /// Reports that its file is missing. That is only a warning unless the files are consistent.
    pub fn report_lost(&self) {
        let finding = self.finding(defect!(FileMissing, "the file is missing"));
        self.journal().report(self.trust().downgrade_if_changing(finding));
    }

    /// How WAL records name its files. This comes from the path, so no catalog is needed. `None`
    /// for a lone file, and for a relation without storage.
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

    /// The error for a command that cannot work because the relation's file is missing.
    pub fn absence_error(&self) -> JobError {
        JobError::Unsuitable {
            name: self.label(),
            cause: format!(
                "cannot be read: {}",
                self.absence.unwrap_or(MissingFileReason::Lost).explanation()
            ),
            advice: match self.absence {
                Some(MissingFileReason::TablespaceAbsent) => format!(
                    "Give the location of its tablespace with -T. Its file is {}.",
                    self.path.as_deref().unwrap_or_default()
                ),
                _ => format!("Its file belongs at {}.", self.describe_path()),
            },
        }
    }

    /// Whether it should have files. Views and partitioned tables, for example, have none.
    pub fn has_storage(&self) -> bool {
        self.kind.is_none_or(RelationKind::has_storage)
    }

    /// Whether at least one file of `fork` exists.
    pub fn has_fork(&self, fork: Fork) -> bool {
        self.files.iter().any(|file| file.fork == fork)
    }

    /// Why a checkpoint does not bring its files up to date. `None` if a checkpoint does.
    pub fn staleness(&self) -> Option<&'static str> {
        match self.persistence? {
            Persistence::Temporary => Some(
                "the relation is temporary, so its newest pages are only in its session's memory",
            ),
            Persistence::Unlogged if self.trust().is_in_past() => {
                Some("the relation is unlogged, so the WAL does not show how it was at the target")
            }
            Persistence::Unlogged if !self.trust().is_shut_down() => Some(
                "the relation is unlogged, so its files may be out of date until a clean shutdown",
            ),
            _ => None,
        }
    }

    /// At a moment that was reached backwards, how the pages that were read may differ from the pages
    /// at that moment.
    pub fn rewind_doubt(&self) -> Option<RewindDoubt> {
        self.logs.wal.replay()?.view.as_ref()?.doubt_about(self.locator()?)
    }

    /// Whether its changes are known to go to the WAL.
    pub fn is_logged(&self) -> bool {
        self.persistence == Some(Persistence::Permanent)
    }

    /// Whether logical decoding needs its old rows, so that a slot's `catalog_xmin` applies to it.
    pub fn is_catalog(&self) -> bool {
        self.is_system() || self.options.user_catalog_table
    }

    /// Itself, its partitions, and the TOAST tables and indexes of them all.
    pub fn with_descendants(&self) -> Vec<&Self> {
        let (mut family, mut next) = (vec![self], 0);
        while let Some(&relation) = family.get(next) {
            family.extend(relation.children.iter().map(|child| &**child));
            next += 1;
        }
        family
    }

    /// Whether `initdb` created it.
    pub fn is_system(&self) -> bool {
        self.identity.oid.is_some_and(|oid| oid < Oid::FIRST_NORMAL)
    }
}
