//! The moment that `--at` names.

use std::{fmt, ops::ControlFlow, str::FromStr};

use crate::{
    base::{
        progress::Progress,
        types::{Lsn, LsnRange, TypedTime, Xid},
    },
    format::wal::{
        data::{
            transaction::{Ending, end_time},
            xlog::XlRestorePoint,
        },
        kind::{RecordKind, XlogOp},
        record::WalRecord,
    },
    wal::{Wal, WalCoverage},
};

/// A moment in a cluster's life, as a recovery target names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// After every record that ends at or before this LSN.
    Lsn(Lsn),
    /// Just before the first commit or abort whose time is later.
    Time(TypedTime),
    /// Just before the transaction's commit or abort.
    Before(Xid),
    After(Xid),
    /// At the restore point with this name.
    Point(String),
    End,
}

impl Target {
    /// The LSN that the first fitting record in `range` gives the target.
    pub fn find_in(&self, wal: &Wal, range: LsnRange, progress: &dyn Progress) -> Option<Lsn> {
        progress.begin("Searching the WAL", wal.len_within(range));
        let fits = |record: &WalRecord| self.position_by(record).is_some();
        let first = |record: &WalRecord| ControlFlow::Break(self.position_by(record));
        wal.each_in_order(range, &mut WalCoverage::default(), progress, fits, first)
            .break_value()?
    }

    /// The target's LSN, if `record` marks it: the record's start or its end. Only the first such
    /// record counts.
    pub(super) fn position_by(&self, record: &WalRecord) -> Option<Lsn> {
        let ends = |xid: &Xid| Ending::of(record).is_some_and(|end| end.xids().any(|x| x == *xid));
        match self {
            Self::Time(TypedTime::Dated(time)) => {
                (end_time(record)? > *time).then_some(record.start)
            }
            Self::Before(xid) => ends(xid).then_some(record.start),
            Self::After(xid) => ends(xid).then_some(record.end),
            Self::Point(name)
                if record.record_type.kind == RecordKind::Xlog(XlogOp::RestorePoint) =>
            {
                let point = XlRestorePoint::read(&mut record.main_data()).ok()?;
                (point.rp_name.0 == name.as_bytes()).then_some(record.end)
            }
            _ => None,
        }
    }
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, value) = text.trim().split_once(':').unwrap_or((text.trim(), ""));
        match kind.to_ascii_lowercase().as_str() {
            "end" if value.is_empty() => Ok(Self::End),
            "before" => value.parse().map(Self::Before),
            "after" => value.parse().map(Self::After),
            "point" if !value.is_empty() => Ok(Self::Point(value.into())),
            _ if text.matches('/').count() == 1 => text.parse().map(Self::Lsn),
            _ if kind.starts_with(|c: char| c.is_ascii_digit()) && text.contains([':', '-']) => {
                text.parse().map(Self::Time)
            }
            _ => Err(
                "expected a time such as 14:02 or '2026-03-01 14:02:00+01', an LSN, before:XID, after:XID, point:NAME or end",
            ),
        }
    }
}

/// The text parses to the same target.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lsn(lsn) => lsn.fmt(f),
            Self::Time(time) => time.fmt(f),
            Self::Before(xid) => write!(f, "before:{xid}"),
            Self::After(xid) => write!(f, "after:{xid}"),
            Self::Point(name) => write!(f, "point:{name}"),
            Self::End => f.write_str("end"),
        }
    }
}
