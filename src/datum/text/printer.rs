//! The settings that printing depends on, and the check that stored text is valid.

use super::byte_search::ByteSet;
use crate::{
    base::{
        dialect::Dialect,
        finding::{Defect, defect},
    },
    datum::Encoding,
};

/// Prints stored values as the output functions of a server would.
#[derive(Clone, Copy)]
pub struct Printer {
    pub encoding: Encoding,
    /// `None` if the version is unknown. Values are then printed as PostgreSQL 18 prints them.
    pub dialect: Option<Dialect>,
}

impl Printer {
    /// Returns `bytes` unless they have a NUL, or are invalid UTF-8 in a UTF8 database. A server
    /// never stores such text.
    #[inline(always)]
    pub fn verify_text(self, bytes: &[u8]) -> Result<&[u8], Defect> {
        let is_plain = !ByteSet::new(0x80, 0, []).is_in(bytes);
        if is_plain { Ok(bytes) } else { self.verify_non_ascii(bytes) }
    }

    fn verify_non_ascii(self, bytes: &[u8]) -> Result<&[u8], Defect> {
        if let Some(position) = memchr::memchr(0, bytes) {
            return Err(defect!(ValueInvalid, "the text has a NUL at byte {position}"));
        }
        match (self.encoding == Encoding::UTF8).then(|| simdutf8::compat::from_utf8(bytes)) {
            Some(Err(error)) => Err(defect!(
                ValueInvalid,
                "the text has invalid UTF-8 at byte {}",
                error.valid_up_to()
            )),
            _ => Ok(bytes),
        }
    }
}
