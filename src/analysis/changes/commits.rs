//! The pass over the WAL that puts the changed tuples in the order of the commits.

use std::{
    io, iter, mem,
    ops::{ControlFlow, Range},
};

use foldhash::HashMap;

use super::{
    choice::CommitChoice,
    logged::{ChangeCollector, EXPECTED_AT_A_TIME, LoggedChanges, LoggedEvent},
    page_tuples::PageTuples,
    savepoints::TakenBack,
    tuple_change::TupleChange,
};
use crate::{
    base::{
        progress::Progress,
        scratch::SpillingLog,
        types::{Locator, Lsn, Tid, TimestampTz, Xid},
    },
    datadir::JobError,
    recovery::WalPast,
    wal::{Scanned, WalCoverage},
};

/// The changes of the open transactions get this share of `--memory`.
const PENDING_SHARE: u64 = 32;

/// The buffer of a transaction that has ended is used again, unless it is larger than this.
const MAX_SPARE_LEN: usize = 64 << 10;

/// The commit record of a top-level transaction.
#[derive(Clone, Copy, Debug)]
pub struct Commit {
    pub xid: Xid,
    pub lsn: Lsn,
    /// Where its commit record ends.
    pub(super) end_lsn: Lsn,
    pub time: TimestampTz,
    /// Whether the user's options choose it. Any other commit is needed only for its DDL.
    pub(super) is_chosen: bool,
    /// It grows whenever something other than a chosen commit may have put a tuple in a known place.
    pub(super) generation: u64,
}

/// Receives the commits in order. An error stops the pass.
pub trait CommitVisitor {
    /// Gets the next change of `commit`.
    fn change(&mut self, commit: &Commit, change: TupleChange) -> Result<(), JobError>;

    /// Comes after the last change of `commit`.
    fn end(&mut self, commit: &Commit) -> Result<(), JobError>;

    /// Gets the tuples of an image that some record updates or deletes, between two commits.
    fn image(&mut self, generation: u64, image: PageTuples);

    /// Gets the places of old tuples that are likely to be needed soon.
    fn expect(&mut self, tuples: &[(Locator, Tid)]);
}

/// The packed changes of one transaction or subtransaction that has not ended.
#[derive(Default)]
struct OpenChanges {
    /// The older changes, each part with the number of the spill that wrote it.
    spilled: Vec<(usize, Range<u64>)>,
    recent: Vec<u8>,
    /// `None` until it changes a zheap table.
    taken_back: Option<Box<TakenBack>>,
}

/// The changes of all such transactions.
#[derive(Default)]
struct OpenTransactions {
    by_xid: HashMap<Xid, OpenChanges>,
    recent_len: usize,
    max_recent_len: usize,
    spills: usize,
    spilled: SpillingLog,
    spare: Vec<u8>,
    is_zheap: bool,
    /// The files that aborted subtransactions created, each with the LSN of the abort. Only on zheap.
    aborted_files: HashMap<Locator, Lsn>,
}

impl OpenTransactions {
    fn add(&mut self, xid: Xid, changes: &[u8]) -> io::Result<()> {
        let new = || OpenChanges { recent: mem::take(&mut self.spare), ..OpenChanges::default() };
        let open = self.by_xid.entry(xid).or_insert_with(new);
        open.recent.extend_from_slice(changes);
        if self.is_zheap && open.taken_back.is_none() {
            let mut rest = changes;
            let pointer = iter::from_fn(|| TupleChange::unpack(&mut rest))
                .find_map(|change| change.zheap_undo?.valid());
            open.taken_back = pointer.map(|pointer| TakenBack::new(pointer.log()).into());
        }
        self.recent_len += changes.len();
        if self.recent_len > self.max_recent_len {
            for open in self.by_xid.values_mut().filter(|open| !open.recent.is_empty()) {
                let place = self.spilled.append(&mem::take(&mut open.recent))?;
                open.spilled.push((self.spills, place));
            }
            (self.recent_len, self.spills) = (0, self.spills + 1);
        }
        Ok(())
    }

    fn taken_back(&mut self, xid: Xid) -> Option<&mut TakenBack> {
        self.by_xid.get_mut(&xid)?.taken_back.as_deref_mut()
    }

    /// Removes the changes of a transaction and its subtransactions. If it has a `commit`, passes them
    /// to `visitor` in the order of the WAL.
    fn end(
        &mut self,
        xids: &[Xid],
        commit: Option<&Commit>,
        visitor: &mut impl CommitVisitor,
    ) -> Result<(), JobError> {
        let mut parts = xids.iter().filter_map(|xid| self.by_xid.remove(xid));
        let (mut all, mut is_sorted) = (parts.next().unwrap_or_default(), true);
        for part in parts {
            all.spilled.extend(part.spilled);
            all.recent.extend(part.recent);
            all.taken_back = all.taken_back.or(part.taken_back);
            is_sorted = false;
        }
        self.recent_len -= all.recent.len();
        if let Some(commit) = commit {
            all.spilled.sort_by_key(|(spill, _)| *spill);
            let (mut bytes, aborted_files) = (Vec::new(), &self.aborted_files);
            let mut visit = |change: TupleChange| {
                let is_taken_back = all.taken_back.as_ref().is_some_and(|own| {
                    own.has(&change)
                        || aborted_files.get(&change.file).is_some_and(|&lsn| change.lsn < lsn)
                });
                if is_taken_back { Ok(()) } else { visitor.change(commit, change) }
            };
            for parts in all.spilled.chunk_by(|a, b| a.0 == b.0) {
                bytes.clear();
                for (_, place) in parts {
                    self.spilled
                        .read_into(place.clone(), &mut bytes)
                        .map_err(JobError::NoScratch)?;
                }
                visit_packed(&bytes, is_sorted, &mut visit)?;
            }
            visit_packed(&all.recent, is_sorted, &mut visit)?;
            visitor.end(commit)?;
        }
        if self.by_xid.is_empty() {
            self.aborted_files.clear();
        }
        if all.recent.capacity() <= MAX_SPARE_LEN {
            all.recent.clear();
            self.spare = all.recent;
        }
        Ok(())
    }
}

fn visit_packed(
    mut bytes: &[u8],
    is_sorted: bool,
    visit: &mut impl FnMut(TupleChange) -> Result<(), JobError>,
) -> Result<(), JobError> {
    if is_sorted {
        while let Some(change) = TupleChange::unpack(&mut bytes) {
            visit(change)?;
        }
        return Ok(());
    }
    let mut places = Vec::new();
    while let (rest, Some(change)) = (bytes, TupleChange::unpack(&mut bytes)) {
        places.push((change.lsn, rest));
    }
    places.sort_by_key(|(lsn, _)| *lsn);
    let mut changes = places.into_iter().filter_map(|(_, mut rest)| TupleChange::unpack(&mut rest));
    changes.try_for_each(visit)
}

/// Reads the WAL, and visits the commits from the first that the user chose to the last. Fails if `visitor`
/// fails, or if a running server has overwritten that WAL.
pub fn each_commit(
    past: &WalPast,
    choice: &CommitChoice,
    progress: &dyn Progress,
    visitor: &mut impl CommitVisitor,
) -> Result<(), JobError> {
    progress.begin("Reading the changes", past.wal.len_within(choice.lsns));
    let max_recent_len = (choice.options.memory / PENDING_SHARE) as usize;
    let mut open = OpenTransactions {
        max_recent_len,
        is_zheap: past.disk.dialect.is_zheap(),
        ..OpenTransactions::default()
    };
    let (mut has_begun, mut generation) = (false, 0);
    let mut add = |batch: LoggedChanges| {
        progress.check_cancelled()?;
        let mut changes = batch.changes.as_slice();
        batch.events.into_iter().try_for_each(|event| match event {
            LoggedEvent::Changes(xid, len) => {
                let own = changes.split_off(..len).expect("they were measured");
                open.add(xid, own).map_err(JobError::NoScratch)
            }
            LoggedEvent::Image(file, block, len) => {
                let packed = changes.split_off(..len as usize).expect("they were measured");
                visitor.image(generation, PageTuples { file, block, packed });
                Ok(())
            }
            LoggedEvent::Expect(first) => {
                let tuples = &batch.old_tuples[first..];
                visitor.expect(&tuples[..tuples.len().min(EXPECTED_AT_A_TIME)]);
                Ok(())
            }
            LoggedEvent::Commit(xids, Range { start: lsn, end: end_lsn }, time) => {
                let xids = &batch.ended_xids[xids];
                let is_chosen = choice.has(xids, lsn, time);
                (has_begun, generation) =
                    (has_begun || is_chosen, generation + u64::from(!is_chosen));
                let commit =
                    Commit { xid: xids[xids.len() - 1], lsn, end_lsn, time, is_chosen, generation };
                open.end(xids, has_begun.then_some(&commit), visitor)
            }
            LoggedEvent::Abort(xids) => open.end(&batch.ended_xids[xids], None, visitor),
            LoggedEvent::NewFile => {
                generation += 1;
                Ok(())
            }
            LoggedEvent::Rollback(xid, rollback) => {
                let (file, block, lsn, kept) = *rollback;
                open.taken_back(xid).into_iter().for_each(|own| own.add((file, block), lsn, kept));
                Ok(())
            }
            LoggedEvent::Speculation(xid, insertion) => {
                open.taken_back(xid).into_iter().for_each(|own| own.speculative = Some(*insertion));
                Ok(())
            }
            LoggedEvent::SpeculationFailed(lsn, row) => {
                let all = open.by_xid.values_mut().flat_map(|open| &mut open.taken_back);
                all.for_each(|own| own.fail_speculation(*row, lsn));
                Ok(())
            }
            LoggedEvent::FileAborted(lsn, file) => {
                open.aborted_files.insert(file, lsn);
                Ok(())
            }
        })
    };
    let finder = || ChangeCollector::new((!choice.options.is_summary).then_some(&past.ended));
    let flow =
        past.wal.scan(choice.lsns, &mut WalCoverage::default(), progress, finder, |scanned| {
            let added = match scanned {
                Scanned::Batch(batch) => add(batch),
                Scanned::Gap(gap) => Err(JobError::Unsuitable {
                    name: gap.path.clone(),
                    cause: "was overwritten during this command".into(),
                    advice: "Copy pg_wal to a safe place at once, and name that copy with --wal."
                        .into(),
                }),
            };
            added.map_or_else(ControlFlow::Break, ControlFlow::Continue)
        });
    progress.check_cancelled()?;
    flow.break_value().map_or(Ok(()), Err)
}
