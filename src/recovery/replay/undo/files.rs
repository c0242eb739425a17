//! The state and the files of each undo log at the end of a replay.

use std::{
    collections::BTreeMap,
    io,
    ops::Range,
    sync::{Arc, Mutex, OnceLock},
};

use super::{
    events::{LogEvent, LogHistory, UndoEvents},
    on_demand::UndoOnDemand,
    outline::WrittenUndo,
    recent::RecentPageUndo,
    stored::stored_page,
};
use crate::{
    base::{
        finding::defect,
        scratch::scratch_failure,
        types::{BlockNumber, Lsn, UndoPtr},
    },
    format::{
        page::{
            BLOCK_SIZE, HEADER_LEN, Page, PageBytes,
            edit::{PageEditor, set_lsn},
        },
        wal::{image::restore_image, record::BlockRef},
        zheap::{
            undo::{UREC_INFO_START, UREC_NEXT_START, UREC_PROGRESS_START, UndoRecordInfo},
            undo_log::{self, SEGMENT_LEN, UndoLogMeta, UndoSegmentName},
        },
    },
    recovery::replay::{
        index::{PagedFile, RecordRef},
        reading::{is_damaged, seal},
        zheap_pages::{DiscardPointers, ZheapPages},
    },
    wal::RecordFetcher,
};

/// A transaction's header may begin this far before the page that has one of its fields.
const HEADER_REACH: u64 = (UREC_NEXT_START + 8 + HEADER_LEN) as u64;

/// The undo logs after the records before `at`.
pub struct ReplayedUndo {
    pub events: Arc<UndoEvents>,
    pub at: Lsn,
    pub discard_pointers: DiscardPointers,
    pub recent: Mutex<RecentPageUndo>,
    memory: u64,
    logs: BTreeMap<u32, LogAtEnd>,
    rebuilt: OnceLock<io::Result<UndoOnDemand>>,
}

/// What records have said of one log.
struct LogAtEnd {
    discard: Option<u64>,
    /// The first record of the last transaction that began before the log's first description.
    earlier_transaction: Option<u64>,
    /// Each `urec_progress` that a record has set, by the offset of the transaction's first record.
    progress: BTreeMap<u64, u32>,
}

impl LogAtEnd {
    fn new(log: &LogHistory, at: Lsn) -> Self {
        let discard = log.discard_at(at);
        let is_kept = |offset: &u64| *offset >= discard.unwrap_or(undo_log::start_of(0));
        let progress = log.events_before(at).filter_map(|event| match event {
            LogEvent::RolledBack { offset, progress } if is_kept(&offset) => {
                Some((offset, progress))
            }
            _ => None,
        });
        let described = log
            .first_description()
            .filter(|(lsn, meta)| *lsn < at && meta.last_xact_start < meta.insert);
        let earlier_transaction = described.map(|(_, meta)| meta.last_xact_start).filter(is_kept);
        Self { discard, earlier_transaction, progress: progress.collect() }
    }
}

impl ReplayedUndo {
    /// Rebuilds nothing yet. That will take about `memory` bytes.
    pub fn new(events: Arc<UndoEvents>, at: Lsn, memory: u64) -> Self {
        let logs: BTreeMap<_, _> =
            events.logs.iter().map(|(&number, log)| (number, LogAtEnd::new(log, at))).collect();
        let discards = logs.iter().filter_map(|(&number, log)| Some((number, log.discard?)));
        let (discard_pointers, (recent, rebuilt)) =
            (DiscardPointers(discards.collect()), Default::default());
        Self { events, at, discard_pointers, recent, memory, logs, rebuilt }
    }

    fn rebuilt(&self, pages: ZheapPages) -> io::Result<&UndoOnDemand> {
        let make = || UndoOnDemand::new(pages, self.events.clone(), self.at, self.memory);
        self.rebuilt.get_or_init(make).as_ref().map_err(scratch_failure)
    }

    /// See [`Replay::written_undo`](crate::recovery::Replay::written_undo).
    pub fn written_undo(&self, pages: ZheapPages, number: u32) -> Option<WrittenUndo> {
        let log = self.rebuilt(pages).ok()?.outline.logs.get(&number)?;
        Some(WrittenUndo { start: log.first?, bytes_by_table: log.bytes_by_table.clone()? })
    }

    /// The state of a log. `checkpointed` is from `pg_undo`, and may be earlier or later. Unless undo that is
    /// older than the WAL `may_be_needed`, an unknown discard pointer is guessed. `None` if the log did not exist.
    pub fn state_of(
        &self,
        pages: ZheapPages,
        number: u32,
        checkpointed: Option<UndoLogMeta>,
        may_be_needed: bool,
    ) -> Option<UndoLogMeta> {
        let (at, none) = (self.at, LogHistory::default());
        let log = self.events.logs.get(&number).unwrap_or(&none);
        let earlier = log.events_before(at).rev().find_map(|event| match event {
            LogEvent::Created(meta) | LogEvent::Described(meta) => Some(meta),
            _ => None,
        });
        if matches!(log.events.first(), Some((lsn, LogEvent::Created(_))) if *lsn >= at) {
            return None;
        }
        let mut meta =
            earlier.or(log.first_description().map(|(_, meta)| meta)).or(checkpointed)?;
        // The undo of an unlogged table is not in the WAL.
        if meta.persistence != 0 {
            return Some(checkpointed.unwrap_or(meta));
        }
        let rebuilt = self.rebuilt(pages).ok();
        let own = rebuilt.and_then(|rebuilt| rebuilt.outline.logs.get(&number));
        let first_write = log.writes.first().filter(|_| earlier.is_none());
        let discard = self.logs.get(&number).and_then(|log| log.discard);
        meta.insert = match own.and_then(|own| own.insert) {
            Some(insert) => insert,
            None if rebuilt.is_none() => {
                log.writes.last().map_or(meta.insert, |writes| writes.last + 1)
            }
            None => {
                first_write.map_or(meta.insert, |writes| writes.first).max(discard.unwrap_or(0))
            }
        };
        meta.discard = match discard {
            Some(discard) => discard,
            None if may_be_needed => undo_log::start_of(0),
            None => first_write.map_or(meta.discard, |writes| writes.first.min(meta.discard)),
        };
        meta.discard = meta.discard.min(meta.insert);
        meta.end = log.end_at(at).map_or(meta.end, |end| end.max(meta.end));
        meta.last_xact_start =
            own.and_then(|own| own.transactions.last().copied()).unwrap_or(meta.last_xact_start);
        Some(meta)
    }

    /// Whether records have changed a segment's log, and `folder` is that log's.
    pub fn has_log_of(&self, pages: ZheapPages, folder: &str, name: UndoSegmentName) -> bool {
        self.events.logs.get(&name.log).is_some_and(|log| log.folder(pages.disk.dialect) == folder)
    }

    /// Whether a record has discarded all of a segment.
    pub fn is_discarded(&self, name: UndoSegmentName) -> bool {
        self.logs
            .get(&name.log)
            .and_then(|log| log.discard)
            .is_some_and(|discard| name.start + SEGMENT_LEN <= discard)
    }

    /// The segments in `folder` to which records have written undo that is kept.
    pub fn written_segments(&self, pages: ZheapPages, folder: &str) -> Vec<UndoSegmentName> {
        let is_here = |log: &LogHistory| log.folder(pages.disk.dialect) == folder;
        let own = self.events.logs.iter().filter(|(_, log)| is_here(log));
        let segments = own.flat_map(|(&log, _)| {
            self.rebuilt(pages).into_iter().flat_map(move |rebuilt| {
                rebuilt.outline.segments.range(UndoSegmentName::all_of(log))
            })
        });
        segments.copied().collect()
    }

    /// Whether [`Self::written_segments`] has this one.
    pub fn is_written(&self, pages: ZheapPages, name: UndoSegmentName) -> bool {
        self.rebuilt(pages).is_ok_and(|rebuilt| rebuilt.outline.segments.contains(&name))
    }

    /// Fills `page` with a block of a log. Fails if it has older undo that is lost.
    pub fn read_page(
        &self,
        pages: ZheapPages,
        number: u32,
        block: BlockNumber,
        page: &mut PageBytes,
    ) -> io::Result<()> {
        let (rebuilt, log) = (self.rebuilt(pages)?, &self.logs[&number]);
        let own = rebuilt.outline.logs.get(&number);
        let offsets =
            u64::from(block) * BLOCK_SIZE as u64..(u64::from(block) + 1) * BLOCK_SIZE as u64;
        let first_written = own.and_then(|own| own.first);
        let is_discarded = |offset| log.discard.is_some_and(|discard| offset <= discard);
        let is_written = first_written.is_some_and(|first| first < offsets.end)
            && own
                .and_then(|own| own.insert)
                .is_some_and(|insert| undo_log::start_of(block) < insert);
        let has_older = first_written
            .is_none_or(|first| undo_log::start_of(block) < first && !is_discarded(first));
        match (!is_written || has_older).then(|| self.older_page(pages, number, block)).flatten() {
            Some(older) => *page = *older,
            None if has_older && !is_discarded(offsets.end) => {
                let pointer = UndoPtr::new(number, undo_log::start_of(block));
                return Err(defect!(
                    UndoSegmentMissing,
                    "neither the disk nor the WAL has the undo page at {pointer}"
                )
                .into());
            }
            None if is_written => drop(PageEditor::init(page, &[])),
            None => page.fill(0),
        }
        // Its reader reports the damage.
        if !is_written && Page::new(page).is_new()
            || has_older && is_damaged(page, block, pages.disk.trust)
        {
            return Ok(());
        }
        if let Some(first) = first_written.filter(|_| is_written) {
            let start = first.max(undo_log::start_of(block));
            page[(start - offsets.start) as usize..].fill(0);
            if let Some((start, bytes)) = rebuilt.read(pages, number, start..offsets.end)? {
                page[(start - offsets.start) as usize..][..bytes.len()].copy_from_slice(&bytes);
            }
        }
        let transactions = own.map_or(&[][..], |own| &own.transactions);
        if log.link_transactions(number, (first_written, transactions), offsets, page) || is_written
        {
            seal(page, block, pages.disk.trust);
        }
        Ok(())
    }

    /// A copy of a page that has the undo from before the WAL: an image, or else the page on disk.
    fn older_page(
        &self,
        pages: ZheapPages,
        number: u32,
        block: BlockNumber,
    ) -> Option<Box<PageBytes>> {
        let mut images = Vec::new();
        let _ = pages
            .index
            .visit(PagedFile::Undo(number), block..block + 1, &mut |refs| images.extend(refs));
        let image = images
            .iter()
            .rfind(|one: &&RecordRef| one.start < self.at)
            .or(images.first())
            .and_then(|one| {
                let mut fetcher = RecordFetcher::new(pages.wal);
                let record = fetcher.get(one.start, one.len(), Lsn::default).ok()?;
                let is_own = |own: &&BlockRef| {
                    own.locator.is_undo()
                        && (own.locator.relfilenode.0, own.block) == (number, block)
                };
                let mut image =
                    Box::new(restore_image(&record, record.blocks().iter().find(is_own)?)?.ok()?);
                set_lsn(&mut image, record.end.min(self.at));
                seal(&mut image, block, pages.disk.trust);
                Some(image)
            });
        image.or_else(|| {
            stored_page(
                pages.disk,
                &self.events.logs[&number].folder(pages.disk.dialect),
                number,
                block,
            )
        })
    }
}

impl LogAtEnd {
    /// Sets `urec_next` and `urec_progress` on the page that has `offsets`. `first_written` is the first record
    /// that the WAL wrote, and `written` has the first record of each transaction from there on.
    /// Returns whether the page has such a field.
    fn link_transactions(
        &self,
        number: u32,
        (first_written, written): (Option<u64>, &[u64]),
        offsets: Range<u64>,
        page: &mut PageBytes,
    ) -> bool {
        let (near, mut is_changed) =
            (offsets.start.saturating_sub(HEADER_REACH)..offsets.end, false);
        // The server also logs the progress of some partial rollbacks, for a record that has no such field.
        let has_header = |&(&offset, _): &(&u64, &u32)| {
            let info = undo_log::advance(offset, UREC_INFO_START).checked_sub(offsets.start);
            let info = info
                .and_then(|at| page.get(at as usize))
                .map(|&bits| UndoRecordInfo::from_bits_retain(bits));
            match first_written.is_some_and(|first| first <= offset) {
                true => written.binary_search(&offset).is_ok(),
                false => {
                    info.is_none_or(|info| info.contains(UndoRecordInfo::UREC_INFO_TRANSACTION))
                }
            }
        };
        let rolled_back: Vec<_> = self.progress.range(near.clone()).filter(has_header).collect();
        let mut set = |transaction: u64, field: usize, bytes: &[u8]| {
            for (nth, &byte) in bytes.iter().enumerate() {
                let offset = undo_log::advance(transaction, field + nth);
                if offsets.contains(&offset) {
                    (page[(offset - offsets.start) as usize], is_changed) = (byte, true);
                }
            }
        };
        let next = |nth: usize| {
            written.get(nth).map_or(0, |&next| UndoPtr::new(number, next).0).to_le_bytes()
        };
        let is_first = |earlier: &u64| written.first().is_none_or(|first| earlier < first);
        if let Some(earlier) =
            self.earlier_transaction.filter(|earlier| near.contains(earlier)).filter(is_first)
        {
            set(earlier, UREC_NEXT_START, &next(0));
        }
        let [first, end] =
            [near.start, near.end].map(|at| written.partition_point(|&offset| offset < at));
        (first..end).for_each(|nth| set(written[nth], UREC_NEXT_START, &next(nth + 1)));
        for (&transaction, progress) in rolled_back {
            set(transaction, UREC_PROGRESS_START, &progress.to_le_bytes());
        }
        is_changed
    }
}
