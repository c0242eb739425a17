//! Real servers, for the tests, the fixture maker and the benchmark.

#![allow(dead_code, reason = "each of the three uses a part")]

mod backup;
pub mod capture;
pub mod control;
pub mod locales;
pub mod script;
pub mod server;
pub mod terminal;
pub mod wal;
mod walinspect;
pub mod weighted;
pub mod zheap_crash;
pub mod zheap_history;
