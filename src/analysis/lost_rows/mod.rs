//! The keys of the rows that a table has lost, from an index that still has their entries.

mod of_findings;
mod search;

pub use of_findings::{DAMAGES_PAGE, SHORTENS_FILE, of_findings};
pub use search::{LostRow, LostRowSearch, LostRowTally};
