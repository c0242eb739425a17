//! Simulating VACUUM and VACUUM FULL while a table is scanned.

mod forecaster;
mod tail; mod updates;
mod packer;
mod rewrite;
mod rules;
mod shape;
mod toaster;
mod vacuum;

pub use forecaster::{Forecast, Forecaster, ForecastSettings, shape_key};
pub use updates::UpdatePattern;
pub use packer::PageRules;
pub use rewrite::{ShapeKey, RewritePlan};
pub use rules::RebuildRules;
pub use vacuum::{DeadRowTotals, blocks_after_truncation};
