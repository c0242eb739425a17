//! The chart of WAL volume over time.

use std::io;

use jiff::SignedDuration;

use super::{
    TextOutput,
    style::{self, MapSymbol},
};
use crate::{analysis::wal::WalInterval, base::types::Size};

const HEIGHT: u64 = 6;
const MAX_COLUMNS: usize = 80;
const MAX_BAR_WIDTH: usize = 4;
const MARGIN: usize = 8;

const RECORDS: MapSymbol = MapSymbol { meaning: "records", ..MapSymbol::LIVE };
const IMAGES: MapSymbol = MapSymbol { glyph: '▒', style: style::DOUBTFUL, meaning: "images" };
const EIGHTHS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const BLANK: MapSymbol = MapSymbol { glyph: ' ', style: anstyle::Style::new(), meaning: "" };
const CHECKPOINT: char = '^';

/// Draws a bar for each interval. `seconds` is the length of an interval.
pub fn write(out: &mut dyn TextOutput, intervals: &[WalInterval], seconds: f64) -> io::Result<()> {
    let total = |interval: &WalInterval| interval.record_size + interval.fpi_size;
    let peak = intervals.iter().map(total).max().unwrap_or(0).max(1);
    let bar = (MAX_COLUMNS / intervals.len().max(1)).clamp(1, MAX_BAR_WIDTH);
    // Rounded up, so that any WAL at all shows as an eighth of a row.
    let eighths = |bytes: u64| (bytes as f64 / peak as f64 * (HEIGHT * 8) as f64).ceil() as u64;
    for row in (0..HEIGHT).rev() {
        let fill = |bytes| eighths(bytes).saturating_sub(row * 8).min(8);
        let symbol =
            |interval: &WalInterval| match (fill(interval.record_size), fill(total(interval))) {
                (records, all) if all > 0 && records * 2 >= all => {
                    MapSymbol { glyph: EIGHTHS[all as usize - 1], ..RECORDS }
                }
                (_, all) if all >= 4 || all > 0 && row == 0 => IMAGES,
                _ => BLANK,
            };
        let cells: Vec<_> =
            intervals.iter().flat_map(|interval| vec![symbol(interval); bar]).collect();
        let scale = if row == HEIGHT - 1 { Size(peak).to_string() } else { String::new() };
        writeln!(out, "{scale:>MARGIN$} │{}", MapSymbol::draw(&cells).trim_end())?;
    }
    let axis = intervals.iter().map(|interval| {
        let mark = if interval.checkpoints > 0 { CHECKPOINT } else { '─' };
        format!("{mark:─<bar$}")
    });
    writeln!(out, "{:MARGIN$} └{}", "", axis.collect::<String>())?;

    let pattern = match seconds {
        ..1.0 => "%H:%M:%S%.2f",
        ..60.0 => "%H:%M:%S",
        _ => "%Y-%m-%d %H:%M",
    };
    let time = |interval: Option<&WalInterval>| {
        super::or_blank(
            interval.and_then(|interval| interval.time).map(|time| time.format(pattern)),
        )
    };
    let (first, last) = (time(intervals.first()), time(intervals.last()));
    let width = (intervals.len() * bar).saturating_sub(first.len() + 1);
    writeln!(out, "{:MARGIN$}  {first} {last:>width$}", "")?;
    let each = SignedDuration::try_from_secs_f64(seconds).unwrap_or(SignedDuration::MAX);
    let legend = MapSymbol::legend([RECORDS, IMAGES]);
    writeln!(
        out,
        "{:MARGIN$}  {legend}  {CHECKPOINT} a checkpoint begins. Each bar is {each:#}.",
        ""
    )
}
