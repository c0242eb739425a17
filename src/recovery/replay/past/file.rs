//! One fork of a relation at a past moment: whether it existed, how long it was, and what the files
//! on disk still have of it.

use std::{io, ops::Range};

use super::{
    lives::{LifeEvent, RemovingCommit, exists_at},
    scan::WalPast,
};
use crate::{
    base::{
        sort::Sort,
        types::{BlockNumber, Fork, Locator, Lsn, LsnRange},
    },
    datadir::{
        Activity,
        layout::{FolderKey, database_path, segment_path},
    },
    format::page::{BLOCK_SIZE, Page, PageBytes},
    recovery::replay::{
        index::{PageEffect, PagedFile, RecordRef},
        reading::read_settled,
    },
};

/// How many blocks are planned at a time when a whole file is examined.
const PLANNED_BLOCKS: BlockNumber = 1024;

/// After this many missing segments in a row, no further segment is looked for.
const MAX_LOST_SEGMENTS: u32 = 4;

/// Which records one block has on each side of a moment.
#[derive(Clone, Copy)]
pub struct BlockPlan {
    /// The time in which the block was neither cut off nor removed.
    pub lsns: LsnRange,
    /// The last record before the moment that has the whole page.
    pub earlier_whole: Option<Lsn>,
    pub has_earlier: bool,
    pub first_later: Option<RecordRef>,
    /// The first record after the moment that has the whole page.
    pub later_whole: Option<RecordRef>,
}

impl BlockPlan {
    /// Whether the first thing that the WAL does to the block is to initialise it, after the moment.
    fn is_new_later(&self) -> bool {
        !self.has_earlier
            && self.first_later.is_some_and(|one| one.effect() == PageEffect::Initializes)
    }
}

/// One fork at the moment `at`.
pub struct PastFile<'a> {
    pub past: &'a WalPast,
    pub locator: Locator,
    pub fork: Fork,
    pub at: Lsn,
    /// What happened to the file and to its folder, in order.
    events: Vec<(Lsn, LifeEvent)>,
}

impl WalPast {
    /// If a folder was made as a copy before `at`, and the disk does not have that copy: the folder
    /// that was copied, and when.
    pub(super) fn original_of(&self, folder: FolderKey, at: Lsn) -> Option<(FolderKey, Lsn)> {
        let events = &self.lives.0.get(&folder)?.events;
        let (lsn, LifeEvent::Copied(original)) = *events.iter().rfind(|(lsn, _)| *lsn < at)? else {
            return None;
        };
        let is_whole_on_disk = self.disk.trust.activity() != Activity::Backup
            && self.disk.source.exists(&database_path(folder, self.disk.dialect));
        (!is_whole_on_disk).then_some((original, lsn))
    }
}

impl<'a> PastFile<'a> {
    /// Reads nothing.
    pub fn new(past: &'a WalPast, locator: Locator, fork: Fork, at: Lsn) -> Self {
        let folder = past.lives.0.get(&(locator.reltablespace, locator.reldatabase));
        let removals = folder.iter().flat_map(|folder| &folder.events);
        let removals =
            removals.filter(|(lsn, event)| *lsn >= at && event.leaves_file() == Some(false));
        let own = past.lives.file(locator).into_iter().flat_map(|file| &file.events);
        let mut events: Vec<_> = own.chain(removals).copied().collect();
        events.order_by_key(|(lsn, _)| *lsn);
        Self { past, locator, fork, at, events }
    }

    fn earlier_events(&self) -> impl DoubleEndedIterator<Item = (Lsn, LifeEvent)> {
        self.events.iter().copied().filter(|(lsn, _)| *lsn < self.at)
    }

    fn later_events(&self) -> impl Iterator<Item = (Lsn, LifeEvent)> {
        self.events.iter().copied().filter(|(lsn, _)| *lsn >= self.at)
    }

    /// The same file in the folder of which its own is a copy, at the time of copying.
    pub fn original(&self) -> Option<Self> {
        let Locator { reltablespace, reldatabase, relfilenode } = self.locator;
        let ((reltablespace, reldatabase), lsn) =
            self.past.original_of((reltablespace, reldatabase), self.at)?;
        let locator = Locator { reltablespace, reldatabase, relfilenode };
        (!self.is_created()).then(|| Self::new(self.past, locator, self.fork, lsn))
    }

    fn is_created(&self) -> bool {
        self.earlier_events().any(|(_, event)| matches!(event, LifeEvent::Created { .. }))
    }

    /// Whether the WAL has the file from its creation on, so that no other source is needed.
    pub fn is_all_in_wal(&self) -> bool {
        let last = self.earlier_events().rfind(|(_, event)| event.leaves_file().is_some());
        matches!(last, Some((_, LifeEvent::Created { is_logged: true })))
            && !self.past.may_be_minimal
            && self.fork != Fork::Fsm
    }

    /// The record that removed the file after the moment.
    pub fn removal(&self) -> Option<(Lsn, RemovingCommit)> {
        self.later_events().find_map(|(lsn, event)| match event {
            LifeEvent::Removed(removal) => Some((lsn, removal)),
            _ => None,
        })
    }

    /// Whether the file was cut shorter after the moment.
    pub fn is_truncated_later(&self) -> bool {
        self.later_events().any(|(_, event)| matches!(event, LifeEvent::Truncated(_)))
    }

    /// The first record that changes the fork, and one more than the highest block of any record.
    pub fn records(&self) -> Option<(Lsn, BlockNumber)> {
        let forks = &self.past.lives.file(self.locator)?.forks;
        forks.iter().find(|(fork, ..)| *fork == self.fork).map(|&(_, first, count)| (first, count))
    }

    /// Whether the files on disk have the fork as it was, apart from hint bits.
    pub fn is_as_on_disk(&self) -> bool {
        self.events.is_empty() && self.records().is_none() && self.original().is_none()
    }

    /// The path of one of its segment files.
    pub fn path(&self, segment: u32) -> String {
        segment_path(self.locator, self.fork, segment, self.past.disk.dialect)
    }

    /// Whether the fork existed. One that is lost from the disk, and that no record explains, did not.
    pub fn exists(&self) -> bool {
        let is_stored = || match self.original() {
            Some(original) => original.exists(),
            None => self.past.disk.source.exists(&self.path(0)),
        };
        let is_written = self.records().is_some_and(|(first, count)| first < self.at && count > 0);
        match exists_at(&self.events, self.at) {
            Some(false) => false,
            Some(true) if self.fork == Fork::Main => true,
            _ if self.is_all_in_wal() => is_written,
            _ => is_stored() || is_written && self.fork != Fork::Main,
        }
    }

    /// One more than the last block that the files on disk have.
    fn stored_blocks(&self) -> io::Result<BlockNumber> {
        if let Some(original) = self.original() {
            return original.block_count();
        }
        let (source, segment_blocks) = (&self.past.disk.source, self.past.disk.segment_blocks());
        let (mut count, mut missing) = (0, 0);
        // A lost segment must not hide the segments after it.
        for segment in 0..BlockNumber::MAX / segment_blocks {
            match source.stat(&self.path(segment)) {
                Ok(stat) if stat.len > 0 => {
                    let blocks = stat.len.div_ceil(BLOCK_SIZE as u64).min(segment_blocks.into());
                    (count, missing) = (segment * segment_blocks + blocks as BlockNumber, 0);
                }
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ if missing == MAX_LOST_SEGMENTS => break,
                _ => missing += 1,
            }
        }
        Ok(count)
    }

    /// No fewer blocks than the fork had. It reads no index.
    pub fn max_block_count(&self) -> io::Result<BlockNumber> {
        let stored = if self.is_all_in_wal() { 0 } else { self.stored_blocks()? };
        Ok(stored.max(self.records().map_or(0, |(_, count)| count)))
    }

    /// How many blocks the fork had. Unused blocks at its end may be left out.
    pub fn block_count(&self) -> io::Result<BlockNumber> {
        let mut end = self.max_block_count()?;
        // The end without the unused pages that were added together with later pages.
        let mut count = end;
        while end > 0 {
            let blocks = end.saturating_sub(PLANNED_BLOCKS)..end;
            for (block, plan) in blocks.clone().zip(self.plan(blocks.clone())?).rev() {
                if self.was_empty(&plan) || plan.is_new_later() && self.fork == Fork::Main {
                    count = block;
                } else if plan.has_earlier
                    || plan.first_later.is_some()
                    || !self.is_unused(block, &plan)
                {
                    return Ok(count);
                }
            }
            end = blocks.start;
        }
        Ok(count)
    }

    /// Whether the block was cut off, or its file created, and nothing was written to it since.
    pub fn was_empty(&self, plan: &BlockPlan) -> bool {
        let is_cut =
            |(lsn, event)| lsn == plan.lsns.start_lsn && matches!(event, LifeEvent::Truncated(_));
        !plan.has_earlier && (self.is_all_in_wal() || self.earlier_events().any(is_cut))
    }

    fn is_unused(&self, block: BlockNumber, plan: &BlockPlan) -> bool {
        let mut page = [[0; BLOCK_SIZE]];
        self.original().is_none()
            && plan.lsns.end_lsn == Lsn(u64::MAX)
            && self.read_stored(block, &mut page).is_ok_and(|count| count == 1)
            && Page::new(&page[0]).is_new()
    }

    /// Reads pages of one segment as they are on disk, and returns how many it has.
    pub fn read_stored(&self, first: BlockNumber, pages: &mut [PageBytes]) -> io::Result<usize> {
        let (disk, segment_blocks) = (&self.past.disk, self.past.disk.segment_blocks());
        let offset = u64::from(first % segment_blocks) * BLOCK_SIZE as u64;
        let file = disk.source.open(&self.path(first / segment_blocks));
        match file
            .and_then(|file| read_settled(&*file, pages.as_flattened_mut(), offset, disk.trust))
        {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
            read => read.map(|len| len / BLOCK_SIZE),
        }
    }

    /// The time around the moment in which `block` was neither cut off nor removed.
    pub fn life_of(&self, block: BlockNumber) -> LsnRange {
        let empties = |(_, event): &(Lsn, LifeEvent)| event.empties(self.fork, block);
        LsnRange {
            start_lsn: self.earlier_events().rfind(empties).map_or(Lsn(0), |(lsn, _)| lsn),
            end_lsn: self.later_events().find(empties).map_or(Lsn(u64::MAX), |(lsn, _)| lsn),
        }
    }

    /// Looks up the records of each of `blocks`.
    pub fn plan(&self, blocks: Range<BlockNumber>) -> io::Result<Vec<BlockPlan>> {
        let unplanned = |block| BlockPlan {
            lsns: self.life_of(block),
            earlier_whole: None,
            has_earlier: false,
            first_later: None,
            later_whole: None,
        };
        let mut plans: Vec<_> = blocks.clone().map(unplanned).collect();
        self.past.index.visit(
            PagedFile::Fork(self.locator, self.fork),
            blocks.clone(),
            &mut |refs| {
                for one in refs {
                    let plan = &mut plans[(one.block - blocks.start) as usize];
                    let whole = Some(*one).filter(|one| one.replaces_page());
                    if (plan.lsns.start_lsn..self.at).contains(&one.start) {
                        plan.has_earlier = true;
                        plan.earlier_whole = whole.map(|one| one.start).or(plan.earlier_whole);
                    } else if (self.at..plan.lsns.end_lsn).contains(&one.start) {
                        plan.first_later = plan.first_later.or(Some(*one));
                        plan.later_whole = plan.later_whole.or(whole);
                    }
                }
            },
        )?;
        Ok(plans)
    }

    /// How many of its first `count` blocks the WAL has whole.
    pub fn blocks_in_wal(&self, count: BlockNumber) -> io::Result<BlockNumber> {
        let mut known = 0;
        for first in (0..count).step_by(PLANNED_BLOCKS as usize) {
            let plans = self.plan(first..count.min(first.saturating_add(PLANNED_BLOCKS)))?;
            let is_known = |plan: &&BlockPlan| {
                plan.earlier_whole.is_some() || plan.later_whole.is_some() || self.was_empty(plan)
            };
            known += plans.iter().filter(is_known).count() as BlockNumber;
        }
        Ok(known)
    }
}
