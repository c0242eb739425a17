//! The value of `--limit`.

use std::{num::ParseIntError, str::FromStr};

/// The value of a `--limit` option, where 0 means no limit.
#[derive(Clone, Copy)]
pub struct Limit(u64);

impl Limit {
    /// The limit, or `None` if the option was not given or is 0.
    pub fn max_count(given: Option<Self>) -> Option<u64> {
        given.map(|limit| limit.0).filter(|&count| count > 0)
    }

    /// The length to cut a list to: `default` if the option was not given, and `usize::MAX` if it
    /// is 0.
    pub fn or(given: Option<Self>, default: usize) -> usize {
        given.map_or(default, |_| Self::max_count(given).map_or(usize::MAX, |count| count as usize))
    }
}

impl FromStr for Limit {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}
