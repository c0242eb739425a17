//! Summing up records by resource manager, type, relation, table or transaction.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{
    WalAmount, WalScope, by_relation,
    group::{GroupDetails, PendingGroup, WalGroup, WalGrouping, labelled, sums_by_label},
    written::FileWrites,
};
use crate::{
    base::{
        progress::Progress,
        sort::Sort,
        types::{Count, Locator, Xid},
    },
    format::wal::{data::transaction::Ending, kind::WalRecordType, record::WalRecord},
};

/// How many transactions keep a group of their own. The smaller ones are put into one group.
const MAX_TRANSACTIONS: usize = 250_000;

/// The sums for each file, and for the records that name no file.
#[derive(Default)]
struct FileSums {
    all: Vec<(Option<Locator>, FileWrites)>,
    /// Each file's position in `all`.
    places: HashMap<Option<Locator>, usize>,
    /// A small cache of `places`, indexed by filenode. It spares most records a hash lookup.
    hints: [Option<(Locator, usize)>; 32],
    /// The position of the records that name no file.
    unowned: Option<usize>,
}

impl FileSums {
    #[inline]
    fn of(&mut self, file: Option<&Locator>) -> &mut FileWrites {
        let Some(locator) = file else {
            let place = self.unowned.unwrap_or_else(|| self.place_of(None));
            self.unowned = Some(place);
            return &mut self.all[place].1;
        };
        let slot = locator.relfilenode.0 as usize % self.hints.len();
        let place = match self.hints[slot] {
            Some((hinted, place)) if hinted == *locator => place,
            _ => {
                let place = self.place_of(file);
                self.hints[slot].insert((*locator, place)).1
            }
        };
        &mut self.all[place].1
    }

    #[inline(never)]
    fn place_of(&mut self, file: Option<&Locator>) -> usize {
        let file = file.copied();
        *self.places.entry(file).or_insert_with(|| {
            self.all.push((file, FileWrites::default()));
            self.all.len() - 1
        })
    }
}

/// The sums for each group so far. Only the fields that `by` needs are filled.
pub struct GroupSums {
    by: WalGrouping,
    /// By [`WalRecordType::index`], up to the highest index that has occurred.
    types: Vec<WalAmount>,
    files: FileSums,
    /// The transactions whose commit or abort has not been merged yet.
    open: HashMap<Xid, WalAmount>,
    /// The transactions that have ended since the last merge. Their amounts are still in `open`.
    endings: Vec<Xid>,
    ended: Vec<(Xid, WalAmount)>,
    /// The sum of the transactions that were too small to keep, and their number.
    others: (WalAmount, u64),
}

impl GroupSums {
    /// Empty sums.
    pub fn new(by: WalGrouping) -> Self {
        let (types, files, open) = Default::default();
        Self {
            by,
            types,
            files,
            open,
            endings: Vec::new(),
            ended: Vec::new(),
            others: Default::default(),
        }
    }

    /// Adds a record to its group.
    #[inline(always)]
    pub fn add(&mut self, record: &WalRecord, amount: WalAmount) {
        match self.by {
            WalGrouping::Rmgr | WalGrouping::Record => {
                *self.of_type(record.record_type.index()) += amount
            }
            WalGrouping::Relation | WalGrouping::Table => {
                self.files.of(by_relation::file_of(record)).add_record(record, amount)
            }
            WalGrouping::Xid => *self.open.entry(record.header.xl_xid).or_default() += amount,
        }
    }

    #[inline]
    fn of_type(&mut self, index: usize) -> &mut WalAmount {
        if index >= self.types.len() {
            self.types.resize(index + 1, WalAmount::default());
        }
        &mut self.types[index]
    }

    /// Notes that the transaction of this commit or abort will write no more records.
    #[inline]
    pub fn end_transaction(&mut self, record: &WalRecord) {
        if self.by == WalGrouping::Xid {
            self.add_ending(*record);
        }
    }

    #[inline(never)]
    fn add_ending(&mut self, record: WalRecord) {
        if let Some(ending) = Ending::of(&record) {
            self.endings.push(ending.xid);
            self.endings.extend(ending.subxacts.iter());
        }
    }

    /// The bytes of memory taken by the part that grows with the length of the WAL.
    #[inline]
    pub fn growing_len(&self) -> usize {
        self.open.len() * size_of::<(Xid, WalAmount)>()
    }

    /// Adds the sums of the WAL that follows.
    pub fn append(&mut self, mut later: Self) {
        later
            .types
            .into_iter()
            .enumerate()
            .for_each(|(index, amount)| *self.of_type(index) += amount);
        for (file, written) in later.files.all {
            *self.files.of(file.as_ref()) += written;
        }
        for xid in later.endings {
            let parts = [self.open.remove(&xid), later.open.remove(&xid)].into_iter().flatten();
            self.ended.extend(parts.reduce(|sum, part| sum + part).map(|amount| (xid, amount)));
            if self.ended.len() == 2 * MAX_TRANSACTIONS {
                self.fold_smallest();
            }
        }
        later
            .open
            .into_iter()
            .for_each(|(xid, amount)| *self.open.entry(xid).or_default() += amount);
    }

    fn fold_smallest(&mut self) {
        if self.ended.len() > MAX_TRANSACTIONS {
            self.ended.select_nth_unstable_by_key(MAX_TRANSACTIONS, rank);
            for (_, amount) in self.ended.drain(MAX_TRANSACTIONS..) {
                self.others = (self.others.0 + amount, self.others.1 + 1);
            }
        }
    }

    /// Names the groups, and returns them with the largest first.
    pub fn finish(
        self,
        subject: &WalScope,
        total: WalAmount,
        progress: &dyn Progress,
    ) -> Box<dyn ExactSizeIterator<Item = WalGroup>> {
        let by = self.by;
        let group = move |(identity, amount, details): PendingGroup| {
            let combined_size = amount.combined_size();
            let combined_size_percentage =
                100.0 * combined_size as f64 / total.combined_size() as f64;
            WalGroup { by, identity, amount, combined_size, combined_size_percentage, details }
        };
        let mut parts = match by {
            WalGrouping::Rmgr | WalGrouping::Record => self.of_types(subject),
            WalGrouping::Relation | WalGrouping::Table => {
                by_relation::group_files(self.files.all, by, subject, progress)
            }
            WalGrouping::Xid => return Box::new(self.of_transactions(subject).map(group)),
        };
        parts.order_by_key(|(_, amount, _)| Reverse(amount.combined_size()));
        Box::new(parts.into_iter().map(group))
    }

    fn of_types(self, subject: &WalScope) -> Vec<PendingGroup> {
        let all = WalRecordType::all(subject.wal.writer.dialect).zip(self.types);
        let named = all.filter(|(_, amount)| amount.count > 0).map(|(record_type, amount)| {
            let rmgr = record_type.rmgr;
            let name = if self.by == WalGrouping::Rmgr {
                rmgr.to_string()
            } else {
                format!("{rmgr}/{record_type}")
            };
            (name, amount)
        });
        sums_by_label(named)
    }

    /// There can be very many, so each is named only when it is asked for. The group of the small
    /// ones comes last.
    fn of_transactions(
        mut self,
        subject: &WalScope,
    ) -> impl ExactSizeIterator<Item = PendingGroup> + use<> {
        self.ended.extend(self.open.drain());
        self.fold_smallest();
        self.ended.sort_unstable_by_key(rank);
        let (Self { ended, .. }, (rest, others)) = (&self, self.others);
        if others > 0 {
            let (kept, others) = (Count(MAX_TRANSACTIONS, ""), Count(others, ""));
            subject.wal.journal.note(format!("The largest {kept} transactions are counted separately. The other {others} are combined into one group."));
        }
        (0..ended.len() + usize::from(others > 0)).map(move |nth| match self.ended.get(nth) {
            Some(&(xid, amount)) => {
                let (identity, amount, _) = labelled(xid.to_string(), amount);
                (identity, amount, GroupDetails::Transaction { xid })
            }
            None => labelled("(smaller transactions)".into(), rest),
        })
    }
}

fn rank((xid, amount): &(Xid, WalAmount)) -> (Reverse<u64>, u32) {
    (Reverse(amount.combined_size()), xid.0)
}
