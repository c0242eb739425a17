//! Checks the heap TIDs of a GIN index: their order, and that they point to rows.

use std::sync::OnceLock;

use fixedbitset::FixedBitSet;

use super::walk::LinkWalker;
use crate::{
    access::shared::check::{CheckReporter, EntryMatcher, SeenRows},
    base::{
        finding::{Defect, defect},
        types::{BlockNumber, OffsetNumber, Tid},
    },
    cluster::{Block, ForkFiles, PageReader},
    format::{
        decode::Silent,
        index::{
            gin::{GinEntry, GinSpecial, GinTarget},
            gin_postings::{PackedTid, Postings, TidBuffer},
            other::OtherIndexPageType,
        },
    },
};

/// Compares the TIDs with the table, for all threads.
pub struct RowLinks {
    pub pending_head: BlockNumber,
    /// `None` inside if it does not fit in memory.
    pub seen: OnceLock<Option<SeenRows>>,
    /// The pages with TIDs that a scan can reach.
    pub reachable: OnceLock<FixedBitSet>,
}

/// Reads lists of TIDs that must ascend throughout.
pub struct TidRun<'r, 'a> {
    links: &'r RowLinks,
    table: Option<(&'r mut EntryMatcher<'a>, &'r SeenRows)>,
    buffer: &'r mut TidBuffer,
    pub last: PackedTid,
    pub count: usize,
}

impl RowLinks {
    /// `matcher` is `None` if the TIDs cannot be compared with the table.
    pub fn start<'r, 'a>(
        &'r self,
        matcher: Option<&'r mut EntryMatcher<'a>>,
        buffer: &'r mut TidBuffer,
        memory: u64,
    ) -> TidRun<'r, 'a> {
        static NO_ROWS: SeenRows = SeenRows::NONE;
        let table = matcher.map(|matcher| {
            let seen = self.seen.get_or_init(|| matcher.no_rows_seen(memory));
            (matcher, seen.as_ref().unwrap_or(&NO_ROWS))
        });
        TidRun { links: self, table, buffer, last: PackedTid::default(), count: 0 }
    }

    /// Records that a row has an entry, or reports an entry that has no row.
    #[inline(never)]
    fn add_unseen<'a>(
        &self,
        tid: Tid,
        lp: OffsetNumber,
        (matcher, seen): (&mut EntryMatcher<'a>, &SeenRows),
        reporter: &mut CheckReporter<'a>,
    ) {
        if matcher.may_point_to(tid) {
            seen.insert(tid);
        } else if self.is_reachable(reporter.fork, reporter.block) {
            matcher.add_entry(tid, (lp, false), None, reporter);
        }
    }

    /// A crash can leave a new posting tree, or new pages for the pending list, without a link to
    /// them. VACUUM never sees those pages, so their TIDs may point anywhere.
    #[cold]
    fn is_reachable(&self, fork: &ForkFiles, block: BlockNumber) -> bool {
        self.reachable.get_or_init(|| self.find_reachable(fork)).contains(block as usize)
    }

    fn find_reachable(&self, fork: &ForkFiles) -> FixedBitSet {
        let (walker, mut reached) = (LinkWalker::new(fork), FixedBitSet::new());
        let (mut pages, mut linked) =
            (PageReader::new(fork, 0..fork.block_count()), PageReader::random(fork));
        let mut add = |block: BlockNumber| reached.grow_and_insert(block as usize);
        walker.pending_pages(&mut linked, self.pending_head, &mut |block, _| add(block));
        for block in fork.blocks() {
            let Block::Sound(page) = pages.peek(block) else { continue };
            if GinSpecial::of(&page, Silent)
                .is_none_or(|own| own.page_type() != OtherIndexPageType::Leaf)
            {
                continue;
            }
            add(block);
            for (_, pointer) in page.line_pointers() {
                if let Ok(GinEntry { target: GinTarget::PostingTree(root), .. }) =
                    GinEntry::at(&page, OtherIndexPageType::Leaf, pointer)
                {
                    walker.posting_leaves(&mut linked, root, &mut |block, _, _| add(block));
                }
            }
        }
        reached
    }
}

impl<'a> TidRun<'_, 'a> {
    /// Checks a list, whose TIDs must come after `last`. `lp` is its tuple, or 0 in a posting tree.
    #[inline(always)]
    pub fn add_list(
        &mut self,
        postings: Postings,
        lp: OffsetNumber,
        reporter: &mut CheckReporter<'a>,
    ) -> Result<(), Defect> {
        if self.table.is_none()
            && postings.first().is_some_and(|first| self.last < first.into())
            && let Some((count, last)) = postings.count_and_last()
        {
            (self.last, self.count) = (last, self.count + count);
            return Ok(());
        }
        let (tids, is_ascending) = postings.decode(self.buffer).ok_or_else(|| malformed(false))?;
        if !is_ascending || tids.first().is_some_and(|&first| first <= self.last) {
            return Err(malformed(true));
        }
        (self.last, self.count) =
            (tids.last().copied().unwrap_or(self.last), self.count + tids.len());
        if let Some((matcher, seen)) = &mut self.table {
            for tid in tids.iter().map(|tid| tid.tid()).filter(|&tid| !seen.contains(tid)) {
                self.links.add_unseen(tid, lp, (matcher, seen), reporter);
            }
        }
        Ok(())
    }

    /// Whether an entry's list is sound, has `count` TIDs, and points only to rows. It reports nothing.
    #[inline(always)]
    pub fn accepts(&mut self, postings: Postings, count: u16) -> bool {
        let starts_well = postings.first().is_none_or(|first| PackedTid::default() < first.into());
        let has_count = |found: usize| starts_well && found == usize::from(count);
        if self.table.is_none()
            && let Some(found) = postings.count()
        {
            return has_count(found);
        }
        let Some((tids, true)) = postings.decode(self.buffer) else { return false };
        has_count(tids.len())
            && self.table.as_mut().is_none_or(|(matcher, seen)| {
                let mut unseen =
                    tids.iter().map(|tid| tid.tid()).filter(|&tid| !seen.contains(tid));
                unseen.all(|tid| matcher.may_point_to(tid).then(|| seen.insert(tid)).is_some())
            })
    }

    /// Checks the TID of an entry in the pending list.
    pub fn add_row(&mut self, tid: Tid, lp: OffsetNumber, reporter: &mut CheckReporter<'a>) {
        if let Some((matcher, seen)) = &mut self.table {
            self.links.add_unseen(tid, lp, (matcher, seen), reporter);
        }
    }
}

#[cold]
fn malformed(is_whole: bool) -> Defect {
    match is_whole {
        true => {
            defect!(IndexOrderWrong, "the heap TIDs in a posting list are not in ascending order")
        }
        false => {
            defect!(IndexTupleInvalid, "a posting list has bytes that do not encode a heap TID")
        }
    }
}
