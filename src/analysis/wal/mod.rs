//! The `wal` commands: which records the user means, and what each command makes of them.

mod amount;
mod by_relation;
mod dump;
mod filter;
mod footprint;
mod group;
mod grouping;
mod images;
mod period;
mod stats;
mod subject;
mod volume;
mod written;

pub use amount::WalAmount;
pub use dump::{Dumped, Render};
pub use filter::{Conditions, RecordFilter};
pub use footprint::Footprint;
pub use group::{Group, GroupDetails, GroupedBy};
pub use images::SavedImage;
pub use period::Bounds;
pub use stats::{Summary, WalStats};
pub use subject::Subject;
pub use volume::WalInterval;
pub use written::Amplification;
