//! The parallel scan, and the answers built on it. Returns data, and prints nothing.

pub mod bloat;
pub mod check;
mod columns;
mod forecast;
pub mod glimpse;
pub mod heat;
pub mod history;
pub mod index;
pub mod inspect;
pub mod inventory;
pub mod overview;
pub mod plan;
pub mod rows;
pub mod scan;
pub mod schemas;
pub mod search;
pub mod survey;
pub mod undo;
mod unreplayed;
pub mod wal;
