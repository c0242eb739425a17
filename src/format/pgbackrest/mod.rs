//! The files in which pgBackRest describes a repository.

pub mod block_map;
pub mod info;
pub mod manifest;
