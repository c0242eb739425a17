//! Choosing the timeline along which a cluster's WAL is read.

use std::sync::Arc;

use super::options::ReplayOptions;
use crate::{
    base::types::Lsn,
    datadir::{Activity, DataDirectory, JobError},
    format::wal::Timeline,
    source::SourceOptions,
    wal::{Wal, WalLocation, WalRequest, files::locations},
};

/// The WAL of a cluster, and the timelines along which it may be read.
pub struct TimelineChoice<'a> {
    disk: &'a DataDirectory,
    locations: Vec<WalLocation>,
    /// The timeline that wrote the files. `None` if no other WAL or timeline was named.
    own: Option<Timeline>,
    /// Whether to try the newest timeline first, as recovery does. It may have branched off too early
    /// for the files.
    pub may_try_newest: bool,
    /// The timeline to follow if not the newest. `None` for the newest of the cluster's own.
    pub otherwise: Option<Timeline>,
}

impl<'a> TimelineChoice<'a> {
    /// Fails if a path in `options` cannot be used.
    pub fn new(
        disk: &'a DataDirectory,
        options: &ReplayOptions,
        sources: SourceOptions,
    ) -> Result<Self, JobError> {
        let inside = WalLocation::of_data_directory(&disk.source);
        let locations = [locations(&options.wal, sources)?, vec![inside.clone()]].concat();
        // The `pg_wal` of a backup may be a whole archive, with timelines that the backup knows nothing of.
        let is_backup = disk.trust.activity() == Activity::Backup;
        if options.wal.is_empty() && options.timeline.is_none() && !is_backup {
            return Ok(Self { disk, locations, own: None, may_try_newest: false, otherwise: None });
        }
        let control = disk.recovery_control.as_ref();
        let own = ((!is_backup)
            .then(|| open_wal(disk, vec![inside], None, false).ok())
            .flatten()
            .map(|wal| wal.timeline))
        .or(control.map(|control| control.checkpoint.this_timeline_id));
        let may_try_newest = options.timeline.is_none()
            && can_change_timeline(disk)
            && open_wal(disk, locations.clone(), None, false)
                .is_ok_and(|wal| Some(wal.timeline) != own);
        Ok(Self { disk, locations, own, may_try_newest, otherwise: options.timeline.or(own) })
    }

    /// Opens `timeline`, or else the newest.
    pub fn open(&self, timeline: Option<Timeline>, with_recycled: bool) -> Result<Wal, JobError> {
        let wal = open_wal(self.disk, self.locations.clone(), timeline, with_recycled)?;
        require_own_history(wal, self.disk, self.own)
    }

    /// Like [`Self::open`], with as many consecutive segments as there are around the redo point.
    pub fn open_around_files(&self, timeline: Option<Timeline>) -> Result<Wal, JobError> {
        let mut wal = self.open(timeline, true)?;
        wal.keep_only_run_at(self.disk.trust.redo().unwrap_or(Lsn(u64::MAX)));
        Ok(wal)
    }
}

/// Opens the WAL with a journal of its own.
fn open_wal(
    disk: &DataDirectory,
    locations: Vec<WalLocation>,
    timeline: Option<Timeline>,
    with_recycled: bool,
) -> Result<Wal, JobError> {
    let request = WalRequest { timeline, with_recycled, ..WalRequest::default() };
    Wal::inside(locations, disk, request, &Arc::default())
}

/// Whether it is known how far the files have come. A primary's files may be ahead of any branch.
pub fn can_change_timeline(disk: &DataDirectory) -> bool {
    matches!(disk.trust.activity(), Activity::Backup | Activity::Standby)
}

/// Fails unless the history of `wal` has all the changes that the files may have. `own` is the
/// timeline that wrote the files.
fn require_own_history(
    wal: Wal,
    disk: &DataDirectory,
    own: Option<Timeline>,
) -> Result<Wal, JobError> {
    let control = disk.recovery_control.as_ref().filter(|_| can_change_timeline(disk));
    let reached = control
        .map_or(Lsn(u64::MAX), |control| control.check_point.max(control.min_recovery_point));
    match own.filter(|&own| !wal.follows_timeline_to(own, reached)) {
        None => Ok(wal),
        Some(own) => Err(JobError::Unsuitable {
            name: format!("timeline {}", wal.timeline),
            cause: format!("may lack changes that the files have from timeline {own}"),
            advice: "Use an older base backup, or add --no-replay.".into(),
        }),
    }
}
