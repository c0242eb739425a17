//! The system catalogs, read from their own heap files.

mod columns;
mod database;
mod family;
mod folder;
pub(super) mod rows;
mod scan;
mod shared;
mod strays;
mod types;

pub use columns::{Column, Strategy};
pub use database::Database;
pub(super) use family::MOST_ANCESTORS;
pub use folder::Folder;
pub(super) use scan::visit_versions;
pub use shared::{DatabaseEntry, SharedCatalogs, Tablespace};
pub(super) use shared::{numbered, tablespace_path};
pub use strays::{Reason as StrayReason, Stray};
