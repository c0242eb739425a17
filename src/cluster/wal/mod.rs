//! A cluster's WAL as one stream of records, whatever files hold it.

mod changes;
mod commits;
mod cursor;
mod files;
mod former;
mod gaps;
mod history;
mod identify;
mod names;
mod own;
mod pages;
mod replacements;
mod replay;
mod running;
mod scan;
mod segments;

use std::{path::PathBuf, sync::Arc};

pub use changes::Changes;
pub use commits::visit_endings;
pub use cursor::Overhead;
pub use gaps::{Coverage, Gap};
pub use history::History;
pub use names::{FileSet, Named, Names};
pub use own::OwnWal;
pub use replacements::{Replacement, ReplacementKind, Replacements};
pub use replay::{PageReplay, deleted_by};
pub use scan::{Scanned, Visitor};

use self::{
    files::{Listing, Place},
    segments::Segment,
};
use super::{Activity, Cluster, Input, JobError};
use crate::{
    base::{
        dialect::Dialect,
        finding::Journal,
        types::{Lsn, LsnRange},
    },
    format::{
        control::ControlFile,
        wal::{Timeline, file_name::SegmentName, page::Writer},
    },
};

/// The options that name the WAL.
#[derive(Clone, Default)]
pub struct Request {
    /// Segments and folders of them. Without any, the cluster's `pg_wal`.
    pub paths: Vec<PathBuf>,
    pub timeline: Option<Timeline>,
    /// Whether to read the old WAL in recycled segments.
    pub with_recycled: bool,
    /// Whether a server may be writing to it, whatever the cluster's state says.
    pub is_followed: bool,
}

/// What the reader needs to know of the cluster that the WAL lies in.
#[derive(Clone)]
pub(super) struct Home {
    pub dialect: Dialect,
    /// `None` unless its CRC is valid.
    pub control: Option<ControlFile>,
    pub activity: Activity,
    pub is_in_use: bool,
    pub redo: Option<Lsn>,
    /// Whether the files are consistent only from an end-of-backup record on.
    pub needs_backup_end: bool,
}

pub struct Wal {
    pub writer: Writer,
    pub timeline: Timeline,
    pub journal: Arc<Journal>,
    /// In order, and never empty. There may be holes between them.
    segments: Vec<Segment>,
    places: Vec<Place>,
    request: Request,
    /// Of the cluster that it lies in.
    activity: Activity,
    is_in_use: bool,
    control: Option<ControlFile>,
}

impl Wal {
    /// With the cluster that wrote it, where that is at hand.
    pub fn open(input: &Input, request: Request) -> Result<(Self, Option<Cluster>), JobError> {
        let (places, cluster, is_inside) = files::locate(input, &request.paths)?;
        let (wal, is_own) = Self::at(places, cluster.as_ref(), is_inside, request, input)?;
        Ok((wal, cluster.filter(|_| is_own)))
    }

    /// That of a cluster which is already open. WAL that another wrote is refused.
    pub fn of_cluster(
        cluster: &Cluster,
        input: &Input,
        mut request: Request,
    ) -> Result<Self, JobError> {
        let is_inside = request.paths.is_empty();
        // An archive may also have timelines that branched off from this cluster's.
        let control = cluster.sound_control().filter(|_| !is_inside);
        request.timeline =
            request.timeline.or(control.map(|control| control.checkpoint.this_timeline_id));
        let places = if is_inside {
            vec![Place::of_cluster(cluster)?]
        } else {
            files::places(&request.paths, input)?
        };
        match Self::at(places, Some(cluster), is_inside, request, input)? {
            (wal, true) => Ok(wal),
            (wal, false) => Err(JobError::Unsuitable {
                name: wal.path_of(wal.extent().start_lsn),
                cause: format!("was not written by {}", cluster.location()),
                advice: "Name that cluster's own archive.".into(),
            }),
        }
    }

    /// With whether `cluster` wrote it.
    fn at(
        places: Vec<Place>,
        cluster: Option<&Cluster>,
        is_inside: bool,
        request: Request,
        input: &Input,
    ) -> Result<(Self, bool), JobError> {
        if let Some(home) =
            cluster.filter(|_| is_inside).and_then(|cluster| cluster.context.wal.home())
        {
            return Ok((Self::inside(places, home, request, &input.journal)?, true));
        }
        let listing = Listing::of(&places, &input.journal)?;
        let mut writer = identify::writer(&listing, None)?;
        let cluster = cluster.filter(|cluster| identify::vouches(cluster, &writer, input));
        writer.dialect = cluster.map_or(writer.dialect, |cluster| cluster.dialect);
        let mut wal = Self::unarranged(writer, places, request, &input.journal);
        wal.arrange(listing)?;
        if cluster.is_none() {
            wal.writer.dialect = identify::stock_or_fork(&wal);
        }
        Ok((wal, cluster.is_some()))
    }

    fn inside(
        places: Vec<Place>,
        home: &Home,
        request: Request,
        journal: &Arc<Journal>,
    ) -> Result<Self, JobError> {
        let listing = Listing::of(&places, journal)?;
        let writer = Writer { dialect: home.dialect, ..identify::writer(&listing, Some(home))? };
        // Another timeline need not agree with pg_control.
        let is_relevant = |control: &ControlFile| {
            request.timeline.is_none_or(|timeline| timeline >= control.checkpoint.this_timeline_id)
        };
        let mut wal = Self {
            control: home.control.clone().filter(is_relevant),
            is_in_use: home.is_in_use,
            activity: home.activity,
            ..Self::unarranged(writer, places, request, journal)
        };
        wal.arrange(listing).map(|()| wal)
    }

    fn unarranged(
        writer: Writer,
        places: Vec<Place>,
        request: Request,
        journal: &Arc<Journal>,
    ) -> Self {
        Self {
            writer,
            timeline: 0,
            journal: journal.clone(),
            segments: Vec::new(),
            is_in_use: false,
            activity: Activity::Unknown,
            control: None,
            places,
            request,
        }
    }

    /// `pg_control`, where all the WAL that it relies on should be among these files.
    fn promise(&self) -> Option<&ControlFile> {
        self.control.as_ref().filter(|_| self.places.iter().all(Place::is_whole))
    }

    /// Looks again for segments, and for how far they are written.
    pub fn refresh(&mut self) -> Result<(), JobError> {
        self.arrange(Listing::of(&self.places, &self.journal)?)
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
        self.places.iter().filter_map(Place::local_folder)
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

    fn segment_near(&self, lsn: Lsn) -> &Segment {
        let after = self.segments.partition_point(|segment| segment.extent.start_lsn <= lsn);
        &self.segments[after.saturating_sub(1)]
    }

    fn segment_at(&self, lsn: Lsn) -> Option<&Segment> {
        let segment = self.segment_near(lsn);
        let offset = lsn.0.checked_sub(segment.extent.start_lsn.0)?;
        (offset < self.writer.segment_len).then_some(segment)
    }

    fn is_streamed(&self) -> bool {
        self.segments.iter().any(|segment| segment.file.is_streamed())
    }

    fn is_being_written(&self) -> bool {
        self.request.is_followed || self.is_in_use
    }
}
