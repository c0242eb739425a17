//! The parallel scan, and the answers built on it. Returns data, and prints nothing.

pub mod bloat;
pub mod heat;
pub mod index;
pub mod inspect;
pub mod inventory;
pub mod overview;
mod scan;
pub mod undo;
pub mod wal;
