//! The `page` command: chooses blocks of a fork, and decodes them into views.

mod inspector;
mod target;

pub use inspector::{ForkInspector, PageSink};
pub use target::{BlockRange, InspectedFork};
