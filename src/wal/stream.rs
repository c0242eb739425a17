//! The WAL as one stream of bytes, whatever files hold it.

use std::{path::PathBuf, sync::Arc};

use super::{WalLocation, files::WalFile};
use crate::{
    base::{
        finding::Journal,
        types::{Lsn, LsnRange},
    },
    datadir::Trust,
    format::{
        control::ControlFile,
        wal::{Timeline, file_name::SegmentName, page::Writer},
    },
};

/// The options that name the WAL.
#[derive(Clone, Default)]
pub struct WalRequest {
    /// Segments and folders of them. Without any, the cluster's `pg_wal`.
    pub paths: Vec<PathBuf>,
    pub timeline: Option<Timeline>,
    /// Whether to read the old WAL in recycled segments.
    pub with_recycled: bool,
    /// Whether a server may be writing to it, whatever the cluster's state says.
    pub is_followed: bool,
}

pub struct Segment {
    pub file: WalFile,
    /// Shorter than a segment where its timeline was left, or where the server has got to.
    pub extent: LsnRange,
    /// Whether this is the old WAL in a file that has been renamed for reuse.
    pub is_recycled: bool,
}

pub struct Wal {
    pub writer: Writer,
    pub timeline: Timeline,
    pub journal: Arc<Journal>,
    /// In order, and never empty. There may be holes between them.
    pub(super) segments: Vec<Segment>,
    pub(super) places: Vec<WalLocation>,
    pub(super) request: WalRequest,
    /// That of the data directory that the files lie in, if they lie in one.
    pub trust: Option<Trust>,
    /// The `pg_control` of that directory, if it is about this timeline.
    pub control: Option<ControlFile>,
}

impl Wal {
    /// `pg_control`, where all the WAL that it relies on should be among these files.
    pub(super) fn promise(&self) -> Option<&ControlFile> {
        self.control.as_ref().filter(|_| self.places.iter().all(WalLocation::is_whole))
    }

    /// From the start of the first segment to the end of the last.
    pub fn extent(&self) -> LsnRange {
        let ends = self.segments.first().zip(self.segments.last()).expect("there is a segment");
        LsnRange { start_lsn: ends.0.extent.start_lsn, end_lsn: ends.1.extent.end_lsn }
    }

    /// The same for a last segment that is only written in part.
    pub fn end_of_files(&self) -> Lsn {
        Lsn(self.extent().end_lsn.0.next_multiple_of(self.writer.segment_len))
    }

    /// The folders that it was read from.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.places.iter().filter_map(WalLocation::local_folder)
    }

    /// The timeline of the segment that holds `lsn`, or else of the nearest before it.
    pub fn timeline_at(&self, lsn: Lsn) -> Timeline {
        self.segment_near(lsn).file.timeline(self.timeline)
    }

    /// The file that holds `lsn`, or that should.
    pub fn path_of(&self, lsn: Lsn) -> String {
        match self.segment_at(lsn) {
            Some(segment) => segment.file.describe(),
            None => {
                let name =
                    SegmentName::holding(self.timeline_at(lsn), lsn, self.writer.segment_len);
                self.segment_near(lsn).file.describe_sibling(&name.to_string())
            }
        }
    }

    pub(super) fn segment_near(&self, lsn: Lsn) -> &Segment {
        let after = self.segments.partition_point(|segment| segment.extent.start_lsn <= lsn);
        &self.segments[after.saturating_sub(1)]
    }

    pub(super) fn segment_at(&self, lsn: Lsn) -> Option<&Segment> {
        let segment = self.segment_near(lsn);
        let offset = lsn.0.checked_sub(segment.extent.start_lsn.0)?;
        (offset < self.writer.segment_len).then_some(segment)
    }

    pub fn is_streamed(&self) -> bool {
        self.segments.iter().any(|segment| segment.file.is_streamed())
    }

    pub(super) fn is_being_written(&self) -> bool {
        self.request.is_followed || self.trust.is_some_and(Trust::is_being_written)
    }
}
