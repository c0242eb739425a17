//! Watching a server at intervals, at a cost to it that stays small however slow it is.

use std::time::{Duration, Instant};

use super::{
    Reading, Result, Stop, Waits,
    gauges::{Gauges, Sizes, Subject},
    measures::*,
    reading::Figures,
};
use crate::{
    base::types::{Lsn, Time},
    format::page::BLOCK_SIZE,
};

/// After a look at the sessions, or at pages, it rests this many times as long before the next.
const SESSIONS_REST: u32 = 50;
const PAGES_REST: u32 = 20;
const SHORTEST_REST: Duration = Duration::from_millis(40);

pub struct Sampler<'a> {
    gauges: &'a Gauges,
    subjects: &'a [Subject],
    interval: Duration,
    start: Instant,
    /// As of the last sample.
    last: Instant,
    lsn: Lsn,
    /// Since then.
    waits: Waits,
    polls: u32,
    next_glimpse: Instant,
}

/// What holds for the whole server is in each reading.
pub struct Tick {
    pub time: Duration,
    /// One for each subject.
    pub readings: Vec<Reading>,
}

impl<'a> Sampler<'a> {
    pub fn start(gauges: &'a Gauges, subjects: &'a [Subject], interval: Duration) -> Result<Self> {
        let (lsn, start) = (gauges.lsn()?, Instant::now());
        let (waits, polls) = (Waits::default(), 0);
        Ok(Self {
            gauges,
            subjects,
            interval,
            start,
            last: start,
            lsn,
            waits,
            polls,
            next_glimpse: start,
        })
    }

    /// Looks at the sessions until the next sample is due, or until `end` is raised.
    pub fn next(&mut self, end: &Stop) -> Result<Tick> {
        // On a grid, so that the time that a sample takes does not add up.
        let intervals = self.start.elapsed().div_duration_f64(self.interval) + 0.25;
        let due = self.start + self.interval.mul_f64(intervals.ceil());
        while !end.is_raised()
            && let Some(left) = due.checked_duration_since(Instant::now())
        {
            let asked = Instant::now();
            self.waits.merge(&self.gauges.waits()?);
            self.polls += 1;
            let cost = asked.elapsed();
            end.sleep((cost * SESSIONS_REST).max(SHORTEST_REST).min(left.saturating_sub(cost)))
                .ok();
        }
        self.sample()
    }

    fn sample(&mut self) -> Result<Tick> {
        let (lsn, now) = (self.gauges.lsn()?, Instant::now());
        let (time, wal_bytes) = (now - self.last, lsn.0.saturating_sub(self.lsn.0));
        (self.last, self.lsn) = (now, lsn);
        let common = Reading {
            time: Some(Time::now()),
            figures: Figures::default()
                .with(ELAPSED, (now - self.start).as_secs_f64())
                .with(SECONDS, time.as_secs_f64())
                .with(UNDO_LEN, self.gauges.undo_len()?)
                .with(WAL_BYTES, wal_bytes)
                .with(WAL_RATE, (wal_bytes as f64 / time.as_secs_f64()) as u64)
                .with(POLLS, std::mem::take(&mut self.polls)),
            waits: std::mem::take(&mut self.waits),
            ..Reading::default()
        };
        let sizes = self.subjects.iter().map(|subject| self.gauges.sizes(subject));
        let sizes = sizes.collect::<Result<Vec<_>>>()?;
        let (asked, has_rested) = (Instant::now(), now >= self.next_glimpse);
        let reading = |(subject, sizes): (&Subject, &Option<Sizes>)| {
            let mut reading = Reading { relation: subject.identity.clone(), ..common.clone() };
            reading.engine = sizes.as_ref().and_then(Sizes::engine);
            reading.figures.extend(self.space(sizes.as_ref(), has_rested));
            reading
        };
        let readings = self.subjects.iter().zip(&sizes).map(reading).collect();
        if has_rested {
            self.next_glimpse = asked + asked.elapsed() * PAGES_REST;
        }
        Ok(Tick { time, readings })
    }

    fn space(&self, sizes: Option<&Sizes>, with_pages: bool) -> Figures {
        let table_len = sizes.map(Sizes::table_len);
        let glimpse = sizes.filter(|_| with_pages).and_then(|sizes| self.gauges.glimpse(sizes));
        let glimpse = glimpse.filter(|space| space.total() > 0 || table_len == Some(0));
        let scaled = |part: u64| {
            let share = part as f64 / glimpse?.total().max(1) as f64;
            Some((share * table_len? as f64) as u64)
        };
        // Without undo, zheap rows that are being changed cannot be judged.
        let judged = glimpse.filter(|space| space.unknown <= space.total() / 100);
        Figures::default()
            .with(TABLE_LEN, table_len)
            .with(INDEX_LEN, sizes.map(Sizes::index_len))
            .with(DEAD_LEN, judged.and_then(|space| scaled(space.dead)))
            .with(FREE_LEN, glimpse.and_then(|space| scaled(space.free)))
            .with(PAGES_SAMPLED, glimpse.map_or(0, |space| space.total() / BLOCK_SIZE as u64))
    }
}
