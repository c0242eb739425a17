//! One past moment: its transactions, and what was found to be uncertain at it.

use std::{
    collections::hash_map::Entry,
    convert::Infallible,
    io,
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use foldhash::HashMap;

use super::{
    lives::{LifeEvent, RemovingCommit},
    scan::{WalMark, WalPast},
};
use crate::{
    base::types::{BlockNumber, Fork, FullXid, Locator, Lsn, LsnRange, Xid},
    datadir::layout::FolderKey,
    format::{
        control::Checkpoint,
        wal::{
            data::{
                RecordData,
                transaction::{Ending, end_time},
            },
            record::WalRecord,
        },
    },
    recovery::{outcomes::Outcomes, replay::transactions::ReplayedTransactions},
    wal::WalCoverage,
};

/// Why a file at a past moment is not exactly as it was.
#[derive(Clone, Copy, Debug)]
pub enum RewindDoubt {
    /// The rows that were visible are right, but the pages or the size may differ in other ways.
    Space,
    /// Some fields of a catalog's row were overwritten in place after the moment.
    Overwritten(BlockNumber),
    /// Rows of this block were removed after the moment, and the WAL has no copy of them.
    RowsRemoved(BlockNumber),
    /// This block has changes that the WAL does not show.
    NewerThanWal(BlockNumber, Lsn),
    /// The file is gone, and the WAL does not reach back to its creation.
    FileRemoved {
        removal: RemovingCommit,
        /// The blocks that the WAL has whole.
        known_blocks: BlockNumber,
        /// The blocks that the file had at least.
        block_count: BlockNumber,
        /// Whether a row that was deleted or updated before the removal may be unknown.
        lacks_changed_rows: bool,
    },
}

impl RewindDoubt {
    fn rank(self) -> u8 {
        match self {
            Self::Space => 0,
            Self::Overwritten(_) => 1,
            _ => 2,
        }
    }
}

/// A cluster at one moment of its [`WalPast`].
pub struct PastView {
    pub past: Arc<WalPast>,
    /// The end of the last record before the moment.
    pub at: Lsn,
    pub records: u64,
    pub transactions: Arc<ReplayedTransactions>,
    /// The oldest transaction that committed after the moment, or may yet commit.
    oldest_later_commit: Option<Xid>,
    pub(super) block_counts: Mutex<HashMap<(Locator, Fork), BlockNumber>>,
    /// The moments at which the databases that are read were copied from their templates.
    copies: Mutex<HashMap<Lsn, Arc<Self>>>,
    pub(super) doubts: Mutex<HashMap<Locator, RewindDoubt>>,
}

impl PastView {
    /// The moment after every record that ends at or before `lsn`. Fails if a temporary file cannot
    /// be read.
    pub fn new(past: &Arc<WalPast>, lsn: Lsn) -> io::Result<Self> {
        let WalMark { lsn: at, records, newest_writer } = past.mark_at(lsn);
        let mut transactions = ReplayedTransactions::new(past.first_moment(), &*past.disk.source);
        let (mut outcomes, mut later) = (Outcomes::default(), Outcomes::default());
        past.each_event::<Infallible>(|record| {
            match (Ending::of(record), RecordData::of(record)) {
                (Some(ending), _) if record.start < at => {
                    outcomes.add_ending(&ending);
                    let time = end_time(record).and_then(|time| time.time());
                    transactions.moment.time = transactions.moment.time.max(time);
                }
                (Some(ending), _) => later.add_ending(&ending),
                (None, Ok(data)) if record.start < at => transactions.apply(record, &data),
                (None, Ok(data)) => transactions.apply_later(&data),
                (None, Err(_)) => {}
            }
            ControlFlow::Continue(())
        })?;
        // A running server may still commit what was open at the end of its WAL.
        let open = past
            .writers
            .without([&later.aborted, &outcomes.aborted])
            .filter(|&xid| past.later.is_some() && !outcomes.committed.contains(xid));
        let oldest_later_commit =
            later.committed.oldest().into_iter().chain(open).reduce(Xid::older);
        later.committed.merge(later.aborted);
        later.committed.merge(past.writers.clone());
        transactions.finish_in_past(outcomes, later.committed, newest_writer, past.first_whole_xid);
        Ok(Self {
            past: past.clone(),
            at,
            records,
            transactions: Arc::new(transactions),
            oldest_later_commit,
            block_counts: Mutex::default(),
            copies: Mutex::default(),
            doubts: Mutex::default(),
        })
    }

    /// The moment at which a database was copied. It is made only once.
    pub(super) fn at_copy(&self, lsn: Lsn) -> io::Result<Arc<Self>> {
        Ok(match self.copies.lock().expect("no holder panics").entry(lsn) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(Arc::new(Self::new(&self.past, lsn)?)).clone(),
        })
    }

    /// The DROP DATABASE that removed a database's folder after the moment.
    pub fn later_drop(&self, folder: FolderKey) -> Option<RemovingCommit> {
        self.past.lives.0.get(&folder)?.events.iter().find_map(|&(lsn, event)| match event {
            LifeEvent::Removed(removal) if lsn >= self.at => Some(removal),
            _ => None,
        })
    }

    /// Remembers the most serious doubt about a file.
    pub(super) fn note(&self, file: Locator, doubt: RewindDoubt) {
        let mut doubts = self.doubts.lock().expect("no holder panics");
        let known = doubts.entry(file).or_insert(doubt);
        if doubt.rank() > known.rank() {
            *known = doubt;
        }
    }

    /// Whether a record that removed the rows of transactions up to `horizon` may have removed one
    /// that was visible at the moment, and whose deletion is from before the WAL.
    pub(super) fn may_have_lost_to(&self, horizon: Xid) -> bool {
        self.oldest_unseen_writer().is_some_and(|oldest| !horizon.precedes(oldest))
    }

    /// Whether a transaction that was open at the moment may have begun before the WAL.
    pub(in crate::recovery::replay) fn has_early_writer(&self) -> bool {
        let oldest = self.transactions.oldest_open();
        oldest.precedes(self.transactions.moment.next_xid.xid())
            && self.past.may_predate_wal(oldest)
    }

    /// The oldest transaction that committed after the moment, if it may have begun before the WAL.
    pub(super) fn oldest_unseen_writer(&self) -> Option<Xid> {
        self.oldest_later_commit.filter(|&xid| self.past.may_predate_wal(xid))
    }
}

impl WalPast {
    /// What the WAL has up to the last record that ends at or before `lsn`.
    fn mark_at(&self, lsn: Lsn) -> WalMark {
        let earlier = self.marks[..self.marks.partition_point(|mark| mark.lsn <= lsn)].last();
        let first = WalMark { lsn: self.lsns.start_lsn, ..WalMark::default() };
        let mut mark = earlier.copied().unwrap_or(first);
        let rest = LsnRange { start_lsn: mark.lsn, end_lsn: lsn.max(mark.lsn) };
        let add = |record: &WalRecord| {
            let writer = Some(record.header.xl_xid).filter(|xid| xid.is_normal());
            let newest_writer = writer.into_iter().chain(mark.newest_writer).reduce(Xid::newer);
            mark = WalMark { lsn: record.end, records: mark.records + 1, newest_writer };
            ControlFlow::<Infallible>::Continue(())
        };
        let _ = self.wal.each_in_order(rest, &mut WalCoverage::default(), &(), |_| true, add);
        mark
    }

    /// Counters from which the records raise those of a moment.
    fn first_moment(&self) -> Checkpoint {
        let known = self.first_checkpoint.or(self.disk.moment).unwrap_or_default();
        let oldest =
            self.writers.oldest().into_iter().chain(self.first_whole_xid).reduce(Xid::older);
        let behind =
            oldest.map_or(0, |xid| known.next_xid.xid().0.wrapping_sub(xid.0).cast_signed());
        Checkpoint {
            redo: self.lsns.start_lsn,
            next_xid: FullXid(known.next_xid.0.saturating_add_signed(-i64::from(behind))),
            time: None,
            // A transaction whose rollback was still to come must not pass for one without undo.
            oldest_xid_having_undo: (known.oldest_xid_having_undo)
                .map(|xid| xid.min(known.next_xid.nearest(known.oldest_xid))),
            oldest_active_xid: Xid::INVALID,
            ..known
        }
    }
}
