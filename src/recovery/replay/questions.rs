//! What commands ask of a replay, besides reading its files.

use std::{ops::Range, sync::Arc, thread, time::Duration};

use foldhash::HashMap;

use super::{index::RecordRef, state::Replay, undo::WrittenUndo};
use crate::{
    base::{
        sort::Sort,
        types::{BlockNumber, Fork, Locator, Lsn, UndoPtr, Xid},
    },
    format::zheap::undo_log::UndoLogMeta,
    recovery::redo::{PageAddress, zheap::PageUndo},
};

/// How often the new WAL of a running server is read.
const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

impl Replay {
    /// Each of `blocks` that records change, in order, with the start of the last such record.
    pub fn last_changes(
        &self,
        locator: Locator,
        fork: Fork,
        blocks: Range<BlockNumber>,
    ) -> Vec<(BlockNumber, Lsn)> {
        let mut last = HashMap::default();
        // If the index cannot be read, reading the pages reports that.
        let _ = self.with_fork(locator, fork, |fork| {
            fork.visit_records(blocks, &mut |refs, _| last.extend([(refs[0].block, refs[0].start)]))
        });
        let mut changes: Vec<_> = last.into_iter().collect();
        changes.order();
        changes
    }

    /// Whether the WAL has all of a page, so that the page on disk does not matter.
    pub fn replaces(&self, address: PageAddress) -> bool {
        let blocks = address.block..address.block.saturating_add(1);
        self.with_fork(address.locator, address.fork, |fork| {
            fork.has_record(blocks, RecordRef::replaces_page)
        })
    }

    /// The numbers of the zheap undo logs that records mention.
    pub fn undo_logs(&self) -> impl Iterator<Item = u32> {
        self.undo.iter().flat_map(|undo| undo.events.logs.keys().copied())
    }

    /// The state of an undo log, given its state in `pg_undo`. `None` if the log does not exist yet, or nothing is known
    /// of it. The first call reads the WAL again.
    pub fn undo_log(&self, number: u32, checkpointed: Option<UndoLogMeta>) -> Option<UndoLogMeta> {
        let (undo, pages) = self.zheap()?;
        undo.state_of(
            pages,
            number,
            checkpointed,
            self.view.as_ref().is_some_and(|view| view.has_early_writer()),
        )
    }

    /// The part of an undo log that records wrote, and that is kept. `None` if there is none, or if only its bytes
    /// can tell whose it is.
    pub fn written_undo(&self, log: u32) -> Option<WrittenUndo> {
        let (undo, pages) = self.zheap()?;
        undo.written_undo(pages, log)
    }

    /// The undo of a zheap page that has just been read. `None` if only the undo logs have it.
    pub fn undo_of_page(&self, address: PageAddress) -> Option<Arc<PageUndo>> {
        self.undo.as_ref()?.recent.lock().expect("no holder panics").get(address)
    }

    /// Whether a replayed record has discarded the undo at `pointer`.
    pub fn has_discarded(&self, pointer: UndoPtr) -> bool {
        self.undo.as_ref().is_some_and(|undo| undo.discard_pointers.has_discarded(pointer))
    }

    /// The newest transaction whose undo a replayed record has discarded.
    pub fn newest_discarded(&self) -> Option<Xid> {
        self.undo.as_ref().and_then(|undo| undo.events.newest_discarded(undo.at))
    }

    /// Reads the WAL that a running server has added. Call it after reading pages, and before
    /// [`Self::doubt_about`].
    pub fn catch_up(&self) {
        if let Some(later) = &self.later {
            later.lock().expect("no holder panics").catch_up();
        }
    }

    /// Keeps reading that WAL in the background, so that the server cannot recycle it first. A slow
    /// reader of the output can hold up the reading of pages for any time.
    pub fn follow_server(self: &Arc<Self>) {
        let replay = Arc::downgrade(self);
        let follow = move || {
            thread::sleep(FOLLOW_INTERVAL);
            replay.upgrade().map(|replay| replay.catch_up())
        };
        if self.later.is_some() {
            thread::spawn(move || while follow().is_some() {});
        }
    }

    /// Whether some page or commit that was read from the disk is from after the end of the replay.
    pub fn has_seen_later_changes(&self) -> bool {
        !self.newer_pages.lock().expect("no holder panics").is_empty()
            || self.transactions.later_commit.get().is_some()
    }

    /// The timeline on which the replay ended.
    pub fn timeline(&self) -> u32 {
        self.wal.timeline_at(self.summary.end_lsn)
    }

    /// Why the pages that were read of a table's file may not show its rows at the end of the
    /// replay. `None` if they do.
    pub fn doubt_about(&self, file: Locator) -> Option<String> {
        let end = self.summary.end_lsn;
        let newer = self.newer_pages.lock().expect("no holder panics").get(&file).copied();
        let Some(later) = &self.later else {
            self.view.is_none().then_some(())?;
            let page = newer.map(|(block, lsn)| format!("block {block} was written at {lsn}"));
            let commit = self.transactions.later_commit.get();
            let evidence =
                page.or(commit.map(|xid| format!("pg_xact has a commit of xid {xid}")))?;
            return Some(format!("{evidence}, but the WAL ends before that, at {end}"));
        };
        let later = later.lock().expect("no holder panics");
        let is_lost =
            |block| !self.replaces(PageAddress { locator: file, fork: Fork::Main, block });
        let cause = match newer {
            _ if let Some(failure) = later.failure => failure.into(),
            _ if later.has_dropped(file) => "the server dropped or rewrote the file".into(),
            _ if later.emptied_blocks(file).into_iter().any(is_lost) => {
                "the server truncated the file, or emptied some of its pages".into()
            }
            Some((block, _)) => format!(
                "the server changed block {block}, and the WAL does not show how it was at {end}"
            ),
            None => return None,
        };
        Some(format!("during this command, {cause}"))
    }
}
