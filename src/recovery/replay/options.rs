//! What the user can choose about a replay.

use std::path::PathBuf;

use crate::{format::wal::Timeline, recovery::Target};

/// The options of a replay.
#[derive(Clone)]
pub struct ReplayOptions {
    /// More WAL than the cluster's own, from `--wal`.
    pub wal: Vec<PathBuf>,
    /// From `--timeline`.
    pub timeline: Option<Timeline>,
    /// From `--memory`, in bytes.
    pub memory: u64,
    /// From `--at`. `None` for the end of the WAL.
    pub target: Option<Target>,
}

impl ReplayOptions {
    /// The command-line options that choose the same moment.
    pub fn as_arguments(&self) -> Vec<String> {
        let wal = self.wal.iter().map(|path| ("--wal", path.display().to_string()));
        let timeline = self.timeline.map(|timeline| ("--timeline", timeline.to_string()));
        let target = self.target.as_ref().map(|target| ("--at", target.to_string()));
        wal.chain(timeline).chain(target).flat_map(|(name, value)| [name.into(), value]).collect()
    }
}
