//! Parsing the values of `--duration` and `--interval`.

use std::time::Duration;

/// Parses a time such as `500ms` or `2h`. A bare number is seconds, as for pgbench.
pub fn parse(text: &str) -> Result<Duration, &'static str> {
    let text = if text.parse::<f64>().is_ok() { format!("{text}s") } else { text.into() };
    let time = text.parse::<jiff::SignedDuration>().ok().and_then(|time| time.try_into().ok());
    time.filter(|time| (Duration::from_millis(10)..=Duration::from_hours(24 * 366)).contains(time))
        .ok_or("expected a time from 10ms to a year, such as 500ms, 30s, 5m or 2h")
}
