//! Page-level forensics for PostgreSQL.
//!
//! The public interface is the command line and its JSON. Each module imports only from those
//! declared before it. `docs/architecture.md` is the map.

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

#[cfg(test)]
#[expect(unused, reason = "only the fuzz targets call it, but tests show that it still compiles")]
mod fuzzing;

fn main() -> std::process::ExitCode {
    base::allocator::release_large_blocks();
    cli::run()
}
