//! What the WAL since the last checkpoint did to a relation.

use crate::{
    base::types::{BlockNumber, Fork},
    cluster::{Block, ForkFiles, PageReader, Relation},
    recovery::ChangesSinceCheckpoint,
};

impl ChangesSinceCheckpoint {
    /// Whether the relation's file was created, emptied or dropped.
    pub fn has_replaced(&self, relation: &Relation) -> bool {
        relation.locator().is_some_and(|file| self.has_replaced_file(file))
    }

    /// Whether any record changes, creates, truncates or drops the relation's file.
    pub fn has_touched(&self, relation: &Relation) -> bool {
        relation.locator().is_some_and(|file| self.has_touched_file(file))
    }

    /// Whether a record changes the block, or cuts it off.
    pub fn has_changed(&self, relation: &Relation, fork: Fork, block: BlockNumber) -> bool {
        relation.locator().is_some_and(|file| self.has_changed_block(file, fork, block))
    }

    /// Whether the relation had an ACCESS EXCLUSIVE lock, as for nearly any change of definition.
    pub fn has_locked(&self, relation: &Relation) -> bool {
        let database = relation.database_oid.unwrap_or_default();
        relation.identity.oid.is_some_and(|oid| self.has_locked_relation((database, oid)))
    }

    /// Whether the WAL has changes to the table's rows that its files may lack.
    pub fn is_ahead_of(&self, table: &Relation) -> bool {
        let Some(changes) = table.locator().and_then(|file| self.row_changes(file)) else {
            return self.has_replaced(table);
        };
        // A server may have written a page since the caller read it.
        let fork = ForkFiles::open_without_findings(table, Fork::Main)
            .filter(|_| !table.trust().is_being_written());
        let Some(fork) = fork.filter(|_| !self.has_replaced(table)) else { return true };
        let mut changes: Vec<_> = changes.iter().collect();
        changes.sort_unstable();
        let mut pages = PageReader::new(&fork, 0..0);
        !changes.into_iter().all(|(&block, &lsn)| {
            matches!(pages.peek(block), Block::Sound(page) if page.header.pd_lsn >= lsn)
        })
    }
}
