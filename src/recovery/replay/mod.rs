//! WAL replay, in memory: a data directory as a server would show it after recovery.
//!
//! Follow one committed UPDATE through a crashed cluster. `start` opens the WAL from the redo point.
//! One parallel pass reads it: `batch` notes the UPDATE record under its page, and the commit under
//! its xid. `state` joins the batches in order, into the `index`, the `transactions` and the
//! `folders`. No page has been touched yet.
//!
//! A scan then opens the table's file through `source`, which gives one of the `files`. That file
//! reads the pages from disk, and `pages` applies the records that the index has for them. The scan
//! sees the new row, and reads `pg_xact` through the same source, which has the commit.
//!
//! With `--at`, the pass over a backup's WAL stops at the target. A moment that is earlier than the
//! files is reached backwards, by `past`.

mod batch;
mod ended;
mod files;
mod folders;
mod index;
mod last_checkpoint;
mod last_segment;
mod later;
mod log_pages;
mod options;
mod pages;
mod past;
mod questions;
mod reading;
mod rewind;
mod source;
mod start;
mod state;
mod timelines;
mod transactions;
mod undo;
mod zheap_pages;
mod zheap_take_back;

pub use ended::EndedTuples;
pub use last_checkpoint::FoundCheckpoint;
pub use options::ReplayOptions;
pub use past::{FileInWal, RewindDoubt, TupleFinder, WalPast};
pub use start::ReplayOutcome;
pub use state::{Replay, ReplaySummary};
pub use undo::{UndoByTable, WrittenUndo};
