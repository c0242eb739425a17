//! Opening a cluster in stages: its source, its data directory, the replay of its WAL, its logs and its shared catalogs.

use std::{path::Path, sync::Arc};

use super::{ChosenBackup, Cluster, Input, Logs, ServerAccess, Storage, Via};
use crate::{
    datadir::{
        DataDirectory, JobError, locate,
        repository::{BackupRequest, Repository},
    },
    recovery::{Replay, ReplayOptions, ReplayOutcome, Target, WalPast},
    source::Source,
};

/// A running server can finish a checkpoint and recycle the WAL just before it is read. The replay
/// then starts again, from that checkpoint.
const MAX_ATTEMPTS: usize = 3;

impl Input<'_> {
    /// Opens the data directory, the backup, the archive or the server that the options name.
    pub fn open_cluster(&self) -> Result<Cluster, JobError> {
        if let Some(server) = &self.server {
            return self.open_server(server);
        }
        self.open(self.named_path()?)
    }

    /// The path that `-D` or `$PGDATA` names.
    pub fn named_path(&self) -> Result<&Path, JobError> {
        self.pgdata.as_deref().or(self.default_pgdata.as_deref()).ok_or(JobError::NoInput)
    }

    /// Opens the data directory, the backup or the archive at `path`.
    pub fn open(&self, path: &Path) -> Result<Cluster, JobError> {
        let (source, backup) = self.locate(path)?;
        Ok(Cluster { backup: backup.map(Arc::new), ..self.open_files(source, path)? })
    }

    /// The files of the data directory, the backup or the archive at `path`.
    pub fn open_source(&self, path: &Path) -> Result<Arc<dyn Source>, JobError> {
        Ok(self.locate(path)?.0)
    }

    /// The repository that `path` names, if it names one.
    pub fn find_repository(&self, path: &Path) -> Result<Option<Repository>, JobError> {
        Repository::find(path, &self.backup, self.source_options())
    }

    fn locate(&self, path: &Path) -> Result<(Arc<dyn Source>, Option<ChosenBackup>), JobError> {
        let mappings =
            self.tablespaces.iter().flat_map(|mapping| ["-T".into(), mapping.to_string()]);
        let options = ["-D".into(), path.display().to_string()].into_iter().chain(mappings);
        let replay = self.replay.iter().flat_map(ReplayOptions::as_arguments);
        let BackupRequest { label, stanza } = self.backup.clone();
        let choice = [("--backup", label), ("--stanza", stanza)]
            .into_iter()
            .filter_map(|(name, value)| Some([name.into(), value?]));
        self.journal.set_input_options(options.chain(choice.flatten()).chain(replay).collect());
        let Some(repository) = self.find_repository(path)? else {
            if self.backup.label.is_some() || self.backup.stanza.is_some() {
                let (name, cause) =
                    (path.display().to_string(), "is not a folder of backups".into());
                return Err(JobError::Unsuitable {
                    name,
                    cause,
                    advice: "Leave out --backup and --stanza.".into(),
                });
            }
            return Ok((locate::open(path, &self.tablespaces, self.source_options())?, None));
        };
        let chosen = self.choose_backup(repository)?;
        let source = chosen.repository.open(
            &chosen.backup,
            chosen.needs_older_wal,
            &self.tablespaces,
            self.source_options(),
        )?;
        Ok((source, Some(chosen)))
    }

    fn open_server(&self, server: &ServerAccess) -> Result<Cluster, JobError> {
        let path = server.data_directory()?;
        match server.via() {
            Via::Files => self.open_files(server.files(), &path),
            _ if self.target().is_some() => Err(JobError::NeedsFiles("The WAL for --at")),
            Via::Stats => server.listed_cluster(path, &self.journal),
            Via::Pageinspect => {
                let (directory, storage, logs) = server.current_state(&self.journal)?;
                Ok(Cluster::new(path, Arc::new(directory), storage, logs))
            }
        }
    }

    /// `cluster` once more, as far as its files can be listed, and with a journal of its own. `None`
    /// if its server refuses to list them.
    pub fn reopen_for_sizes(&self, cluster: &Cluster) -> Option<Cluster> {
        match self.server.as_ref().filter(|_| cluster.trust().has_only_pages()) {
            Some(server) => server.listed_cluster(cluster.path.clone(), &Arc::default()).ok(),
            None => Some(cluster.without_findings()),
        }
    }

    /// Opens the cluster whose files `source` has. The user knows it as `path`.
    pub fn open_files(&self, source: Arc<dyn Source>, path: &Path) -> Result<Cluster, JobError> {
        let (disk, outcome) = self.replay(&source)?;
        let (directory, replay) = match outcome {
            ReplayOutcome::NotNeeded => (disk, None),
            ReplayOutcome::NoWal(_) if disk.trust.is_shut_down() => (disk, None),
            ReplayOutcome::NoWal(cause) => {
                self.journal.note(format!("The WAL cannot be replayed: {cause}."));
                (Arc::new(disk.without_wal()), None)
            }
            ReplayOutcome::Replayed(replay) => {
                self.journal.report_all(replay.gaps.iter().cloned());
                if self.reads_rows {
                    replay.follow_server();
                }
                (Arc::new(replay.directory()), Some(replay))
            }
        };
        let storage = Arc::new(Storage::of(&directory, &self.journal));
        let Self { unfinished, reads_rows, progress, .. } = *self;
        let logs = Logs::open(&directory, &storage, replay, unfinished, reads_rows, progress);
        Ok(Cluster::new(path.into(), directory, storage, logs))
    }

    /// The moment that `--at` names, unless it is the end of the WAL.
    pub fn target(&self) -> Option<&Target> {
        self.replay.as_ref()?.target.as_ref().filter(|&target| *target != Target::End)
    }

    /// Reads all the WAL of `cluster`, so that any moment in it can be shown.
    pub fn past_of(&self, cluster: &Cluster) -> Result<Arc<WalPast>, JobError> {
        cluster.require_files("The WAL")?;
        let replay = cluster.logs.wal.replay();
        if let Some(view) = replay.and_then(|replay| replay.view.as_ref()) {
            return Ok(view.past.clone());
        }
        let disk = replay.map_or(&cluster.directory, |replay| &replay.disk);
        WalPast::open(
            disk,
            self.replay.as_ref().ok_or(JobError::NeedsReplay)?,
            self.source_options(),
        )
    }

    /// Like [`Self::past_of`], for the cluster that the options name. No catalog is read.
    pub fn open_past(&self) -> Result<Arc<WalPast>, JobError> {
        let replay = self.replay.as_ref().ok_or(JobError::NeedsReplay)?;
        let source = match &self.server {
            Some(server) if server.via() == Via::Files => server.files(),
            Some(_) => return Err(JobError::NeedsFiles("The WAL")),
            None => self.open_source(self.named_path()?)?,
        };
        let disk = Arc::new(DataDirectory::identify(source, &self.journal)?);
        WalPast::open(&disk, replay, self.source_options())
    }

    /// Identifies the files, and replays their WAL if that is wanted.
    fn replay(
        &self,
        source: &Arc<dyn Source>,
    ) -> Result<(Arc<DataDirectory>, ReplayOutcome), JobError> {
        let mut disk = Arc::new(DataDirectory::identify(source.clone(), &self.journal)?);
        let Some(options) = &self.replay else { return Ok((disk, ReplayOutcome::NotNeeded)) };
        let mut attempts = 0;
        loop {
            let outcome = Replay::start(&disk, options, self.source_options())?;
            let is_done = match &outcome {
                ReplayOutcome::NotNeeded => true,
                ReplayOutcome::NoWal(_) => false,
                ReplayOutcome::Replayed(replay) => replay.summary.complete,
            };
            attempts += 1;
            if is_done || attempts == MAX_ATTEMPTS || !disk.trust.is_being_written() {
                return Ok((disk, outcome));
            }
            disk = Arc::new(DataDirectory::identify(source.clone(), &self.journal)?);
        }
    }
}
