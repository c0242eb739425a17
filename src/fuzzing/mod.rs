//! The bodies of the targets in `fuzz/`. Each takes any bytes, and must return.

mod commands;
mod parsers;

pub use commands::{archives, catalogs, pages, undo};
pub use parsers::{datums, pglz, small_files, wal};
