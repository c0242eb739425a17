//! A data directory whose version and state are known, before any catalog is read.

use std::sync::Arc;

use super::{Activity, Checksums, JobError, Trust, backup, identify, postmaster::Postmaster};
use crate::{
    base::{dialect::Dialect, finding::Journal, types::Lsn},
    format::{backup::BackupLabel, control::ControlFile},
    source::Source,
};

/// A cluster's files, with what `pg_control` and `backup_label` say about them.
pub struct DataDirectory {
    pub source: Arc<dyn Source>,
    pub dialect: Dialect,
    /// `None` when `pg_control` is missing or unreadable. Its CRC may be wrong, so use it only for
    /// display.
    pub control: Option<ControlFile>,
    /// `pg_control` as recovery would use it: with a valid CRC, and with the checkpoint that
    /// `backup_label` names.
    pub recovery_control: Option<ControlFile>,
    pub backup: Option<BackupLabel>,
    pub trust: Trust,
}

impl DataDirectory {
    /// Finds out which version wrote the files of `source`, and in which state they are.
    pub fn identify(source: Arc<dyn Source>, journal: &Journal) -> Result<Self, JobError> {
        let backup = backup::label(&*source);
        if backup.is_some_and(|label| label.is_incremental) {
            return Err(JobError::Incremental { path: source.describe("") });
        }
        let (dialect, control) = identify::identify(&*source, journal)?;
        let start = backup.and_then(|label| label.start);
        let sound = control.clone().filter(|control| control.crc.is_ok());
        let recovery_control = sound.map(|control| control.replayed_from(start));
        let postmaster = Postmaster::of(&*source);
        let activity = Activity::detect(recovery_control.as_ref(), backup.is_some(), postmaster);
        let redo = recovery_control.as_ref().map(|control| control.checkpoint.redo).or(start);
        let checksums = match &recovery_control {
            Some(control) if control.data_checksum_version == 0 => Checksums::Off,
            Some(_) => Checksums::On,
            None => Checksums::sample(&*source, "global/1262", 0),
        };
        let trust =
            Trust::of_directory(activity, postmaster == Postmaster::Running, redo, checksums);
        Ok(Self { source, dialect, control, recovery_control, backup, trust })
    }

    /// For a `source` that reads a server's shared buffers. `control` came from that server, and
    /// `now` is its WAL position.
    pub fn of_server_buffers(
        source: Arc<dyn Source>,
        dialect: Dialect,
        control: ControlFile,
        now: Lsn,
    ) -> Self {
        let activity = Activity::detect(Some(&control), false, Postmaster::Running);
        let checksums =
            if control.data_checksum_version == 0 { Checksums::Off } else { Checksums::Stale };
        let trust = Trust::of_server_buffers(activity, now, checksums);
        let control = Some(control);
        Self { source, dialect, recovery_control: control.clone(), control, backup: None, trust }
    }

    /// `pg_control`, if its CRC is valid.
    pub fn sound_control(&self) -> Option<&ControlFile> {
        self.control.as_ref().filter(|control| control.crc.is_ok())
    }

    /// Whether the files are consistent only from an end-of-backup record on.
    pub fn needs_backup_end(&self) -> bool {
        !self.trust.is_being_written() && self.backup.is_some_and(|label| !label.is_from_standby)
    }

    /// The directory's path, for messages.
    pub fn location(&self) -> String {
        self.source.describe("")
    }
}
