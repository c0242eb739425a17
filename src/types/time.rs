use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

/// 2000-01-01, where `timestamptz` counts from, in microseconds of Unix time.
const POSTGRES_EPOCH: i64 = 946_684_800_000_000;

/// A moment: RFC 3339 in JSON, whole seconds of UTC in text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Time(Timestamp);

impl Time {
    /// From a `pg_time_t`. `None` when no calendar has that moment.
    pub fn from_unix(seconds: i64) -> Option<Self> {
        Timestamp::from_second(seconds).ok().map(Self)
    }

    /// From a `TimestampTz`.
    pub fn from_postgres(microseconds: i64) -> Option<Self> {
        let unix = microseconds.checked_add(POSTGRES_EPOCH)?;
        Timestamp::from_microsecond(unix).ok().map(Self)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.strftime("%Y-%m-%d %H:%M:%S UTC").fmt(f)
    }
}
