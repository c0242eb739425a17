//! The folder of one server in Barman's home.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    basebackups::combine,
    entry::{BackupEntry, BackupKind, BackupStatus, BackupStore, FoundBackups},
    listed::FileList,
};
use crate::{
    base::{sort::Sort, types::printable},
    datadir::{JobError, TablespaceMapping, backup, layout::numbered, locate},
    format::backup::BarmanInfo,
    source::{MountedSource, Source, SourceOptions},
};

/// `incoming` and `streaming` have the WAL that Barman has not yet moved to `wals`.
const WAL_FOLDERS: [&str; 3] = ["wals", "incoming", "streaming"];

const INFO: &str = "backup.info";

/// One server's backups.
pub struct BarmanServer {
    root: PathBuf,
    infos: BTreeMap<String, BarmanInfo>,
    wal_folders: Vec<Arc<dyn Source>>,
}

fn is_server(path: &Path) -> bool {
    path.join("base").is_dir() && path.join("wals").is_dir() && !locate::is_data_directory(path)
}

impl BarmanServer {
    /// `path` is a server's folder, the folder of one of its backups, or a home with one server.
    pub fn find(path: &Path, options: SourceOptions) -> Result<Option<FoundBackups>, JobError> {
        let whole = fs::canonicalize(path).unwrap_or_default();
        let above = whole
            .parent()
            .filter(|parent| parent.ends_with("base"))
            .and_then(Path::parent)
            .filter(|root| is_server(root));
        let (root, named) = match above {
            _ if is_server(path) => (path.to_owned(), None),
            Some(root) => {
                (root.to_owned(), whole.file_name().map(|name| name.to_string_lossy().into_owned()))
            }
            None => match &mut *servers_in(path) {
                [] => return Ok(None),
                [only] => (only.clone(), None),
                several => {
                    several.order();
                    let options: Vec<_> =
                        several.iter().map(|path| format!("-D {}", path.display())).collect();
                    let (name, cause) = (
                        path.display().to_string(),
                        "has the backups of several Barman servers".into(),
                    );
                    return Err(JobError::Unsuitable {
                        name,
                        cause,
                        advice: format!("Try {}", options.join(", or ")),
                    });
                }
            },
        };
        let folder = options.directory(&root);
        let labels = folder
            .list("base")
            .map_err(|cause| JobError::from_io(folder.describe("base"), cause))?;
        let read_info = |label: String| {
            let paths = [format!("meta/{label}-{INFO}"), format!("base/{label}/{INFO}")];
            let file = paths.iter().find_map(|path| folder.read_up_to(path, 1 << 20).ok());
            (label, BarmanInfo::read(&file.unwrap_or_default()))
        };
        let labels = labels
            .into_iter()
            .filter(|label| label.starts_with(|first: char| first.is_ascii_digit()));
        let infos: BTreeMap<_, _> = labels.map(read_info).collect();
        let backups = infos.iter().map(|(label, info)| entry_of(label, info)).collect();
        let wal_folders =
            WAL_FOLDERS.map(|name| Arc::new(options.directory(root.join(name))) as _).into();
        Ok(Some(FoundBackups {
            root: root.clone(),
            backups,
            named,
            store: Box::new(Self { root, infos, wal_folders }),
        }))
    }

    fn folder_of(&self, backup: &BackupEntry) -> PathBuf {
        self.root.join("base").join(&backup.label)
    }

    /// One backup by itself. A plain one has each tablespace in a folder beside `data`.
    fn open_alone(
        &self,
        backup: &BackupEntry,
        mappings: &[TablespaceMapping],
        options: SourceOptions,
    ) -> Result<Arc<dyn Source>, JobError> {
        let (info, folder) = (&self.infos[&backup.label], self.folder_of(backup));
        let refusal = [
            (info.is_encrypted, "is encrypted with GPG"),
            (info.is_snapshot, "is a snapshot of cloud disks"),
        ];
        if let Some((_, cause)) = refusal.into_iter().find(|(applies, _)| *applies) {
            let (name, advice) = (
                format!("backup {}", printable(&backup.label)),
                "Restore it with barman, and give -D the result.".into(),
            );
            return Err(JobError::Unsuitable { name, cause: cause.into(), advice });
        }
        let data = options.directory(folder.join("data"));
        if backup::tar_in(&data, "base").is_some() {
            return locate::open(&folder.join("data"), mappings, options);
        }
        let mut whole = MountedSource::new(Arc::new(data));
        for oid in numbered(&options.directory(&folder), "") {
            whole.mount(
                format!("pg_tblspc/{oid}"),
                Arc::new(options.directory(folder.join(oid.to_string()))),
            );
        }
        backup::assemble(Arc::new(whole), None, mappings, options)
    }
}

fn servers_in(home: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(home)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|_| !locate::is_data_directory(home));
    entries.take(10_000).map(|entry| entry.path()).filter(|path| is_server(path)).collect()
}

fn entry_of(label: &str, info: &BarmanInfo) -> BackupEntry {
    BackupEntry {
        label: label.into(),
        kind: if info.parent_backup_id.is_some() {
            BackupKind::Incremental
        } else {
            BackupKind::Full
        },
        status: match &*info.status {
            "DONE" | "WAITING_FOR_WALS" => BackupStatus::Finished,
            "FAILED" => BackupStatus::Failed,
            _ => BackupStatus::Unfinished,
        },
        start_lsn: info.begin_xlog,
        end_lsn: info.end_xlog,
        time: info.end_time,
        timeline: info.timeline,
        prior: info.parent_backup_id.clone(),
        first_segment: info.begin_wal,
    }
}

impl BackupStore for BarmanServer {
    fn open(
        &self,
        chain: &[&BackupEntry],
        mappings: &[TablespaceMapping],
        options: SourceOptions,
    ) -> Result<Arc<dyn Source>, JobError> {
        combine(chain, mappings, |backup, mappings| self.open_alone(backup, mappings, options))
    }

    fn wal_folders(&self, _: &BackupEntry) -> Vec<Arc<dyn Source>> {
        self.wal_folders.clone()
    }

    fn file_lists(&self, chain: &[&BackupEntry], _: bool, options: SourceOptions) -> Vec<FileList> {
        let list_of = |backup: &&BackupEntry| {
            let data = self.folder_of(backup).join("data");
            // The manifest that Barman makes for an rsync backup leaves out the tablespaces.
            let source = match self.infos[&backup.label].is_from_basebackup {
                true => self.open_alone(backup, &[], options),
                false => Ok(Arc::new(options.directory(&data)) as _),
            };
            source.map_or_else(
                |error| Some(FileList::of_error(data.display().to_string(), &error)),
                |source| FileList::of_manifest(&source),
            )
        };
        chain.iter().filter_map(list_of).collect()
    }
}
