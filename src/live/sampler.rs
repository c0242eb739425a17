//! Measuring a server at intervals. The slower the server answers, the less often it is asked.

use std::time::{Duration, Instant};

use super::{
    Reading, Result, Stop, Waits,
    measures::*,
    probe::{ServerProbe, TableGroup, TableSizes},
    reading::FigureSet,
};
use crate::{
    base::types::{Lsn, Time},
    format::page::BLOCK_SIZE,
};

/// After polling the sessions, the sampler pauses this many times as long as the poll took.
const POLL_PAUSE_FACTOR: u32 = 50;
/// After sampling pages, it reads no pages for this many times as long as that took.
const PAGE_PAUSE_FACTOR: u32 = 20;
const MIN_POLL_PAUSE: Duration = Duration::from_millis(40);

/// Takes a sample of some tables at each interval, and polls the wait events between samples.
pub struct Sampler<'a> {
    probe: &'a ServerProbe,
    table_groups: &'a [TableGroup],
    interval: Duration,
    start: Instant,
    /// The time of the last sample, at which the WAL position was `lsn`.
    last: Instant,
    lsn: Lsn,
    /// What the `polls` since the last sample have seen.
    waits: Waits,
    polls: u32,
    next_page_sample: Instant,
}

/// The samples of one interval. Figures for the whole server are repeated in each sample.
pub struct SampleSet {
    /// The time since the previous sample.
    pub time: Duration,
    /// One for each table group, in order.
    pub readings: Vec<Reading>,
}

impl<'a> Sampler<'a> {
    /// Starts the first interval now.
    pub fn start(
        probe: &'a ServerProbe,
        table_groups: &'a [TableGroup],
        interval: Duration,
    ) -> Result<Self> {
        let (lsn, start) = (probe.lsn()?, Instant::now());
        let (waits, polls) = (Waits::default(), 0);
        Ok(Self {
            probe,
            table_groups,
            interval,
            start,
            last: start,
            lsn,
            waits,
            polls,
            next_page_sample: start,
        })
    }

    /// Polls the wait events until the next sample is due or `end` is raised, and then takes the
    /// sample.
    pub fn next(&mut self, end: &Stop) -> Result<SampleSet> {
        // Samples are due at multiples of the interval, so that their own time does not add up.
        let intervals = self.start.elapsed().div_duration_f64(self.interval) + 0.25;
        let due = self.start + self.interval.mul_f64(intervals.ceil());
        while !end.is_raised()
            && let Some(left) = due.checked_duration_since(Instant::now())
        {
            let asked = Instant::now();
            self.waits.merge(&self.probe.waits()?);
            self.polls += 1;
            let cost = asked.elapsed();
            end.sleep(
                (cost * POLL_PAUSE_FACTOR).max(MIN_POLL_PAUSE).min(left.saturating_sub(cost)),
            )
            .ok();
        }
        self.sample()
    }

    fn sample(&mut self) -> Result<SampleSet> {
        let (lsn, now) = (self.probe.lsn()?, Instant::now());
        let (time, wal_bytes) = (now - self.last, lsn.0.saturating_sub(self.lsn.0));
        (self.last, self.lsn) = (now, lsn);
        let common = Reading {
            time: Some(Time::now()),
            figures: FigureSet::default()
                .with(ELAPSED, (now - self.start).as_secs_f64())
                .with(SECONDS, time.as_secs_f64())
                .with(UNDO_LEN, self.probe.undo_len()?)
                .with(WAL_BYTES, wal_bytes)
                .with(WAL_RATE, (wal_bytes as f64 / time.as_secs_f64()) as u64)
                .with(POLLS, std::mem::take(&mut self.polls)),
            waits: std::mem::take(&mut self.waits),
            ..Reading::default()
        };
        let sizes = self.table_groups.iter().map(|table_group| self.probe.sizes(table_group));
        let sizes = sizes.collect::<Result<Vec<_>>>()?;
        let (asked, are_pages_due) = (Instant::now(), now >= self.next_page_sample);
        let reading = |(table_group, sizes): (&TableGroup, &Option<TableSizes>)| {
            let mut reading = Reading { relation: table_group.identity.clone(), ..common.clone() };
            reading.engine = sizes.as_ref().and_then(TableSizes::engine);
            reading.figures.extend(self.space(sizes.as_ref(), are_pages_due));
            reading
        };
        let readings = self.table_groups.iter().zip(&sizes).map(reading).collect();
        if are_pages_due {
            self.next_page_sample = asked + asked.elapsed() * PAGE_PAUSE_FACTOR;
        }
        Ok(SampleSet { time, readings })
    }

    fn space(&self, sizes: Option<&TableSizes>, with_pages: bool) -> FigureSet {
        let table_len = sizes.map(TableSizes::table_len);
        let sampled = sizes.filter(|_| with_pages).and_then(|sizes| self.probe.sample_space(sizes));
        let sampled = sampled.filter(|space| space.total() > 0 || table_len == Some(0));
        let scaled = |part: u64| {
            let share = part as f64 / sampled?.total().max(1) as f64;
            Some((share * table_len? as f64) as u64)
        };
        // Without undo, zheap rows that are being changed are neither live nor dead. Dead space is
        // reported only if they are at most 1%.
        let judged = sampled.filter(|space| space.unknown <= space.total() / 100);
        FigureSet::default()
            .with(TABLE_LEN, table_len)
            .with(INDEX_LEN, sizes.map(TableSizes::index_len))
            .with(DEAD_LEN, judged.and_then(|space| scaled(space.dead)))
            .with(FREE_LEN, sampled.and_then(|space| scaled(space.free)))
            .with(PAGES_SAMPLED, sampled.map_or(0, |space| space.total() / BLOCK_SIZE as u64))
    }
}
