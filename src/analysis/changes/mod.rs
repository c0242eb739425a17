//! The `changes` command: the rows that each committed transaction inserted, updated and deleted.
//!
//! `commits` reads the WAL, and lists the places of the changed tuples in the order of the commits.
//! `walk` goes through that list. It applies the changes to the catalogs itself, and so knows each
//! table's definition at each change. `print` has threads fetch and print the other tuples, and
//! `summary` only counts them.

mod commits;
mod database;
mod options;
mod print;
mod removed_rows;
mod shortfalls;
mod summary;
mod walk;

pub use commits::Commit;
pub use database::ChangedTable;
pub use options::ChangesOptions;
pub use print::{ChangeFormat, ChangeSink, PrintedChange, RowOperation, TableWriter};
pub use summary::TransactionRecord;
pub use walk::ChangeSearch;
