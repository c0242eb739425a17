//! The `changes` command: the rows that each committed transaction inserted, updated and deleted.
//!
//! `logged` finds the changes in the WAL, and `commits` puts them in the order of the commits. `walk`
//! goes through the commits. It follows the catalogs in `walk_ddl`, and so knows each table's definition at each
//! change. `tuples` finds the old and the new tuple of every other change, and `print` has threads print them.
//! `summary` only counts the changes.

mod choice;
mod commits;
mod database;
mod logged;
mod logged_zheap;
mod options;
mod page_tuples;
mod piece;
mod print;
mod remembered;
mod removed_rows;
mod savepoints;
mod search;
mod shortfalls;
mod spilled;
mod summary;
mod tuple_change;
mod tuples;
mod walk;
mod walk_ddl;

pub use commits::Commit;
pub use database::ChangedTable;
pub use options::ChangesOptions;
pub use print::{ChangeFormat, ChangeSink, PrintedChange, RowOperation, TableWriter};
pub use search::ChangeSearch;
pub use summary::TransactionRecord;
