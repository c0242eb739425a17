//! What became of each transaction, from `pg_xact`, `pg_multixact` and `pg_twophase`.

mod asked;
mod hints;
mod outcomes;
mod prepared;
mod savepoints;
mod slru;
mod unrecorded;

use std::{
    iter,
    sync::{Arc, atomic::AtomicBool},
};

pub use outcomes::{Outcomes, XidSet};

use self::{
    asked::Asked,
    hints::Hints,
    prepared::Prepared,
    slru::{Slru, SlruCursor},
    unrecorded::Entry,
};
use super::{Activity, Input, Relation, Unfinished, wal::OwnWal};
use crate::{
    base::{
        dialect::Dialect,
        types::{FullXid, MultiXactId, Snapshot, Time, TimestampTz, Xid, named},
    },
    format::{
        control::{Checkpoint, ControlFile},
        slru as layout,
        slru::{CommitStatus, Member},
        twophase::TwoPhaseState,
    },
    server,
    server::Readers,
    source::Source,
};

/// More members than any server's connections and their savepoints could put in one multixact.
const MOST_MEMBERS: u32 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum XidStatus {
    Committed,
    Aborted,
    InProgress,
    Prepared,
    Unknown,
}

named!(XidStatus {
    Committed => "committed",
    Aborted => "aborted",
    InProgress => "in_progress",
    Prepared => "prepared",
    Unknown => "unknown",
});

struct Logs {
    xact: Slru,
    offsets: Slru,
    members: Slru,
    parents: Slru,
    times: Slru,
}

/// The default knows nothing, as for a lone file.
#[derive(Default)]
pub struct Transactions {
    logs: Option<Logs>,
    /// In place of the logs.
    asked: Option<Asked>,
    checkpoint: Option<Checkpoint>,
    prepared: Prepared,
    pub unfinished: Option<Unfinished>,
    activity: Activity,
    is_at_shutdown_checkpoint: bool,
    wal: Arc<OwnWal>,
    hints: Hints,
    has_lost_outcomes: AtomicBool,
    has_zeroed_outcomes: AtomicBool,
    pub savepoints: savepoints::Savepoints,
}

impl Transactions {
    pub(super) fn open(
        source: &Arc<dyn Source>,
        dialect: Dialect,
        control: Option<&ControlFile>,
        activity: Activity,
        wal: &Arc<OwnWal>,
        input: &Input,
    ) -> Self {
        let journal = &input.journal;
        let slru = |folder| Slru::new(source, folder, journal);
        let may_prepare = control.is_none_or(|control| control.max_prepared_xacts > 0);
        Self {
            logs: Some(Logs {
                xact: slru("pg_xact"),
                offsets: slru("pg_multixact/offsets"),
                members: slru("pg_multixact/members"),
                parents: slru("pg_subtrans"),
                times: slru("pg_commit_ts"),
            }),
            checkpoint: control.map(|control| control.checkpoint),
            prepared: Prepared::read(&**source, dialect, may_prepare, journal),
            unfinished: input.unfinished.or(activity.unfinished()),
            activity,
            // Only a shutdown checkpoint is its own redo point.
            is_at_shutdown_checkpoint: control
                .is_some_and(|control| control.checkpoint.redo == control.check_point),
            wal: wal.clone(),
            ..Self::default()
        }
    }

    /// As a server knows them. `now` is what a checkpoint would record.
    pub(super) fn ask(
        readers: &Arc<Readers>,
        now: Checkpoint,
    ) -> Result<Self, server::ServerError> {
        Ok(Self {
            asked: Some(Asked::new(readers, now.next_xid)),
            checkpoint: Some(now),
            prepared: Prepared::ask(readers)?,
            unfinished: Some(Unfinished::Running),
            activity: Activity::Running,
            ..Self::default()
        })
    }

    /// Where a server is asked, `work` is first tried out, so that its questions take one query.
    pub fn with_few_queries<T>(&self, work: impl Fn() -> T) -> T {
        self.asked.iter().for_each(|asked| asked.rehearse(|| drop(work())));
        work()
    }

    pub fn prepared(&self) -> &[TwoPhaseState] {
        &self.prepared.states
    }

    /// As of the last checkpoint.
    pub fn next_xid(&self) -> Option<Xid> {
        self.checkpoint.map(|checkpoint| checkpoint.next_xid.xid())
    }

    /// The transactions from it to the checkpoint.
    pub fn age_of(&self, xid: Xid) -> Option<u32> {
        let next = self.next_xid().filter(|next| xid.is_normal() && !next.precedes(xid))?;
        Some(next.0.wrapping_sub(xid.0))
    }

    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        self.checkpoint.as_ref()
    }

    pub fn checkpoint_time(&self) -> Option<Time> {
        self.checkpoint?.time
    }

    /// In a zheap cluster, all see the changes of the transactions before this one.
    pub fn oldest_with_undo(&self) -> Option<FullXid> {
        self.checkpoint?.oldest_xid_having_undo
    }

    /// Only where `track_commit_timestamp` was on.
    pub fn commit_time(&self, xid: Xid) -> Option<TimestampTz> {
        let mut times = SlruCursor::new(self.logs.as_ref().map(|logs| &logs.times));
        layout::commit_time(times.page(layout::commit_time_page(xid), false)?, xid)
    }

    /// For xids that were not met in a table. [`Relation::statuses`] can also ask that table's hint bits.
    pub fn reader(&self) -> StatusReader<'_> {
        let cursor = |choose: fn(&Logs) -> &Slru| SlruCursor::new(self.logs.as_ref().map(choose));
        StatusReader {
            transactions: self,
            table: None,
            recent: [(Xid::INVALID, XidStatus::Aborted); RECENT],
            recent_multi: None,
            xact: cursor(|logs| &logs.xact),
            offsets: cursor(|logs| &logs.offsets),
            members: cursor(|logs| &logs.members),
            parents: cursor(|logs| &logs.parents),
        }
    }

    fn began_after_checkpoint(&self, xid: Xid) -> bool {
        self.checkpoint.is_some_and(|checkpoint| !xid.precedes(checkpoint.next_xid.xid()))
    }
}

impl Relation {
    /// For the xids in its rows.
    pub fn statuses(&self) -> StatusReader<'_> {
        let table = Some(self).filter(|_| !self.context.is_lone);
        StatusReader { table, ..self.context.transactions.reader() }
    }
}

/// Neighbouring rows mostly share a few transactions.
const RECENT: usize = 16;

/// One thread's view of [`Transactions`]. It locks and allocates only to meet a new log page.
pub struct StatusReader<'a> {
    transactions: &'a Transactions,
    table: Option<&'a Relation>,
    recent: [(Xid, XidStatus); RECENT],
    recent_multi: Option<(MultiXactId, Option<Xid>)>,
    xact: SlruCursor<'a>,
    offsets: SlruCursor<'a>,
    members: SlruCursor<'a>,
    parents: SlruCursor<'a>,
}

impl StatusReader<'_> {
    #[inline]
    pub fn status(&mut self, xid: Xid) -> XidStatus {
        let slot = xid.0 as usize % RECENT;
        if self.recent[slot].0 != xid {
            self.recent[slot] = (xid, self.look_up(xid));
        }
        self.recent[slot].1
    }

    fn look_up(&mut self, xid: Xid) -> XidStatus {
        if !xid.is_normal() {
            return if xid == Xid::INVALID { XidStatus::Aborted } else { XidStatus::Committed };
        }
        let transactions = self.transactions;
        match transactions.asked.as_ref().map(|asked| asked.status(xid)) {
            Some(XidStatus::InProgress) => {
                return transactions.without_outcome(xid, Entry::Unset, None);
            }
            Some(status) => return status,
            None => {}
        }
        // A page for transactions that began after the checkpoint need not be on disk yet.
        let is_recent = transactions.began_after_checkpoint(xid);
        let entry = match self.xact.page(layout::status_page(xid), !is_recent) {
            Some(page) => match layout::status(page, xid) {
                CommitStatus::Committed => return XidStatus::Committed,
                CommitStatus::Aborted => return XidStatus::Aborted,
                _ if !is_recent && layout::is_among_zeros(page, xid, transactions.next_xid()) => {
                    Entry::Blank
                }
                CommitStatus::Unfinished => Entry::Unset,
            },
            None if is_recent => Entry::Unset,
            None => Entry::Missing,
        };
        transactions.without_outcome(xid, entry, self.table)
    }

    /// A transaction and its parents, as far as `oldest`. A restart makes the server forget them.
    pub fn lineage(&mut self, xid: Xid, oldest: Xid) -> impl Iterator<Item = Xid> {
        iter::successors(Some(xid), move |&child| {
            let number = oldest.precedes(child).then(|| layout::parent_page(child))?;
            (self.transactions.savepoints.parent_of(child))
                .or_else(|| Some(layout::parent(self.parents.page(number, false)?, child)))
                .filter(|parent| parent.is_normal() && parent.precedes(child))
        })
    }

    /// Whether a transaction that has ended had done so when a snapshot was taken.
    pub fn had_ended(&mut self, xid: Xid, snapshot: &Snapshot) -> bool {
        let mut ancestors = 0;
        let had_ended = self
            .lineage(xid, snapshot.xmin)
            .inspect(|&other| ancestors += u32::from(other != xid))
            .all(|xid| snapshot.saw_end_of(xid));
        if had_ended && ancestors == 0 {
            self.transactions.savepoints.assume_top_level(xid);
        }
        had_ended
    }

    /// A frozen tuple keeps its raw xmin. It dates the tuple if it lies between the snapshot's xmin
    /// and the next xid, unless it is from before a wraparound.
    pub fn is_recent_frozen_xmin(&self, xmin: Xid, snapshot: &Snapshot) -> bool {
        match self.transactions.checkpoint.map(|checkpoint| checkpoint.next_xid) {
            _ if !xmin.is_normal() => false,
            Some(next) if next.epoch() > 0 => {
                !xmin.precedes(snapshot.xmin) && xmin.precedes(next.xid())
            }
            _ => xmin.0 >= snapshot.xmin.0,
        }
    }

    /// The member that changed the row: invalid if all only locked it, and `None` if unknown.
    pub fn updater(&mut self, multi: MultiXactId) -> Option<Xid> {
        if let Some((_, updater)) = self.recent_multi.filter(|(recent, _)| *recent == multi) {
            return updater;
        }
        let mut found = Xid::INVALID;
        let visited = self.visit_members(multi, |member| {
            if member.mode.changes_row() {
                found = member.xid;
            }
        });
        self.recent_multi.insert((multi, visited.map(|()| found))).1
    }

    /// Where its members start. `None` if that is not on disk.
    pub fn first_member_of(&mut self, multi: MultiXactId) -> Option<u32> {
        Some(layout::offset(self.offsets.page(layout::offset_page(multi), false)?, multi))
            .filter(|&offset| offset != 0)
    }

    /// `None` when the members cannot all be read.
    pub fn visit_members(
        &mut self,
        multi: MultiXactId,
        mut visit: impl FnMut(Member),
    ) -> Option<()> {
        let checkpoint = self.transactions.checkpoint;
        if checkpoint.is_some_and(|checkpoint| multi.precedes(checkpoint.oldest_multi)) {
            return None;
        }
        if let Some(asked) = &self.transactions.asked {
            return asked.members(multi).map(|members| members.into_iter().for_each(visit));
        }
        let is_on_disk = checkpoint.is_none_or(|checkpoint| multi.precedes(checkpoint.next_multi));
        let mut start_of = |multi| match checkpoint {
            Some(checkpoint) if checkpoint.next_multi == multi => {
                Some(checkpoint.next_multi_offset)
            }
            _ => Some(layout::offset(
                self.offsets.page(layout::offset_page(multi), is_on_disk)?,
                multi,
            ))
            .filter(|&offset| offset != 0),
        };
        let start = start_of(multi)?;
        let count = Some(start_of(multi.next())?.wrapping_sub(start))
            .filter(|count| (1..=MOST_MEMBERS).contains(count))?;
        // Offset zero is never used, so that it can mean "not written".
        for offset in (0..count).map(|n| start.wrapping_add(n)).filter(|&offset| offset != 0) {
            let page = self.members.page(layout::member_page(offset), is_on_disk)?;
            visit(layout::member(page, offset).filter(|member| member.xid.is_normal())?);
        }
        Some(())
    }
}
