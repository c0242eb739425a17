//! What the user can choose about a run.

use std::{fmt, time::Duration};

use super::Script;
use crate::base::types::Count;

/// Whatever is `None` is the scenario's to choose.
pub struct Options {
    pub scale: Option<u32>,
    pub clients: Option<u32>,
    pub extent: Option<Extent>,
    /// Transactions a second, of all clients together.
    pub rate: Option<f64>,
    pub keys: Keys,
    pub seed: u32,
    /// Between samples.
    pub interval: Option<Duration>,
    pub keeps: bool,
    /// The user's own, and the statements that make their tables.
    pub scripts: Vec<Script>,
    pub setup: Option<Script>,
}

#[derive(Clone, Copy)]
pub enum Extent {
    /// For each engine, shared among the scenario's variants.
    Time(Duration),
    /// For each client, in each variant.
    Transactions(u64),
}

#[derive(Clone, Copy)]
pub enum Keys {
    Uniform,
    /// With its exponent.
    Zipfian(f64),
}

impl Keys {
    /// The call in a script that draws one from 1 to `last`.
    pub(super) fn draw(self, last: u64) -> String {
        match self {
            Self::Uniform => format!("random(1, {last})"),
            Self::Zipfian(skew) => format!("random_zipfian(1, {last}, {skew:?})"),
        }
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Time(time) => write!(f, "{} s", time.as_secs_f64()),
            Self::Transactions(count) => write!(f, "{} each", Count(count, "transaction")),
        }
    }
}

impl fmt::Display for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uniform => f.write_str("uniform keys"),
            Self::Zipfian(skew) => write!(f, "Zipfian keys with skew {skew}"),
        }
    }
}
