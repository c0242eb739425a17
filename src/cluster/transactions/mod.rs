//! What became of each transaction, from `pg_xact`, `pg_multixact` and `pg_twophase`.

mod asked;
mod outcomes;
mod prepared;
mod slru;

use std::{
    collections::HashMap,
    iter,
    sync::{Arc, OnceLock},
};

pub use outcomes::Outcomes;

use self::{
    asked::Asked,
    prepared::Prepared,
    slru::{Slru, SlruCursor},
};
use super::Unfinished;
use crate::{
    dialect::Dialect,
    finding::Journal,
    format::{
        control::{Checkpoint, ControlFile},
        slru::{self as layout, CommitStatus, Member},
        twophase::TwoPhaseState,
    },
    server::{self, Readers},
    source::Source,
    types::{FullXid, MultiXactId, Snapshot, Time, TimestampTz, Xid, named},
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
    /// From the WAL, for the commands that ask.
    pub logged: OnceLock<Outcomes>,
    /// The same for the subtransactions of a few transactions.
    pub logged_parents: OnceLock<HashMap<Xid, Xid>>,
}

impl Transactions {
    pub(super) fn open(
        source: &Arc<dyn Source>,
        dialect: Dialect,
        control: Option<&ControlFile>,
        unfinished: Option<Unfinished>,
        journal: &Arc<Journal>,
    ) -> Self {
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
            unfinished,
            ..Self::default()
        }
    }

    /// As a server knows them. `now` is what a checkpoint would record.
    pub(super) fn ask(readers: &Arc<Readers>, now: Checkpoint) -> Result<Self, server::Error> {
        Ok(Self {
            asked: Some(Asked::new(readers, now.next_xid)),
            checkpoint: Some(now),
            prepared: Prepared::ask(readers)?,
            unfinished: Some(Unfinished::Running),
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

    pub fn reader(&self) -> StatusReader<'_> {
        let cursor = |choose: fn(&Logs) -> &Slru| SlruCursor::new(self.logs.as_ref().map(choose));
        StatusReader {
            transactions: self,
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

    /// The status of a transaction for which `pg_xact` records no end.
    fn without_outcome(&self, xid: Xid) -> XidStatus {
        let logged = self.logged.get();
        if let Some(status) = logged.and_then(|logged| logged.of(xid)) {
            return status;
        }
        if self.prepared.contains(xid) {
            return XidStatus::Prepared;
        }
        let oldest_active =
            self.checkpoint.and_then(|checkpoint| checkpoint.oldest_active_xid.valid());
        match self.unfinished {
            // It was over before the checkpoint and left no record, so a crash ended it.
            _ if oldest_active.is_some_and(|oldest| xid.precedes(oldest)) => XidStatus::Aborted,
            Some(Unfinished::Running) => XidStatus::InProgress,
            // Its commit, if there was one, is only in the WAL.
            Some(Unfinished::Aborted) if self.began_after_checkpoint(xid) => {
                match logged.is_some_and(|logged| logged.is_complete) {
                    true => XidStatus::Aborted,
                    false => XidStatus::Unknown,
                }
            }
            Some(Unfinished::Aborted) if self.prepared.is_complete => XidStatus::Aborted,
            _ => XidStatus::Unknown,
        }
    }
}

/// Neighbouring rows mostly share a few transactions.
const RECENT: usize = 16;

/// One thread's view of [`Transactions`]. It locks and allocates only to meet a new log page.
pub struct StatusReader<'a> {
    transactions: &'a Transactions,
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
            Some(XidStatus::InProgress) => return transactions.without_outcome(xid),
            Some(status) => return status,
            None => {}
        }
        // A page for transactions that began after the checkpoint need not be on disk yet.
        let is_recent = transactions.began_after_checkpoint(xid);
        match self
            .xact
            .page(layout::status_page(xid), !is_recent)
            .map(|page| layout::status(page, xid))
        {
            Some(CommitStatus::Committed) => XidStatus::Committed,
            Some(CommitStatus::Aborted) => XidStatus::Aborted,
            None if !is_recent => XidStatus::Unknown,
            Some(CommitStatus::Unfinished) | None => transactions.without_outcome(xid),
        }
    }

    /// A transaction and its parents, as far as `oldest`. A restart makes the server forget them.
    pub fn lineage(&mut self, xid: Xid, oldest: Xid) -> impl Iterator<Item = Xid> {
        iter::successors(Some(xid), move |&child| {
            let number = oldest.precedes(child).then(|| layout::parent_page(child))?;
            let logged =
                self.transactions.logged_parents.get().and_then(|all| all.get(&child)).copied();
            logged
                .or_else(|| Some(layout::parent(self.parents.page(number, false)?, child)))
                .filter(|parent| parent.is_normal() && parent.precedes(child))
        })
    }

    /// Whether a transaction that has ended had done so when a snapshot was taken.
    pub fn had_ended(&mut self, xid: Xid, snapshot: &Snapshot) -> bool {
        self.lineage(xid, snapshot.xmin).all(|xid| snapshot.saw_end_of(xid))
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
