//! Answers as text, JSON Lines, COPY, SQL, HTML and metrics.

pub mod copy;
pub mod html;
pub mod json;
pub mod json_row;
mod progress_bar;
pub mod prometheus;
pub mod sql;
pub mod text;
pub mod trends;
pub mod wal_record;

pub use progress_bar::ProgressBar;
