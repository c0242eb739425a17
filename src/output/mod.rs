//! Answers as text and as JSON Lines.

pub mod json;
mod progress_bar;
pub mod text;
pub mod wal_record;

pub use progress_bar::ProgressBar;
