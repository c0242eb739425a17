//! zheap's undo logs at the end of a replay.
//!
//! The WAL does not carry undo. A record says where its undo went, and redo must make that undo again, often
//! from the tuple that the record overwrites. So undo cannot be rebuilt page by page, as a table is.
//!
//! The first pass over the WAL only notes the `events` of each log. When undo is first read, `rebuild` makes
//! all the undo that has not been discarded: it reads that part of the WAL again, replays the data pages that
//! had tuples overwritten, and sorts the records into `segments`. `files` joins those with the older undo
//! on disk.

mod events;
mod files;
mod rebuild;
mod segments;
mod stored;

pub use events::{UndoBatch, UndoEvents};
pub use files::ReplayedUndo;
pub use stored::stored_tuple;
