//! What VACUUM and VACUUM FULL would make of a table, by simulation during its scan.

mod forecaster;
mod habits;
mod packer;
mod rewrite;
mod rules;
mod shape;
mod toaster;
mod vacuum;

pub use forecaster::{Forecast, Forecaster, Outlook, outline};
pub use habits::Updates;
pub use packer::PageRules;
pub use rewrite::{Outline, RewritePlan};
pub use rules::RebuildRules;
pub use vacuum::{Layer, truncated};
