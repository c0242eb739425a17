//! What recovery would learn from the WAL: which pages changed, how transactions ended, and which
//! tuples were put on a page. It works with file numbers, and reads no catalog.

mod changes;
mod history;
mod outcomes;
mod own_wal;
mod page_replay;
mod running;

pub use changes::ChangesSinceCheckpoint;
pub use history::WalHistory;
pub use outcomes::Outcomes;
pub use own_wal::OwnWal;
pub use page_replay::{PageReplay, deleted_by};
