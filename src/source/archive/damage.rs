//! Reporting damage to an archive, and limiting the sizes that a damaged header can claim.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use super::members::relation_file;
use crate::base::finding::{Journal, defect};

/// The largest size that is believed of a member which a truncated archive ends in. It is the size
/// of a relation segment.
pub const MAX_TRUNCATED_MEMBER_LEN: u64 = 1 << 30;

/// The limit for one archive. More findings would not change the advice, which is to get it again.
const MAX_FINDINGS: usize = 20;

/// Reports the damage to one archive, as it is listed and as it is read.
pub struct DamageLog {
    journal: Arc<Journal>,
    path: String,
    count: AtomicUsize,
}

impl DamageLog {
    /// `path` is the archive's, as the findings will show it.
    pub fn new(journal: Arc<Journal>, path: String) -> Self {
        Self { journal, path, count: AtomicUsize::new(0) }
    }

    /// Reports one finding, unless the archive already has [`MAX_FINDINGS`].
    pub fn report(&self, message: impl fmt::Display) {
        if self.count.fetch_add(1, Relaxed) < MAX_FINDINGS {
            self.journal.report(defect!(ArchiveDamaged, "{message}").in_file(&self.path));
        }
    }
}

/// Whether a member can be as long as it claims. A scan reads all of a relation's file, so a few
/// wrong bytes could otherwise stand for terabytes of zeros.
pub fn is_credible(path: &str, len: u64, stored_len: u64) -> bool {
    const ALWAYS_CREDIBLE_LEN: u64 = 16 << 30;
    const BEST_DEFLATE_RATIO: u64 = 1032;
    let is_scanned = relation_file(path).is_some();
    len <= i64::MAX as u64
        && (!is_scanned || len <= ALWAYS_CREDIBLE_LEN || len / BEST_DEFLATE_RATIO <= stored_len)
}
