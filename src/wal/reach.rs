//! How far back and how far ahead the WAL reaches, in LSNs and in times.

use std::{fmt, ops::ControlFlow};

use serde::Serialize;

use super::{Wal, WalCoverage};
use crate::{
    base::types::{Lsn, LsnRange, Time, TimestampTz, TypedTime},
    datadir::JobError,
    format::wal::{data::logged_time, file_name::WalSegmentName, record::WalRecord},
};

/// A part of the WAL in which no segment is missing.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WalReach {
    #[serde(flatten)]
    pub lsns: LsnRange,
    /// The time of its first commit, abort, checkpoint or restore point.
    pub start_time: Option<Time>,
    /// The time of the last such record.
    pub end_time: Option<Time>,
}

impl WalReach {
    /// The time that the user means with `option`. Fails if it has no date, and this WAL has that time
    /// on several days.
    pub fn date(&self, typed: TypedTime, option: &str) -> Result<TimestampTz, JobError> {
        let [start, end] =
            [self.start_time, self.end_time].map(|time| time.map_or(TimestampTz(0), Into::into));
        typed.within(start, end).map_err(|first| JobError::Unsuitable {
            name: format!("{option} {typed}"),
            cause: format!("occurs on several days, because the WAL covers {self}"),
            advice: format!("Add the date, as in {}.", TypedTime::Dated(first)),
        })
    }
}

impl fmt::Display for WalReach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.start_time.zip(self.end_time) {
            Some((start, end)) => write!(f, "{start} to {end} (LSN {})", self.lsns),
            None => write!(f, "LSN {}", self.lsns),
        }
    }
}

impl Wal {
    /// Keeps only the run of consecutive segments that holds `lsn`, or else the last run before it.
    pub fn keep_only_run_at(&mut self, lsn: Lsn) {
        let len = self.writer.segment_len;
        let runs = (self.segments)
            .chunk_by(|one, next| one.extent.start_lsn.0 + len == next.extent.start_lsn.0);
        let run = runs.reduce(|run, next| if next[0].extent.start_lsn <= lsn { next } else { run });
        let run = run.expect("there is a segment").to_vec();
        let ends = self.segments.iter().map(|segment| segment.extent.end_lsn);
        self.older_end = ends.take_while(|&end| end < run[0].extent.start_lsn).last();
        self.segments = run;
    }

    /// Reads only the two ends of the WAL. `None` if it has no record.
    pub fn reach(&self) -> Option<WalReach> {
        let (first, start_time) = self.first_with_time(self.segments.iter().map(|one| one.extent));
        let (last, end_time) = self.first_with_time(self.segments.iter().rev().map(|s| s.extent));
        Some(WalReach {
            lsns: LsnRange { start_lsn: first?.start_lsn, end_lsn: last?.end_lsn },
            start_time: start_time.iter().min().copied(),
            end_time: end_time.iter().max().copied(),
        })
    }

    /// The records' extent in the first of `parts` that has records, and the times in the first that
    /// has times.
    fn first_with_time(
        &self,
        parts: impl Iterator<Item = LsnRange>,
    ) -> (Option<LsnRange>, Vec<Time>) {
        let (mut extent, mut times) = (None, Vec::new());
        for part in parts {
            let mut coverage = WalCoverage::default();
            let has_time = |record: &WalRecord| logged_time(record).is_some();
            let _ = self.each_in_order::<()>(part, &mut coverage, &(), has_time, |record| {
                times.truncate(1);
                times.extend(logged_time(record).and_then(|time| time.time()));
                ControlFlow::Continue(())
            });
            extent = extent.or(coverage.extent);
            if !times.is_empty() {
                break;
            }
        }
        (extent, times)
    }

    /// The name of the segment that holds `lsn`, or that would hold it.
    pub fn segment_name_at(&self, lsn: Lsn) -> WalSegmentName {
        let ancestor = self.ancestor_ends.iter().find(|&(_, &end)| lsn < end);
        let timeline = ancestor.map_or(self.timeline, |(&timeline, _)| timeline);
        WalSegmentName::holding(timeline, lsn, self.writer.segment_len)
    }
}
