//! Writing the commands' results as text, JSON Lines, COPY, SQL, HTML and metrics.

pub mod changes;
mod copy;
mod hex;
pub mod html;
pub mod json;
mod progress_bar;
pub mod prometheus;
pub mod restore;
pub mod rows;
mod sql;
#[cfg(test)]
mod test_pages;
pub mod text;
pub mod trends;

pub use progress_bar::ProgressBar;
