//! Telling a tar from a zip, and starting the first pass over the archive.

use std::sync::Arc;

use super::{ArchiveError, damage::DamageLog, index::ArchiveIndex, spool::Spool, tar, zip};
use crate::{base::progress::Progress, source::ReadAt};

/// Lists the members of a tar or a zip that is `len` bytes long.
pub fn build_index(
    file: Arc<dyn ReadAt>,
    len: u64,
    spool: Arc<Spool>,
    damage: &Arc<DamageLog>,
    progress: &dyn Progress,
) -> Result<ArchiveIndex, ArchiveError> {
    let mut head = [0; tar::BLOCK_LEN];
    file.read_at(&mut head, 0)?;
    // A plain tar starts with a name, which may look like any magic.
    if !tar::is_header(&head) {
        if let Some(refusal) = ArchiveError::of_other_format(&head) {
            return Err(refusal);
        }
        if zip::has_magic(&head) {
            return zip::index(file, len, spool, damage);
        }
    }
    match tar::index(file.clone(), len, spool.clone(), damage, progress) {
        // A self-extracting zip, the last part of a split one, or one whose start is damaged.
        Err(ArchiveError::NotArchive) if zip::has_directory(&file, len) => {
            zip::index(file, len, spool, damage)
        }
        listed => listed,
    }
}
