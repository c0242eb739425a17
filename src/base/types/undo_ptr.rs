//! Positions in zheap's undo logs.

use std::{fmt, str::FromStr};

const OFFSET_BITS: u32 = 40;

/// `UndoRecPtr`: a log number in the high 24 bits, and a byte offset in the low 40 bits. The offset
/// includes page headers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UndoPtr(pub u64);

impl UndoPtr {
    /// The maximum size of an undo log, in bytes.
    pub const LOG_LEN: u64 = 1 << OFFSET_BITS;

    /// The position `offset` bytes into `log`. The offset is taken modulo `LOG_LEN`.
    pub fn new(log: u32, offset: u64) -> Self {
        Self(u64::from(log) << OFFSET_BITS | (offset % Self::LOG_LEN))
    }

    /// The number of the undo log.
    pub fn log(self) -> u32 {
        (self.0 >> OFFSET_BITS) as u32
    }

    /// The number of bytes from the start of the log.
    pub fn offset(self) -> u64 {
        self.0 % Self::LOG_LEN
    }

    /// `None` for zero, which ends a chain of records. Log 0 exists, but its offset 0 is in a page
    /// header, so no record can be there.
    pub fn valid(self) -> Option<Self> {
        (self.0 != 0).then_some(self)
    }
}

impl fmt::Display for UndoPtr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016X}", self.0)
    }
}

impl FromStr for UndoPtr {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text.trim().trim_start_matches("0x");
        u64::from_str_radix(digits, 16)
            .map(Self)
            .map_err(|_| "expected up to 16 hex digits, such as 0000010000139E7C")
    }
}

super::serialize_as_text!(UndoPtr, "^[0-9A-F]{16}$");
