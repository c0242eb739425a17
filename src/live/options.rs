//! What the user can choose about a run.

use std::{fmt, time::Duration};

use super::PgbenchScript;
use crate::base::types::Count;

/// The options of `live run`. For each that is `None`, the scenario's default applies.
pub struct RunOptions {
    pub scale: Option<u32>,
    pub clients: Option<u32>,
    pub length: Option<RunLength>,
    /// Transactions a second, of all clients together.
    pub rate: Option<f64>,
    pub keys: KeyDistribution,
    pub seed: u32,
    /// The time between samples.
    pub interval: Option<Duration>,
    /// Whether to keep the database or the cluster after the run.
    pub keeps: bool,
    /// The user's own scripts, from `--file`.
    pub scripts: Vec<PgbenchScript>,
    /// The SQL that creates the tables for those scripts.
    pub setup: Option<PgbenchScript>,
}

/// How long the clients run: `--duration` or `--transactions`.
#[derive(Clone, Copy)]
pub enum RunLength {
    /// The time for each engine, which the scenario's trials share.
    Time(Duration),
    /// The number for each client in each trial.
    Transactions(u64),
}

/// How a scenario picks rows at random.
#[derive(Clone, Copy)]
pub enum KeyDistribution {
    Uniform,
    /// A Zipfian distribution with this exponent.
    Zipfian(f64),
}

impl KeyDistribution {
    /// The script expression that picks a number from 1 to `last`.
    pub(super) fn draw(self, last: u64) -> String {
        match self {
            Self::Uniform => format!("random(1, {last})"),
            Self::Zipfian(skew) => format!("random_zipfian(1, {last}, {skew:?})"),
        }
    }
}

impl fmt::Display for RunLength {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Time(time) => write!(f, "{} s", time.as_secs_f64()),
            Self::Transactions(count) => write!(f, "{} each", Count(count, "transaction")),
        }
    }
}

impl fmt::Display for KeyDistribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uniform => f.write_str("uniform keys"),
            Self::Zipfian(skew) => write!(f, "Zipfian keys with skew {skew}"),
        }
    }
}
