//! The names of WAL segments and history files, as servers and archivers write them, and of the
//! page images that are taken out of them.

use std::fmt;

use nom::{
    IResult, Parser,
    branch::alt,
    bytes::complete::{tag, take_while_m_n},
    character::complete::{char, hex_digit1, u32},
    combinator::{all_consuming, opt, recognize, rest},
    multi::many0_count,
    sequence::{preceded, terminated},
};

use super::Timeline;
use crate::base::types::{BlockNumber, Fork, Locator, Lsn, Oid};

fn eight_digits(input: &str) -> IResult<&str, u32, ()> {
    take_while_m_n(8, 8, |c: char| c.is_ascii_hexdigit())
        .map_res(|digits| u32::from_str_radix(digits, 16))
        .parse(input)
}

/// The endings of a file that can be read. The compression is recognised from the contents, not
/// from these.
fn suffixes(input: &str) -> IResult<&str, &str, ()> {
    let quick = alt((tag(".gz"), tag(".lz4"), tag(".zstd"), tag(".zst")));
    let known = alt((tag(".partial"), quick, tag(".bz2"), tag(".xz"), tag(".lzma")));
    recognize(many0_count(known)).parse(input)
}

/// The 24 hex digits that name a WAL segment. The LSN that they stand for depends on the segment
/// size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WalSegmentName {
    pub timeline: Timeline,
    high: u32,
    low: u32,
}

impl WalSegmentName {
    /// Parses a file name, and tells whether it is marked `.partial`. pgBackRest puts a checksum
    /// after the digits.
    pub fn parse(name: &str) -> Option<(Self, bool)> {
        let checksum = opt((char('-'), hex_digit1));
        let mut parts = all_consuming((Self::digits, checksum, suffixes));
        let (_, (parsed, _, suffixes)) = parts.parse(name).ok()?;
        Some((parsed, suffixes.contains(".partial")))
    }

    /// Whether the name starts with a segment's digits, whatever follows them.
    pub fn starts(name: &str) -> bool {
        Self::digits(name).is_ok()
    }

    fn digits(input: &str) -> IResult<&str, Self, ()> {
        let digits = (eight_digits, eight_digits, eight_digits);
        digits.map(|(timeline, high, low)| Self { timeline, high, low }).parse(input)
    }

    /// The name of the segment that holds `lsn`.
    pub fn holding(timeline: Timeline, lsn: Lsn, segment_len: u64) -> Self {
        let low = (u64::from(lsn.0 as u32) / segment_len) as u32;
        Self { timeline, high: (lsn.0 >> 32) as u32, low }
    }

    /// The LSN at which the segment starts. `None` if no segment of that size has this name.
    pub fn start(self, segment_len: u64) -> Option<Lsn> {
        let offset = u32::try_from(u64::from(self.low) * segment_len).ok()?;
        Some(Lsn(u64::from(self.high) << 32 | u64::from(offset)))
    }
}

impl fmt::Display for WalSegmentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08X}{:08X}{:08X}", self.timeline, self.high, self.low)
    }
}

/// The timeline whose history a file of this name holds.
pub fn history_timeline(name: &str) -> Option<Timeline> {
    let mut parts = all_consuming(terminated(eight_digits, (tag(".history"), suffixes)));
    parts.parse(name).ok().map(|(_, timeline)| timeline)
}

/// Whether this is the name of a folder of segments. Barman and pgBackRest keep one for each 4 GB
/// of WAL.
pub fn is_segment_folder(name: &str) -> bool {
    all_consuming((eight_digits, eight_digits)).parse(name).is_ok()
}

/// The name that `pg_waldump --save-fullpage` gives a page image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageName {
    pub timeline: Timeline,
    pub lsn: Lsn,
    pub locator: Locator,
    pub block: BlockNumber,
    pub fork: Fork,
}

impl ImageName {
    /// `None` if the file is not named that way.
    pub fn parse(name: &str) -> Option<Self> {
        let half = || preceded(char('-'), eight_digits).map(u64::from);
        let number = || preceded(char('.'), u32);
        let oid = || number().map(Oid);
        let mut parts = (
            eight_digits,
            half(),
            half(),
            oid(),
            oid(),
            oid(),
            number(),
            preceded(char('_'), rest),
        );
        let (_, (timeline, high, low, reltablespace, reldatabase, relfilenode, block, fork)) =
            parts.parse(name).ok()?;
        Some(Self {
            timeline,
            lsn: Lsn(high << 32 | low),
            locator: Locator { reltablespace, reldatabase, relfilenode },
            block,
            fork: (0..).map_while(Fork::from_number).find(|known| known.name() == fork)?,
        })
    }
}

impl fmt::Display for ImageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { timeline, lsn: Lsn(lsn), locator, block, fork } = self;
        let Locator { reltablespace, reldatabase, relfilenode } = locator;
        write!(f, "{timeline:08X}-{:08X}-{:08X}", lsn >> 32, *lsn as u32)?;
        write!(f, ".{reltablespace}.{reldatabase}.{relfilenode}.{block}_{fork}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_segment_keeps_its_place_under_an_archivers_name() {
        let start = |suffix| {
            let (name, is_partial) =
                WalSegmentName::parse(&format!("0000000200000001000000FE{suffix}"))?;
            Some((name.start(16 << 20)?, is_partial))
        };
        let lsn = Lsn(0x1_FE00_0000);
        assert_eq!(["", ".zst", "-9f2c.gz"].map(start), [Some((lsn, false)); 3]);
        assert_eq!([".bz2", ".xz", "-9f2c.lzma"].map(start), [Some((lsn, false)); 3]);
        assert_eq!([".partial", ".gz.partial", ".partial.lz4"].map(start), [Some((lsn, true)); 3]);
        assert_eq!([".00000028.backup", ".ready", "0"].map(start), [None; 3]);
    }
}
