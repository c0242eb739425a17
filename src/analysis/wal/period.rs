//! From times to LSNs. Only commits and aborts say when they were written.

use std::{convert::Infallible, ops::ControlFlow};

use crate::{
    base::{
        progress::Progress,
        types::{Lsn, LsnRange, TimestampTz, TypedTime},
    },
    datadir::JobError,
    format::wal::{data::transaction::end_time, record::WalRecord},
    wal::{Wal, WalCoverage},
};

/// The options that choose a part of the WAL.
#[derive(Default)]
pub struct WalBounds {
    pub start: Option<Lsn>,
    pub end: Option<Lsn>,
    pub since: Option<TypedTime>,
    pub until: Option<TypedTime>,
}

/// Narrows `range` to `--since` and `--until`. It then starts after the last commit before `since`,
/// and ends with the last commit at or before `until`.
pub fn narrow(
    wal: &Wal,
    range: LsnRange,
    bounds: &WalBounds,
    progress: &dyn Progress,
) -> Result<LsnRange, JobError> {
    if bounds.since.is_none() && bounds.until.is_none() {
        return Ok(range);
    }
    let reach = wal.reach().unwrap_or_default();
    let date =
        |option, time: Option<TypedTime>| time.map(|time| reach.date(time, option)).transpose();
    let (since, until) = (date("--since", bounds.since)?, date("--until", bounds.until)?);
    let whole = range.within(wal.extent());
    let (mut start_lsn, mut end_lsn, mut has_begun) = (whole.start_lsn, whole.start_lsn, false);
    let (mut next_commit, mut coverage) = (None, WalCoverage::default());
    progress.begin("Finding the times", wal.len_within(range));
    let has_time = |record: &WalRecord| end_time(record).is_some();
    let ControlFlow::Continue(()) =
        wal.each_in_order::<Infallible>(range, &mut coverage, progress, has_time, |record| {
            let time: Option<TimestampTz> = end_time(record);
            has_begun |= time >= since;
            if !has_begun {
                start_lsn = record.end;
            }
            if time <= until {
                (end_lsn, next_commit) = (record.end, None);
            } else {
                next_commit.get_or_insert(record.start);
            }
            ControlFlow::Continue(())
        });
    // A gap before the next commit may hide records of that period, so the range includes it.
    let is_before_next = |gap_end: &Lsn| next_commit.is_none_or(|next| *gap_end <= next);
    end_lsn = coverage.gap_ends.into_iter().filter(is_before_next).fold(end_lsn, Lsn::max);
    let narrowed = LsnRange {
        start_lsn,
        end_lsn: if bounds.until.is_some() { end_lsn.max(start_lsn) } else { range.end_lsn },
    };
    wal.journal
        .note(format!("That period corresponds to the WAL from {}.", narrowed.within(whole)));
    Ok(narrowed)
}
