//! The header at the start of every relation page, and its checks.

use std::fmt;

use serde::Serialize;

use super::{
    sizes::{HEADER_LEN, LAYOUT_VERSION, MAXALIGN},
    zheap_slots::slots_in_special,
};
use crate::{
    base::{
        finding::{Defect, defect},
        types::{Lsn, Xid},
    },
    format::decode::{Leaf, Reader, Trace, flags},
};

flags! {
    /// The flags in `pd_flags`. Only zheap uses `PD_PAGE_HAS_TPD_SLOT`.
    PageFlags: u16 {
        PD_HAS_FREE_LINES = 0x0001,
        PD_PAGE_FULL = 0x0002,
        PD_ALL_VISIBLE = 0x0004,
        PD_PAGE_HAS_TPD_SLOT = 0x0008,
    }
}

/// `PageXLogRecPtr`. Unlike every other LSN on disk, it is stored with its high half first.
#[derive(Clone, Copy, Serialize)]
struct PageLsn(Lsn);

impl Leaf for PageLsn {
    const LEN: usize = 8;

    #[inline]
    fn from_le(bytes: &[u8]) -> Self {
        Self(Lsn(<u64 as Leaf>::from_le(bytes).rotate_left(32)))
    }
}

impl fmt::Display for PageLsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// `PageHeaderData`, without the line pointers.
#[derive(Clone, Copy, Debug)]
pub struct PageHeader {
    pub pd_lsn: Lsn,
    /// Signed, as pageinspect prints it.
    pub pd_checksum: i16,
    pub pd_flags: PageFlags,
    pub pd_lower: u16,
    pub pd_upper: u16,
    pub pd_special: u16,
    pub pd_pagesize_version: u16,
    pub pd_prune_xid: Xid,
}

impl PageHeader {
    /// Reads the fields without checking them.
    #[inline(always)]
    pub fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        Ok(Self {
            pd_lsn: r.field::<PageLsn>("pd_lsn")?.0,
            pd_checksum: r.field("pd_checksum")?,
            pd_flags: r.field("pd_flags")?,
            pd_lower: r.field("pd_lower")?,
            pd_upper: r.field("pd_upper")?,
            pd_special: r.field("pd_special")?,
            pd_pagesize_version: r.field("pd_pagesize_version")?,
            pd_prune_xid: r.field("pd_prune_xid")?,
        })
    }

    /// The block size in bytes that the header states.
    pub fn page_size(&self) -> u16 {
        self.pd_pagesize_version & 0xFF00
    }

    /// The page layout version that the header states. It has been 4 since PostgreSQL 8.3.
    pub fn layout_version(&self) -> u16 {
        self.pd_pagesize_version & 0x00FF
    }

    /// Checks that the offsets, the version and the flags are valid for a page of `size` bytes.
    pub fn verify(&self, size: usize) -> Result<(), Defect> {
        let Self { pd_lower, pd_upper, pd_special, pd_flags, pd_pagesize_version, .. } = *self;
        let bounds = [HEADER_LEN, pd_lower.into(), pd_upper.into(), pd_special.into(), size];
        if !bounds.is_sorted() || !usize::from(pd_special).is_multiple_of(MAXALIGN) {
            return Err(invalid_offsets(pd_lower, pd_upper, pd_special, size));
        }
        if (usize::from(self.page_size()), self.layout_version()) != (size, LAYOUT_VERSION) {
            let expected = size | usize::from(LAYOUT_VERSION);
            return Err(defect!(
                PageHeaderInvalid,
                "pd_pagesize_version is {pd_pagesize_version:#06x}, not {expected:#06x}"
            ));
        }
        let mut possible = PageFlags::all();
        possible.set(
            PageFlags::PD_PAGE_HAS_TPD_SLOT,
            slots_in_special(size - usize::from(pd_special)).is_some(),
        );
        if !possible.contains(pd_flags) {
            return Err(defect!(
                PageHeaderInvalid,
                "pd_flags is {:#06x}, which has bits that are not valid on this kind of page",
                pd_flags.bits()
            ));
        }
        Ok(())
    }
}

/// Describes the first rule that a header's offsets break. The caller found that they break one.
#[cold]
fn invalid_offsets(pd_lower: u16, pd_upper: u16, pd_special: u16, size: usize) -> Defect {
    let offsets = [("pd_lower", pd_lower), ("pd_upper", pd_upper), ("pd_special", pd_special)];
    let problem = match offsets.into_iter().find(|&(_, offset)| usize::from(offset) > size) {
        Some((name, offset)) => format!("{name} is {offset}, but a page has {size} bytes"),
        None if usize::from(pd_lower) < HEADER_LEN => {
            format!("pd_lower is {pd_lower}, but the header alone takes {HEADER_LEN} bytes")
        }
        None if pd_lower > pd_upper => {
            format!("pd_lower is {pd_lower}, which is greater than pd_upper ({pd_upper})")
        }
        None if pd_upper > pd_special => {
            format!("pd_upper is {pd_upper}, which is greater than pd_special ({pd_special})")
        }
        None => format!("pd_special is {pd_special}, which is not a multiple of {MAXALIGN}"),
    };
    defect!(PageHeaderInvalid, "the page header is invalid: {problem}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_message_names_the_offset_that_is_wrong() {
        let cases = [
            ((50227, 49435, 43440), "pd_lower is 50227, but a page has 8192 bytes"),
            ((24, 8192, 8200), "pd_special is 8200, but a page has 8192 bytes"),
            ((0, 8000, 8192), "pd_lower is 0, but the header alone takes 24 bytes"),
            ((400, 300, 8192), "pd_lower is 400, which is greater than pd_upper (300)"),
            ((24, 8192, 8176), "pd_upper is 8192, which is greater than pd_special (8176)"),
            ((24, 8000, 8190), "pd_special is 8190, which is not a multiple of 8"),
        ];
        for ((lower, upper, special), problem) in cases {
            let defect = invalid_offsets(lower, upper, special, 8192);
            assert_eq!(defect.message(), format!("the page header is invalid: {problem}"));
        }
    }
}
