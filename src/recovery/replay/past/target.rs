//! From a target to its LSN, or to the reason why the WAL does not reach it.

use std::{cmp::Ordering, ops::ControlFlow};

use super::scan::WalPast;
use crate::{
    base::{
        finding::quote_for_shell,
        types::{Lsn, Time, TimestampTz, TypedTime},
    },
    datadir::{Activity, JobError},
    format::wal::page::{LONG_HEADER_LEN, PAGE_LEN},
    recovery::Target,
};

impl WalPast {
    /// The LSN of `target`, within this WAL. Fails if the WAL does not reach it.
    pub fn locate(&self, target: &Target) -> Result<Lsn, JobError> {
        self.locate_for("--at", target)
    }

    /// Like [`Self::locate`], for a target that the user gave with the option `name`.
    pub fn locate_for(&self, name: &str, target: &Target) -> Result<Lsn, JobError> {
        let value = match target {
            Target::After(xid) if name == "--xid" => xid.to_string(),
            _ => target.to_string(),
        };
        let option = format!("{name} {}", quote_for_shell(&value));
        let outside = |side, cause: &str| Err(self.unreached(&option, cause, side, target));
        let (start, end) = (self.lsns.start_lsn, self.lsns.end_lsn);
        match *target {
            Target::End => Ok(end),
            Target::Lsn(lsn) if lsn < start => outside(Ordering::Less, "is before the WAL begins"),
            Target::Lsn(lsn) if lsn > self.next_insertion() => {
                outside(Ordering::Greater, "is after the WAL ends")
            }
            Target::Lsn(lsn) => Ok(lsn.min(end)),
            Target::Time(typed) => {
                let time = self.reach().date(typed, name)?;
                let found = self.find(&Target::Time(TypedTime::Dated(time)))?;
                match self.period() {
                    Some((earliest, latest)) if time >= earliest => match found {
                        Some(lsn) => Ok(lsn),
                        None if time <= latest => Ok(end),
                        None => {
                            outside(Ordering::Greater, "is after the last time that the WAL shows")
                        }
                    },
                    _ => outside(Ordering::Less, "is before the WAL begins"),
                }
            }
            Target::Before(xid) | Target::After(xid) => self.find(target)?.map_or_else(
                || {
                    let is_old = self.may_predate_wal(xid) && !self.writers.contains(xid);
                    let side = if is_old { Ordering::Less } else { Ordering::Greater };
                    outside(side, "names a transaction whose commit or abort is not in the WAL")
                },
                Ok,
            ),
            Target::Point(_) => self
                .find(target)?
                .map_or_else(|| outside(Ordering::Equal, "names no restore point in the WAL"), Ok),
        }
    }

    /// What `pg_current_wal_insert_lsn()` gives at the end of this WAL, at most.
    fn next_insertion(&self) -> Lsn {
        let Lsn(end) = self.lsns.end_lsn;
        Lsn(end + if end.is_multiple_of(PAGE_LEN as u64) { LONG_HEADER_LEN as u64 } else { 0 })
    }

    /// The times between which the WAL has every commit.
    fn period(&self) -> Option<(TimestampTz, TimestampTz)> {
        let (earliest, latest) = self.times?;
        let latest = match self.disk.trust.activity() {
            Activity::Running if self.is_joined => latest.max(Time::now().into()),
            Activity::ShutDown if self.is_joined => latest.end_of_second(),
            _ => latest,
        };
        Some((earliest, latest))
    }

    fn find(&self, target: &Target) -> Result<Option<Lsn>, JobError> {
        let found = self.each_event(|record| {
            target.position_by(record).map_or(ControlFlow::Continue(()), ControlFlow::Break)
        });
        found.map_err(JobError::NoScratch)
    }

    /// The error for a target that lies on this `side` of the WAL. `Equal` if the side is unknown.
    fn unreached(&self, option: &str, cause: &str, side: Ordering, target: &Target) -> JobError {
        let (first, next) = (self.segment_before(), self.wal.segment_name_at(self.lsns.end_lsn));
        let own = match *target {
            Target::Lsn(lsn) => Some(self.wal.segment_name_at(lsn).to_string()),
            _ => None,
        };
        let segments = match (side, own) {
            (Ordering::Less, _) if self.wal.older_end.is_some() => self.segments_before(),
            (Ordering::Less, Some(own)) if own != first => format!("the segments {own} to {first}"),
            (Ordering::Less, _) => self.segments_before(),
            (Ordering::Greater, Some(own)) if own != next.to_string() => {
                format!("the segments {next} to {own}")
            }
            (Ordering::Greater, _) => format!("segment {next} and later segments"),
            (Ordering::Equal, _) => {
                format!("segment {first} and earlier ones, or {next} and later ones,")
            }
        };
        let or_end = if side.is_gt() && option.starts_with("--at") {
            " For the last moment in this WAL, use --at end."
        } else {
            ""
        };
        JobError::Unsuitable {
            name: option.into(),
            cause: cause.into(),
            advice: format!(
                "The WAL covers {}. Look for {segments} in the WAL archive or on a standby, and name their folder with --wal.{or_end}",
                self.reach()
            ),
        }
    }

    /// The segments that would extend this WAL backwards, in words.
    pub fn segments_before(&self) -> String {
        let last = self.segment_before();
        match self.wal.older_end.map(|end| self.wal.segment_name_at(end)) {
            Some(first) => format!(
                "the missing segments {first} to {last}, without which the older segments cannot be used,"
            ),
            None => format!("segment {last} and earlier segments"),
        }
    }

    /// The name of the last segment that is missing, or damaged, before this WAL.
    fn segment_before(&self) -> String {
        let (Lsn(start), len) = (self.lsns.start_lsn, self.wal.writer.segment_len);
        let is_first = self.wal.extent().start_lsn.0 + len > start;
        let before = if is_first { (start - start % len).saturating_sub(1) } else { start - 1 };
        self.wal.segment_name_at(Lsn(before)).to_string()
    }
}
