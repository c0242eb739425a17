//! The old and the new tuple of each change, in the order of the commits.
//!
//! That order is enough to know what a line pointer holds. A transaction changes only tuples that it or an
//! earlier commit wrote, and the line pointer of a tuple that it deletes is not used again before it
//! commits. So the tuples that the changes write are remembered, and [`TupleFinder`] is needed only for the
//! older tuples of a page, once.

use std::{hint, io, ops::Range};

use foldhash::HashMap;

use super::{commits::Commit, logged::TupleChange};
use crate::{
    base::{
        finding::{Defect, defect},
        scratch::{SpillingLog, scratch_failure},
        types::{BlockNumber, Locator, LsnRange, OffsetNumber, Tid},
    },
    recovery::{TupleFinder, WalPast, push_new_tuple},
};

/// The shares of `--memory`: for the finder's pages, and for the places of the remembered tuples.
const FINDER_SHARE: u64 = 32;
const PLACES_SHARE: u64 = 8;

/// About what a page takes in memory without its places.
const PAGE_MEMORY: usize = 96;

/// A page's places grow by this many at a time.
const PLACES_STEP: usize = 32;

/// All tuples are forgotten when they take this much of `$TMPDIR`.
const MAX_LOG_LEN: u64 = 1 << 30;

/// Where a tuple is in a buffer, or why it is unknown.
pub type FoundTuple = Result<Range<u32>, Box<Defect>>;

/// Where a tuple is in the log. Its length is 0 if the tuple is unknown.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(2))]
struct TuplePlace {
    start: u32,
    len: u16,
}

#[derive(Default)]
struct RememberedPage {
    /// For each line pointer from 0.
    places: Vec<TuplePlace>,
    /// Whether it has been given the finder's tuples.
    is_loaded: bool,
}

/// The latest tuple at each place that the changes have touched.
#[derive(Default)]
struct RememberedTuples {
    pages: HashMap<(Locator, BlockNumber), RememberedPage>,
    log: SpillingLog,
    memory: usize,
    /// That of the commits whose tuples these are.
    generation: u64,
}

impl RememberedTuples {
    /// An empty `tuple` forgets the tuple at `tid`.
    #[inline]
    fn set(&mut self, file: Locator, tid: Tid, tuple: &[u8]) -> io::Result<()> {
        self.set_all(file, tid.block, [(tid.lp, tuple)].into_iter()).map(drop)
    }

    #[inline]
    fn set_all<'t>(
        &mut self,
        file: Locator,
        block: BlockNumber,
        tuples: impl Iterator<Item = (OffsetNumber, &'t [u8])>,
    ) -> io::Result<&mut RememberedPage> {
        let page = self.pages.entry((file, block)).or_insert_with(|| {
            self.memory += PAGE_MEMORY;
            RememberedPage::default()
        });
        let capacity = page.places.capacity();
        for (lp, tuple) in tuples {
            let start = self.log.append(tuple)?.start as u32;
            if page.places.len() <= lp.into() {
                page.places.reserve_exact(
                    (usize::from(lp) + 1).next_multiple_of(PLACES_STEP) - page.places.len(),
                );
                page.places.resize(usize::from(lp) + 1, TuplePlace::default());
            }
            page.places[usize::from(lp)] =
                TuplePlace { start, len: tuple.len().try_into().unwrap_or(0) };
        }
        self.memory += (page.places.capacity() - capacity) * size_of::<TuplePlace>();
        Ok(page)
    }
}

/// Finds the tuples of the chosen commits' changes, on one thread's share of the pages. It must get all of a
/// table's changes, in order.
pub struct ChangedTuples<'a> {
    finder: TupleFinder<'a>,
    remembered: RememberedTuples,
    max_memory: usize,
    /// It has the blocks that leave the first number when they are divided by the second.
    share: (u32, u32),
}

impl<'a> ChangedTuples<'a> {
    /// The finder `nth` of `count`. `memory` is from `--memory`.
    pub fn new(past: &'a WalPast, memory: u64, (nth, count): (u32, u32)) -> Self {
        let memory = memory / u64::from(count);
        let (finder, max_memory) =
            (TupleFinder::new(past, memory / FINDER_SHARE), (memory / PLACES_SHARE) as usize);
        Self { finder, remembered: RememberedTuples::default(), max_memory, share: (nth, count) }
    }

    /// Brings the places of old tuples into the processor's cache. In a short loop, the cache misses overlap.
    pub fn expect(&self, tuples: &[(Locator, Tid)]) {
        for (file, tid) in tuples.iter().filter(|(_, tid)| self.is_own(tid)) {
            let page = self.remembered.pages.get(&(*file, tid.block));
            hint::black_box(page.and_then(|page| page.places.get(usize::from(tid.lp)).copied()));
        }
    }

    #[inline]
    fn is_own(&self, tid: &Tid) -> bool {
        tid.block % self.share.1 == self.share.0
    }

    /// Appends the old and the new tuple of `change` to `out`, and notes them in `found`. It leaves out a
    /// tuple that is on another finder's page.
    #[inline]
    pub fn find(
        &mut self,
        commit: &Commit,
        change: &TupleChange,
        found: &mut [Option<FoundTuple>; 2],
        out: &mut Vec<u8>,
    ) {
        let RememberedTuples { memory, generation, ref log, .. } = self.remembered;
        if generation != commit.generation || memory > self.max_memory || log.len() > MAX_LOG_LEN {
            self.remembered =
                RememberedTuples { generation: commit.generation, ..Default::default() };
        }
        let (lsns, start) = (LsnRange { start_lsn: change.lsn, end_lsn: commit.lsn }, out.len());
        if let Some(tid) = change.old.filter(|tid| self.is_own(tid)) {
            let old = self.find_old(change.file, tid, lsns, out);
            found[0] = Some(old.unwrap_or_else(|error| self.fail(error)));
        }
        if let Some(tid) = change.new.filter(|tid| self.is_own(tid)) {
            // A new tuple shares bytes only with an old tuple on the same page.
            let middle = out.len();
            let new = match change
                .logged
                .as_ref()
                .and_then(|logged| push_new_tuple(logged, start..middle, out))
            {
                Some(()) => Ok(middle as u32..out.len() as u32),
                None => self.ask_finder(change.file, tid, lsns, out),
            };
            let kept = self.remembered.set(change.file, tid, &out[middle..]);
            found[1] = Some(kept.map_or_else(|error| self.fail(error), |()| new));
        }
    }

    #[cold]
    fn fail(&mut self, error: io::Error) -> FoundTuple {
        self.remembered = RememberedTuples::default();
        Err(Defect::from_io(&scratch_failure(&error)).into())
    }

    #[inline]
    fn find_old(
        &mut self,
        file: Locator,
        tid: Tid,
        lsns: LsnRange,
        out: &mut Vec<u8>,
    ) -> io::Result<FoundTuple> {
        let (page, first) = (self.remembered.pages.get(&(file, tid.block)), out.len() as u32);
        if let Some(&TuplePlace { start, len: len @ 1.. }) =
            page.and_then(|page| page.places.get(usize::from(tid.lp)))
        {
            let read =
                self.remembered.log.read_into(start.into()..u64::from(start) + u64::from(len), out);
            read.inspect_err(|_| out.truncate(first as usize))?;
            return Ok(Ok(first..out.len() as u32));
        }
        if page.is_none_or(|page| !page.is_loaded)
            && let Ok(tuples) = self.finder.all_of(file, tid.block, lsns)
        {
            self.remembered.set_all(file, tid.block, tuples)?.is_loaded = true;
        }
        Ok(self.ask_finder(file, tid, lsns, out))
    }

    fn ask_finder(
        &mut self,
        file: Locator,
        tid: Tid,
        lsns: LsnRange,
        out: &mut Vec<u8>,
    ) -> FoundTuple {
        let unknown = || {
            defect!(RowsMissing, "neither the WAL nor the disk has the row version {tid} any more")
        };
        let start = out.len() as u32;
        out.extend_from_slice(self.finder.find(file, tid, lsns)?.ok_or_else(unknown)?);
        Ok(start..out.len() as u32)
    }
}
