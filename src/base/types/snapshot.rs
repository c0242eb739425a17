use std::str::FromStr;

use super::Xid;

/// Which transactions had ended at some moment.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// All before it had.
    pub xmin: Xid,
    /// None from it on had.
    xmax: Xid,
    /// Those between the two that were running. Their subtransactions are not listed.
    pub xip: Vec<Xid>,
}

impl Snapshot {
    /// For a top-level transaction.
    pub fn saw_end_of(&self, xid: Xid) -> bool {
        xid.precedes(self.xmin) || xid.precedes(self.xmax) && !self.xip.contains(&xid)
    }
}

/// As `pg_current_snapshot()` prints it, with epochs.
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
