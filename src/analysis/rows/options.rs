//! What the user asked `rows` for.

use crate::{access::shared::rows::WantedVersions, analysis::inspect::BlockRange, wal::WalRequest};

/// What to do with a value that cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDamage {
    /// Write `<damaged>` in its place. In SQL, the row becomes a comment.
    Mark,
    /// Write NULL in its place.
    Null,
    /// Leave the row out.
    Skip,
}

/// Which row versions and columns to export, and where to look for them.
pub struct RowsOptions {
    pub wanted: WantedVersions,
    /// Whether to search free space, and pages with an invalid header.
    pub carves: bool,
    /// Whether to look in the WAL for rows that VACUUM has removed.
    pub from_wal: bool,
    pub wal: WalRequest,
    pub blocks: Option<BlockRange>,
    /// The names of the columns to print. If empty, all columns are printed.
    pub select: Vec<String>,
    /// Whether to leave out the columns that a server computes, and does not let COPY fill.
    pub omits_generated: bool,
    /// The maximum number of rows for each table.
    pub limit: Option<u64>,
    pub on_damage: OnDamage,
    /// Whether an earlier read has reported the damage in the table's pages.
    pub is_second_read: bool,
}

impl RowsOptions {
    /// Whether the result has the table's columns, and one version of each row that was live at one moment.
    pub fn has_own_shape(&self) -> bool {
        self.select.is_empty()
            && matches!(self.wanted, WantedVersions::Visible | WantedVersions::AsOf(_))
    }
}

impl Default for RowsOptions {
    /// Every live row, with all its columns.
    fn default() -> Self {
        Self {
            wanted: WantedVersions::Visible,
            carves: false,
            from_wal: false,
            wal: WalRequest::default(),
            blocks: None,
            select: Vec::new(),
            omits_generated: false,
            limit: None,
            on_damage: OnDamage::Mark,
            is_second_read: false,
        }
    }
}
