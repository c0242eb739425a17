//! How transactions ended, as told by something other than `pg_xact`.

use std::ops::Range;

use foldhash::HashMap;

use crate::{
    base::{
        sort::Sort,
        types::{Xid, XidStatus},
    },
    format::wal::data::transaction::Ending,
};

/// A set of xids, as a bitmap that keeps only the 64-bit words that are not zero.
#[derive(Clone, Default)]
pub struct XidSet(HashMap<u32, u64>);

fn xids_in(first: u32, word: u64) -> impl Iterator<Item = Xid> {
    (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| Xid(first + bit))
}

impl XidSet {
    /// Adds the xids.
    pub fn extend(&mut self, xids: impl Iterator<Item = Xid>) {
        // Neighbours mostly share a word.
        let mut xids = xids.peekable();
        while let Some(Xid(first)) = xids.next() {
            let word = self.0.entry(first / 64).or_default();
            *word |= 1 << (first % 64);
            while let Some(Xid(next)) = xids.next_if(|xid| xid.0 / 64 == first / 64) {
                *word |= 1 << (next % 64);
            }
        }
    }

    /// Adds one xid.
    #[inline]
    pub fn insert(&mut self, Xid(xid): Xid) {
        *self.0.entry(xid / 64).or_default() |= 1 << (xid % 64);
    }

    /// All the xids, in order of their numbers.
    pub fn in_order(&self) -> impl Iterator<Item = Xid> {
        let mut words: Vec<_> = self.0.iter().map(|(&nth, &word)| (nth, word)).collect();
        words.order();
        words.into_iter().flat_map(|(nth, word)| xids_in(nth * 64, word))
    }

    /// Whether the xid was added.
    pub fn contains(&self, Xid(xid): Xid) -> bool {
        self.0.get(&(xid / 64)).is_some_and(|word| word >> (xid % 64) & 1 == 1)
    }

    /// Whether the set has any of `xids`. The range must start and end at multiples of 64.
    pub fn has_any_in(&self, xids: Range<u64>) -> bool {
        xids.step_by(64).any(|xid| self.0.contains_key(&((xid / 64) as u32)))
    }

    /// The bits of the 64 xids from `first` on. `first` must be a multiple of 64.
    pub fn word_of(&self, Xid(first): Xid) -> u64 {
        self.0.get(&(first / 64)).copied().unwrap_or(0)
    }

    /// Some of the xids, among which is the newest.
    pub fn last_of_each_word(&self) -> impl Iterator<Item = Xid> {
        self.0.iter().map(|(nth, word)| Xid(nth * 64 + word.ilog2()))
    }

    /// The oldest xid. `None` if the set is empty.
    pub fn oldest(&self) -> Option<Xid> {
        self.0.iter().map(|(nth, word)| Xid(nth * 64 + word.trailing_zeros())).reduce(Xid::older)
    }

    /// The xids that are in none of `others`, in no particular order.
    pub fn without(&self, others: [&Self; 2]) -> impl Iterator<Item = Xid> {
        let left = self.0.iter().map(move |(nth, word)| {
            (
                nth * 64,
                others.iter().fold(*word, |word, other| word & !other.word_of(Xid(nth * 64))),
            )
        });
        left.filter(|&(_, word)| word != 0).flat_map(|(first, word)| xids_in(first, word))
    }

    /// Adds all the xids of `other`.
    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(nth, word)| *self.0.entry(nth).or_default() |= word);
    }
}

/// The transactions and subtransactions that are known to have committed, aborted or been prepared.
#[derive(Default)]
pub struct Outcomes {
    pub committed: XidSet,
    pub aborted: XidSet,
    pub prepared: XidSet,
    /// Whether all the WAL was read. If so, every other transaction was ended by the crash.
    pub is_complete: bool,
}

impl Outcomes {
    /// Adds the transactions of `other`. `is_complete` stays as it is.
    pub fn merge(&mut self, other: Self) {
        self.committed.merge(other.committed);
        self.aborted.merge(other.aborted);
        self.prepared.merge(other.prepared);
    }

    /// Adds one transaction that has ended.
    pub fn add(&mut self, xid: Xid, has_committed: bool) {
        if has_committed { self.committed.insert(xid) } else { self.aborted.insert(xid) }
    }

    /// Adds a transaction and its subtransactions.
    pub fn add_ending(&mut self, ending: &Ending) {
        let ended = if ending.is_commit { &mut self.committed } else { &mut self.aborted };
        ended.extend(ending.xids());
    }

    /// `None` if the xid is in none of the sets. A commit or an abort counts before a PREPARE.
    pub fn of(&self, xid: Xid) -> Option<XidStatus> {
        let sets = [
            (&self.committed, XidStatus::Committed),
            (&self.aborted, XidStatus::Aborted),
            (&self.prepared, XidStatus::Prepared),
        ];
        sets.into_iter().find(|(set, _)| set.contains(xid)).map(|(_, status)| status)
    }
}
