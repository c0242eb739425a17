//! Replaying the WAL, and learning from it which pages changed and how transactions ended. It works
//! with file numbers, and reads no catalog.

mod changes;
mod history;
mod loose_tuples;
mod outcomes;
mod own_wal;
mod page_in_wal;
mod redo;
mod replay;
mod running;
mod target;

pub use changes::ChangesSinceCheckpoint;
pub use history::WalHistory;
pub use loose_tuples::LooseTuples;
pub use outcomes::{Outcomes, XidSet};
pub use own_wal::OwnWal;
pub use page_in_wal::{PageInWal, deleted_by};
pub use redo::{
    PageAddress, edit_header,
    zheap::undo_records::{LoggedUndo, slots_after_rollback},
};
#[cfg(any(test, fuzzing))]
pub use redo::{redo_alone, visit_changed_pages};
pub use replay::{
    EndedTuples, FileInWal, FoundCheckpoint, Replay, ReplayOptions, ReplayOutcome, ReplaySummary,
    RewindDoubt, TupleFinder, UndoByTable, WalPast, WrittenUndo,
};
pub use target::Target;
