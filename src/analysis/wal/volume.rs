//! WAL volume over time, in a bounded number of intervals. Bytes are dated by the next commit or abort.

use std::{collections::BTreeMap, iter};

use serde::Serialize;

use super::WalAmount;
use crate::base::types::{Lsn, Time, TimestampTz};

const MAX_INTERVALS: i64 = 80;
const MILLISECOND: i64 = 1000;
const SECOND: i64 = 1000 * MILLISECOND;

/// The factors from each interval length to the next: from 10 ms through 1 s and 1 min to 1 h. Each
/// length is a multiple of the one before, so intervals can be merged.
const STEPS: [i64; 12] = [5, 2, 5, 2, 5, 2, 3, 2, 5, 2, 3, 2];
const STEPS_TO_A_DAY: [i64; 3] = [3, 2, 4];

fn lengths() -> impl Iterator<Item = i64> {
    let mut steps = STEPS.into_iter().chain(STEPS_TO_A_DAY).chain(iter::repeat(2));
    iter::successors(Some(10 * MILLISECOND), move |len| len.checked_mul(steps.next()?))
}

/// The WAL that was written in one interval of time.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WalInterval {
    pub time: Option<Time>,
    pub record_size: u64,
    pub fpi_size: u64,
    /// How many checkpoints began in the interval.
    pub checkpoints: u64,
}

/// The sums for one interval.
#[derive(Clone, Copy, Default)]
struct IntervalSums {
    amount: WalAmount,
    /// Where the interval's last commit starts.
    lsn: Lsn,
}

/// The WAL volume by interval. The intervals are made longer whenever there would be too many.
pub struct WalVolume {
    /// In microseconds.
    interval_len: i64,
    cells: BTreeMap<i64, IntervalSums>,
    /// The records since the last commit or abort.
    pub undated: WalAmount,
    first: Option<(TimestampTz, Lsn)>,
    /// The earliest and the latest time of a commit or abort.
    pub period: Option<(TimestampTz, TimestampTz)>,
    /// For each checkpoint, the second in which it began, and its redo point.
    pub checkpoints: Vec<(TimestampTz, Lsn)>,
}

impl Default for WalVolume {
    fn default() -> Self {
        let interval_len = lengths().next().expect("there is a first");
        Self {
            interval_len,
            cells: BTreeMap::new(),
            undated: WalAmount::default(),
            first: None,
            period: None,
            checkpoints: Vec::new(),
        }
    }
}

impl WalVolume {
    /// Notes that the record at `lsn` was written at `time`, and gives that time to the records
    /// before it.
    #[inline]
    pub fn date(&mut self, time: TimestampTz, lsn: Lsn) {
        let (amount, len) = (std::mem::take(&mut self.undated), self.interval_len);
        // Nearly every commit is the latest, and in the same interval as the one before.
        if let Some(((_, latest), mut last)) = self.period.as_mut().zip(self.cells.last_entry())
            && (latest.0..last.key().saturating_add(1).saturating_mul(len)).contains(&time.0)
        {
            (*latest, *last.get_mut()) = (
                time,
                IntervalSums { amount: last.get().amount + amount, lsn: last.get().lsn.max(lsn) },
            );
            return;
        }
        self.first.get_or_insert((time, lsn));
        self.cover(time);
        self.add(time.0, IntervalSums { amount, lsn });
    }

    /// Widens the period to include `time`, and lengthens the intervals if need be.
    fn cover(&mut self, time: TimestampTz) {
        let (earliest, latest) = self
            .period
            .map_or((time, time), |(earliest, latest)| (earliest.min(time), latest.max(time)));
        self.period = Some((earliest, latest));
        let fits =
            |len: &i64| latest.0.div_euclid(*len) - earliest.0.div_euclid(*len) < MAX_INTERVALS;
        if !fits(&self.interval_len) {
            let old_len =
                std::mem::replace(&mut self.interval_len, lengths().find(fits).unwrap_or(i64::MAX));
            let cells = std::mem::take(&mut self.cells);
            self.add_all(cells, old_len);
        }
    }

    fn add(&mut self, microseconds: i64, IntervalSums { amount, lsn }: IntervalSums) {
        let cell = self.cells.entry(microseconds.div_euclid(self.interval_len)).or_default();
        cell.amount += amount;
        cell.lsn = cell.lsn.max(lsn);
    }

    fn add_all(&mut self, cells: BTreeMap<i64, IntervalSums>, interval_len: i64) {
        cells
            .into_iter()
            .for_each(|(index, cell)| self.add(index.saturating_mul(interval_len), cell));
    }

    /// All the records, with or without a time.
    pub fn total(&self) -> WalAmount {
        self.cells.values().fold(self.undated, |sum, cell| sum + cell.amount)
    }

    /// Adds the volume of the WAL that follows.
    pub fn append(&mut self, later: Self) {
        if let Some(((time, lsn), (earliest, latest))) = later.first.zip(later.period) {
            self.date(time, lsn);
            self.cover(earliest);
            self.cover(latest);
            self.add_all(later.cells, later.interval_len);
        }
        self.undated += later.undated;
        self.checkpoints.extend(later.checkpoints);
    }

    /// The intervals, and their length in seconds. Records after the last commit count with that
    /// commit.
    pub fn intervals(mut self) -> (Vec<WalInterval>, f64) {
        let Some((_, latest)) = self.period else { return (Vec::new(), 0.0) };
        self.date(latest, Lsn::default());
        // Within its second, a checkpoint goes with the WAL that follows its redo point.
        let began = |&(time, redo): &(TimestampTz, Lsn)| {
            let after = self.cells.iter().find(|(_, cell)| cell.lsn >= redo);
            let dated =
                after.map_or(latest.0, |(index, _)| index.saturating_mul(self.interval_len));
            TimestampTz(dated.clamp(time.0, time.0 + SECOND - 1))
        };
        let began: Vec<_> = self.checkpoints.iter().map(began).collect();
        began.iter().for_each(|&time| self.cover(time));
        let len = self.interval_len;
        let interval = |index: i64| {
            let WalAmount { record_size, fpi_size, .. } =
                self.cells.get(&index).copied().unwrap_or_default().amount;
            let checkpoints =
                began.iter().filter(|time| time.0.div_euclid(len) == index).count() as u64;
            WalInterval {
                time: TimestampTz(index.saturating_mul(len)).time(),
                record_size,
                fpi_size,
                checkpoints,
            }
        };
        let indexes = self
            .period
            .into_iter()
            .flat_map(|(earliest, latest)| earliest.0.div_euclid(len)..=latest.0.div_euclid(len));
        (indexes.map(interval).collect(), len as f64 / SECOND as f64)
    }
}
