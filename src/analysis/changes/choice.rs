//! Which commits the user's options choose, and how much WAL must be read for them.

use std::{convert::Infallible, ops::ControlFlow};

use super::options::ChangesOptions;
use crate::{
    base::types::{Lsn, LsnRange, TimestampTz, Xid},
    datadir::JobError,
    format::wal::data::transaction::{Ending, end_time},
    recovery::WalPast,
};

/// The options of `changes`, applied to one WAL.
pub struct CommitChoice<'a> {
    pub options: &'a ChangesOptions,
    /// The options' `since` and `until`.
    pub period: [Option<TimestampTz>; 2],
    /// The WAL that has all the records of the chosen transactions. For an undo, it also has all later DDL.
    pub lsns: LsnRange,
    /// The xids that the user named and that did not commit, each with whether it aborted.
    pub uncommitted: Vec<(Xid, bool)>,
}

impl<'a> CommitChoice<'a> {
    /// Fails if a time without a date occurs more than once in the WAL.
    pub fn new(past: &WalPast, options: &'a ChangesOptions) -> Result<Self, JobError> {
        let reach = past.reach();
        let date = |option, time: Option<_>| time.map(|time| reach.date(time, option)).transpose();
        let mut choice = Self {
            options,
            period: [date("--since", options.since)?, date("--until", options.until)?],
            lsns: LsnRange {
                start_lsn: past.end_of_initdb.unwrap_or(past.lsns.start_lsn),
                end_lsn: options.end.unwrap_or(Lsn(u64::MAX)).min(past.lsns.end_lsn),
            },
            uncommitted: options.xids.iter().map(|&xid| (xid, false)).collect(),
        };
        if !options.xids.is_empty() || options.until.is_some() {
            choice.stop_at_last_commit(past)?;
        }
        if options.is_undo {
            choice.lsns.end_lsn = past.lsns.end_lsn;
        }
        Ok(choice)
    }

    /// Whether the options choose the commit at `lsn` of a transaction and its subtransactions.
    pub fn has(&self, xids: &[Xid], lsn: Lsn, time: TimestampTz) -> bool {
        let (ChangesOptions { xids: named, start, end, .. }, [since, until]) =
            (self.options, self.period);
        (named.is_empty() || named.iter().any(|xid| xids.contains(xid)))
            && start.is_none_or(|start| lsn >= start)
            && end.is_none_or(|end| lsn < end)
            && since.is_none_or(|since| time >= since)
            && until.is_none_or(|until| time <= until)
    }

    fn stop_at_last_commit(&mut self, past: &WalPast) -> Result<(), JobError> {
        let (mut end_lsn, mut xids) = (self.lsns.start_lsn, Vec::new());
        let visited = past.each_event::<Infallible>(|record| {
            if let Some((ending, time)) = Ending::of(record).zip(end_time(record)) {
                xids.splice(.., ending.xids());
                self.uncommitted.retain_mut(|(xid, has_aborted)| {
                    *has_aborted |= xids.contains(xid);
                    !(ending.is_commit && xids.contains(xid))
                });
                if ending.is_commit && self.has(&xids, record.start, time) {
                    end_lsn = end_lsn.max(record.end);
                }
            }
            ControlFlow::Continue(())
        });
        self.lsns.end_lsn = self.lsns.end_lsn.min(end_lsn);
        visited.map(drop).map_err(JobError::NoScratch)
    }
}
