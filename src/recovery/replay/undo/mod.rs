//! zheap's undo logs at the end of a replay.
//!
//! The WAL does not carry undo. A record says where its undo went, and redo must make that undo again, often
//! from the tuple that the record overwrites. So a page of undo cannot be rebuilt by itself, as a table's page can.
//!
//! Replaying a data page makes that page's undo, and `recent` keeps it for the reader of its rows.
//!
//! The first pass over the WAL only notes the `events` of each log. When a log is first read, `rebuild` makes
//! all the undo that has not been discarded: it reads that part of the WAL again, replays the data pages that
//! had tuples overwritten, and sorts the records into `segments`. `files` joins those with the older undo
//! on disk.

mod events;
mod files;
mod rebuild;
mod recent;
mod segments;
mod stored;

pub use events::{UndoBatch, UndoEvents};
pub use files::ReplayedUndo;
pub use stored::stored_tuple;
