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
pub use filter::{RecordConditions, RecordFilter};
pub use footprint::Footprint;
pub use group::{GroupDetails, WalGroup, WalGrouping};
pub use images::SavedImage;
pub use period::WalBounds;
pub use stats::{WalStats, WalSummary};
pub use subject::WalScope;
pub use volume::WalInterval;
pub use written::Amplification;
