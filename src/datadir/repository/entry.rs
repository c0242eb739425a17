//! What all kinds of repository have in common.

use std::{path::PathBuf, sync::Arc};

use serde::Serialize;

use super::listed::FileList;
use crate::{
    base::{
        finding::Finding,
        types::{Lsn, Time, named},
    },
    datadir::{JobError, TablespaceMapping},
    format::wal::{Timeline, file_name::WalSegmentName},
    source::{Source, SourceOptions},
};

/// The options that choose among the backups of a repository.
#[derive(Clone, Default)]
pub struct BackupRequest {
    /// From `--backup`.
    pub label: Option<String>,
    /// From `--stanza`.
    pub stanza: Option<String>,
}

/// What a backup builds on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackupKind {
    Full,
    /// The last full backup.
    Differential,
    /// Any earlier backup.
    Incremental,
}

named!(BackupKind { Full => "full", Differential => "differential", Incremental => "incremental" });

/// Whether a backup was made to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackupStatus {
    Finished,
    /// It is still being written, or was interrupted.
    Unfinished,
    Failed,
}

named!(BackupStatus { Finished => "finished", Unfinished => "unfinished", Failed => "failed" });

/// One backup in a repository.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct BackupEntry {
    /// What `--backup` takes.
    pub label: String,
    pub kind: BackupKind,
    pub status: BackupStatus,
    pub start_lsn: Option<Lsn>,
    /// The first moment that it can show.
    pub end_lsn: Option<Lsn>,
    /// When it ended. `pg_basebackup` records only when it began.
    pub time: Option<Time>,
    pub timeline: Option<Timeline>,
    /// The label of the backup that it builds on.
    pub prior: Option<String>,
    #[serde(skip)]
    pub first_segment: Option<WalSegmentName>,
}

impl BackupEntry {
    /// A backup of which only the folder is known.
    pub(super) fn unfinished(label: String, kind: BackupKind) -> Self {
        let (start_lsn, end_lsn, time, timeline, prior, first_segment) = Default::default();
        Self {
            label,
            kind,
            status: BackupStatus::Unfinished,
            start_lsn,
            end_lsn,
            time,
            timeline,
            prior,
            first_segment,
        }
    }

    /// Whether it can be restored, as far as the repository knows.
    pub fn is_finished(&self) -> bool {
        self.status == BackupStatus::Finished
    }
}

/// One kind of repository. A `chain` has a backup, and then each backup that it builds on.
pub trait BackupStore: Send + Sync {
    /// The files of the chain's first backup, without the archive.
    fn open(
        &self,
        chain: &[&BackupEntry],
        mappings: &[TablespaceMapping],
        options: SourceOptions,
    ) -> Result<Arc<dyn Source>, JobError>;

    /// The folders that may have WAL of the cluster of `backup`, the most trusted first.
    fn wal_folders(&self, backup: &BackupEntry) -> Vec<Arc<dyn Source>>;

    /// See `Repository::file_lists`.
    fn file_lists(
        &self,
        chain: &[&BackupEntry],
        is_read: bool,
        options: SourceOptions,
    ) -> Vec<FileList>;

    /// See `Repository::problems`.
    fn problems(&self) -> &[Finding] {
        &[]
    }
}

/// What a kind of repository has found at a path.
pub struct FoundBackups {
    pub root: PathBuf,
    pub backups: Vec<BackupEntry>,
    /// The backup whose own folder the path names.
    pub named: Option<String>,
    pub store: Box<dyn BackupStore>,
}
