//! How a zheap data page is recognised by the size of its special space, which holds its
//! transaction slots. A page header cannot be checked without this, because only such a page may
//! have `PD_PAGE_HAS_TPD_SLOT`.

use std::ops::RangeInclusive;

/// The size of one transaction slot in bytes.
pub const SLOT_LEN: usize = 16;

/// The numbers of transaction slots per page that a zheap server can be compiled with.
pub const SLOT_COUNTS: RangeInclusive<usize> = 2..=31;

/// The number of transaction slots in a special space of `len` bytes, or `None` if no zheap data
/// page has that size. No other kind of page has such a large special space.
pub fn slots_in_special(len: usize) -> Option<usize> {
    Some(len / SLOT_LEN).filter(|count| len.is_multiple_of(SLOT_LEN) && SLOT_COUNTS.contains(count))
}
