//! `--fail-over`: limits on wasted space, for monitoring.

use std::{fmt, str::FromStr};

use super::entry::BloatEntry;
use crate::{
    base::{
        finding::{Finding, defect},
        types::Size,
    },
    format::page::BLOCK_SIZE,
};

/// A limit on the space that one relation may waste: a share of its size, or a number of bytes.
#[derive(Clone, Copy, Debug)]
pub enum Threshold {
    Percent(f64),
    Len(Size),
}

impl FromStr for Threshold {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str =
            "expected a percentage such as 30%, or a size with its unit such as 1GB";
        match text.trim().strip_suffix('%') {
            Some(number) => {
                number.trim().parse().ok().filter(|n| (0.0..=100.0).contains(n)).map(Self::Percent)
            }
            // A size needs its unit, because a bare 30 more likely means 30% than 30 bytes.
            None => text.parse().ok().filter(|_| text.contains(char::is_alphabetic)).map(Self::Len),
        }
        .ok_or(EXPECTED)
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Percent(percent) => write!(f, "{percent}%"),
            Self::Len(size) => size.fmt(f),
        }
    }
}

/// A finding if the relation wastes more than every one of `limits`, and at least one page.
pub fn check_limits(entry: &BloatEntry, limits: &[Threshold]) -> Option<Finding> {
    let wasted = entry.wasted_len().filter(|_| !matches!(entry, BloatEntry::Partitioned(_)))?;
    let percent = 100.0 * wasted as f64 / entry.space()?.total().max(1) as f64;
    let is_over = |limit: &Threshold| match *limit {
        Threshold::Percent(max) => percent > max,
        Threshold::Len(Size(max)) => wasted > max,
    };
    (!limits.is_empty() && wasted >= BLOCK_SIZE as u64 && limits.iter().all(is_over)).then(|| {
        let (description, limits) =
            (entry.description(), Vec::from_iter(limits.iter().map(Threshold::to_string)));
        defect!(
            OverThreshold,
            "it wastes {} ({percent:.1}%), which is over {}",
            Size(wasted),
            limits.join(" and ")
        )
        .in_file(description.path.clone().unwrap_or_default())
        .of(&description.identity)
    })
}
