//! Redo for the pages of `pg_multixact` and `pg_commit_ts`. Like a relation's pages, they are rebuilt
//! when they are read.

use foldhash::HashMap;

use super::index::{PagedFile, RecordRef};
use crate::{
    base::types::{BlockNumber, MultiXactId, TimestampTz, Xid},
    format::{
        page::PageBytes,
        slru::{self, MultiXactMember},
        wal::{
            data::{
                transaction::{Ending, end_time},
                transaction_logs::XlMultixactCreate,
            },
            kind::{MultiXactOp, RecordKind},
            record::WalRecord,
        },
    },
};

/// For each transaction log, the pages that records write to. A page may be listed several times.
#[derive(Clone, Default)]
pub struct LogPages(HashMap<PagedFile, Vec<BlockNumber>>);

impl LogPages {
    /// Adds the pages of `refs`.
    pub fn add(&mut self, log: PagedFile, refs: &[RecordRef]) {
        let pages = self.0.entry(log).or_default();
        for block in refs.iter().map(|one| one.block) {
            if !pages.iter().rev().take(4).any(|&known| known == block) {
                pages.push(block);
            }
        }
    }

    /// The pages of one log.
    pub fn of(&self, log: PagedFile) -> &[BlockNumber] {
        self.0.get(&log).map_or(&[], Vec::as_slice)
    }
}

/// One entry that a record writes.
#[derive(Clone, Copy)]
enum LogEntry {
    Offset(MultiXactId, u64),
    Member(u64, MultiXactMember),
    CommitTime(Xid, TimestampTz),
}

/// The position in `pg_multixact/members` that follows the multixact's last member.
pub fn end_of_members(create: &XlMultixactCreate, record: &WalRecord) -> u64 {
    create.moff.wrapping_add(create.nmembers.into()) & slru::max_offset(record.dialect)
}

/// Visits each entry that `record` writes, with the entry's log and page.
fn visit_entries(record: &WalRecord, visit: &mut dyn FnMut(PagedFile, u64, LogEntry)) {
    let dialect = record.dialect;
    if let Some((ending, time)) = Ending::of(record).zip(end_time(record)) {
        for xid in ending.xids().filter(|_| ending.is_commit) {
            let page = slru::commit_time_page(xid);
            visit(PagedFile::CommitTimes, page, LogEntry::CommitTime(xid, time));
        }
    } else if record.record_type.kind == RecordKind::MultiXact(MultiXactOp::CreateId)
        && let Ok(create) = XlMultixactCreate::read(&mut record.main_data(), dialect)
    {
        // The next multixact's offset tells where these members end, and its own record may be
        // beyond the end of the WAL. Offset zero is skipped.
        let next = (create.mid.next(), end_of_members(&create, record).max(1));
        for (multi, offset) in [(create.mid, create.moff), next] {
            let page = slru::offset_page(multi, dialect);
            visit(PagedFile::MultiXactOffsets, page, LogEntry::Offset(multi, offset));
        }
        for (nth, member) in (0..).zip(create.members) {
            let offset = create.moff.wrapping_add(nth) & slru::max_offset(dialect);
            let Some(mode) = member.mode else { continue };
            let entry = LogEntry::Member(offset, MultiXactMember { xid: member.xid, mode });
            visit(PagedFile::MultiXactMembers, slru::member_page(offset), entry);
        }
    }
}

/// Visits each page that `record` changes. A page may be visited many times in a row.
pub fn visit_changed(record: &WalRecord, mut visit: impl FnMut(PagedFile, u64)) {
    visit_entries(record, &mut |file, page, _| visit(file, page));
}

/// Writes the record's entries that belong on the page `number` of `log`.
pub fn redo(record: &WalRecord, log: PagedFile, number: u64, page: &mut PageBytes) {
    visit_entries(record, &mut |file, own_page, entry| match entry {
        _ if (file, own_page) != (log, number) => {}
        LogEntry::Offset(multi, offset) => slru::set_offset(page, multi, offset, record.dialect),
        LogEntry::Member(offset, member) => slru::set_member(page, offset, member),
        LogEntry::CommitTime(xid, time) => {
            slru::set_commit_time(page, xid, time, record.layout.origin.unwrap_or(0))
        }
    });
}
