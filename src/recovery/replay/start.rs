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
        let more = locations(&options.wal, sources)?;
        let known = disk.recovery_control.as_ref().map(|control| control.checkpoint);
        let begin = |start| {
            let mut transactions = ReplayedTransactions::new(start, &*disk.source);
            if disk.trust.is_being_written() {
                transactions.save_unfinished_pages(&*disk.source);
            }
            transactions
        };
        let transactions = known.map(begin);
        let mut wal = match open_wal(disk, more, options.timeline) {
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
        let replay = (wal.allow_random_access())
            .and_then(|()| Self::run(disk, wal, transactions, memory, sources.progress));
        sources.progress.check_cancelled()?;
        match replay {
            Ok(replay) if replay.summary.records == 0 => Ok(ReplayOutcome::NoWal(missing)),
            Ok(replay) => Ok(ReplayOutcome::Replayed(Arc::new(replay))),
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

/// Opens `pg_wal` together with `more`. Its findings go to a journal of its own.
fn open_wal(
    disk: &DataDirectory,
    more: Vec<WalLocation>,
    timeline: Option<Timeline>,
) -> Result<Wal, JobError> {
    let open = |locations, timeline| {
        let request = WalRequest { timeline, ..WalRequest::default() };
        Wal::inside(locations, disk, request, &Arc::default())
    };
    let own = vec![WalLocation::of_data_directory(&disk.source)];
    if more.is_empty() {
        return open(own, timeline);
    }
    // An archive may have timelines that branched off from this cluster's. A primary's files can be
    // ahead of the branch, so only a backup or a standby follows it, as recovery does.
    let own_timeline = (open(own.clone(), None).ok().map(|wal| wal.timeline))
        .or(disk.recovery_control.as_ref().map(|control| control.checkpoint.this_timeline_id));
    let all = [more, own].concat();
    if timeline.is_none() && matches!(disk.trust.activity(), Activity::Backup | Activity::Standby) {
        let newest = open(all.clone(), None)?;
        let passes_files = disk.recovery_control.as_ref().is_none_or(|control| {
            let lsn = control.check_point.max(control.min_recovery_point);
            Some(newest.timeline_before(lsn)) <= own_timeline
        });
        if passes_files {
            return Ok(newest);
        }
    }
    open(all, timeline.or(own_timeline))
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
