//! `live`: the list of scenarios, a run's comparison, and samples as lines.

use std::io::{self, Write};

use super::{TextOutput, UNKNOWN, grid::Grid, paragraph, style};
use crate::{
    base::types::{Xid, printable},
    live::{
        Measure, Reading,
        measures::*,
        scenarios::{Conclusion, Scenario},
    },
    output::trends::{Trends, label_of},
};

/// More results than this get a row each, and not a column.
const MOST_COLUMNS: usize = 4;
const MOST_SAMPLES: usize = 12;

const OF_RUN: [Measure; 8] =
    [ELAPSED, TPS, LATENCY_P99, TABLE_LEN, DEAD_LEN, FREE_LEN, UNDO_LEN, WAL_RATE];
const OF_WATCH: [Measure; 6] = [ELAPSED, TABLE_LEN, DEAD_LEN, FREE_LEN, UNDO_LEN, WAL_RATE];

pub fn list(out: &mut dyn TextOutput, scenarios: &[&Scenario]) -> io::Result<()> {
    let mut grid = Grid::new(&["scenario", "question"]);
    scenarios
        .iter()
        .for_each(|scenario| grid.row([scenario.name.to_owned(), scenario.question.into()]));
    grid.write(out, "")?;
    writeln!(
        out,
        "\n`pgstrata live run SCENARIO` runs one, and `pgstrata live run -f FILE` your own script."
    )
}

fn waits(reading: &Reading, most: usize) -> Vec<String> {
    let ranked = reading.waits.ranked().into_iter().take(most);
    ranked.map(|(event, share)| format!("{} {share}", printable(event))).collect()
}

/// A heap table has no undo, which is not the same as an unknown amount of it.
fn cell(reading: &Reading, measure: Measure) -> String {
    let is_of_undo = measure.key.starts_with("undo_");
    let blank = if is_of_undo && reading.engine_name() != "zheap" { "-" } else { UNKNOWN };
    reading.show(measure).unwrap_or(blank.into())
}

/// The headings, and then the rows. A figure that no result has is left out.
pub fn comparison(scenario: &Scenario, results: &[Reading]) -> Vec<Vec<String>> {
    let is_across = results.len() <= MOST_COLUMNS;
    let variant = results.iter().take(1).flat_map(|result| result.variant.measures());
    let is_known = |measure: &Measure| results.iter().any(|result| result.show(*measure).is_some());
    let measures: Vec<_> = variant.chain(scenario.shown.iter().copied()).filter(is_known).collect();
    let wait_count = results
        .iter()
        .map(|result| result.waits.0.len())
        .max()
        .unwrap_or(0)
        .min(if is_across { 3 } else { 1 });
    let line = |first: &str, middle: Vec<String>, mut last: Vec<String>| {
        last.resize(wait_count, String::new());
        [vec![first.to_owned()], middle, last].concat()
    };
    let headings = line(
        "",
        measures.iter().map(|measure| measure.label.into()).collect(),
        vec!["waits".into()],
    );
    let of_result = |result: &Reading| {
        let cells = measures.iter().map(|&measure| cell(result, measure));
        line(result.engine_name(), cells.collect(), waits(result, wait_count))
    };
    let lines: Vec<_> = [headings].into_iter().chain(results.iter().map(of_result)).collect();
    match is_across {
        true => (0..lines[0].len())
            .map(|nth| lines.iter().map(|line| line[nth].clone()).collect())
            .collect(),
        false => lines,
    }
}

pub fn report(
    out: &mut dyn TextOutput,
    title: &str,
    scenario: &Scenario,
    results: &[Reading],
    conclusion: &Conclusion,
) -> io::Result<()> {
    paragraph(out, "", &style::strong(title))?;
    if results.is_empty() {
        return Ok(());
    }
    let mut rows = comparison(scenario, results).into_iter();
    let headings = rows.next().unwrap_or_default().into_iter().enumerate();
    let headings: Vec<_> = headings
        .map(|(nth, heading)| if nth == 0 { heading } else { format!(">{heading}") })
        .collect();
    let mut grid = Grid::new(&headings.iter().map(String::as_str).collect::<Vec<_>>());
    rows.for_each(|row| grid.row(row));
    writeln!(out)?;
    grid.write(out, "")?;
    writeln!(out)?;
    conclusion.sentences.iter().try_for_each(|sentence| paragraph(out, "", sentence))?;
    conclusion.published.into_iter().try_for_each(|published| {
        paragraph(out, &format!("{} ", style::faint("Published:")), published)
    })
}

fn sample_line(
    label: &str,
    cells: impl Iterator<Item = String>,
    waits: &str,
    is_watch: bool,
) -> String {
    let cells: String = cells.map(|cell| format!("{cell:>10}")).collect();
    let line = if is_watch {
        format!("{cells}  {waits:18}  {label}")
    } else {
        format!("{label:5}{cells}  {waits}")
    };
    line.trim_end().into()
}

fn columns(is_watch: bool) -> impl Iterator<Item = Measure> {
    if is_watch { &OF_WATCH[..] } else { &OF_RUN }.iter().copied()
}

fn sample_headings(out: &mut dyn TextOutput, is_watch: bool) -> io::Result<()> {
    let labels =
        columns(is_watch).map(|measure| measure.label.trim_start_matches("latency ").into());
    writeln!(out, "{}", style::faint(sample_line("", labels, "waits", is_watch)))
}

fn sample(out: &mut dyn TextOutput, sample: &Reading) -> io::Result<()> {
    let is_watch = sample.scenario.is_none();
    let cells = columns(is_watch).map(|measure| cell(sample, measure));
    writeln!(out, "{}", sample_line(&label_of(sample), cells, &waits(sample, 1).concat(), is_watch))
}

/// A line for each sample, and one whenever a lasting holder of the horizon comes or goes.
#[derive(Default)]
pub struct WatchLines {
    /// `None` before the first sample.
    holder: Option<Option<Xid>>,
}

impl WatchLines {
    /// On a busy server, some passing transaction is always the oldest.
    const LASTING_SECONDS: i64 = 5;

    pub fn write(&mut self, out: &mut dyn TextOutput, reading: &Reading) -> io::Result<()> {
        let lasting = reading.horizon_holder.iter().flatten().find(|holder| {
            let span =
                holder.session.as_ref().and_then(|session| session.xact_start).zip(reading.time);
            span.is_none_or(|(start, now)| {
                now.unix_seconds() - start.unix_seconds() >= Self::LASTING_SECONDS
            })
        });
        let before = self.holder.replace(lasting.map(|holder| holder.xid));
        if before != self.holder {
            paragraph(out, "", &horizon(reading).unwrap_or_default())?;
        }
        if before.is_none() {
            sample_headings(out, true)?;
        }
        sample(out, reading)
    }
}

/// `None` outside a watch.
pub fn horizon(sample: &Reading) -> Option<String> {
    Some(match sample.horizon_holder.as_ref()? {
        Some(holder) => format!("{} holds the horizon.", holder.label),
        None => "Nothing holds the horizon.".into(),
    })
}

/// Some from each series, evenly spread, and the last.
pub fn samples_so_far(out: &mut dyn TextOutput, trends: &Trends) -> io::Result<()> {
    if trends.series.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n{}", style::strong("Samples"))?;
    sample_headings(out, trends.is_watch())?;
    for series in &trends.series {
        let stride = series.samples.len().div_ceil(MOST_SAMPLES.div_ceil(trends.series.len()));
        series.samples.iter().rev().step_by(stride).rev().try_for_each(|one| sample(out, one))?;
    }
    let last = trends.series[0].samples.last();
    last.and_then(horizon).into_iter().try_for_each(|horizon| paragraph(out, "", &horizon))
}
