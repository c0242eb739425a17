//! `wal stats`: the fold over records, and the totals that account for every byte of the range.

use std::ops::ControlFlow;

use serde::Serialize;

use super::{
    WalAmount, WalScope,
    group::{WalGroup, WalGrouping},
    grouping::GroupSums,
    volume::{WalInterval, WalVolume},
};
use crate::{
    base::{
        progress::Progress,
        types::{Lsn, Time, TimestampTz},
    },
    format::wal::{
        Timeline,
        data::{transaction::end_time, xlog::XlCheckPoint},
        kind::{RecordKind, XlogOp},
        record::WalRecord,
    },
    wal::{RecordVisitor, WalOverhead},
};

/// The totals of `wal stats`, which account for every byte of the WAL that was read.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WalSummary {
    pub server: String,
    pub system_identifier: Option<String>,
    pub timeline: Timeline,
    pub segment_size: u64,
    /// Where the first record starts. `None` if there is no record.
    pub start_lsn: Option<Lsn>,
    /// Where the last record ends.
    pub end_lsn: Option<Lsn>,
    /// The bytes from `start_lsn` to `end_lsn`. It is the sum of `combined_size`, `filtered_size`,
    /// `page_header_size`, `padding_size`, `skipped_size` and `lost_size`.
    pub size: u64,
    #[serde(flatten)]
    pub amount: WalAmount,
    pub combined_size: u64,
    /// The bytes of the records that do not meet the conditions.
    pub filtered_size: u64,
    #[serde(flatten)]
    pub overhead: WalOverhead,
    /// The bytes that could not be read.
    pub lost_size: u64,
    pub first_commit_time: Option<Time>,
    pub last_commit_time: Option<Time>,
    pub checkpoints: usize,
    pub interval_seconds: Option<f64>,
    pub intervals: Vec<WalInterval>,
}

/// The result of `wal stats`.
pub struct WalStats {
    pub by: WalGrouping,
    /// Largest first.
    pub groups: Box<dyn ExactSizeIterator<Item = WalGroup>>,
    pub summary: WalSummary,
}

/// The sums over a part of the WAL. Each thread fills one, and they are appended in order.
struct WalSums {
    groups: GroupSums,
    filtered_size: u64,
    volume: WalVolume,
}

impl WalSums {
    fn new(by: WalGrouping) -> Self {
        Self { groups: GroupSums::new(by), filtered_size: 0, volume: WalVolume::default() }
    }

    fn append(&mut self, later: Self) {
        self.groups.append(later.groups);
        self.filtered_size += later.filtered_size;
        self.volume.append(later.volume);
    }
}

struct StatsVisitor<'a> {
    subject: &'a WalScope,
    by: WalGrouping,
    sums: WalSums,
}

impl RecordVisitor for StatsVisitor<'_> {
    type Batch = WalSums;

    #[inline(always)]
    fn visit(&mut self, record: &WalRecord) -> ControlFlow<()> {
        let (sums, amount) = (&mut self.sums, WalAmount::of(record));
        if self.subject.filter.passes(record) {
            sums.groups.add(record, amount);
            sums.volume.undated += amount;
        } else {
            sums.filtered_size += amount.combined_size();
        }
        if let Some(time) = end_time(record) {
            sums.volume.date(time, record.start);
            sums.groups.end_transaction(record);
        } else if let RecordKind::Xlog(XlogOp::CheckpointOnline | XlogOp::CheckpointShutdown) =
            record.record_type.kind
        {
            let checkpoint = XlCheckPoint::read(&mut record.main_data(), record.dialect).ok();
            sums.volume
                .checkpoints
                .extend(checkpoint.and_then(|checkpoint| {
                    Some((checkpoint.time.time()?.into(), checkpoint.redo))
                }));
        }
        Self::until_full(sums.groups.growing_len())
    }

    fn take(&mut self) -> WalSums {
        std::mem::replace(&mut self.sums, WalSums::new(self.by))
    }
}

impl WalScope {
    /// Reads the chosen range, and groups the records that pass the filter.
    pub fn stats(&self, by: WalGrouping, progress: &dyn Progress) -> WalStats {
        let mut sums = WalSums::new(by);
        self.begin("Reading WAL", progress);
        let counter = || StatsVisitor { subject: self, by, sums: WalSums::new(by) };
        let mut coverage = self.wal.fold(self.range, progress, counter, |later| sums.append(later));
        coverage.report(&self.wal, self.range, true);
        let WalSums { groups, filtered_size, volume } = sums;
        let total = volume.total();
        if total.count == 0 {
            self.note_nothing(&coverage, "record");
        }
        let (period, checkpoints) = (volume.period.unzip(), volume.checkpoints.len());
        let (intervals, interval_seconds) = volume.intervals();
        let writer = self.wal.writer;
        let summary = WalSummary {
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
        WalStats { by, groups: groups.finish(self, total, progress), summary }
    }
}
