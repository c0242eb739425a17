//! How far a cluster's files can be trusted, as named questions.

use super::{Activity, Checksums, Unfinished};
use crate::{
    base::{finding::Finding, types::Lsn},
    format::page::Page,
};

/// More bytes of WAL than are ever written between two checkpoints, or during a backup. A page LSN
/// that is further ahead of the checkpoint is garbage.
pub const MAX_LSN_AHEAD: u64 = 16 << 40;

/// Whether the pages that are read are current, consistent with each other, and at rest.
///
/// Ask the question that matters to the caller, and do not compare [`Activity`] values.
#[derive(Clone, Copy)]
pub struct Trust {
    activity: Activity,
    origin: PageOrigin,
    redo: Option<Lsn>,
    checksums: Checksums,
    replay: ReplayState,
    end: ReplayEnd,
}

/// Where a replay stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReplayEnd {
    OfWal,
    /// At a target that was reached forwards, so that every page is exact.
    TargetAfterFiles,
    /// At a target that was reached backwards. An index page may have some later changes.
    TargetBeforeFiles,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ReplayState {
    NotTried,
    /// Some or all of the WAL that recovery needs is missing.
    Incomplete,
    Complete,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PageOrigin {
    /// A file without its data directory.
    LoneFile,
    /// A data directory that no server is using.
    IdleDirectory,
    /// A data directory in which a server, which may be a standby, is running.
    DirectoryInUse,
    /// The server's shared buffers, through pageinspect.
    ServerBuffers,
}

impl Trust {
    /// For a file that came without its data directory.
    pub fn of_lone_file(checksums: Checksums) -> Self {
        Self {
            origin: PageOrigin::LoneFile,
            ..Self::of_directory(Activity::Unknown, false, None, checksums)
        }
    }

    /// For the files of a data directory. `redo` is where WAL replay would start.
    pub(super) fn of_directory(
        activity: Activity,
        has_running_server: bool,
        redo: Option<Lsn>,
        checksums: Checksums,
    ) -> Self {
        let origin =
            if has_running_server { PageOrigin::DirectoryInUse } else { PageOrigin::IdleDirectory };
        Self {
            activity,
            origin,
            redo,
            checksums,
            replay: ReplayState::NotTried,
            end: ReplayEnd::OfWal,
        }
    }

    /// For the files that a replay up to `end` gives. That LSN takes the place of the redo point.
    pub(super) fn replayed(self, end: Option<(ReplayEnd, Lsn)>, is_complete: bool) -> Self {
        let (end, lsn) = end.unzip();
        let replay = if is_complete { ReplayState::Complete } else { ReplayState::Incomplete };
        Self { redo: lsn.or(self.redo), replay, end: end.unwrap_or(self.end), ..self }
    }

    /// For pages from a server's shared buffers. `now` is its WAL position before any was read.
    pub(super) fn of_server_buffers(activity: Activity, now: Lsn, checksums: Checksums) -> Self {
        Self {
            origin: PageOrigin::ServerBuffers,
            ..Self::of_directory(activity, true, Some(now), checksums)
        }
    }

    /// The cluster's state, for reports.
    pub fn activity(self) -> Activity {
        self.activity
    }

    /// Where WAL replay would start, or where it ended. A page with an older LSN has not changed since then.
    pub fn redo(self) -> Option<Lsn> {
        self.redo
    }

    /// Whether the pages have checksums that can be verified.
    pub fn checksums(self) -> Checksums {
        self.checksums
    }

    /// Whether a clean shutdown wrote every page and every commit to the files.
    pub fn is_shut_down(self) -> bool {
        self.activity == Activity::ShutDown && self.replay == ReplayState::NotTried
    }

    /// Whether the files show a moment that `--at` named, and not the end of the WAL.
    pub fn is_in_past(self) -> bool {
        self.end != ReplayEnd::OfWal
    }

    /// Whether that moment was reached backwards. The pages that changed after it may then disagree.
    pub fn is_rewound(self) -> bool {
        self.end == ReplayEnd::TargetBeforeFiles
    }

    /// How transactions without an outcome are read, unless the user says otherwise.
    pub fn unfinished(self) -> Option<Unfinished> {
        if self.is_in_past() { Some(Unfinished::Running) } else { self.activity.unfinished() }
    }

    /// Whether the cluster replays another server's WAL.
    pub fn is_standby(self) -> bool {
        self.activity == Activity::Standby
    }

    /// Whether WAL replay or a running server may still change what the files say. Two pages may
    /// then disagree although nothing is damaged.
    pub fn may_yet_change(self) -> bool {
        self.is_in_past() || !self.is_shut_down() && self.activity != Activity::Unknown
    }

    /// Whether a running server may write a page, or remove a file, while it is being read.
    pub fn is_being_written(self) -> bool {
        matches!(self.origin, PageOrigin::DirectoryInUse | PageOrigin::ServerBuffers)
    }

    /// Whether the WAL may have changes that the pages lack.
    pub fn is_behind_wal(self) -> bool {
        self.may_yet_change() && !self.has_current_pages() && !self.is_replayed()
    }

    /// Whether the WAL was replayed to its end.
    pub fn is_replayed(self) -> bool {
        self.replay == ReplayState::Complete
    }

    /// Whether an old page shows that no truncation has cut its file below that page. Replay gives a page from the WAL
    /// even after a running server has cut that page off.
    pub fn old_pages_rule_out_truncation(self) -> bool {
        !(self.is_replayed() && self.is_being_written())
    }

    /// Whether the WAL should have been replayed, but some or all of it is missing.
    pub fn lacks_wal(self) -> bool {
        self.replay == ReplayState::Incomplete
    }

    /// Whether all files show the same moment, so that only damage can make them disagree. A copy
    /// of a running cluster may have files that are newer than its WAL.
    pub fn is_consistent(self) -> bool {
        !self.may_yet_change()
            || self.is_replayed()
                && !self.is_being_written()
                && self.activity != Activity::Copied
                && !self.is_rewound()
    }

    /// Whether each page is as the server has it in memory at the moment of reading.
    pub fn has_current_pages(self) -> bool {
        self.origin == PageOrigin::ServerBuffers
    }

    /// Whether only relations' pages can be read: no WAL, no undo and no control files.
    pub fn has_only_pages(self) -> bool {
        self.origin == PageOrigin::ServerBuffers
    }

    /// Whether the files came with their cluster. If not, a missing file was just not sent.
    pub fn has_data_directory(self) -> bool {
        self.origin != PageOrigin::LoneFile
    }

    /// Whether `page` was written after the last checkpoint began. The pages that changed together
    /// with it may then not be on disk yet.
    pub fn is_ahead_of_checkpoint(self, page: &Page) -> bool {
        let ahead = self.redo.and_then(|redo| page.header.pd_lsn.0.checked_sub(redo.0));
        self.may_yet_change() && ahead.is_some_and(|ahead| (1..=MAX_LSN_AHEAD).contains(&ahead))
    }

    /// Whether a wrong checksum on `page` may come from a write that WAL replay would repeat.
    pub fn may_be_torn(self, page: &Page) -> bool {
        self.is_ahead_of_checkpoint(page) && (!self.is_replayed() || self.is_being_written())
    }

    /// Makes `finding` a warning unless the files are consistent, since a change would explain it.
    pub fn downgrade_if_changing(self, finding: Finding) -> Finding {
        if self.is_consistent() { finding } else { finding.downgraded() }
    }
}
