//! The way in for the fuzz targets in `fuzz/`. In any other build this library is empty.
//!
//! The program is in `main.rs`. The compiler keeps every trait method of a library, used or not, so
//! a library would take longer to build.

#![cfg(fuzzing)]
#![allow(dead_code)]

mod access;
mod analysis;
mod base;
mod cli;
mod cluster;
mod datadir;
mod datum;
mod format;
pub mod fuzzing;
mod live;
mod output;
mod recovery;
mod server;
mod source;
mod tui;
mod wal;
