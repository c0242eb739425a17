//! Positions in the WAL, and ranges of them.

use std::{fmt, str::FromStr};

use serde::{Serialize, Serializer};

/// A position in the write-ahead log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lsn(pub u64);

impl Lsn {
    /// Formats the LSN on the stack, and passes the text to `take`. A WAL dump prints three LSNs
    /// for each record, and `write!` took a tenth of its time.
    pub fn with_text<T>(self, take: impl FnOnce(&str) -> T) -> T {
        let (mut text, mut start) = ([b'/'; 17], 18);
        for half in [self.0 as u32, (self.0 >> 32) as u32] {
            start -= 1;
            for digit in 0..=half.max(1).ilog2() / 4 {
                start -= 1;
                text[start] = b"0123456789ABCDEF"[(half >> (digit * 4)) as usize % 16];
            }
        }
        take(str::from_utf8(&text[start..]).expect("it is ASCII"))
    }
}

impl fmt::Display for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_text(|text| f.pad(text))
    }
}

impl FromStr for Lsn {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let half = |digits| u32::from_str_radix(digits, 16).ok().map(u64::from);
        let halves = text.trim().split_once('/');
        let lsn = halves.and_then(|(high, low)| Some(half(high)? << 32 | half(low)?));
        lsn.map(Self).ok_or("expected an LSN such as 0/16B3748")
    }
}

impl Serialize for Lsn {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.with_text(|text| serializer.serialize_str(text))
    }
}

super::schema!(Lsn, { "type": "string", "pattern": "^[0-9A-F]+/[0-9A-F]+$" });

/// A range of the WAL. It includes `start_lsn` and excludes `end_lsn`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LsnRange {
    pub start_lsn: Lsn,
    pub end_lsn: Lsn,
}

impl LsnRange {
    /// The length in bytes, or zero if the range ends before it starts.
    pub fn len(self) -> u64 {
        self.end_lsn.0.saturating_sub(self.start_lsn.0)
    }

    /// The intersection with `other`. Its length is zero if the ranges do not overlap.
    pub fn within(self, other: Self) -> Self {
        Self {
            start_lsn: self.start_lsn.max(other.start_lsn),
            end_lsn: self.end_lsn.min(other.end_lsn),
        }
    }
}

impl fmt::Display for LsnRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}", self.start_lsn, self.end_lsn)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_as_the_server_prints_it_and_reads_back() {
        for text in ["0/0", "0/16B3748", "10/F", "FFFFFFFF/FFFFFFFF"] {
            assert_eq!(text.parse::<Lsn>().unwrap().to_string(), text);
        }
        assert_eq!("0/016b3748".parse(), Ok(Lsn(0x016B_3748)));
        assert!("16B3748".parse::<Lsn>().is_err());
    }
}
