//! Outcomes that `pg_xact` has lost, from the hint bits on other rows of the same transactions.

use std::collections::HashSet;

use crate::{
    base::types::{Xid, XidStatus},
    format::heap::{Infomask, TupleHeader},
    recovery::Outcomes,
};

/// A table whose hint bits can be read.
pub trait HintSource: Sync {
    /// Adds the hint bits of the table's own tuples to `found`.
    fn read_own_hints(&self, found: &mut HintedOutcomes);

    /// Adds the hint bits of the other tables in its database. A transaction writes to only one
    /// database.
    fn read_database_hints(&self, found: &mut HintedOutcomes);
}

/// The outcomes that the hint bits read so far have shown.
#[derive(Default)]
pub struct HintedOutcomes {
    outcomes: Outcomes,
    /// The paths of the relations and of the folders that have been read.
    read: HashSet<String>,
}

impl HintedOutcomes {
    /// Reads `table`, and if that does not tell, the tables beside it. `None` if no tuple has a hint
    /// about `xid`, or if two hints disagree.
    pub(super) fn outcome_of(&mut self, xid: Xid, table: &dyn HintSource) -> Option<XidStatus> {
        if self.outcomes.of(xid).is_none() {
            table.read_own_hints(self);
        }
        if self.outcomes.of(xid).is_none() {
            table.read_database_hints(self);
        }
        let Outcomes { committed, aborted, .. } = &self.outcomes;
        self.outcomes.of(xid).filter(|_| committed.contains(xid) != aborted.contains(xid))
    }

    /// Marks a file or a folder as read. Returns false if it was read before.
    pub fn mark_read(&mut self, path: &str) -> bool {
        !self.read.contains(path) && self.read.insert(path.into())
    }

    /// Records what the hint bits of one tuple say about its xmin and its xmax.
    pub fn add(&mut self, header: &TupleHeader) {
        let has = |flags| header.t_infomask.intersects(flags);
        let Outcomes { committed, aborted, .. } = &mut self.outcomes;
        // A frozen xmin may be from before a wraparound, or from a COPY FREEZE that never committed.
        if !header.is_frozen() && !has(Infomask::HEAP_MOVED_OFF | Infomask::HEAP_MOVED_IN) {
            committed
                .extend(has(Infomask::HEAP_XMIN_COMMITTED).then_some(header.t_xmin).into_iter());
            aborted.extend(has(Infomask::HEAP_XMIN_INVALID).then_some(header.t_xmin).into_iter());
        }
        // An xmax that only locks is marked invalid whether it committed or not.
        if !header.xmax_only_locks() && !has(Infomask::HEAP_XMAX_IS_MULTI) {
            committed
                .extend(has(Infomask::HEAP_XMAX_COMMITTED).then_some(header.t_xmax).into_iter());
            aborted.extend(
                header.t_xmax.valid().filter(|_| has(Infomask::HEAP_XMAX_INVALID)).into_iter(),
            );
        }
    }
}
