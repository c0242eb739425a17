//! zheap's undo logs at the end of a replay.
//!
//! The WAL does not carry undo. A record says where its undo went, and redo must make that undo again, often
//! from the tuple that the record overwrites. So a page of undo cannot be rebuilt by itself, as a table's page can.
//!
//! Replaying a data page makes that page's undo, and `recent` keeps it for the reader of its rows.
//!
//! The first pass over the WAL only notes the `events` of each log. When a log is first opened, a second pass
//! gives the `outline` of the undo that has not been discarded: where it lies, and whose it is. Only a read of its
//! bytes needs `rebuild`, which replays the data pages that had tuples overwritten, and sorts the records into
//! `segments`. `on_demand` decides how much is made, and `files` joins it with the older undo on disk.

mod events;
mod files;
mod on_demand;
mod outline;
mod rebuild;
mod recent;
mod segments;
mod stored;

pub use events::{UndoBatch, UndoEvents};
pub use files::ReplayedUndo;
pub use outline::{UndoByTable, WrittenUndo};
pub use stored::stored_tuple;
