//! What every other module uses: identifiers, versions, findings, progress and parallel work.

pub mod allocator;
pub mod dialect;
pub mod finding;
pub mod parallel;
pub mod pipeline;
pub mod progress;
pub mod ranges;
pub mod scratch;
pub mod sort;
pub mod spilling_sort;
#[cfg(test)]
#[path = "../../tests/support/mod.rs"]
pub mod test_support;
pub mod types;
