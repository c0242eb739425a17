//! A transaction snapshot that the user gives as text.

use std::str::FromStr;

use super::Xid;

/// Which transactions had ended at some moment.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// Every transaction before this xid had ended.
    pub xmin: Xid,
    /// No transaction from this xid on had ended.
    xmax: Xid,
    /// The transactions between `xmin` and `xmax` that were running, without their subtransactions.
    pub xip: Vec<Xid>,
}

impl Snapshot {
    /// Whether `xid` had committed or aborted when the snapshot was taken. `xid` must be a
    /// top-level transaction.
    pub fn shows_as_ended(&self, xid: Xid) -> bool {
        xid.precedes(self.xmin) || xid.precedes(self.xmax) && !self.xip.contains(&xid)
    }
}

/// Parses the output of `pg_current_snapshot()`. Epochs are dropped.
impl FromStr for Snapshot {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let xid = |digits: &str| digits.parse::<Xid>().ok();
        let parse = || {
            let mut parts = text.trim().splitn(3, ':');
            let (xmin, xmax) = (xid(parts.next()?)?, xid(parts.next()?)?);
            let xip = parts
                .next()
                .unwrap_or_default()
                .split_terminator(',')
                .map(xid)
                .collect::<Option<_>>()?;
            (!xmax.precedes(xmin)).then_some(Self { xmin, xmax, xip })
        };
        parse().ok_or("expected XMIN:XMAX:XIP, such as 740:744:740,742 or 740:740:")
    }
}
