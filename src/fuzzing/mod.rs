//! The functions that the fuzz targets in `fuzz/` call. Each takes any bytes, and must return
//! without a panic.

mod commands;
mod parsers;

pub use commands::{archives, catalogs, pages, undo};
pub use parsers::{backups, datums, pglz, redo, small_files, wal};
