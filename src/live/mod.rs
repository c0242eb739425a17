//! Workloads on a running server, and what they do to its pages.
//!
//! A [`Run`] makes a database of its own and hands each scenario a `Lab` in it. A scenario is a series
//! of trials, during each of which the `Sampler` watches. [`Watch`] is that sampler alone.

mod driver;
mod error;
mod evidence;
mod gauges;
mod lab;
mod load;
pub mod measures;
mod meter;
mod options;
mod pgbench;
mod plan;
mod reading;
mod run;
mod sampler;
pub mod scenarios;
mod schema;
mod script;
mod stop;
mod throwaway;
mod watch;
mod workspace;

pub use error::LiveError;
use error::Result;
pub use options::{Extent, Keys, Options};
pub use reading::{Event, Measure, Quantity, Reading, Unit, Waits};
pub use run::{Run, Venue};
pub use script::Script;
pub use stop::Stop;
pub use watch::Watch;
