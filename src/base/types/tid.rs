//! Tuple identifiers, as in the `ctid` column.

use std::{fmt, str::FromStr};

use super::{BlockNumber, OffsetNumber};

/// `ItemPointerData`: the address of a tuple, as a block and a line pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tid {
    pub block: BlockNumber,
    pub lp: OffsetNumber,
}

impl fmt::Display for Tid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({},{})", self.block, self.lp)
    }
}

impl FromStr for Tid {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.trim().trim_start_matches('(').trim_end_matches(')').split_once(',');
        let tid = numbers.and_then(|(block, lp)| {
            Some(Self { block: block.trim().parse().ok()?, lp: lp.trim().parse().ok()? })
        });
        tid.ok_or("expected a block and a line pointer, such as '(3,14)' or 3,14")
    }
}

super::serialize_as_text!(Tid, r"^\(\d+,\d+\)$");
