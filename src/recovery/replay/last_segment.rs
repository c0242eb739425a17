//! Notices that the last segment of a crashed cluster's WAL is gone.

use super::Replay;
use crate::{
    base::{
        finding::{Code, Defect},
        types::Lsn,
    },
    format::wal::{
        file_name::WalSegmentName,
        page::{PAGE_LEN, WalPageHeader},
    },
    source::join,
};

impl Replay {
    /// The segment that is missing after a crash, although the server had filled the segment before it.
    pub fn missing_last_segment(&self) -> Option<WalSegmentName> {
        *self.missing_last_segment.get_or_init(|| self.find_missing_last_segment())
    }

    /// Says that the last transactions may be lost with that segment.
    pub fn last_segment_defect(&self, code: Code) -> Option<Defect> {
        let name = self.missing_last_segment()?;
        Some(Defect::new(
            code,
            format_args!(
                "the last transactions may be missing: the WAL stops at the very end of a segment, and the next segment, {name}, is missing"
            ),
        ))
    }

    fn find_missing_last_segment(&self) -> Option<WalSegmentName> {
        let disk = &self.disk;
        if self.is_in_past
            || !self.summary.complete
            || disk.backup.is_some()
            || disk.trust.is_standby()
            || disk.trust.is_being_written()
        {
            return None;
        }
        let (len, end) = (disk.wal_segment_len(), self.summary.end_lsn);
        let name_at = |lsn| WalSegmentName::holding(self.timeline(), Lsn(lsn), len);
        let (next, mut page) = (end.0.next_multiple_of(len), [0; PAGE_LEN]);
        let last_page = next - PAGE_LEN as u64;
        disk.source
            .open(&join("pg_wal", &name_at(last_page).to_string()))
            .ok()?
            .read_at(&mut page, last_page % len)
            .ok()?;
        let rest = &page[end.0.saturating_sub(last_page) as usize..];
        let is_filled = WalPageHeader::of(&page).xlp_pageaddr == Lsn(last_page)
            && (rest.is_empty() || rest.iter().any(|&byte| byte != 0));
        // The server makes a new segment under a temporary name.
        let is_next =
            |name: &String| name.starts_with("xlogtemp") || *name == name_at(next).to_string();
        let is_missing = is_filled && !disk.source.list("pg_wal").ok()?.iter().any(is_next);
        is_missing.then(|| name_at(next))
    }
}
