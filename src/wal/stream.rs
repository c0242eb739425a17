//! The WAL as one stream of bytes, whatever files hold it.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use super::{WalLocation, files::WalFile};
use crate::{
    base::{
        finding::Journal,
        types::{Lsn, LsnRange},
    },
    datadir::{JobError, Trust},
    format::{
        control::ControlFile,
        wal::{Timeline, file_name::WalSegmentName, page::WalIdentity},
    },
};

/// The options that name the WAL.
#[derive(Clone, Default)]
pub struct WalRequest {
    /// Segments and folders of segments. If there are none, the cluster's `pg_wal` is read.
    pub paths: Vec<PathBuf>,
    pub timeline: Option<Timeline>,
    /// Whether to read the old WAL in recycled segments.
    pub with_recycled: bool,
    /// Whether the records are the result itself. It is then an error if a running server removes some of them.
    pub shows_records: bool,
    /// Whether to assume that a server is writing to the WAL, whatever the cluster's state says.
    pub is_followed: bool,
}

/// One file of WAL, and the LSNs that are read from it.
#[derive(Clone)]
pub struct WalSegment {
    pub file: WalFile,
    /// Shorter than a segment if its timeline ends within it, or if a server is still filling it.
    pub extent: LsnRange,
    /// Whether this is the old WAL in a file that has been renamed for reuse.
    pub is_recycled: bool,
}

/// The segments along one timeline's history, ready to be scanned.
#[derive(Clone)]
pub struct Wal {
    pub writer: WalIdentity,
    pub timeline: Timeline,
    pub journal: Arc<Journal>,
    /// In order, and never empty. Segments may be missing between them.
    pub(super) segments: Vec<WalSegment>,
    /// Where each ancestor of the timeline ends.
    pub(super) ancestor_ends: BTreeMap<Timeline, Lsn>,
    /// Where the segments end that were left out, because a gap parts them from `segments`.
    pub older_end: Option<Lsn>,
    /// The WAL is known to be written up to here.
    pub(super) written_to: Option<Lsn>,
    pub(super) locations: Vec<WalLocation>,
    pub(super) request: WalRequest,
    /// How far the data directory can be trusted, if the files lie in one.
    pub trust: Option<Trust>,
    /// The `pg_control` of that directory, if it is about this timeline.
    pub control: Option<ControlFile>,
}

impl Wal {
    /// `pg_control`, if all the WAL that it needs should be among these files. That is not so when
    /// the user named only some of the files.
    pub(super) fn applicable_control(&self) -> Option<&ControlFile> {
        self.control.as_ref().filter(|_| self.locations.iter().all(WalLocation::is_whole))
    }

    /// From the start of the first segment to the end of the last.
    pub fn extent(&self) -> LsnRange {
        let ends = self.segments.first().zip(self.segments.last()).expect("there is a segment");
        LsnRange { start_lsn: ends.0.extent.start_lsn, end_lsn: ends.1.extent.end_lsn }
    }

    /// Where the last segment ends, even if it is written only in part.
    pub fn end_of_files(&self) -> Lsn {
        Lsn(self.extent().end_lsn.0.next_multiple_of(self.writer.segment_len))
    }

    /// The local folders that the WAL is read from.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.locations.iter().filter_map(WalLocation::local_folder)
    }

    /// The timeline of the segment that holds `lsn`, or else of the nearest before it.
    pub fn timeline_at(&self, lsn: Lsn) -> Timeline {
        self.segment_near(lsn).file.timeline(self.timeline)
    }

    /// Whether the history has all that `timeline` wrote before `lsn`.
    pub fn follows_timeline_to(&self, timeline: Timeline, lsn: Lsn) -> bool {
        self.timeline == timeline
            || self.ancestor_ends.get(&timeline).is_some_and(|&end| lsn <= end)
    }

    /// The same WAL, whose findings go to a new journal.
    pub fn with_own_journal(&self) -> Self {
        Self { journal: Arc::default(), ..self.clone() }
    }

    /// Forgets the segments before `start`. Fails if the WAL begins after `start`.
    pub fn keep_only_from(&mut self, start: Lsn) -> Result<(), JobError> {
        if self.extent().start_lsn > start {
            return Err(JobError::NotFound { path: self.path_of(start) });
        }
        let after = self.segments.partition_point(|segment| segment.extent.start_lsn <= start);
        self.segments.drain(..after - 1);
        Ok(())
    }

    /// The path of the file that holds `lsn`, or that should hold it.
    pub fn path_of(&self, lsn: Lsn) -> String {
        match self.segment_at(lsn) {
            Some(segment) => segment.file.describe(),
            None => {
                let name =
                    WalSegmentName::holding(self.timeline_at(lsn), lsn, self.writer.segment_len);
                self.segment_near(lsn).file.describe_sibling(&name.to_string())
            }
        }
    }

    /// The last segment that starts at or before `lsn`, or else the first segment.
    pub(super) fn segment_near(&self, lsn: Lsn) -> &WalSegment {
        let after = self.segments.partition_point(|segment| segment.extent.start_lsn <= lsn);
        &self.segments[after.saturating_sub(1)]
    }

    /// The segment whose file covers `lsn`. `None` if that segment is missing.
    pub(super) fn segment_at(&self, lsn: Lsn) -> Option<&WalSegment> {
        let segment = self.segment_near(lsn);
        let offset = lsn.0.checked_sub(segment.extent.start_lsn.0)?;
        (offset < self.writer.segment_len).then_some(segment)
    }

    /// Whether some segment lies in a compressed archive, which can only be read from its start.
    pub fn is_streamed(&self) -> bool {
        self.segments.iter().any(|segment| segment.file.is_streamed())
    }

    /// Whether a server may add to the WAL while it is read.
    pub(super) fn is_being_written(&self) -> bool {
        self.request.is_followed || self.trust.is_some_and(Trust::is_being_written)
    }
}
