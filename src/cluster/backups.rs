//! Choosing the backup of a repository from which a moment is reached, and which moments can be reached.

use std::sync::Arc;

use serde::Serialize;

use super::Input;
use crate::{
    base::types::{Lsn, LsnRange, TimestampTz, TypedTime},
    datadir::{
        JobError,
        repository::{BackupEntry, Repository},
    },
    format::wal::Timeline,
    recovery::Target,
    wal::{Wal, WalLocation, WalReach, WalRequest, files::locations},
};

/// The repository that a cluster was read from.
pub struct ChosenBackup {
    pub repository: Repository,
    pub backup: BackupEntry,
    /// Whether the moment that is wanted lies before the oldest backup.
    pub needs_older_wal: bool,
}

/// A time in which any moment can be read, because a backup comes before it and no WAL is missing.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ReachableSpan {
    #[serde(flatten)]
    pub reach: WalReach,
    pub timeline: Timeline,
    /// The label of the backup with which it starts.
    pub backup: String,
}

impl Input<'_> {
    /// All the WAL of the cluster of `backup`, along `timeline` or else the newest. `None` if there is none.
    fn archived_wal(
        &self,
        repository: &Repository,
        backup: &BackupEntry,
        timeline: Option<Timeline>,
    ) -> Option<Wal> {
        let named = self
            .replay
            .iter()
            .flat_map(|replay| locations(&replay.wal, self.source_options()))
            .flatten();
        let archive = repository.archive(backup, true).ok().flatten().map(WalLocation::of_source);
        let (all, request) = (
            named.chain(archive).collect::<Vec<_>>(),
            WalRequest { timeline, ..WalRequest::default() },
        );
        (!all.is_empty())
            .then(|| Wal::outside(all, |_| None, request, &Arc::default()).ok())?
            .map(|(wal, _)| wal)
    }

    /// The backup that is named, or else the newest that ends before the moment that is wanted.
    pub(super) fn choose_backup(&self, repository: Repository) -> Result<ChosenBackup, JobError> {
        if let Some(label) = &repository.named {
            let backup = repository.backup(label)?.clone();
            let is_later = match self.target() {
                Some(Target::Lsn(lsn)) => backup.end_lsn > Some(*lsn),
                Some(Target::Time(TypedTime::Dated(time))) => {
                    backup.time.map(TimestampTz::from) > Some(*time)
                }
                _ => false,
            };
            if is_later {
                self.journal.note(format!("Backup {} ends after that moment. Without --backup, an earlier backup is read.", backup.label));
            }
            return Ok(ChosenBackup { repository, backup, needs_older_wal: false });
        }
        let mut usable: Vec<_> =
            repository.backups.iter().filter(|own| own.is_finished()).collect();
        let newest = *usable.last().ok_or_else(|| {
            repository
                .refusal(repository.root.display().to_string(), "has no backup that can be read")
        })?;
        if let Some(later) = repository.backups.last().filter(|last| !last.is_finished()) {
            self.journal.note(format!(
                "Backup {} is still being written or has failed, so it is not used.",
                later.label
            ));
        }
        let (target, timeline) = (
            self.first_moment.as_ref().or(self.target()),
            self.replay.as_ref().and_then(|replay| replay.timeline),
        );
        let archive = repository.archive(newest, true).ok().flatten();
        let mut names = archive.and_then(|archive| archive.list("").ok()).into_iter().flatten();
        let has_branches = names.any(|name| name.contains(".history"));
        let wal = (target.is_some() || timeline.is_some() || has_branches)
            .then(|| self.archived_wal(&repository, newest, timeline))
            .flatten();
        let is_ancestor = |own: &&BackupEntry| {
            let end = own.timeline.zip(own.end_lsn);
            wal.as_ref()
                .zip(end)
                .is_none_or(|(wal, (timeline, end))| wal.follows_timeline_to(timeline, end))
        };
        if usable.iter().any(is_ancestor) {
            usable.retain(is_ancestor);
        }
        if let Some(wal) = wal.as_ref().filter(|_| timeline.is_none() && !is_ancestor(&newest)) {
            self.journal.note(format!(
                "The server left the timeline of the newest backup, {}, before that backup was made. It is now on timeline {}, which a restore of that backup cannot reach. Make a new backup. To read the abandoned timeline, add --timeline {}.",
                newest.label, wal.timeline, newest.timeline.unwrap_or(1)
            ));
        }
        let before_lsn = |lsn| usable.iter().rfind(|own| own.end_lsn.is_some_and(|end| end <= lsn));
        let before_time = |time| {
            usable.iter().rfind(|own| {
                own.time.is_some_and(|end| TimestampTz::from(end).end_of_second() <= time)
            })
        };
        let chosen = match target {
            None => usable.last(),
            Some(Target::Lsn(lsn)) => before_lsn(*lsn),
            Some(Target::Time(TypedTime::Dated(time))) => before_time(*time),
            Some(Target::Time(time)) => wal
                .as_ref()
                .and_then(Wal::reach)
                .map(|reach| reach.date(*time, "--at"))
                .transpose()?
                .map_or(usable.last(), before_time),
            Some(target) => {
                let found =
                    wal.as_ref().and_then(|wal| self.search_backwards(wal, &usable, target));
                if let Some(wal) = wal.as_ref().filter(|wal| found.is_none() && wal.timeline > 1) {
                    self.journal.note(format!(
                        "The target was looked for on timeline {}. If it is on a timeline that a restore has left, name that with --timeline.",
                        wal.timeline
                    ));
                }
                found.map_or(usable.last(), before_lsn)
            }
        };
        let (backup, needs_older_wal) = ((*chosen.unwrap_or(&usable[0])).clone(), chosen.is_none());
        Ok(ChosenBackup { repository, backup, needs_older_wal })
    }

    /// Looks for the target in the WAL after each backup, the newest first.
    fn search_backwards(
        &self,
        wal: &Wal,
        backups: &[&BackupEntry],
        target: &Target,
    ) -> Option<Lsn> {
        let (whole, mut end_lsn) = (wal.extent(), wal.extent().end_lsn);
        let starts = backups.iter().rev().filter_map(|own| own.start_lsn).chain([whole.start_lsn]);
        starts.map(|start| start.clamp(whole.start_lsn, whole.end_lsn)).find_map(|start_lsn| {
            let range = LsnRange {
                start_lsn,
                end_lsn: std::mem::replace(&mut end_lsn, start_lsn).max(start_lsn),
            };
            target.find_in(wal, range, self.progress)
        })
    }

    /// For each finished backup, the WAL that follows it without a missing segment. `None` for a backup that lacks
    /// some of the WAL that it needs itself. Empty if there is no archive.
    pub fn wal_after_backups<'r>(
        &self,
        repository: &'r Repository,
    ) -> Vec<(&'r BackupEntry, Option<Wal>)> {
        let mut opened = Vec::<Wal>::new();
        let mut after = |backup: &'r BackupEntry| {
            let ((start, end), timeline) =
                (backup.start_lsn.zip(backup.end_lsn)?, backup.timeline?);
            let run_of = |wal: &Wal| {
                let mut run = wal.clone();
                run.keep_only_run_at(start);
                let extent = run.extent();
                (run.follows_timeline_to(timeline, end)
                    && extent.start_lsn <= start
                    && end <= extent.end_lsn)
                    .then_some(run)
            };
            let mut has_wal = false;
            let found = opened.iter().find_map(run_of).or_else(|| {
                [None, Some(timeline)].into_iter().find_map(|timeline| {
                    let wal = opened.push_mut(self.archived_wal(repository, backup, timeline)?);
                    has_wal = true;
                    run_of(wal)
                })
            });
            (found.is_some() || has_wal).then_some((backup, found))
        };
        repository.backups.iter().filter(|own| own.is_finished()).filter_map(&mut after).collect()
    }

    /// The times that the backups and the WAL reach, the oldest first.
    pub fn reachable_spans(&self, repository: &Repository) -> Vec<ReachableSpan> {
        let mut runs: Vec<_> = self
            .wal_after_backups(repository)
            .into_iter()
            .filter_map(|(backup, wal)| Some((backup, wal?)))
            .collect();
        runs.dedup_by_key(|(_, wal)| (wal.timeline, wal.extent().end_lsn));
        let span_of = |(backup, wal): (&BackupEntry, Wal)| {
            let whole = wal.reach()?;
            let lsns = LsnRange { start_lsn: backup.end_lsn?, ..whole.lsns };
            let reach = WalReach {
                lsns,
                start_time: backup.time,
                end_time: whole.end_time.max(backup.time),
            };
            Some(ReachableSpan { reach, timeline: wal.timeline, backup: backup.label.clone() })
        };
        runs.into_iter().filter_map(span_of).collect()
    }
}
