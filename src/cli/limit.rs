use std::{num::ParseIntError, str::FromStr};

/// The value of any `--limit`, where 0 is none.
#[derive(Clone, Copy)]
pub struct Limit(u64);

impl Limit {
    pub fn most(given: Option<Self>) -> Option<u64> {
        given.map(|limit| limit.0).filter(|&most| most > 0)
    }

    /// As a length to cut a list to.
    pub fn or(given: Option<Self>, usual: usize) -> usize {
        given.map_or(usual, |_| Self::most(given).map_or(usize::MAX, |most| most as usize))
    }
}

impl FromStr for Limit {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}
