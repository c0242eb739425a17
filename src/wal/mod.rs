//! Reading WAL: segments, timelines, records and gaps. It needs no catalog, and knows no relation.

mod cursor;
pub mod files;
mod gaps;
mod identify;
mod open;
mod pages;
mod scan;
mod segments;
mod stream;

pub use cursor::Overhead;
pub use files::WalLocation;
pub use gaps::{Gap, WalCoverage};
pub use scan::{RecordVisitor, Scanned};
pub use stream::{Wal, WalRequest};
