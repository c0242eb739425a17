//! The system catalogs, read from their own heap files.

mod columns;
mod database;
mod database_files;
mod family;
mod folder;
mod mapped;
mod names;
mod relations;
pub(super) mod rows;
mod salvage;
mod scan;
mod shared;
mod strays;
mod types;

pub use columns::{Column, Strategy};
pub use database::Database;
pub(super) use family::MOST_ANCESTORS;
pub use folder::{Folder, prefetch_catalogs};
pub use names::Catalog;
pub(super) use scan::visit_versions;
pub use shared::{DatabaseEntry, SharedCatalogs, Tablespace};
pub use strays::{Stray, StrayReason};
