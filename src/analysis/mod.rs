//! The parallel scan, and each command's answer. This module returns data, and prints nothing.

pub mod bloat;
pub mod changes;
pub mod check;
mod columns;
pub mod diff;
pub mod disk;
pub mod history;
pub mod inspect;
pub mod inventory;
pub mod lost_rows;
pub mod overview;
pub mod plan;
pub mod repair;
pub mod restore;
pub mod rows;
pub mod sample;
pub mod scan;
pub mod schemas;
pub mod survey;
pub mod undo;
pub mod unreplayed;
pub mod wal;
