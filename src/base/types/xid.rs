//! Transaction ids, multixact ids and the status of a transaction.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::named;

/// A transaction id. It wraps around, so it has no `Ord`: use [`Xid::precedes`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Xid(pub u32);

impl Xid {
    pub const INVALID: Self = Self(0);
    /// `FrozenTransactionId`.
    pub const FROZEN: Self = Self(2);
    /// `FirstNormalTransactionId`.
    pub const FIRST_NORMAL: Self = Self(3);

    /// `TransactionIdIsNormal`: false for the invalid, bootstrap and frozen xids.
    pub fn is_normal(self) -> bool {
        self.0 >= Self::FIRST_NORMAL.0
    }

    /// `None` for `InvalidTransactionId`.
    pub fn valid(self) -> Option<Self> {
        (self != Self::INVALID).then_some(self)
    }

    /// `TransactionIdPrecedes`: whether `self` is older than `other`. Normal xids are compared
    /// modulo 2^32, and the special xids are older than every normal xid.
    pub fn precedes(self, other: Self) -> bool {
        if self.is_normal() && other.is_normal() {
            self.0.wrapping_sub(other.0).cast_signed() < 0
        } else {
            self.0 < other.0
        }
    }

    /// The older of the two xids, allowing for wraparound.
    pub fn older(self, other: Self) -> Self {
        if other.precedes(self) { other } else { self }
    }

    /// The newer of the two xids, allowing for wraparound.
    pub fn newer(self, other: Self) -> Self {
        if self.precedes(other) { other } else { self }
    }
}

/// Also accepts an xid with its epoch, as `txid_current()` and `pg_current_xact_id()` print it.
impl FromStr for Xid {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let full = text.trim().parse().map_err(|_| "expected a transaction id, such as 8841")?;
        Ok(FullXid(full).xid())
    }
}

impl fmt::Display for Xid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A transaction id with the number of wraparounds before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FullXid(pub u64);

impl FullXid {
    /// How many times the xid counter had wrapped around.
    pub fn epoch(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// The 32-bit xid, without the epoch.
    pub fn xid(self) -> Xid {
        Xid(self.0 as u32)
    }

    /// The full xid of `xid`, which is less than two billion transactions before or after this one.
    pub fn nearest(self, xid: Xid) -> Self {
        let ahead = xid.0.wrapping_sub(self.xid().0).cast_signed();
        Self(self.0.checked_add_signed(ahead.into()).unwrap_or(xid.0.into()))
    }
}

impl fmt::Display for FullXid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.epoch(), self.xid())
    }
}

/// The id of a multixact: a set of transactions that lock or update one row together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct MultiXactId(pub u32);

impl MultiXactId {
    /// The id handed out after this one. Zero is skipped at wraparound.
    pub fn next(self) -> Self {
        Self(self.0.wrapping_add(1).max(1))
    }

    /// `MultiXactIdPrecedes`: whether `self` is older than `other`, allowing for wraparound.
    pub fn precedes(self, other: Self) -> bool {
        self.0.wrapping_sub(other.0).cast_signed() < 0
    }
}

impl fmt::Display for MultiXactId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Whether a transaction committed, aborted or has not ended, as far as the files show.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_holds_across_wraparound() {
        assert!(Xid(u32::MAX - 5).precedes(Xid(10)));
        assert!(!Xid(10).precedes(Xid(u32::MAX - 5)));
        assert!(!Xid(10).precedes(Xid(10)));
        assert!(Xid(2).precedes(Xid(u32::MAX - 5)), "frozen is oldest");
        assert_eq!(MultiXactId(u32::MAX).next(), MultiXactId(1));
    }
}
