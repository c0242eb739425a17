//! Real servers, for the tests, the fixture maker and the benchmark.

#![allow(dead_code, reason = "each of the three uses a part")]

pub mod capture;
pub mod script;
pub mod server;
pub mod terminal;
pub mod wal;
