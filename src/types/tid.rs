use std::fmt;

use super::{BlockNumber, OffsetNumber};

/// The address of a tuple: a block and a line pointer.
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

super::serialize_as_text!(Tid);
