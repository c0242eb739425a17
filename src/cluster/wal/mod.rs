//! A cluster's WAL as one stream of records, whatever files hold it.

mod changes;
mod commits;
mod cursor;
mod files;
mod former;
mod gaps;
mod identify;
mod names;
mod pages;
mod replay;
mod running;
mod scan;
mod segments;
mod since_checkpoint;

use std::{path::PathBuf, sync::Arc};

pub use changes::Changes;
pub use commits::visit_endings;
pub use cursor::Overhead;
pub use gaps::{Coverage, Gap};
pub use names::{Named, Names};
pub use replay::{PageReplay, deleted_by};
pub use scan::{Scanned, Visitor};
pub(super) use since_checkpoint::outcomes;

use self::{
    files::{Listing, Place},
    segments::Segment,
};
use super::{Activity, Cluster, Error, Input};
use crate::{
    finding::Journal,
    format::{
        control::ControlFile,
        wal::{Timeline, file_name::SegmentName, page::Writer},
    },
    types::{Lsn, LsnRange},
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
    pub fn open(input: &Input, request: Request) -> Result<(Self, Option<Cluster>), Error> {
        let (places, cluster, is_inside) = files::locate(input, &request.paths)?;
        let (wal, is_own) = Self::at(places, cluster.as_ref(), is_inside, request, input)?;
        Ok((wal, cluster.filter(|_| is_own)))
    }

    /// That of a cluster which is already open. WAL that another wrote is refused.
    pub fn of_cluster(
        cluster: &Cluster,
        input: &Input,
        mut request: Request,
    ) -> Result<Self, Error> {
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
            (wal, false) => Err(Error::Unsuitable {
                name: wal.path_of(wal.extent().start_lsn),
                cause: format!("was not written by {}", cluster.location()),
                advice: "Name that cluster's own archive.".into(),
            }),
        }
    }

    /// For a side question. What is wrong with it goes to a journal of its own, since that is for the
    /// `wal` commands to report.
    pub fn quietly_of(cluster: &Cluster, input: &Input) -> Option<Self> {
        let quiet = Input { journal: Arc::default(), ..input.clone() };
        Self::of_cluster(cluster, &quiet, Request::default()).ok()
    }

    /// With whether `cluster` wrote it.
    fn at(
        places: Vec<Place>,
        cluster: Option<&Cluster>,
        is_inside: bool,
        request: Request,
        input: &Input,
    ) -> Result<(Self, bool), Error> {
        let listing = Listing::of(&places, &input.journal)?;
        let home = cluster.filter(|_| is_inside);
        let mut writer = identify::writer(&listing, home)?;
        let cluster =
            cluster.filter(|cluster| is_inside || identify::vouches(cluster, &writer, input));
        writer.dialect = cluster.map_or(writer.dialect, |cluster| cluster.dialect);
        // Another timeline need not agree with pg_control.
        let is_relevant = |control: &ControlFile| {
            control.crc.is_ok()
                && request
                    .timeline
                    .is_none_or(|timeline| timeline >= control.checkpoint.this_timeline_id)
        };
        let mut wal = Self {
            writer,
            timeline: 0,
            journal: input.journal.clone(),
            segments: Vec::new(),
            is_in_use: home.is_some_and(|home| home.context.is_in_use),
            activity: home.map_or(Activity::Unknown, |home| home.context.activity),
            control: home
                .and_then(|home| Some(home.control.clone()?.replayed_from(home.context.redo)))
                .filter(is_relevant),
            places,
            request,
        };
        wal.arrange(listing)?;
        if cluster.is_none() {
            wal.writer.dialect = identify::stock_or_fork(&wal);
        }
        Ok((wal, cluster.is_some()))
    }

    /// `pg_control`, where all the WAL that it relies on should be among these files.
    fn promise(&self) -> Option<&ControlFile> {
        self.control.as_ref().filter(|_| self.places.iter().all(Place::is_whole))
    }

    /// Looks again for segments, and for how far they are written.
    pub fn refresh(&mut self) -> Result<(), Error> {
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

    fn is_being_written(&self) -> bool {
        self.request.is_followed || self.is_in_use
    }
}
