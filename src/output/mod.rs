//! Answers as text and as JSON Lines.

pub mod copy;
pub mod json;
pub mod json_row;
mod progress_bar;
pub mod sql;
pub mod text;
pub mod wal_record;

pub use progress_bar::ProgressBar;
