//! `pg_xact`, `pg_multixact`, `pg_subtrans` and `pg_commit_ts`: arrays cut into headerless pages, 32 to a file.

use super::{
    decode::{Leaf, leaf_at},
    page::{BLOCK_SIZE, PageBytes},
};
use crate::base::types::{MultiXactId, TimestampTz, Xid, named};

pub const PAGES_PER_SEGMENT: u32 = 32;
const XACTS_PER_PAGE: u32 = BLOCK_SIZE as u32 * 4;
const OFFSETS_PER_PAGE: u32 = (BLOCK_SIZE / 4) as u32;

/// Members come in fours: four status bytes, then four xids.
const GROUP_MEMBERS: usize = 4;
const GROUP_LEN: usize = GROUP_MEMBERS * (1 + Xid::LEN);
pub const MEMBERS_PER_PAGE: u32 = (BLOCK_SIZE / GROUP_LEN * GROUP_MEMBERS) as u32;

/// The name of the file that holds a page, and the page's offset in it.
pub fn locate(page_number: u32) -> (String, u64) {
    let offset = u64::from(page_number % PAGES_PER_SEGMENT) * BLOCK_SIZE as u64;
    (format!("{:04X}", page_number / PAGES_PER_SEGMENT), offset)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitStatus {
    /// Running, prepared, or cut off by a crash.
    Unfinished,
    Committed,
    Aborted,
}

pub fn status_page(xid: Xid) -> u32 {
    xid.0 / XACTS_PER_PAGE
}

#[inline]
pub fn status(page: &PageBytes, xid: Xid) -> CommitStatus {
    let entry = (xid.0 % XACTS_PER_PAGE) as usize;
    match page[entry / 4] >> (entry % 4 * 2) & 3 {
        1 => CommitStatus::Committed,
        2 => CommitStatus::Aborted,
        // 3 marks a subtransaction whose parent was half way through committing.
        _ => CommitStatus::Unfinished,
    }
}

/// The transactions in a disk sector, which is the least that a disk loses at once.
pub const XACTS_PER_SECTOR: u32 = 512 * 4;

/// Whether no transaction in the sector of `xid` has an outcome.
pub fn is_in_blank_sector(page: &PageBytes, xid: Xid) -> bool {
    let sector = (xid.0 % XACTS_PER_PAGE / XACTS_PER_SECTOR) as usize;
    page.as_chunks::<512>().0[sector] == [0; 512]
}

/// A crash leaves a transaction without an outcome too, but seldom this many in a row.
const LONG_RUN: usize = 128;

/// Whether `xid` is in a blank sector, or in a long run of assigned xids that have no outcome.
pub fn is_among_zeros(page: &PageBytes, xid: Xid, next_xid: Option<Xid>) -> bool {
    let is_unset = |other: &Xid| {
        status_page(*other) == status_page(xid)
            && next_xid.is_some_and(|next| other.precedes(next))
            && status(page, *other) == CommitStatus::Unfinished
    };
    let run = |step: i32| {
        let others = (1..=LONG_RUN as i32).map(|nth| Xid(xid.0.wrapping_add_signed(nth * step)));
        others.take_while(is_unset).count()
    };
    is_in_blank_sector(page, xid) || run(-1) + run(1) >= LONG_RUN
}

pub fn offset_page(multi: MultiXactId) -> u32 {
    multi.0 / OFFSETS_PER_PAGE
}

/// Where a multixact's members start. Zero means that it was never written.
pub fn offset(page: &PageBytes, multi: MultiXactId) -> u32 {
    u32::from_le_bytes(page.as_chunks().0[(multi.0 % OFFSETS_PER_PAGE) as usize])
}

/// `MultiXactStatus`, under the names that `pg_get_multixact_members` uses.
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
    pub fn from_status(status: u32) -> Option<Self> {
        use MemberMode::{ForKeyShare, ForNoKeyUpdate, ForShare, ForUpdate, NoKeyUpdate, Update};
        let modes = [ForKeyShare, ForShare, ForNoKeyUpdate, ForUpdate, NoKeyUpdate, Update];
        modes.get(status as usize).copied()
    }

    /// Whether the member changed the row, and did not just lock it.
    pub fn changes_row(self) -> bool {
        matches!(self, Self::NoKeyUpdate | Self::Update)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub xid: Xid,
    pub mode: MemberMode,
}

pub fn member_page(offset: u32) -> u32 {
    offset / MEMBERS_PER_PAGE
}

/// `None` when the status byte is none that a server writes.
pub fn member(page: &PageBytes, offset: u32) -> Option<Member> {
    let entry = (offset % MEMBERS_PER_PAGE) as usize;
    let group = &page.as_chunks::<GROUP_LEN>().0[entry / GROUP_MEMBERS];
    let (modes, xids) = group.split_at(GROUP_MEMBERS);
    let position = entry % GROUP_MEMBERS;
    let mode = MemberMode::from_status(modes[position].into())?;
    Some(Member { xid: Xid(u32::from_le_bytes(xids.as_chunks().0[position])), mode })
}

/// A time and a replication origin.
const COMMIT_TIME_LEN: usize = 10;

pub fn parent_page(xid: Xid) -> u32 {
    place(xid, Xid::LEN).0
}

pub fn parent(page: &PageBytes, xid: Xid) -> Xid {
    leaf_at(page, place(xid, Xid::LEN).1)
}

pub fn commit_time_page(xid: Xid) -> u32 {
    place(xid, COMMIT_TIME_LEN).0
}

/// `None` where none was recorded.
pub fn commit_time(page: &PageBytes, xid: Xid) -> Option<TimestampTz> {
    Some(leaf_at(page, place(xid, COMMIT_TIME_LEN).1)).filter(|&time| time != TimestampTz(0))
}

/// The page that has a transaction's entry, and where in it.
fn place(xid: Xid, entry_len: usize) -> (u32, usize) {
    let entries = (BLOCK_SIZE / entry_len) as u32;
    (xid.0 / entries, (xid.0 % entries) as usize * entry_len)
}
