//! One ranked list of what to do, for a whole cluster.
//!
//! `relations`, `wal`, `undo` and `files` each turn causes into actions. `rank` then leaves out the small
//! ones, merges those that are alike, and puts them in the order in which to do them.

mod action;
mod advisor;
mod cost;
mod files;
mod holders;
mod measured;
mod pg_repack;
mod rank;
mod relations;
mod undo;
mod wal;

pub use action::AdvisedAction;
pub(super) use files::of_files;
pub use rank::{DiskRoom, rank};
pub(super) use relations::{freeze, of_relation};
pub(super) use undo::of_undo;
pub(super) use wal::{allowance, of_wal};
