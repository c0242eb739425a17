//! The write-ahead log: its files, pages and records.

pub mod crc;
pub mod data;
pub mod file_name;
pub mod first_page;
pub mod history;
pub mod image;
pub mod kind;
pub mod page;
pub mod record;

/// A timeline's number: `TimeLineID`.
pub type Timeline = u32;
