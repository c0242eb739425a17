//! Answers as text, JSON Lines, COPY, SQL, HTML and metrics.

pub mod copy;
pub mod html;
pub mod json;
mod progress_bar;
pub mod prometheus;
pub mod rows;
pub mod sql;
pub mod text;
pub mod trends;

pub use progress_bar::ProgressBar;
