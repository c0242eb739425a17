//! Looking up the status of transactions and the members of multixacts, with one reader per thread.

use std::iter;

use super::{
    TransactionLogs, Transactions,
    hints::HintSource,
    slru::{Slru, SlruCursor},
    unrecorded::XactEntry,
};
use crate::{
    base::types::{MultiXactId, Snapshot, Xid, XidStatus},
    format::{
        page::PageBytes,
        slru::{self as layout, CommitStatus, MultiXactMember},
    },
};

/// More members than any server's connections and their savepoints could put in one multixact.
pub const MAX_MEMBERS: u64 = 1 << 16;

/// The size of a reader's cache of statuses. Neighbouring rows mostly share a few transactions.
const RECENT_XIDS: usize = 16;

/// The logs that tell how transactions ended.
#[derive(Clone, Copy)]
pub enum TransactionLog {
    Xact,
    Offsets,
    Members,
}

/// One thread's view of [`Transactions`]. It takes a lock and allocates only to load a new log
/// page.
pub struct StatusReader<'a> {
    transactions: &'a Transactions,
    table: Option<&'a dyn HintSource>,
    recent: [(Xid, XidStatus); RECENT_XIDS],
    recent_multi: Option<(MultiXactId, Option<Xid>)>,
    xact: SlruCursor<'a>,
    offsets: SlruCursor<'a>,
    members: SlruCursor<'a>,
    parents: SlruCursor<'a>,
}

impl Transactions {
    /// A reader for xids that do not come from a table. For a table's xids, use
    /// `Relation::statuses`, which can also use the table's hint bits.
    pub fn reader(&self) -> StatusReader<'_> {
        let cursor =
            |choose: fn(&TransactionLogs) -> &Slru| SlruCursor::new(self.logs.as_ref().map(choose));
        StatusReader {
            transactions: self,
            table: None,
            recent: [(Xid::INVALID, XidStatus::Aborted); RECENT_XIDS],
            recent_multi: None,
            xact: cursor(|logs| &logs.xact),
            offsets: cursor(|logs| &logs.offsets),
            members: cursor(|logs| &logs.members),
            parents: cursor(|logs| &logs.parents),
        }
    }
}

impl<'a> StatusReader<'a> {
    /// Makes the reader use the hint bits of `table` for the outcomes that `pg_xact` has lost.
    pub(in crate::cluster) fn with_hints(self, table: &'a dyn HintSource) -> Self {
        Self { table: Some(table), ..self }
    }

    /// The status of `xid`: from `pg_xact`, or else from the WAL, `pg_twophase` or hint bits. As in
    /// `TransactionLogFetch`, the invalid xid is aborted, and the other special xids are committed.
    #[inline]
    pub fn status(&mut self, xid: Xid) -> XidStatus {
        let slot = xid.0 as usize % RECENT_XIDS;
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
        match transactions.server.as_ref().map(|server| server.status(xid)) {
            Some(XidStatus::InProgress) => {
                return transactions.status_without_outcome(xid, XactEntry::Unset, None);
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
                    XactEntry::Blank
                }
                CommitStatus::Unfinished => XactEntry::Unset,
            },
            None if is_recent => XactEntry::Unset,
            None => XactEntry::Missing,
        };
        transactions.status_without_outcome(xid, entry, self.table)
    }

    /// A page of `pg_xact`, `pg_multixact/offsets` or `pg_multixact/members`. `None` if it cannot be read.
    pub fn log_page(&mut self, log: TransactionLog, number: u64) -> Option<&PageBytes> {
        let cursor = match log {
            TransactionLog::Xact => &mut self.xact,
            TransactionLog::Offsets => &mut self.offsets,
            TransactionLog::Members => &mut self.members,
        };
        cursor.page(number, false)
    }

    /// `xid`, and then its parent transactions, until one is not newer than `oldest`. A restart
    /// clears `pg_subtrans`, so some parents may be missing.
    pub fn lineage(&mut self, xid: Xid, oldest: Xid) -> impl Iterator<Item = Xid> {
        iter::successors(Some(xid), move |&child| {
            let number = oldest.precedes(child).then(|| layout::parent_page(child))?;
            (self.transactions.savepoints.parent_of(child))
                .or_else(|| Some(layout::parent(self.parents.page(number, false)?, child)))
                .filter(|parent| parent.is_normal() && parent.precedes(child))
        })
    }

    /// Whether a transaction that has ended by now had already ended when `snapshot` was taken.
    pub fn had_ended(&mut self, xid: Xid, snapshot: &Snapshot) -> bool {
        let mut ancestors = 0;
        let had_ended = self
            .lineage(xid, snapshot.xmin)
            .inspect(|&other| ancestors += u32::from(other != xid))
            .all(|xid| snapshot.shows_as_ended(xid));
        if had_ended && ancestors == 0 {
            self.transactions.savepoints.assume_top_level(xid);
        }
        had_ended
    }

    /// Whether the raw xmin that a frozen tuple keeps can date the tuple. That is so if it lies
    /// between the snapshot's xmin and the next xid, unless it is from before a wraparound.
    pub fn is_recent_frozen_xmin(&self, xmin: Xid, snapshot: &Snapshot) -> bool {
        match self.transactions.checkpoint.map(|checkpoint| checkpoint.next_xid) {
            _ if !xmin.is_normal() => false,
            Some(next) if next.epoch() > 0 => {
                !xmin.precedes(snapshot.xmin) && xmin.precedes(next.xid())
            }
            _ => xmin.0 >= snapshot.xmin.0,
        }
    }

    /// The member of `multi` that updated or deleted the row. The invalid xid if all members only
    /// locked the row, and `None` if the members cannot be read.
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

    /// The offset in `pg_multixact/members` at which the members of `multi` start. `None` if that
    /// offset is not on disk.
    pub fn first_member_of(&mut self, multi: MultiXactId) -> Option<u64> {
        self.offset_of(multi, false)
    }

    fn offset_of(&mut self, multi: MultiXactId, should_exist: bool) -> Option<u64> {
        let dialect = self.transactions.logs.as_ref()?.dialect;
        let page = self.offsets.page(layout::offset_page(multi, dialect), should_exist)?;
        Some(layout::offset(page, multi, dialect)).filter(|&offset| offset != 0)
    }

    /// Visits each member of `multi`. Returns `None` if some members cannot be read.
    pub fn visit_members(
        &mut self,
        multi: MultiXactId,
        mut visit: impl FnMut(MultiXactMember),
    ) -> Option<()> {
        let checkpoint = self.transactions.checkpoint;
        if checkpoint.is_some_and(|checkpoint| multi.precedes(checkpoint.oldest_multi)) {
            return None;
        }
        if let Some(server) = &self.transactions.server {
            return server.members(multi).map(|members| members.into_iter().for_each(visit));
        }
        let max_offset = layout::max_offset(self.transactions.logs.as_ref()?.dialect);
        let is_on_disk = checkpoint.is_none_or(|checkpoint| multi.precedes(checkpoint.next_multi));
        let mut start_of = |multi| match checkpoint {
            Some(checkpoint) if checkpoint.next_multi == multi => {
                Some(checkpoint.next_multi_offset)
            }
            _ => self.offset_of(multi, is_on_disk),
        };
        let start = start_of(multi)?;
        let count = Some(start_of(multi.next())?.wrapping_sub(start) & max_offset)
            .filter(|count| (1..=MAX_MEMBERS).contains(count))?;
        // Offset zero is never used, so that it can mean "not written".
        for offset in
            (0..count).map(|n| start.wrapping_add(n) & max_offset).filter(|&offset| offset != 0)
        {
            let page = self.members.page(layout::member_page(offset), is_on_disk)?;
            visit(layout::member(page, offset).filter(|member| member.xid.is_normal())?);
        }
        Some(())
    }
}
