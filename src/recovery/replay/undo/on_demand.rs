//! Making undo only when it is read, and only once.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    io,
    ops::Range,
    sync::{Arc, Mutex, OnceLock},
};

use super::{
    events::UndoEvents,
    outline::UndoOutline,
    rebuild::{WantedUndo, rebuild},
    segments::RebuiltSegments,
};
use crate::{
    base::{scratch::scratch_failure, types::Lsn},
    format::zheap::undo_log::UndoSegmentName,
    recovery::replay::zheap_pages::ZheapPages,
};

/// Most commands read only the start of a log, so the first few segments are made one at a time. One segment can
/// cost nearly as much as all, if its records come from all over the WAL.
const MAX_SINGLE_SEGMENTS: usize = 8;

/// A command that reads all the undo makes those segments twice. So they are at most one in this many.
const SINGLE_SHARE: usize = 8;

/// The undo that the records before some LSN stand for.
pub struct UndoOnDemand {
    pub outline: UndoOutline,
    events: Arc<UndoEvents>,
    memory: u64,
    /// `None` once it is better to make all the segments.
    singles: Mutex<Option<BTreeMap<UndoSegmentName, RebuiltSegments>>>,
    all: OnceLock<io::Result<RebuiltSegments>>,
}

impl UndoOnDemand {
    /// Reads the outline. The records will take about `memory` bytes. Fails if a temporary file cannot be written.
    pub fn new(
        pages: ZheapPages,
        events: Arc<UndoEvents>,
        at: Lsn,
        memory: u64,
    ) -> io::Result<Self> {
        let mut outline = UndoOutline::read(pages.wal, &events, at);
        let last_writes = rebuild(pages, &events, &outline, WantedUndo::LastWrites, memory)?;
        outline.close(|log| last_writes.end_of(log));
        let all = OnceLock::new();
        if pages.disk.trust.is_being_written() {
            // The server may recycle the WAL before the undo is read.
            all.get_or_init(|| rebuild(pages, &events, &outline, WantedUndo::All, memory));
        }
        // Only if each write ends where the next begins is it known which writes reach into a segment.
        let is_regular = outline.logs.values().all(|log| log.bytes_by_table.is_some());
        let singles = Mutex::new((is_regular && all.get().is_none()).then(BTreeMap::new));
        Ok(Self { outline, events, memory, singles, all })
    }

    /// Like [`RebuiltSegments::read`], and makes the records first.
    pub fn read(
        &self,
        pages: ZheapPages,
        log: u32,
        offsets: Range<u64>,
    ) -> io::Result<Option<(u64, Vec<u8>)>> {
        let make = |wanted| rebuild(pages, &self.events, &self.outline, wanted, self.memory);
        let name = UndoSegmentName::holding(log, offsets.start);
        let allowed = (self.outline.segments.len() / SINGLE_SHARE).clamp(1, MAX_SINGLE_SEGMENTS);
        let mut singles = self.singles.lock().expect("no holder panics");
        singles.take_if(|singles| singles.len() == allowed && !singles.contains_key(&name));
        if let Some(singles) = &mut *singles {
            let single = match singles.entry(name) {
                Entry::Occupied(made) => made.into_mut(),
                Entry::Vacant(place) => place.insert(make(WantedUndo::Segment(name))?),
            };
            return single.read(log, offsets);
        }
        drop(singles);
        let all = self.all.get_or_init(|| make(WantedUndo::All));
        all.as_ref().map_err(scratch_failure)?.read(log, offsets)
    }
}
