//! What a database or a relation lacks at a past moment that was reached without a backup.

use super::{Cluster, DatabaseEntry, Relation};
use crate::{
    base::{
        finding::{Code, Finding, defect},
        types::Count,
    },
    recovery::RewindDoubt,
};

impl Cluster {
    /// An error if a database has no files because it was dropped after the moment.
    pub fn later_drop_finding(&self, entry: &DatabaseEntry) -> Option<Finding> {
        let view = self.logs.wal.replay()?.view.as_ref().filter(|_| !entry.is_present)?;
        let defect = defect!(
            PageNotInWal,
            "database {} was dropped by {}, and the WAL does not have its files",
            entry.label(),
            view.later_drop((entry.tablespace, entry.oid))?
        );
        Some(defect.in_file(self.storage.source.describe(&entry.path)))
    }
}

impl Relation {
    /// An error if the pages that were read may not have the rows of the moment. Unless it `is_exported`,
    /// a catalog is also read from its `rewritten` file, and fields such as `relpages` do not count.
    pub fn rewind_finding(&self, is_exported: bool) -> Option<Finding> {
        let defect = match self.rewind_doubt()? {
            RewindDoubt::Space => return None,
            RewindDoubt::Overwritten(_) if !is_exported => return None,
            RewindDoubt::Overwritten(block) => defect!(
                RowsMissing,
                "some fields in block {block} were overwritten in place after the target, and the WAL does not have their earlier values"
            ),
            RewindDoubt::RowsRemoved(block) => defect!(
                RowsMissing,
                "rows may be missing: old row versions in block {block} were removed after the target, and the WAL does not go back far enough to have them"
            ),
            RewindDoubt::NewerThanWal(block, lsn) => defect!(
                RowsMissing,
                "rows may be missing: block {block} was written at {lsn}, and the WAL does not show that change"
            ),
            RewindDoubt::FileRemoved { lacks_changed_rows: false, .. }
                if self.rewritten.is_some() && !is_exported =>
            {
                return None;
            }
            RewindDoubt::FileRemoved { removal, known_blocks, block_count, .. } => {
                let count = block_count.max(self.statistics.relpages);
                let blocks = match count - known_blocks {
                    0 if count == 0 => "has none of its blocks".into(),
                    0 => format!(
                        "has {}, but does not show that the file had no more",
                        Count(count, "block")
                    ),
                    missing => format!("lacks at least {missing} of its {}", Count(count, "block")),
                };
                let verb = if count > known_blocks { "are" } else { "may be" };
                defect!(
                    RowsMissing,
                    "rows {verb} missing: the file was removed by {removal}, and the WAL {blocks}"
                )
            }
        };
        Some(self.finding(defect).with_next_step(Code::PageNotInWal.next_step()))
    }
}
