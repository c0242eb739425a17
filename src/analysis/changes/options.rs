//! What the user asked `changes` for.

use crate::base::types::{Lsn, TypedTime, Xid};

/// Which transactions and tables to show. A transaction is chosen by its commit, and is shown whole.
#[derive(Clone, Default)]
pub struct ChangesOptions {
    /// Names, patterns or OIDs. If there are none, all the users' tables are shown.
    pub relations: Vec<String>,
    pub xids: Vec<Xid>,
    pub start: Option<Lsn>,
    pub end: Option<Lsn>,
    pub since: Option<TypedTime>,
    pub until: Option<TypedTime>,
    /// Whether the rows are only counted.
    pub is_summary: bool,
    /// Whether the result is a script, which must be for one database and have whole transactions.
    pub is_script: bool,
    /// Whether that script reverses the changes. A TRUNCATE is then shown as the rows that it removed.
    pub is_undo: bool,
    /// From `--memory`, in bytes.
    pub memory: u64,
}
