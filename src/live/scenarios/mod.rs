//! The experiments, a file for each: what it does on one engine, and what it makes of the results.

mod bulk_load;
mod catalog_churn;
mod custom;
mod growing_rows;
mod hash_vs_btree;
mod hot_page;
mod lock_waits;
mod long_transaction;
mod parallel_scan;
mod rollbacks;
mod sparse_delete;
mod write_amplification;
mod write_scaling;

pub use custom::SCENARIO as CUSTOM;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Measure, Quantity, Reading, Result,
    lab::Lab,
    measures::{TABLE_LEN_AFTER, TABLE_LEN_BEFORE},
};
use crate::cluster::Engine;

pub const ALL: [&Scenario; 12] = [
    &long_transaction::SCENARIO,
    &bulk_load::SCENARIO,
    &rollbacks::SCENARIO,
    &growing_rows::SCENARIO,
    &sparse_delete::SCENARIO,
    &hot_page::SCENARIO,
    &write_amplification::SCENARIO,
    &hash_vs_btree::SCENARIO,
    &lock_waits::SCENARIO,
    &parallel_scan::SCENARIO,
    &write_scaling::SCENARIO,
    &catalog_churn::SCENARIO,
];

#[derive(Serialize, JsonSchema)]
pub struct Scenario {
    pub name: &'static str,
    pub question: &'static str,
    /// What others have reported of it.
    pub published: Option<&'static str>,
    pub compares_engines: bool,
    /// The defaults.
    pub scale: u32,
    pub clients: u32,
    #[serde(skip)]
    pub(super) load: Load,
    /// Whether each trial starts with a checkpoint, and ends with another and a census of the pages.
    #[serde(skip)]
    pub(super) reads_pages: bool,
    #[serde(skip)]
    pub(super) own_measures: &'static [Measure],
    /// In the table for people. JSON has every figure.
    #[serde(skip)]
    pub shown: &'static [Measure],
    #[serde(skip)]
    pub(super) run: fn(&Lab) -> Result<()>,
    /// A sentence is `None` where a figure that it needs is unknown.
    #[serde(skip)]
    conclude: fn(&[Reading]) -> Vec<Option<String>>,
}

/// What decides how much work it does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Load {
    /// Clients, for a time or for a number of transactions.
    Driven,
    /// The same, with scripts that pick their own rows.
    Scripted,
    /// The same for one client.
    Repeated,
    /// A number of transactions, beside idle clients.
    Counted,
    /// Set moves, for a time.
    Staged,
    /// Its scale alone.
    Fixed,
}

impl Load {
    pub fn takes_clients(self) -> bool {
        self.takes_rate() || self == Self::Counted
    }

    pub fn takes_rate(self) -> bool {
        matches!(self, Self::Driven | Self::Scripted)
    }

    pub fn draws_keys(self) -> bool {
        self == Self::Driven
    }

    /// Unless the user says, for all engines together.
    pub fn seconds(self) -> u64 {
        match self {
            Self::Staged => 10,
            _ => 48,
        }
    }
}

impl Scenario {
    /// The results may be only the first few.
    pub fn conclusion(&self, results: &[Reading]) -> Conclusion {
        let sentences = (self.conclude)(results).into_iter().flatten().collect();
        Conclusion { scenario: self.name, sentences, published: self.published }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Conclusion {
    pub scenario: &'static str,
    pub sentences: Vec<String>,
    pub published: Option<&'static str>,
}

/// The results of each engine.
fn by_engine(results: &[Reading]) -> impl Iterator<Item = &[Reading]> {
    results.chunk_by(|a, b| a.engine == b.engine)
}

const SIZE: [&str; 3] = ["smaller", "larger", "large"];
const SPEED: [&str; 3] = ["slower", "faster", "fast"];
const AMOUNT: [&str; 3] = ["less", "more", "much"];
const LENGTH: [&str; 3] = ["shorter", "longer", "long"];

/// How zheap's first result stands to heap's, as in "20% smaller than".
fn zheap_against_heap(results: &[Reading], measure: Measure, words: [&str; 3]) -> Option<String> {
    let of = |engine| results.iter().find(|result| result.engine == Some(engine))?.get(measure);
    of(Engine::Zheap)?.against(of(Engine::Heap)?, words)
}

/// The commonest wait with its share, unless the samples are too few to tell.
fn main_wait(result: &Reading) -> Option<String> {
    let (event, share) = *result.waits.ranked().first().filter(|_| result.waits.total() >= 20)?;
    Some(format!("{event} ({share} of the samples)"))
}

/// As in "grew by 7 MB to 20 MB".
fn growth(result: &Reading) -> Option<String> {
    let (before, after) = (result.get(TABLE_LEN_BEFORE)?, result.get(TABLE_LEN_AFTER)?);
    Some(match after.value - before.value {
        0.0 => format!("stayed at {after}"),
        ..0.0 => format!("shrank from {before} to {after}"),
        more => format!("grew by {} to {after}", Quantity { value: more, ..after }),
    })
}
