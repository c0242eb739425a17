//! The SLRU files: `pg_xact`, `pg_multixact`, `pg_subtrans` and `pg_commit_ts`. Each is an array
//! that is split into pages without headers, with 32 pages in a file.
//!
//! For each array, one function gives the number of an entry's page, and another function reads the
//! entry from that page.

use std::ops::RangeInclusive;

use super::{
    decode::{Leaf, Reader, Trace, join_fields, leaf_at},
    page::{BLOCK_SIZE, PageBytes},
};
use crate::base::{
    dialect::Dialect,
    finding::Defect,
    types::{MultiXactId, TimestampTz, Xid, named},
};

pub const PAGES_PER_SEGMENT: u64 = 32;
pub const XACTS_PER_PAGE: u32 = BLOCK_SIZE as u32 * 4;

/// Multixact members are stored in groups of four: four status bytes, then four xids.
const GROUP_MEMBERS: usize = 4;
const GROUP_LEN: usize = GROUP_MEMBERS * (1 + Xid::LEN);
const MEMBERS_PER_PAGE: u64 = (BLOCK_SIZE / GROUP_LEN * GROUP_MEMBERS) as u64;

/// One of the arrays: its folder, and how its files are named.
#[derive(Clone, Copy)]
pub struct SlruFolder {
    /// Relative to the data directory.
    pub path: &'static str,
    /// A file's name is its number in hex, with at least this many digits.
    name_digits: usize,
}

impl SlruFolder {
    pub const XACT: Self = Self::at("pg_xact");
    pub const SUBTRANS: Self = Self::at("pg_subtrans");
    pub const COMMIT_TS: Self = Self::at("pg_commit_ts");
    pub const OFFSETS: Self = Self::at("pg_multixact/offsets");

    const fn at(path: &'static str) -> Self {
        Self { path, name_digits: 4 }
    }

    /// `pg_multixact/members`.
    pub fn members(dialect: Dialect) -> Self {
        let name_digits = if dialect.has_wide_multixact_offsets() { 15 } else { 4 };
        Self { path: "pg_multixact/members", name_digits }
    }

    /// The path of the file that holds a page, and the page's byte offset in that file.
    pub fn locate(self, page_number: u64) -> (String, u64) {
        let (segment, digits) = (page_number / PAGES_PER_SEGMENT, self.name_digits);
        let offset = page_number % PAGES_PER_SEGMENT * BLOCK_SIZE as u64;
        (format!("{}/{segment:0digits$X}", self.path), offset)
    }

    /// The files that hold `pages`, each with the length that it needs for that.
    pub fn files_of(self, pages: RangeInclusive<u64>) -> impl Iterator<Item = (String, u64)> {
        let (first, last) = pages.into_inner();
        (first / PAGES_PER_SEGMENT..=last / PAGES_PER_SEGMENT).map(move |segment| {
            let (path, offset) = self.locate(last.min((segment + 1) * PAGES_PER_SEGMENT - 1));
            (path, offset + BLOCK_SIZE as u64)
        })
    }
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
pub fn status_page(xid: Xid) -> u64 {
    (xid.0 / XACTS_PER_PAGE).into()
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

/// Writes the status of `xid` to its page of `pg_xact`.
pub fn set_status(page: &mut PageBytes, xid: Xid, status: CommitStatus) {
    let entry = (xid.0 % XACTS_PER_PAGE) as usize;
    let bits = match status {
        CommitStatus::Unfinished => 0,
        CommitStatus::Committed => 1,
        CommitStatus::Aborted => 2,
    };
    page[entry / 4] = page[entry / 4] & !(3 << (entry % 4 * 2)) | bits << (entry % 4 * 2);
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
pub fn offset_page(multi: MultiXactId, dialect: Dialect) -> u64 {
    locate_entry(multi.0, offset_len(dialect)).0
}

/// The index in `pg_multixact/members` of the multixact's first member. Zero means that the entry
/// was never written.
pub fn offset(page: &PageBytes, multi: MultiXactId, dialect: Dialect) -> u64 {
    let position = locate_entry(multi.0, offset_len(dialect)).1;
    match dialect.has_wide_multixact_offsets() {
        true => leaf_at(page, position),
        false => leaf_at::<u32>(page, position).into(),
    }
}

/// Writes the entry of `multi` to its page of `pg_multixact/offsets`.
pub fn set_offset(page: &mut PageBytes, multi: MultiXactId, offset: u64, dialect: Dialect) {
    let len = offset_len(dialect);
    page[locate_entry(multi.0, len).1..][..len].copy_from_slice(&offset.to_le_bytes()[..len]);
}

fn offset_len(dialect: Dialect) -> usize {
    if dialect.has_wide_multixact_offsets() { u64::LEN } else { u32::LEN }
}

/// The highest `MultiXactOffset`. With 32 bits, the offsets wrap around after it.
pub fn max_offset(dialect: Dialect) -> u64 {
    if dialect.has_wide_multixact_offsets() { u64::MAX } else { u32::MAX.into() }
}

/// Reads a `MultiXactOffset` that is a field of a struct.
pub fn read_offset(
    r: &mut Reader<impl Trace>,
    name: &'static str,
    dialect: Dialect,
) -> Result<u64, Defect> {
    match dialect.has_wide_multixact_offsets() {
        true => r.aligned(name),
        false => r.field::<u32>(name).map(u64::from),
    }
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
pub fn member_page(offset: u64) -> u64 {
    offset / MEMBERS_PER_PAGE
}

/// Reads the member with the index `offset` from its page. `None` if its status byte is invalid.
pub fn member(page: &PageBytes, offset: u64) -> Option<MultiXactMember> {
    let entry = (offset % MEMBERS_PER_PAGE) as usize;
    let group = &page.as_chunks::<GROUP_LEN>().0[entry / GROUP_MEMBERS];
    let (modes, xids) = group.split_at(GROUP_MEMBERS);
    let position = entry % GROUP_MEMBERS;
    let mode = MemberMode::from_status(modes[position].into())?;
    Some(MultiXactMember { xid: Xid(u32::from_le_bytes(xids.as_chunks().0[position])), mode })
}

/// An entry of `pg_commit_ts` holds a timestamp and a replication origin.
const COMMIT_TIME_LEN: usize = 10;

/// Writes the member with the index `offset` to its page.
pub fn set_member(page: &mut PageBytes, offset: u64, member: MultiXactMember) {
    let entry = (offset % MEMBERS_PER_PAGE) as usize;
    let group = &mut page.as_chunks_mut::<GROUP_LEN>().0[entry / GROUP_MEMBERS];
    let (modes, xids) = group.split_at_mut(GROUP_MEMBERS);
    modes[entry % GROUP_MEMBERS] = member.mode as u8;
    xids.as_chunks_mut().0[entry % GROUP_MEMBERS] = member.xid.0.to_le_bytes();
}

/// The page of `pg_subtrans` that holds the parent of `xid`.
pub fn parent_page(xid: Xid) -> u64 {
    locate_entry(xid.0, Xid::LEN).0
}

/// Reads the parent of `xid` from its page of `pg_subtrans`. It is invalid if none was recorded, as
/// for a top-level transaction.
pub fn parent(page: &PageBytes, xid: Xid) -> Xid {
    leaf_at(page, locate_entry(xid.0, Xid::LEN).1)
}

/// The page of `pg_commit_ts` that holds the commit time of `xid`.
pub fn commit_time_page(xid: Xid) -> u64 {
    locate_entry(xid.0, COMMIT_TIME_LEN).0
}

/// Reads the commit time of `xid` from its page of `pg_commit_ts`. `None` if none was recorded.
pub fn commit_time(page: &PageBytes, xid: Xid) -> Option<TimestampTz> {
    Some(leaf_at(page, locate_entry(xid.0, COMMIT_TIME_LEN).1))
        .filter(|&time| time != TimestampTz(0))
}

/// Writes the commit time and the replication origin of `xid` to its page of `pg_commit_ts`.
pub fn set_commit_time(page: &mut PageBytes, xid: Xid, time: TimestampTz, origin: u16) {
    let entry: [u8; COMMIT_TIME_LEN] = join_fields(&[&time.0.to_le_bytes(), &origin.to_le_bytes()]);
    page[locate_entry(xid.0, COMMIT_TIME_LEN).1..][..COMMIT_TIME_LEN].copy_from_slice(&entry);
}

/// The page that holds the entry for an xid or a multixact, and the entry's byte offset in that page.
fn locate_entry(id: u32, entry_len: usize) -> (u64, usize) {
    let entries = (BLOCK_SIZE / entry_len) as u32;
    ((id / entries).into(), (id % entries) as usize * entry_len)
}
