//! Finding a data directory, and telling its version and how far its files can be trusted.

mod activity;
pub mod backup;
mod checksums;
mod config_files;
mod config_line;
mod data_directory;
mod error;
mod identify;
pub mod layout;
pub mod locate;
mod postmaster;
pub mod repository;
mod settings;
mod trust;

pub use activity::{Activity, Unfinished};
pub use backup::TablespaceMapping;
pub use checksums::{ChecksumVerdict, Checksums, checksum_mismatch};
pub use config_files::{ConfigReader, ConfigValue, MAIN_FILE};
pub use data_directory::{DataDirectory, SEGMENT_BLOCKS};
pub use error::JobError;
pub use settings::{BuildSettings, ServerSettings, is_on};
pub use trust::{MAX_LSN_AHEAD, ReplayEnd, Trust};
