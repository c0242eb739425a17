//! `wal stats`: the fold over records, and the totals that account for every byte of the range.

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Amount, Subject,
    group::{Group, GroupedBy},
    grouping::Groups,
    volume::{Interval, Volume},
};
use crate::{
    base::{
        progress::Progress,
        types::{Lsn, Time, TimestampTz},
    },
    format::wal::{
        Timeline,
        data::{transaction::end_time, xlog::XlCheckPoint},
        kind::{Kind, XlogOp},
        record::Record,
    },
    wal::{Overhead, RecordVisitor},
};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Summary {
    pub server: String,
    pub system_identifier: Option<String>,
    pub timeline: Timeline,
    pub segment_size: u64,
    /// From the start of the first record to the end of the last.
    pub start_lsn: Option<Lsn>,
    pub end_lsn: Option<Lsn>,
    /// Their difference, which the sizes after it add up to.
    pub size: u64,
    #[serde(flatten)]
    pub amount: Amount,
    pub combined_size: u64,
    /// The records that do not meet the conditions.
    pub filtered_size: u64,
    #[serde(flatten)]
    pub overhead: Overhead,
    pub lost_size: u64,
    pub first_commit_time: Option<Time>,
    pub last_commit_time: Option<Time>,
    pub checkpoints: usize,
    pub interval_seconds: Option<f64>,
    pub intervals: Vec<Interval>,
}

pub struct Stats {
    pub by: GroupedBy,
    /// Largest first.
    pub groups: Box<dyn ExactSizeIterator<Item = Group>>,
    pub summary: Summary,
}

struct Tally {
    groups: Groups,
    filtered_size: u64,
    volume: Volume,
}

impl Tally {
    fn new(by: GroupedBy) -> Self {
        Self { groups: Groups::new(by), filtered_size: 0, volume: Volume::default() }
    }

    fn append(&mut self, later: Self) {
        self.groups.append(later.groups);
        self.filtered_size += later.filtered_size;
        self.volume.append(later.volume);
    }
}

struct Counter<'a> {
    subject: &'a Subject,
    by: GroupedBy,
    tally: Tally,
}

impl RecordVisitor for Counter<'_> {
    type Batch = Tally;

    #[inline(always)]
    fn visit(&mut self, record: &Record) -> ControlFlow<()> {
        let (tally, amount) = (&mut self.tally, Amount::of(record));
        if self.subject.filter.passes(record) {
            tally.groups.add(record, amount);
            tally.volume.undated += amount;
        } else {
            tally.filtered_size += amount.combined_size();
        }
        if let Some(time) = end_time(record) {
            tally.volume.date(time, record.start);
            tally.groups.end_transaction(record);
        } else if let Kind::Xlog(XlogOp::CheckpointOnline | XlogOp::CheckpointShutdown) =
            record.record_type.kind
        {
            let checkpoint = XlCheckPoint::read(&mut record.main_data(), record.dialect).ok();
            tally
                .volume
                .checkpoints
                .extend(checkpoint.and_then(|checkpoint| {
                    Some((checkpoint.time.time()?.into(), checkpoint.redo))
                }));
        }
        Self::until_full(tally.groups.growing_len())
    }

    fn take(&mut self) -> Tally {
        std::mem::replace(&mut self.tally, Tally::new(self.by))
    }
}

impl Subject {
    pub fn stats(&self, by: GroupedBy, progress: &dyn Progress) -> Stats {
        let mut tally = Tally::new(by);
        self.begin("Reading WAL", progress);
        let counter = || Counter { subject: self, by, tally: Tally::new(by) };
        let mut coverage =
            self.wal.fold(self.range, progress, counter, |later| tally.append(later));
        coverage.report(&self.wal, self.range, true);
        let Tally { groups, filtered_size, volume } = tally;
        let total = volume.total();
        if total.count == 0 {
            self.note_nothing(&coverage, "record");
        }
        let (period, checkpoints) = (volume.period.unzip(), volume.checkpoints.len());
        let (intervals, interval_seconds) = volume.intervals();
        let writer = self.wal.writer;
        let summary = Summary {
            server: writer.dialect.to_string(),
            system_identifier: writer.system_identifier.map(|identifier| identifier.to_string()),
            timeline: self.wal.timeline,
            segment_size: writer.segment_len,
            start_lsn: coverage.extent.map(|extent| extent.start_lsn),
            end_lsn: coverage.extent.map(|extent| extent.end_lsn),
            size: coverage.extent.map_or(0, |extent| extent.len()),
            amount: total,
            combined_size: total.combined_size(),
            filtered_size,
            overhead: coverage.overhead,
            lost_size: coverage.lost_size,
            first_commit_time: period.0.and_then(TimestampTz::time),
            last_commit_time: period.1.and_then(TimestampTz::time),
            checkpoints,
            interval_seconds: (!intervals.is_empty()).then_some(interval_seconds),
            intervals,
        };
        Stats { by, groups: groups.finish(self, total, progress), summary }
    }
}
