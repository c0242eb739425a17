//! The status of a transaction for which `pg_xact` has no outcome. Such a transaction is still
//! open, or was ended by a crash, or has its outcome only in the WAL, or `pg_xact` has lost its
//! outcome.

use std::sync::atomic::Ordering::Relaxed;

use super::{HintSource, Transactions, slru::SlruCursor};
use crate::{
    base::{
        finding::{Finding, defect},
        types::{Xid, XidStatus},
    },
    datadir::{Trust, Unfinished},
    format::slru,
};

/// What `pg_xact` has where a transaction's outcome should be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum XactEntry {
    /// Zero bits among other transactions' outcomes, or a page that need not be on disk yet.
    Unset,
    /// Zero bits in a sector that is all zeros, or in a long run of transactions without outcomes.
    Blank,
    /// The page is missing, or cannot be read.
    Missing,
}

impl Transactions {
    /// The status of `xid`, for which `pg_xact` has only `entry`. If the xid comes from a `table`,
    /// that table's hint bits may be read.
    pub(super) fn status_without_outcome(
        &self,
        xid: Xid,
        entry: XactEntry,
        table: Option<&dyn HintSource>,
    ) -> XidStatus {
        let may_yet_change = self.trust.is_some_and(Trust::may_yet_change);
        let replay = self.wal.replay();
        match replay.and_then(|replay| replay.transactions.status_of(xid)) {
            Some(XidStatus::InProgress) => return self.status_at_end_of_replay(xid),
            Some(status) => return status,
            None => {}
        }
        let logged = match self.unfinished {
            _ if replay.is_some() => None,
            Some(Unfinished::Aborted) if may_yet_change => self.wal.outcomes(&()),
            // A standby cannot be made to write pg_xact: it must wait for its primary's checkpoint.
            _ if self.trust.is_some_and(|trust| trust.is_standby() && trust.is_behind_wal()) => {
                self.wal.outcomes(&())
            }
            _ => self.wal.outcomes_if_read(),
        };
        if let Some(status) = logged.and_then(|logged| logged.of(xid)) {
            return status;
        }
        if self.prepared.contains(xid) {
            return XidStatus::Prepared;
        }
        let may_be_open = match self.unfinished {
            _ if self.began_after_checkpoint(xid) && may_yet_change => true,
            Some(Unfinished::Running) if !may_yet_change => true,
            _ => may_yet_change && self.may_outlive_checkpoint(xid),
        };
        let outcome_elsewhere = (!may_be_open || entry != XactEntry::Unset)
            .then(|| self.outcome_elsewhere(xid, entry, table));
        if let Some(status) = outcome_elsewhere.flatten() {
            if status == XidStatus::Committed && !may_be_open && entry != XactEntry::Missing {
                self.report_zeros(xid);
            }
            return status;
        }
        let is_lost = entry == XactEntry::Missing || entry == XactEntry::Blank && !may_be_open;
        if is_lost && !self.wal.history().would_have_commit_of(xid) {
            self.has_lost_outcomes.store(true, Relaxed);
            if entry == XactEntry::Blank {
                self.report_zeros(xid);
            }
            return XidStatus::Unknown;
        }
        let has_all_commits = !may_yet_change
            || self.trust.is_some_and(Trust::is_replayed)
            || logged.is_some_and(|logged| logged.is_complete);
        match self.unfinished {
            None => XidStatus::Unknown,
            Some(Unfinished::Running) if may_be_open => XidStatus::InProgress,
            _ if may_be_open && !has_all_commits => XidStatus::Unknown,
            _ if !self.prepared.is_complete && !self.precedes_oldest_active(xid) => {
                XidStatus::Unknown
            }
            _ => XidStatus::Aborted,
        }
    }

    /// The status of a transaction that was open when the replay ended.
    fn status_at_end_of_replay(&self, xid: Xid) -> XidStatus {
        match self.unfinished {
            _ if self.prepared.contains(xid) => XidStatus::Prepared,
            // It may commit in the WAL that is missing, but it had not committed yet.
            _ if self.trust.is_some_and(Trust::lacks_wal) => XidStatus::InProgress,
            Some(Unfinished::Running) => XidStatus::InProgress,
            Some(Unfinished::Aborted) if self.prepared.is_complete => XidStatus::Aborted,
            _ => XidStatus::Unknown,
        }
    }

    /// Whether a transaction that has ended may have ended after the last checkpoint. Some of its
    /// changes may then not be on disk.
    pub fn may_end_after_checkpoint(&self, xid: Xid) -> bool {
        let is_logged =
            || self.wal.outcomes_if_read().is_some_and(|logged| logged.of(xid).is_some());
        self.trust.is_some_and(Trust::may_yet_change)
            && (self.began_after_checkpoint(xid) || is_logged())
    }

    fn precedes_oldest_active(&self, xid: Xid) -> bool {
        let oldest = self.checkpoint.and_then(|checkpoint| checkpoint.oldest_active_xid.valid());
        oldest.is_some_and(|oldest| xid.precedes(oldest))
    }

    /// Whether a transaction that began before the last checkpoint may still have been open then.
    fn may_outlive_checkpoint(&self, xid: Xid) -> bool {
        match self.checkpoint.and_then(|checkpoint| checkpoint.oldest_active_xid.valid()) {
            Some(oldest) => !xid.precedes(oldest),
            None if self.server.is_some() => true,
            // A shutdown checkpoint has no oldest active xid. Under `wal_level = minimal`, no
            // checkpoint has one.
            None => !self.is_at_shutdown_checkpoint && !self.wal.history().has_restart_after(xid),
        }
    }

    /// The outcome of `xid` from any WAL that is left. If `pg_xact` looks damaged, hint bits are
    /// used too.
    fn outcome_elsewhere(
        &self,
        xid: Xid,
        entry: XactEntry,
        table: Option<&dyn HintSource>,
    ) -> Option<XidStatus> {
        let by_hints = || {
            let table = table.filter(|_| entry != XactEntry::Unset)?;
            self.hints.lock().expect("no holder panics").outcome_of(xid, table)
        };
        self.logs.as_ref().and_then(|_| self.wal.history().outcome_of(xid).or_else(by_hints))
    }

    /// Reports that the `pg_xact` segment of `xid` is zeroed, at most once for each segment.
    fn report_zeros(&self, xid: Xid) {
        self.logs
            .iter()
            .for_each(|logs| logs.xact.report_once(slru::status_page(xid), zeroed_file_finding));
        self.has_zeroed_outcomes.store(true, Relaxed);
    }

    /// Reports each segment of `pg_xact` that has a sector of zeros where the WAL has a commit. The
    /// search runs from `oldest` to the next xid.
    pub fn find_zeroed_outcomes(&self, oldest: Xid) {
        let Some((logs, next)) = self.logs.as_ref().zip(self.next_xid()) else { return };
        let mut pages = SlruCursor::new(Some(&logs.xact));
        let first = oldest.0 - oldest.0 % slru::XACTS_PER_SECTOR;
        for step in (0..next.0.wrapping_sub(first)).step_by(slru::XACTS_PER_SECTOR as usize) {
            let xid = Xid(first.wrapping_add(step));
            let sector = u64::from(xid.0)..u64::from(xid.0) + u64::from(slru::XACTS_PER_SECTOR);
            let has_ended = self.trust.is_some_and(Trust::is_shut_down)
                || self.precedes_oldest_active(Xid(sector.end as u32));
            let page = pages.page(slru::status_page(xid), false);
            if has_ended
                && page.is_some_and(|page| slru::is_in_blank_sector(page, xid))
                && self.wal.history().committed().has_any_in(sector)
            {
                self.report_zeros(xid);
            }
        }
    }

    /// Whether some transaction was left unknown because `pg_xact` is missing or zeroed.
    pub fn has_lost_outcomes(&self) -> bool {
        self.has_lost_outcomes.load(Relaxed)
    }

    /// Whether a server would treat some transaction as aborted only because `pg_xact` is zeroed.
    pub fn has_zeroed_outcomes(&self) -> bool {
        self.has_zeroed_outcomes.load(Relaxed)
    }
}

fn zeroed_file_finding(path: String) -> Finding {
    defect!(
        XactLogDamaged,
        "the file has zeros where the commit status of some transactions should be"
    )
    .in_file(path)
}
