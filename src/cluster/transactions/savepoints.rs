//! The subtransactions of the few transactions that the user named.

use std::{collections::HashMap, sync::OnceLock};

use crate::base::types::Xid;

/// What the commit records in the WAL tell. A restart clears `pg_subtrans`, so it cannot be relied on.
#[derive(Default)]
pub struct Savepoints {
    logged: OnceLock<LoggedParents>,
    guessed_for: OnceLock<Xid>,
}

struct LoggedParents {
    parents: HashMap<Xid, Xid>,
    /// Named transactions that committed, but not in the WAL that is at hand.
    unlogged: Vec<Xid>,
}

impl Savepoints {
    /// Only the first call counts.
    pub fn learn(&self, parents: HashMap<Xid, Xid>, unlogged: Vec<Xid>) {
        self.logged.get_or_init(|| LoggedParents { parents, unlogged });
    }

    pub(super) fn parent_of(&self, child: Xid) -> Option<Xid> {
        self.logged.get()?.parents.get(&child).copied()
    }

    /// Notes that `xid` was taken for a top-level transaction, since no parent is on record.
    pub(super) fn assume_top_level(&self, xid: Xid) {
        let mut unlogged = self.logged.get().into_iter().flat_map(|logged| &logged.unlogged);
        if let Some(&parent) = unlogged.find(|parent| parent.precedes(xid)) {
            self.guessed_for.get_or_init(|| parent);
        }
    }

    /// A named transaction whose savepoint may have been taken for a transaction of its own.
    pub fn guessed_for(&self) -> Option<Xid> {
        self.guessed_for.get().copied()
    }
}
