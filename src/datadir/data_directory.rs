//! A data directory whose version and state are known, before any catalog is read.

use std::sync::Arc;

use super::{
    Activity, Checksums, JobError, ReplayEnd, Trust, backup, identify, postmaster::Postmaster,
};
use crate::{
    base::{dialect::Dialect, finding::Journal, types::Lsn},
    format::{
        backup::BackupLabel,
        control::{Checkpoint, ControlFile},
    },
    source::Source,
};

/// The blocks in a segment file unless `pg_control` says otherwise: 1 GB.
pub const SEGMENT_BLOCKS: u32 = 131_072;

/// A cluster's files, with what `pg_control` and `backup_label` say about them.
#[derive(Clone)]
pub struct DataDirectory {
    pub source: Arc<dyn Source>,
    pub dialect: Dialect,
    /// `None` when `pg_control` is missing or unreadable. Its CRC may be wrong, so use it only for
    /// display.
    pub control: Option<ControlFile>,
    /// `pg_control` as recovery would use it: with a valid CRC, and with the checkpoint that
    /// `backup_label` names.
    pub recovery_control: Option<ControlFile>,
    /// The counters at the moment that the files show: at the end of the replay, or else at the
    /// checkpoint of `recovery_control`.
    pub moment: Option<Checkpoint>,
    pub backup: Option<BackupLabel>,
    pub trust: Trust,
}

impl DataDirectory {
    /// Finds out which version wrote the files of `source`, and in which state they are.
    pub fn identify(source: Arc<dyn Source>, journal: &Journal) -> Result<Self, JobError> {
        let backup = backup::label(&*source);
        if backup.is_some_and(|label| label.incremental_from.is_some()) {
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
            None => Checksums::sample_catalogs(&*source),
        };
        let trust =
            Trust::of_directory(activity, postmaster == Postmaster::Running, redo, checksums);
        let moment = recovery_control.as_ref().map(|control| control.checkpoint);
        Ok(Self { source, dialect, control, recovery_control, moment, backup, trust })
    }

    /// The same directory, with the files that replaying the WAL up to `end` gives.
    pub fn replayed(
        &self,
        source: Arc<dyn Source>,
        moment: Checkpoint,
        end: (ReplayEnd, Lsn),
        is_complete: bool,
    ) -> Self {
        let trust = self.trust.replayed(Some(end), is_complete);
        Self { source, moment: Some(moment), trust, ..self.clone() }
    }

    /// The same directory, after a replay was not possible.
    pub fn without_wal(&self) -> Self {
        Self { trust: self.trust.replayed(None, false), ..self.clone() }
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
        let (moment, control) = (Some(control.checkpoint), Some(control));
        let recovery_control = control.clone();
        Self { source, dialect, recovery_control, control, moment, backup: None, trust }
    }

    /// `pg_control`, if its CRC is valid.
    pub fn sound_control(&self) -> Option<&ControlFile> {
        self.control.as_ref().filter(|control| control.crc.is_ok())
    }

    /// Whether the files are consistent only from an end-of-backup record on.
    pub fn needs_backup_end(&self) -> bool {
        !self.trust.is_being_written()
            && !self.trust.is_replayed()
            && self.backup.is_some_and(|label| !label.is_from_standby)
    }

    /// The blocks in each segment file of a relation: `RELSEG_SIZE`.
    pub fn segment_blocks(&self) -> u32 {
        self.recovery_control.as_ref().map_or(SEGMENT_BLOCKS, |control| control.relseg_size.max(1))
    }

    /// The size of a WAL segment in bytes. It is the default size if `pg_control` is lost.
    pub fn wal_segment_len(&self) -> u64 {
        let len = self.recovery_control.as_ref().map(|control| control.xlog_seg_size.into());
        len.filter(|&len| len > 0).unwrap_or(16 << 20)
    }

    /// Whether `wal_level` is `minimal`, or is unknown. A new file may then be synced instead of
    /// logged, and no lock is logged.
    pub fn is_wal_minimal(&self) -> bool {
        self.recovery_control.as_ref().is_none_or(|control| control.wal_level == 0)
    }

    /// The directory's path, for messages.
    pub fn location(&self) -> String {
        self.source.describe("")
    }
}
