//! The checks that access methods share, and the way from a mismatch to a finding.

mod checked_index;
mod checked_table;
mod coverage;
mod fingerprints;
mod indexed_table;
mod inquiry;
mod keys;
mod link_marks;
mod links;
mod methods;
mod overlaps;
mod recent_changes;
mod rows;
mod toast;
mod values;
mod xids;

pub use checked_index::{CheckedIndex, EntryRules};
pub use checked_table::{CheckedTable, IndexTargets};
pub use coverage::{Aspect, CheckCoverage, CheckSummary, Omission};
pub use fingerprints::RowFingerprints;
pub use indexed_table::{IndexedRows, IndexedTable, Probe};
pub use inquiry::{Inquiry, Outcome, Suspect};
pub use keys::{KeyColumns, digested};
pub use link_marks::{LinkMark, LinkMarks};
pub use methods::{IndexCheck, IndexPageCheck, TableCheck, TablePageCheck};
pub use overlaps::check_overlaps;
pub use recent_changes::{EndedXids, RecentChanges};
pub use rows::{RowCheck, RowFacts};
pub use toast::{Chunks, Toasted};
pub use values::StoredValues;
pub use xids::Limits;
