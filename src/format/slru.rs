//! The SLRU files: `pg_xact`, `pg_multixact`, `pg_subtrans` and `pg_commit_ts`. Each is an array
//! that is split into pages without headers, with 32 pages in a file.
//!
//! For each array, one function gives the number of an entry's page, and another function reads the
//! entry from that page.

use super::{
    decode::{Leaf, leaf_at},
    page::{BLOCK_SIZE, PageBytes},
};
use crate::base::types::{MultiXactId, TimestampTz, Xid, named};

pub const PAGES_PER_SEGMENT: u32 = 32;
const XACTS_PER_PAGE: u32 = BLOCK_SIZE as u32 * 4;
const OFFSETS_PER_PAGE: u32 = (BLOCK_SIZE / 4) as u32;

/// Multixact members are stored in groups of four: four status bytes, then four xids.
const GROUP_MEMBERS: usize = 4;
const GROUP_LEN: usize = GROUP_MEMBERS * (1 + Xid::LEN);
pub const MEMBERS_PER_PAGE: u32 = (BLOCK_SIZE / GROUP_LEN * GROUP_MEMBERS) as u32;

/// The name of the file that holds a page, and the page's byte offset in that file.
pub fn locate(page_number: u32) -> (String, u64) {
    let offset = u64::from(page_number % PAGES_PER_SEGMENT) * BLOCK_SIZE as u64;
    (format!("{:04X}", page_number / PAGES_PER_SEGMENT), offset)
}

/// A transaction's entry in `pg_xact`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitStatus {
    /// The transaction is running or prepared, or a crash ended it.
    Unfinished,
    Committed,
    Aborted,
}

/// The page of `pg_xact` that holds the status of `xid`.
pub fn status_page(xid: Xid) -> u32 {
    xid.0 / XACTS_PER_PAGE
}

/// Reads the status of `xid` from its page of `pg_xact`.
#[inline]
pub fn status(page: &PageBytes, xid: Xid) -> CommitStatus {
    let entry = (xid.0 % XACTS_PER_PAGE) as usize;
    match page[entry / 4] >> (entry % 4 * 2) & 3 {
        1 => CommitStatus::Committed,
        2 => CommitStatus::Aborted,
        // 3 is `TRANSACTION_STATUS_SUB_COMMITTED`: the parent transaction was still committing.
        _ => CommitStatus::Unfinished,
    }
}

/// The number of transactions in a 512-byte sector, the smallest unit that a disk loses.
pub const XACTS_PER_SECTOR: u32 = 512 * 4;

/// Whether the sector of `pg_xact` that holds the status of `xid` is all zeros.
pub fn is_in_blank_sector(page: &PageBytes, xid: Xid) -> bool {
    let sector = (xid.0 % XACTS_PER_PAGE / XACTS_PER_SECTOR) as usize;
    page.as_chunks::<512>().0[sector] == [0; 512]
}

/// A crash also leaves transactions without a status, but seldom this many in a row.
const MIN_SUSPICIOUS_RUN: usize = 128;

/// Whether the status of `xid` may have been overwritten with zeros. That is so if its sector is
/// all zeros, or if it is in a long run of xids before `next_xid` that have no status.
pub fn is_among_zeros(page: &PageBytes, xid: Xid, next_xid: Option<Xid>) -> bool {
    let is_unset = |other: &Xid| {
        status_page(*other) == status_page(xid)
            && next_xid.is_some_and(|next| other.precedes(next))
            && status(page, *other) == CommitStatus::Unfinished
    };
    let run = |step: i32| {
        let others =
            (1..=MIN_SUSPICIOUS_RUN as i32).map(|nth| Xid(xid.0.wrapping_add_signed(nth * step)));
        others.take_while(is_unset).count()
    };
    is_in_blank_sector(page, xid) || run(-1) + run(1) >= MIN_SUSPICIOUS_RUN
}

/// The page of `pg_multixact/offsets` that holds the entry of `multi`.
pub fn offset_page(multi: MultiXactId) -> u32 {
    multi.0 / OFFSETS_PER_PAGE
}

/// The index in `pg_multixact/members` of the multixact's first member. Zero means that the entry
/// was never written.
pub fn offset(page: &PageBytes, multi: MultiXactId) -> u32 {
    u32::from_le_bytes(page.as_chunks().0[(multi.0 % OFFSETS_PER_PAGE) as usize])
}

/// `MultiXactStatus`: how a member locked or changed the row. The names are those of
/// `pg_get_multixact_members`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberMode {
    ForKeyShare,
    ForShare,
    ForNoKeyUpdate,
    ForUpdate,
    NoKeyUpdate,
    Update,
}

named!(MemberMode {
    ForKeyShare => "keysh",
    ForShare => "sh",
    ForNoKeyUpdate => "fornokeyupd",
    ForUpdate => "forupd",
    NoKeyUpdate => "nokeyupd",
    Update => "upd",
});

impl MemberMode {
    /// The mode with this `MultiXactStatus` number, or `None` for an unknown number.
    pub fn from_status(status: u32) -> Option<Self> {
        use MemberMode::{ForKeyShare, ForNoKeyUpdate, ForShare, ForUpdate, NoKeyUpdate, Update};
        let modes = [ForKeyShare, ForShare, ForNoKeyUpdate, ForUpdate, NoKeyUpdate, Update];
        modes.get(status as usize).copied()
    }

    /// Whether the member updated or deleted the row, instead of only locking it.
    pub fn changes_row(self) -> bool {
        matches!(self, Self::NoKeyUpdate | Self::Update)
    }
}

/// One transaction in a multixact.
#[derive(Clone, Copy, Debug)]
pub struct MultiXactMember {
    pub xid: Xid,
    pub mode: MemberMode,
}

/// The page of `pg_multixact/members` that holds the member with the index `offset`.
pub fn member_page(offset: u32) -> u32 {
    offset / MEMBERS_PER_PAGE
}

/// Reads the member with the index `offset` from its page. `None` if its status byte is invalid.
pub fn member(page: &PageBytes, offset: u32) -> Option<MultiXactMember> {
    let entry = (offset % MEMBERS_PER_PAGE) as usize;
    let group = &page.as_chunks::<GROUP_LEN>().0[entry / GROUP_MEMBERS];
    let (modes, xids) = group.split_at(GROUP_MEMBERS);
    let position = entry % GROUP_MEMBERS;
    let mode = MemberMode::from_status(modes[position].into())?;
    Some(MultiXactMember { xid: Xid(u32::from_le_bytes(xids.as_chunks().0[position])), mode })
}

/// An entry of `pg_commit_ts` holds a timestamp and a replication origin.
const COMMIT_TIME_LEN: usize = 10;

/// The page of `pg_subtrans` that holds the parent of `xid`.
pub fn parent_page(xid: Xid) -> u32 {
    locate_entry(xid, Xid::LEN).0
}

/// Reads the parent of `xid` from its page of `pg_subtrans`. It is invalid if none was recorded, as
/// for a top-level transaction.
pub fn parent(page: &PageBytes, xid: Xid) -> Xid {
    leaf_at(page, locate_entry(xid, Xid::LEN).1)
}

/// The page of `pg_commit_ts` that holds the commit time of `xid`.
pub fn commit_time_page(xid: Xid) -> u32 {
    locate_entry(xid, COMMIT_TIME_LEN).0
}

/// Reads the commit time of `xid` from its page of `pg_commit_ts`. `None` if none was recorded.
pub fn commit_time(page: &PageBytes, xid: Xid) -> Option<TimestampTz> {
    Some(leaf_at(page, locate_entry(xid, COMMIT_TIME_LEN).1)).filter(|&time| time != TimestampTz(0))
}

/// The page that holds a transaction's entry, and the entry's byte offset in that page.
fn locate_entry(xid: Xid, entry_len: usize) -> (u32, usize) {
    let entries = (BLOCK_SIZE / entry_len) as u32;
    (xid.0 / entries, (xid.0 % entries) as usize * entry_len)
}
