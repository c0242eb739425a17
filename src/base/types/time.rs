//! Points in time, both as PostgreSQL stores them and as pgstrata shows them.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};

use super::Count;

/// 2000-01-01, from which `timestamptz` counts, in microseconds since 1970.
const POSTGRES_EPOCH: i64 = 946_684_800_000_000;

/// A valid point in time. JSON shows it in RFC 3339, and text shows it in UTC to the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(pub(super) Timestamp);

super::schema!(Time, { "type": "string", "format": "date-time" });

impl Time {
    /// The time on this machine's clock.
    pub fn now() -> Self {
        Self(Timestamp::now())
    }

    /// Whole seconds since 1970.
    pub fn unix_seconds(self) -> i64 {
        self.0.as_second()
    }

    /// The time until `later`, in the largest unit that gives at least 2, such as "90 minutes" or
    /// "3 days". It is zero if `later` is earlier.
    pub fn span_until(self, later: Self) -> Count<i64> {
        let seconds = (later.unix_seconds() - self.unix_seconds()).max(0);
        let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
        let (len, unit) =
            units.into_iter().find(|(len, _)| seconds >= 2 * len).unwrap_or((1, "second"));
        Count(seconds / len, unit)
    }

    /// Formats the time in UTC with a `strftime` pattern.
    pub fn format(self, pattern: &str) -> String {
        self.0.strftime(pattern).to_string()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.strftime("%Y-%m-%d %H:%M:%S UTC").fmt(f)
    }
}

/// A `timestamptz` as it is stored: microseconds since 2000-01-01 UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimestampTz(pub i64);

impl TimestampTz {
    /// The start of the next second. A checkpoint's time is rounded down, so it began before this.
    pub fn end_of_second(self) -> Self {
        Self((self.0.div_euclid(1_000_000) + 1).saturating_mul(1_000_000))
    }

    /// `None` if the value is outside the years -9999 to 9999.
    pub fn time(self) -> Option<Time> {
        Timestamp::from_microsecond(self.0.checked_add(POSTGRES_EPOCH)?).ok().map(Time)
    }
}

impl From<Time> for TimestampTz {
    fn from(time: Time) -> Self {
        Self(time.0.as_microsecond() - POSTGRES_EPOCH)
    }
}

impl fmt::Display for TimestampTz {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.time() {
            Some(Time(timestamp)) => write!(f, "{timestamp:.6}"),
            None => self.0.fmt(f),
        }
    }
}

impl Serialize for TimestampTz {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.time().serialize(serializer)
    }
}

super::schema!(TimestampTz, { "type": ["string", "null"], "format": "date-time" });

/// `pg_time_t`: seconds since 1970.
#[derive(Clone, Copy, Debug)]
pub struct UnixTime(pub i64);

impl UnixTime {
    /// `None` if the value is outside the years -9999 to 9999.
    pub fn time(self) -> Option<Time> {
        Timestamp::from_second(self.0).ok().map(Time)
    }
}

impl fmt::Display for UnixTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.time() {
            Some(Time(timestamp)) => timestamp.fmt(f),
            None => self.0.fmt(f),
        }
    }
}

impl Serialize for UnixTime {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.time().serialize(serializer)
    }
}
