//! What every scenario consists of.

use schemars::JsonSchema;
use serde::Serialize;

use crate::live::{Measure, Reading, Result, lab::Lab, load::Load, plan::ScenarioSettings};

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
    pub(in crate::live) load: Load,
    /// Whether each trial starts with a checkpoint, and ends with another and a census of the pages.
    #[serde(skip)]
    pub(in crate::live) reads_pages: bool,
    #[serde(skip)]
    pub(in crate::live) own_measures: &'static [Measure],
    /// In the table for people. JSON has every figure.
    #[serde(skip)]
    pub shown: &'static [Measure],
    #[serde(skip)]
    pub(in crate::live) run: fn(&Lab) -> Result<()>,
    /// A sentence is `None` where a figure that it needs is unknown.
    #[serde(skip)]
    pub(super) conclude: fn(&[Reading]) -> Vec<Option<String>>,
}

impl Scenario {
    /// The part of the scenario that a run is planned from.
    pub(in crate::live) fn settings(&self) -> ScenarioSettings {
        let Self { name, compares_engines, scale, clients, load, reads_pages, .. } = *self;
        ScenarioSettings { name, compares_engines, scale, clients, load, reads_pages }
    }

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
