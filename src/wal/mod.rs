//! Reading WAL: segments, timelines, records and gaps. It needs no catalog, and knows no relation.

mod arrange;
mod copies;
mod cursor;
mod fetch;
pub mod files;
mod gaps;
mod identify;
mod open;
mod pages;
mod random_access;
mod reach;
mod run;
mod scan;
mod stream;

pub use copies::RecordCopies;
pub use fetch::RecordFetcher;
pub use files::WalLocation;
pub use gaps::{WalCoverage, WalGap};
pub use reach::WalReach;
pub use run::WalOverhead;
pub use scan::{RecordVisitor, Scanned};
pub use stream::{Wal, WalRequest};
