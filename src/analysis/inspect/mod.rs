//! What is on a page: the answers of `page`.

mod inspector;
mod target;

pub use inspector::{Inspector, PageSink};
pub use target::{BlockRange, Target};
