//! The `changes` command: the rows that each committed transaction inserted, updated and deleted.
//!
//! `logged` finds the changes in the WAL, and `commits` puts them in the order of the commits. `walk`
//! applies the changes to the catalogs itself, and so knows each table's definition at each change.
//! `tuples` finds the old and the new tuple of every other change, and `print` has threads print them.
//! `summary` only counts the changes.

mod choice;
mod commits;
mod database;
mod logged;
mod options;
mod piece;
mod print;
mod removed_rows;
mod shortfalls;
mod summary;
mod tuples;
mod walk;

pub use commits::Commit;
pub use database::ChangedTable;
pub use options::ChangesOptions;
pub use print::{ChangeFormat, ChangeSink, PrintedChange, RowOperation, TableWriter};
pub use summary::TransactionRecord;
pub use walk::ChangeSearch;
