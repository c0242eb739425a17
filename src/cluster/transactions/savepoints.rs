//! The subtransactions of the few transactions that the user named.

use std::{collections::HashMap, sync::OnceLock};

use crate::base::types::Xid;

/// The parents of subtransactions, from commit records in the WAL. `pg_subtrans` is not enough,
/// because a restart clears it.
#[derive(Default)]
pub struct Savepoints {
    logged: OnceLock<LoggedParents>,
    uncertain_parent: OnceLock<Xid>,
}

struct LoggedParents {
    parents: HashMap<Xid, Xid>,
    /// The named transactions that committed, but whose commit record is not in the available WAL.
    unlogged: Vec<Xid>,
}

impl Savepoints {
    /// Stores the parent of each subtransaction, and the named transactions whose commit record was
    /// not found. Later calls are ignored.
    pub fn learn(&self, parents: HashMap<Xid, Xid>, unlogged: Vec<Xid>) {
        self.logged.get_or_init(|| LoggedParents { parents, unlogged });
    }

    /// The parent of `child`, if it is a subtransaction of a named transaction.
    pub(super) fn parent_of(&self, child: Xid) -> Option<Xid> {
        self.logged.get()?.parents.get(&child).copied()
    }

    /// Records that `xid` was treated as a top-level transaction, because no parent is known.
    pub(super) fn assume_top_level(&self, xid: Xid) {
        let mut unlogged = self.logged.get().into_iter().flat_map(|logged| &logged.unlogged);
        if let Some(&parent) = unlogged.find(|parent| parent.precedes(xid)) {
            self.uncertain_parent.get_or_init(|| parent);
        }
    }

    /// A named transaction of which a subtransaction may have been treated as a top-level
    /// transaction.
    pub fn uncertain_parent(&self) -> Option<Xid> {
        self.uncertain_parent.get().copied()
    }
}
