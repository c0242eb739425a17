//! The `rows` command: exports the rows of tables.
//!
//! [`ExportPlanner`] turns each selected table into a [`TableExport`], with its partitions and
//! columns. [`TableExport::run`] reads the pages in parallel, prints the wanted row versions in a
//! [`RowFormat`], and reports why rows may be missing.

mod export;
mod many;
mod notes;
mod old_versions;
mod options;
mod plan;
mod scan;
mod sink;
mod subtransactions;
mod wal_deletes;
mod wal_search;

pub use export::{RowsSummary, TableExport};
pub use many::{len_to_read, run_each};
pub use old_versions::explain_dropped_table;
pub use options::{OnDamage, RowsOptions};
pub use plan::{ExportPlanner, leaf_tables, tables_to_export};
pub use sink::{OutputRow, RowFormat, RowSink, finding_for_value};
pub use subtransactions::learn_subtransactions;
