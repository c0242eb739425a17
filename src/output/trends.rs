//! The samples of a run or a watch, kept within a bound, as lines to be drawn.

use crate::{
    base::types::{Quoted, printable},
    live::{LiveEvent, Measure, MeasureUnit, Quantity, Reading, Waits, measures::*},
};

/// For each engine or table. Beyond it, every other one is dropped.
const MOST_SAMPLES: usize = 1000;
const MOST_WAITS: usize = 5;

const OF_TABLES: [Measure; 4] = [TABLE_LEN, INDEX_LEN, DEAD_LEN, FREE_LEN];
const OF_SPAN: [Measure; 3] = [TPS, LATENCY_P99, WAL_RATE];
const CHARTED: [Measure; 9] =
    [TPS, LATENCY_P99, TABLE_LEN, INDEX_LEN, DEAD_LEN, FREE_LEN, UNDO_LEN, WAL_RATE, XID_AGE];

#[derive(Default)]
pub struct Trends {
    pub stage: String,
    pub results: Vec<Reading>,
    pub series: Vec<Series>,
}

/// The samples of one engine in a run, or of one table in a watch.
pub struct Series {
    pub label: String,
    /// Never empty.
    pub samples: Vec<Reading>,
    seen: usize,
    /// Only one in this many is kept, apart from the latest.
    stride: usize,
}

pub struct Chart {
    pub title: String,
    pub unit: MeasureUnit,
    /// None is empty.
    pub lines: Vec<Line>,
}

pub struct Line {
    /// The same in every chart, and so its colour.
    pub number: usize,
    pub label: String,
    /// Seconds, and values.
    pub points: Vec<(f64, f64)>,
}

impl Chart {
    /// The last moment, and the highest value.
    pub fn extent(&self) -> (f64, Quantity) {
        let points = self.lines.iter().flat_map(|line| &line.points);
        let (end, top) =
            points.fold((f64::MIN_POSITIVE, 0.0), |(end, top), &(x, y)| (x.max(end), y.max(top)));
        (end, Quantity { value: top, unit: self.unit })
    }
}

pub fn label_of(sample: &Reading) -> String {
    let Some(relation) = &sample.relation else { return sample.engine_name().into() };
    let parts = [&relation.schema, &relation.name].into_iter().flatten();
    parts.map(|part| Quoted(part).to_string()).collect::<Vec<_>>().join(".")
}

impl Series {
    fn add(&mut self, sample: Reading) {
        if !self.seen.wrapping_sub(1).is_multiple_of(self.stride) {
            self.samples.pop();
        }
        if self.samples.len() == MOST_SAMPLES {
            self.samples = self.samples.drain(..).step_by(2).collect();
            self.stride *= 2;
        }
        self.samples.push(sample);
        self.seen += 1;
    }

    /// A trial's last sample may cover so little time that what was counted over it is noise.
    fn points(&self, is_of_span: bool, value: impl Fn(&Reading) -> Option<f64>) -> Vec<(f64, f64)> {
        let seconds = |sample: &Reading| sample.get(SECONDS).map_or(0.0, |time| time.value);
        let usual = self.samples.iter().map(seconds).sum::<f64>() / self.samples.len() as f64;
        let telling =
            self.samples.iter().filter(|sample| !is_of_span || seconds(sample) >= usual / 4.0);
        telling.filter_map(|sample| Some((sample.get(ELAPSED)?.value, value(sample)?))).collect()
    }
}

impl Trends {
    pub fn take(&mut self, event: LiveEvent) {
        match event {
            LiveEvent::Stage(stage) => self.stage = stage,
            LiveEvent::Result(result) => self.results.push(result),
            LiveEvent::Sample(sample) => {
                let label = label_of(&sample);
                match self.series.iter_mut().find(|series| series.label == label) {
                    Some(series) => series.add(sample),
                    None => self.series.push(Series {
                        label,
                        samples: vec![sample],
                        seen: 1,
                        stride: 1,
                    }),
                }
            }
        }
    }

    pub fn is_watch(&self) -> bool {
        self.series.first().is_some_and(|series| series.samples[0].scenario.is_none())
    }

    /// In a watch, every table's samples repeat the server's figures.
    fn of_server(&self) -> &[Series] {
        if self.is_watch() { &self.series[..1] } else { &self.series }
    }

    /// Of the measures that are known.
    pub fn charts(&self) -> Vec<Chart> {
        let chart = |measure: Measure| {
            let is_of_tables = OF_TABLES.contains(&measure);
            let line = |(number, series): (usize, &Series)| Line {
                number,
                label: if is_of_tables || !self.is_watch() {
                    series.label.clone()
                } else {
                    "server".into()
                },
                points: series
                    .points(OF_SPAN.contains(&measure), |sample| Some(sample.get(measure)?.value)),
            };
            let series = if is_of_tables { &self.series } else { self.of_server() };
            let lines = series.iter().enumerate().map(line).filter(|line| !line.points.is_empty());
            Chart { title: measure.label.into(), unit: measure.unit, lines: lines.collect() }
        };
        CHARTED.into_iter().map(chart).filter(|chart| !chart.lines.is_empty()).collect()
    }

    /// For each engine, the mean number of sessions in each of the commonest waits.
    pub fn wait_charts(&self) -> Vec<Chart> {
        let chart = |series: &Series| {
            let mut all = Waits::default();
            series.samples.iter().for_each(|sample| all.merge(&sample.waits));
            let line = |(number, (event, _)): (usize, (&str, _))| {
                let sessions = |sample: &Reading| {
                    let polls = sample.get(POLLS).filter(|polls| polls.value > 0.0)?;
                    Some(sample.waits.0.get(event).map_or(0.0, |&count| count as f64 / polls.value))
                };
                Line {
                    number,
                    label: printable(event).into(),
                    points: series.points(true, sessions),
                }
            };
            let lines = all.ranked().into_iter().take(MOST_WAITS).enumerate().map(line).collect();
            let of = if self.is_watch() { String::new() } else { format!(" on {}", series.label) };
            Chart { title: format!("sessions by wait{of}"), unit: MeasureUnit::Number, lines }
        };
        self.of_server().iter().map(chart).filter(|chart| !chart.lines.is_empty()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_watch_keeps_evenly_spread_samples_and_the_latest() {
        let mut trends = Trends::default();
        for second in 0..10_004 {
            let mut sample = Reading::default();
            sample.figures.set(ELAPSED, second);
            trends.take(LiveEvent::Sample(sample));
        }
        let kept = trends.series[0].points(false, |_| Some(0.0));
        let expected =
            (0..10_004).step_by(16).chain([10_003]).map(|second| (f64::from(second), 0.0));
        assert_eq!(kept, expected.collect::<Vec<_>>());
    }

    #[test]
    fn a_sliver_of_a_sample_shows_sizes_but_no_latency_or_waits() {
        let mut trends = Trends::default();
        for (elapsed, seconds) in [(1.0, 1.0), (2.0, 1.0), (2.01, 0.01)] {
            let mut sample = Reading::default();
            sample.figures.set(ELAPSED, elapsed);
            sample.figures.set(SECONDS, seconds);
            for measure in [LATENCY_P99, TABLE_LEN, POLLS] {
                sample.figures.set(measure, 1);
            }
            sample.waits.0.insert("CPU".into(), 1);
            trends.take(LiveEvent::Sample(sample));
        }
        let charts = trends.charts().into_iter().chain(trends.wait_charts());
        let ends: Vec<_> = charts.map(|chart| (chart.extent().0, chart.title)).collect();
        let expected = [(2.0, "latency p99"), (2.01, "table"), (2.0, "sessions by wait")];
        assert_eq!(ends, expected.map(|(end, title)| (end, title.to_owned())));
    }
}
