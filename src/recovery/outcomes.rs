//! How transactions ended, by some other witness than `pg_xact`.

use std::ops::Range;

use foldhash::HashMap;

use crate::{
    base::types::{Xid, XidStatus},
    format::wal::data::transaction::Ending,
};

/// A bit for each, in words that are kept only where one is set.
#[derive(Default)]
pub struct XidSet(HashMap<u32, u64>);

impl XidSet {
    pub fn extend(&mut self, xids: impl Iterator<Item = Xid>) {
        xids.for_each(|Xid(xid)| *self.0.entry(xid / 64).or_default() |= 1 << (xid % 64));
    }

    pub fn contains(&self, Xid(xid): Xid) -> bool {
        self.0.get(&(xid / 64)).is_some_and(|word| word >> (xid % 64) & 1 == 1)
    }

    /// `xids` start and end at multiples of 64.
    pub fn has_any_in(&self, xids: Range<u64>) -> bool {
        xids.step_by(64).any(|xid| self.0.contains_key(&((xid / 64) as u32)))
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(nth, word)| *self.0.entry(nth).or_default() |= word);
    }
}

#[derive(Default)]
pub struct Outcomes {
    pub committed: XidSet,
    pub aborted: XidSet,
    pub prepared: XidSet,
    /// Whether all the WAL was read, so that any other transaction ended with the crash.
    pub is_complete: bool,
}

impl Outcomes {
    pub fn merge(&mut self, other: Self) {
        self.committed.merge(other.committed);
        self.aborted.merge(other.aborted);
        self.prepared.merge(other.prepared);
    }

    pub fn add_ending(&mut self, ending: &Ending) {
        let ended = if ending.is_commit { &mut self.committed } else { &mut self.aborted };
        ended.extend(ending.xids());
    }

    pub fn of(&self, xid: Xid) -> Option<XidStatus> {
        let sets = [
            (&self.committed, XidStatus::Committed),
            (&self.aborted, XidStatus::Aborted),
            (&self.prepared, XidStatus::Prepared),
        ];
        sets.into_iter().find(|(set, _)| set.contains(xid)).map(|(_, status)| status)
    }
}
