//! Page-level forensics for PostgreSQL.
//!
//! The public surface is the command line and its JSON; the modules are private. Each imports only
//! from those declared before it. `docs/architecture.md` is the map.

mod base;

mod format;

mod datum;

mod server;

mod source;

mod datadir;

mod wal;

mod recovery;

mod cluster;

mod access;

mod analysis;

mod live;

mod output;

mod tui;

mod cli;

#[cfg(any(test, fuzzing))]
pub mod fuzzing;

pub use cli::run;
