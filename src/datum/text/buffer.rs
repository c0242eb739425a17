//! Appending to the buffer that a value's text is printed into.

use crate::base::finding::{Defect, defect};

/// The server cannot produce a longer text.
const MAX_TEXT_LEN: usize = 1 << 30;

/// `write!` for a `Vec<u8>`, where writing cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)+) => {
        std::io::Write::write_fmt($out, format_args!($($format)+)).expect("a Vec takes any bytes")
    };
}
pub(super) use put;

/// Fails if the text has passed 1 GB. A few damaged bytes can print as a very long text, so a loop
/// over the parts of a value calls this for each part.
#[inline]
pub fn check_len(out: &[u8]) -> Result<(), Defect> {
    if out.len() <= MAX_TEXT_LEN {
        Ok(())
    } else {
        Err(defect!(ValueInvalid, "the value would be longer than 1 GB as text"))
    }
}
