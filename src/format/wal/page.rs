//! The header that each page of WAL starts with. A segment's first page has a longer header.

use std::ops::RangeInclusive;

use super::Timeline;
use crate::{
    base::{
        dialect::Dialect,
        finding::{Defect, defect},
        types::Lsn,
    },
    format::decode::{Reader, flags},
};

/// `XLOG_BLCKSZ`.
pub const PAGE_LEN: usize = 8192;
pub const SHORT_HEADER_LEN: usize = 24;
pub const LONG_HEADER_LEN: usize = 40;

const SEGMENT_LENS: RangeInclusive<u64> = 1 << 20..=1 << 30;

/// One page of WAL.
pub type WalPageBytes = [u8; PAGE_LEN];

/// Whether `initdb --wal-segsize` allows segments of this many bytes.
pub fn is_segment_len(len: u64) -> bool {
    len.is_power_of_two() && SEGMENT_LENS.contains(&len)
}

flags! {
    /// As they are up to 18. See [`WalPageHeader::abandons_record`].
    WalPageFlags: u16 {
        XLP_FIRST_IS_CONTRECORD = 0x0001,
        XLP_LONG_HEADER = 0x0002,
        XLP_BKP_REMOVABLE = 0x0004,
        XLP_FIRST_IS_OVERWRITE_CONTRECORD = 0x0008,
    }
}

/// `XLogPageHeaderData`.
#[derive(Clone, Copy, Debug)]
pub struct WalPageHeader {
    pub xlp_magic: u16,
    pub xlp_info: WalPageFlags,
    pub xlp_tli: Timeline,
    pub xlp_pageaddr: Lsn,
    /// How many bytes are still to come of a record that began on an earlier page.
    pub xlp_rem_len: u32,
    pub long: Option<WalLongHeader>,
}

/// The fields that `XLogLongPageHeaderData` adds on the first page of a segment.
#[derive(Clone, Copy, Debug)]
pub struct WalLongHeader {
    pub xlp_sysid: u64,
    pub xlp_seg_size: u32,
    pub xlp_xlog_blcksz: u32,
}

impl WalPageHeader {
    #[inline]
    fn read(r: &mut Reader) -> Result<Self, Defect> {
        let mut header = Self {
            xlp_magic: r.field("xlp_magic")?,
            xlp_info: r.field("xlp_info")?,
            xlp_tli: r.field("xlp_tli")?,
            xlp_pageaddr: r.field("xlp_pageaddr")?,
            xlp_rem_len: r.field("xlp_rem_len")?,
            long: None,
        };
        if header.xlp_info.contains(WalPageFlags::XLP_LONG_HEADER) {
            header.long = Some(WalLongHeader {
                xlp_sysid: r.aligned("xlp_sysid")?,
                xlp_seg_size: r.field("xlp_seg_size")?,
                xlp_xlog_blcksz: r.field("xlp_xlog_blcksz")?,
            });
        }
        Ok(header)
    }

    /// Decodes the header. Nothing in it is checked.
    pub fn of(page: &WalPageBytes) -> Self {
        Self::read(&mut Reader::new(page)).expect("a page holds a header")
    }

    /// The header's length in bytes.
    pub fn len(&self) -> usize {
        if self.long.is_some() { LONG_HEADER_LEN } else { SHORT_HEADER_LEN }
    }

    /// How many bytes of an earlier record are left, on this page and later ones.
    pub fn continued_len(&self) -> usize {
        let is_continued = self.xlp_info.contains(WalPageFlags::XLP_FIRST_IS_CONTRECORD);
        if is_continued { self.xlp_rem_len as usize } else { 0 }
    }

    /// Whether the page has `XLP_FIRST_IS_OVERWRITE_CONTRECORD`: a crash cut off the record that
    /// should continue here, and the server wrote new records in its place.
    pub fn abandons_record(&self, dialect: Dialect) -> bool {
        self.xlp_info.contains(match dialect.wal_pages_mark_removable_images() {
            true => WalPageFlags::XLP_FIRST_IS_OVERWRITE_CONTRECORD,
            false => WalPageFlags::XLP_BKP_REMOVABLE,
        })
    }

    /// Whether some release, supported or not, could have written this header `offset` bytes into a
    /// segment.
    pub fn is_plausible(&self, offset: u64) -> bool {
        let alignment = *SEGMENT_LENS.start();
        matches!(self.xlp_magic >> 8, 0xD0 | 0xD1)
            && WalPageFlags::all().contains(self.xlp_info)
            && self.long.is_some() == (offset == 0)
            && self.xlp_tli > 0
            && self.xlp_pageaddr.0 >= offset
            && self.xlp_pageaddr.0 % alignment == offset % alignment
    }

    /// Checks that this is the header of the page at `address` in the WAL of `writer`.
    pub fn verify(&self, address: Lsn, writer: &WalIdentity) -> Result<(), Defect> {
        let Self { xlp_magic, xlp_info, xlp_pageaddr, long, .. } = *self;
        let (magic, segment_len) = (writer.dialect.wal_magic(), writer.segment_len);
        let is_first = address.0.is_multiple_of(segment_len);
        let fault = match (long, writer.system_identifier) {
            _ if xlp_magic == 0 => "has zeros for a header".into(),
            _ if xlp_magic != magic => {
                format!("has the magic number {xlp_magic:04X}, not {magic:04X}")
            }
            _ if xlp_pageaddr != address => format!("says that it is the one at {xlp_pageaddr}"),
            _ if !WalPageFlags::all().contains(xlp_info) || long.is_some() != is_first => {
                format!("has xlp_info {:#06x}", xlp_info.bits())
            }
            (Some(WalLongHeader { xlp_sysid, .. }), Some(own)) if xlp_sysid != own => {
                format!("is of the cluster {xlp_sysid}, not {own}")
            }
            (Some(WalLongHeader { xlp_seg_size, xlp_xlog_blcksz, .. }), _)
                if (xlp_seg_size.into(), xlp_xlog_blcksz as usize) != (segment_len, PAGE_LEN) =>
            {
                format!("claims segments of {xlp_seg_size} bytes, and pages of {xlp_xlog_blcksz}")
            }
            _ => return Ok(()),
        };
        Err(defect!(WalPageDamaged, "the page at {address} {fault}"))
    }

    /// Whether the page holds what it held before the server wrote to it: zeros, or an older page.
    pub fn is_unwritten(&self, address: Lsn, writer: &WalIdentity) -> bool {
        self.xlp_magic == 0 || self.is_older_page(address, writer)
    }

    /// Whether this is a sound header from an earlier address. A recycled segment has such pages.
    /// So has a timeline's first segment, where some releases repeat the page of the switch up to
    /// the segment's end.
    pub fn is_older_page(&self, address: Lsn, writer: &WalIdentity) -> bool {
        self.xlp_magic == writer.dialect.wal_magic()
            && self.xlp_pageaddr < address
            && self.xlp_pageaddr.0.is_multiple_of(PAGE_LEN as u64)
    }
}

/// Which cluster wrote some WAL: its version, its segment size and its system identifier.
#[derive(Clone, Copy, Debug)]
pub struct WalIdentity {
    pub dialect: Dialect,
    pub segment_len: u64,
    pub system_identifier: Option<u64>,
}
