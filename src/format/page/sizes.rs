//! The sizes and the alignment that all relation pages share.

/// `BLCKSZ`. No other block size is supported.
pub const BLOCK_SIZE: usize = 8192;
/// `SizeOfPageHeaderData`.
pub const HEADER_LEN: usize = 24;
/// `MAXIMUM_ALIGNOF` on 64-bit platforms.
pub const MAXALIGN: usize = 8;
/// `PG_PAGE_LAYOUT_VERSION`.
pub const LAYOUT_VERSION: u16 = 4;

/// The bytes of one block.
pub type PageBytes = [u8; BLOCK_SIZE];

/// Rounds `len` up to a multiple of [`MAXALIGN`].
pub const fn maxalign(len: usize) -> usize {
    (len + MAXALIGN - 1) & !(MAXALIGN - 1)
}

/// The bytes that inserts leave free on each page at this fillfactor. `None` means 100.
pub fn reserved_by(fillfactor: Option<u8>) -> usize {
    BLOCK_SIZE * usize::from(100 - fillfactor.unwrap_or(100)) / 100
}
