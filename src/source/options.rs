//! What opening a source needs from the run that it belongs to.

use std::{path::PathBuf, sync::Arc};

use super::{Directory, SpoolUsage, Throttle};
use crate::base::{finding::Journal, progress::Progress};

/// The limits that all the sources of a run share.
#[derive(Clone, Default)]
pub struct ReadLimits {
    pub throttle: Throttle,
    pub spool_usage: SpoolUsage,
}

/// The limits of a run, and where a source reports its damage and its progress.
#[derive(Clone, Copy)]
pub struct SourceOptions<'a> {
    pub limits: &'a ReadLimits,
    pub journal: &'a Arc<Journal>,
    pub progress: &'a dyn Progress,
}

impl SourceOptions<'_> {
    /// A folder or a file on this machine, read within the run's limits.
    pub fn directory(&self, root: impl Into<PathBuf>) -> Directory {
        Directory::new(root, &self.limits.throttle)
    }
}
