//! Times as people type them.

use std::{fmt, str::FromStr};

use jiff::{Timestamp, civil::DateTime, tz::Offset};

use super::{Time, TimestampTz};

const DAY: i64 = 86_400_000_000;

/// A time from the command line. It is in UTC unless it had an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypedTime {
    Dated(TimestampTz),
    /// The microseconds since midnight in UTC, on a day that was not given.
    OfAnyDay(i64),
}

impl TypedTime {
    /// The moment that a text with a date names. `None` for any other text.
    pub fn moment_in(text: &str) -> Option<super::Time> {
        match text.parse().ok()? {
            Self::Dated(time) => time.time(),
            Self::OfAnyDay(_) => None,
        }
    }

    /// The first time from `earliest` on that this can mean. A time with a date means only itself.
    fn first_from(self, earliest: TimestampTz) -> TimestampTz {
        match self {
            Self::Dated(time) => time,
            Self::OfAnyDay(time) => TimestampTz(earliest.0 + (time - earliest.0).rem_euclid(DAY)),
        }
    }

    /// The one time between `earliest` and `latest` that this means, or else the nearest time
    /// outside. Fails with the first time, if there are several.
    pub fn within(
        self,
        earliest: TimestampTz,
        latest: TimestampTz,
    ) -> Result<TimestampTz, TimestampTz> {
        let first = self.first_from(earliest);
        let [before, next] = [first.0 - DAY, first.0 + DAY].map(TimestampTz);
        match self {
            Self::Dated(_) => Ok(first),
            _ if next <= latest => Err(first),
            _ if first.0 - latest.0 > earliest.0 - before.0 => Ok(before),
            _ => Ok(first),
        }
    }
}

impl FromStr for TypedTime {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut words: Vec<_> = text.split_whitespace().collect();
        words.pop_if(|zone| ["UTC", "GMT"].iter().any(|name| zone.eq_ignore_ascii_case(name)));
        if words.len() > 1 && words[words.len() - 1].chars().all(char::is_alphabetic) {
            return Err("the only zone known by name is UTC. Give an offset, as in '14:05+01'");
        }
        let is_dated = words.first().is_some_and(|first| first.find(':').is_none_or(|at| at > 2));
        let (date, clock) = match words.split_first() {
            Some((date, clock)) if is_dated => (*date, clock.concat()),
            _ => ("2000-01-01", words.concat()),
        };
        let text = match clock.find(':') {
            _ if is_dated && clock.is_empty() => date.into(),
            Some(1) => format!("{date}T0{clock}"),
            _ => format!("{date}T{clock}"),
        };
        let parsed = text.parse::<Timestamp>().ok();
        let parsed =
            parsed.or_else(|| Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok());
        let time: TimestampTz = parsed
            .map(Time)
            .ok_or(
                "expected a time such as 14:05, '2026-03-01 14:05' (UTC) or 2026-03-01T14:05:00+01",
            )?
            .into();
        Ok(if is_dated { Self::Dated(time) } else { Self::OfAnyDay(time.0.rem_euclid(DAY)) })
    }
}

impl fmt::Display for TypedTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (time, pattern) = match *self {
            Self::Dated(time) => (time, "%Y-%m-%dT%H:%M:%S%.fZ"),
            Self::OfAnyDay(time) => (TimestampTz(time), "%H:%M:%S%.fZ"),
        };
        f.write_str(&time.time().map(|time| time.format(pattern)).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> String {
        let time: TypedTime = text.parse().unwrap();
        assert_eq!(time.to_string().parse(), Ok(time));
        time.to_string()
    }

    fn dated(text: &str) -> TimestampTz {
        text.parse::<TypedTime>().unwrap().first_from(TimestampTz(0))
    }

    #[test]
    fn a_time_has_many_spellings() {
        for text in [
            "2026-03-01 14:02",
            "2026-03-01T14:02:00",
            " 2026-03-01  14:02:00.000 UTC\r",
            "2026-03-01t14:02z",
            "2026-03-01 15:02:00+01",
            "2026-03-01 15:32 +0130",
            "2026-03-01 9:02-05:00",
        ] {
            assert_eq!(read(text), "2026-03-01T14:02:00Z", "{text}");
        }
        assert_eq!(read("2026-03-01"), "2026-03-01T00:00:00Z");
        assert_eq!(read("14:02:11.5"), "14:02:11.5Z");
        assert_eq!(read("0:30+01"), "23:30:00Z");
        for text in ["", "yesterday", "01/03/2026 14:02", "25:00", "2026-03-01 14:02 CET"] {
            assert!(text.parse::<TypedTime>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_time_without_a_date_must_occur_once() {
        let (noon, start) = ("12:00".parse::<TypedTime>().unwrap(), dated("2026-03-01 13:00"));
        let within = |end| noon.within(start, dated(end));
        assert_eq!(within("2026-03-02 12:30"), Ok(dated("2026-03-02 12:00")));
        assert_eq!(within("2026-03-01 14:00"), Ok(dated("2026-03-01 12:00")));
        assert!(within("2026-03-03 12:00").is_err());
    }
}
