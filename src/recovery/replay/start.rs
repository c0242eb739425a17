//! Deciding whether to replay, from which checkpoint, and along which timeline.

use std::{convert::Infallible, ops::ControlFlow, path::PathBuf, sync::Arc};

use super::{source::ReplayedSource, state::Replay, transactions::ReplayedTransactions};
use crate::{
    base::types::Lsn,
    datadir::{Activity, DataDirectory, JobError},
    format::{
        control::Checkpoint,
        wal::{
            Timeline,
            kind::{RecordKind, XlogOp},
            record::WalRecord,
        },
    },
    source::SourceOptions,
    wal::{Wal, WalCoverage, WalLocation, WalRequest, files::locations},
};

/// The index gets this share of `--memory`. Growing and sorting it takes as much again.
const INDEX_SHARE: u64 = 4;

/// The options of a replay.
#[derive(Clone)]
pub struct ReplayOptions {
    /// More WAL than the cluster's own, from `--wal`.
    pub wal: Vec<PathBuf>,
    /// From `--timeline`.
    pub timeline: Option<Timeline>,
    /// From `--memory`, in bytes.
    pub memory: u64,
}

/// What came of an attempt to replay.
pub enum ReplayOutcome {
    /// The files are current, or are of a kind that is read as it is.
    NotNeeded,
    /// The WAL at the redo point is missing, or cannot be read. The words say why.
    NoWal(String),
    Replayed(Arc<Replay>),
}

impl Replay {
    /// Replays the WAL of a cluster that was not shut down. Fails if a path in `options` cannot be
    /// used, or if there is no room in `$TMPDIR`.
    pub fn start(
        disk: &Arc<DataDirectory>,
        options: &ReplayOptions,
        sources: SourceOptions,
    ) -> Result<ReplayOutcome, JobError> {
        if disk.trust.is_shut_down() || disk.dialect.is_zheap() {
            return Ok(ReplayOutcome::NotNeeded);
        }
        let own = WalLocation::of_data_directory(&disk.source);
        let all = [locations(&options.wal, sources)?, vec![own.clone()]].concat();
        if options.wal.is_empty() && options.timeline.is_none() {
            return Self::along(disk, || open_wal(disk, all, None), options, sources);
        }
        let control = disk.recovery_control.as_ref();
        let own_timeline = (open_wal(disk, vec![own], None).ok().map(|wal| wal.timeline))
            .or(control.map(|control| control.checkpoint.this_timeline_id));
        let along = |timeline| {
            let open =
                || require_own_history(open_wal(disk, all.clone(), timeline)?, disk, own_timeline);
            Self::along(disk, open, options, sources)
        };
        // As recovery does, try the newest timeline. It may have branched off too early for the files.
        if options.timeline.is_none()
            && can_change_timeline(disk)
            && open_wal(disk, all.clone(), None).is_ok_and(|wal| Some(wal.timeline) != own_timeline)
            && let ReplayOutcome::Replayed(replay) = along(None)?
            && (replay.summary.complete || !replay.gaps.is_empty())
        {
            return Ok(ReplayOutcome::Replayed(replay));
        }
        along(options.timeline.or(own_timeline))
    }

    /// Replays the WAL that `open` gives.
    fn along(
        disk: &Arc<DataDirectory>,
        open: impl FnOnce() -> Result<Wal, JobError>,
        options: &ReplayOptions,
        sources: SourceOptions,
    ) -> Result<ReplayOutcome, JobError> {
        let known = disk.recovery_control.as_ref().map(|control| control.checkpoint);
        let begin = |start| {
            let mut transactions = ReplayedTransactions::new(start, &*disk.source);
            if disk.trust.is_being_written() {
                transactions.save_unfinished_pages(&*disk.source);
            }
            transactions
        };
        let transactions = known.map(begin);
        let mut wal = match open() {
            Ok(wal) => wal,
            Err(error @ JobError::Unsuitable { .. }) if options.timeline.is_some() => {
                return Err(error);
            }
            Err(_) if known.is_none() && disk.backup.is_none() => {
                return Ok(ReplayOutcome::NotNeeded);
            }
            Err(error) => return Ok(ReplayOutcome::NoWal(error.cause())),
        };
        let Some(transactions) =
            transactions.or_else(|| find_start(disk, &wal, sources).map(begin))
        else {
            return Ok(ReplayOutcome::NotNeeded);
        };
        let redo = transactions.moment.redo;
        let missing = format!("{} is missing or damaged", wal.path_of(redo));
        if wal.keep_only_from(redo).is_err() {
            return Ok(ReplayOutcome::NoWal(missing));
        }
        let memory = options.memory / INDEX_SHARE;
        let replay = (wal.allow_random_access(disk.trust.is_being_written()))
            .and_then(|()| Self::run(disk, wal, transactions, memory, sources.progress));
        sources.progress.check_cancelled()?;
        match replay {
            Ok(replay) if replay.summary.records == 0 => Ok(ReplayOutcome::NoWal(missing)),
            Ok(replay) => {
                // A running server's WAL always ends in the middle of something.
                let notes = replay.wal.journal.take_notes().into_iter();
                notes
                    .filter(|_| !disk.trust.is_being_written())
                    .for_each(|note| sources.journal.note(note));
                Ok(ReplayOutcome::Replayed(Arc::new(replay)))
            }
            Err(error) => Ok(ReplayOutcome::NoWal(format!(
                "replay needs a temporary file in {}, which cannot be written: {error}",
                std::env::temp_dir().display()
            ))),
        }
    }

    /// The data directory as recovery would leave it.
    pub fn directory(self: &Arc<Self>) -> DataDirectory {
        let source = Arc::new(ReplayedSource::new(self));
        self.disk.replayed(
            source,
            self.transactions.moment,
            self.summary.end_lsn,
            self.summary.complete,
        )
    }
}

/// Opens the WAL with a journal of its own.
fn open_wal(
    disk: &DataDirectory,
    locations: Vec<WalLocation>,
    timeline: Option<Timeline>,
) -> Result<Wal, JobError> {
    Wal::inside(locations, disk, WalRequest { timeline, ..WalRequest::default() }, &Arc::default())
}

/// Whether it is known how far the files have come. A primary's files may be ahead of any branch.
fn can_change_timeline(disk: &DataDirectory) -> bool {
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

/// Finds the checkpoint to start from in the WAL, for a cluster whose `pg_control` is lost. `None` if
/// there is none, or if the WAL ends with a shutdown.
fn find_start(disk: &DataDirectory, wal: &Wal, sources: SourceOptions) -> Option<Checkpoint> {
    let is_checkpoint = |record: &WalRecord| {
        matches!(
            record.record_type.kind,
            RecordKind::Xlog(XlogOp::CheckpointOnline | XlogOp::CheckpointShutdown)
        )
    };
    // A standby may not have reached the checkpoints that it has received.
    let takes_first = disk.source.exists("standby.signal");
    let (mut found, mut coverage) = (None::<(Checkpoint, Lsn, Lsn)>, WalCoverage::default());
    sources.progress.begin("Looking for a checkpoint", wal.len_within(wal.extent()));
    let ControlFlow::Continue(()) = wal.each_in_order::<Infallible>(
        wal.extent(),
        &mut coverage,
        sources.progress,
        is_checkpoint,
        |record| {
            let usable =
                Checkpoint::read(&mut record.main_data(), record.dialect).ok().filter(|one| {
                    one.redo >= wal.extent().start_lsn
                        && disk.trust.redo().is_none_or(|start| start == one.redo)
                        && !(takes_first && found.is_some())
                });
            found = usable.map(|checkpoint| (checkpoint, record.start, record.end)).or(found);
            ControlFlow::Continue(())
        },
    );
    wal.journal.take_findings();
    let (checkpoint, start, end) = found?;
    if checkpoint.redo == start && coverage.extent?.end_lsn == end {
        return None;
    }
    sources.journal.note(format!(
        "pg_control cannot be used, so the WAL is replayed from the checkpoint at {start}, which was found in the WAL."
    ));
    Some(checkpoint)
}
