//! The SQL that makes a database again around its exported rows.
//!
//! [`records`] reads the catalogs by the names of their columns. A [`Restorer`](restorer::Restorer) then
//! writes a statement for each object, after the statements for the objects that it needs. What it cannot
//! write is listed as an omission.

mod expressions;
mod foreign_keys;
mod functions;
mod grants;
mod indexes;
mod omissions;
mod partitions;
mod plan;
mod records;
mod restorer;
mod sequences;
mod tables;
mod types;

pub use plan::{RestoreOptions, plan};
pub use restorer::{LoadMode, RestorePlan};
