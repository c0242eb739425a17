//! From a page to the WAL records that change it.

use std::{
    io, mem,
    ops::{Range, RangeInclusive},
    sync::{Mutex, OnceLock},
};

use foldhash::HashMap;

use crate::{
    base::{
        scratch::{Scratch, scratch_failure},
        types::{BlockNumber, Fork, Locator, Lsn, LsnRange},
    },
    format::{decode::leaf_at, wal::record::WalRecord},
};

/// A run in the scratch file is read in groups of this many references.
const GROUP_REFS: usize = 256;

/// The most references in one read or write of the scratch file: 256 kB.
const REFS_AT_A_TIME: usize = 64 * GROUP_REFS;

/// An array of pages that records change.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum PagedFile {
    Fork(Locator, Fork),
    MultiXactOffsets,
    MultiXactMembers,
    CommitTimes,
    /// The images of a zheap undo log's pages.
    Undo(u32),
}

/// Where to find a record that changes `block`. References sort by block, and then by LSN.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordRef {
    pub block: BlockNumber,
    pub start: Lsn,
    /// The record's length. The two top bits are its [`PageEffect`].
    packed: u32,
}

/// What a record does to a page, as far as that decides whether the record must be read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PageEffect {
    Edits,
    /// It adds heap tuples to the page.
    AddsTuples,
    /// It has an image of the page.
    Restores,
    Initializes,
}

/// A place in the order of [`RecordRef`]s.
type RefKey = (BlockNumber, Lsn);

impl RecordRef {
    const LEN: usize = 16;

    const EFFECT_SHIFT: u32 = 30;

    /// A reference to `record`, which has this `effect` on `block`.
    #[inline]
    pub fn new(block: BlockNumber, record: &WalRecord, effect: PageEffect) -> Self {
        let packed = record.header.xl_tot_len | (effect as u32) << Self::EFFECT_SHIFT;
        Self { block, start: record.start, packed }
    }

    /// The record's length in bytes.
    pub fn len(self) -> usize {
        (self.packed & ((1 << Self::EFFECT_SHIFT) - 1)) as usize
    }

    /// What the record does to the page.
    pub fn effect(self) -> PageEffect {
        use PageEffect::{AddsTuples, Edits, Initializes, Restores};
        [Edits, AddsTuples, Restores, Initializes][(self.packed >> Self::EFFECT_SHIFT) as usize]
    }

    /// Whether the record does not need the page's earlier contents.
    pub fn replaces_page(self) -> bool {
        self.effect() >= PageEffect::Restores
    }

    fn key(&self) -> RefKey {
        (self.block, self.start)
    }

    fn encode(refs: &[Self]) -> Vec<u8> {
        let to_bytes = |&Self { block, start, packed }| {
            (u128::from(start.0) << 64 | u128::from(packed) << 32 | u128::from(block)).to_le_bytes()
        };
        refs.iter().map(to_bytes).collect::<Vec<_>>().into_flattened()
    }

    fn from_bytes(bytes: &[u8; Self::LEN]) -> Self {
        Self { block: leaf_at(bytes, 0), packed: leaf_at(bytes, 4), start: leaf_at(bytes, 8) }
    }
}

/// References in the scratch file. They stay in the order of the WAL until somebody reads their
/// file, because sorting takes longer than all the rest of the pass over the WAL.
struct SpilledRun {
    start: u64,
    count: usize,
    /// Where its first and its last record start.
    starts: RangeInclusive<Lsn>,
    sorted: OnceLock<io::Result<SortedRefs>>,
}

/// What is left of a [`SpilledRun`] after it was sorted. It has overwritten that run.
struct SortedRefs {
    count: usize,
    /// The first key of each group.
    first_keys: Vec<RefKey>,
}

/// The references to one file: the older ones in runs, and the newest in memory.
#[derive(Default)]
struct FileIndex {
    runs: Vec<SpilledRun>,
    /// In the order of the WAL. They too are sorted only if somebody reads the file.
    unsorted: Mutex<Vec<RecordRef>>,
    sorted: OnceLock<Vec<RecordRef>>,
}

impl FileIndex {
    fn take_unsorted(&self) -> Vec<RecordRef> {
        mem::take(&mut *self.unsorted.lock().expect("no holder panics"))
    }
}

/// The references of all files. Beyond a limit, they go to a file in `$TMPDIR`.
pub struct BlockIndex {
    files: HashMap<PagedFile, FileIndex>,
    in_memory: usize,
    max_in_memory: usize,
    /// Whether to keep the records that a later image of their page makes needless for replay.
    keeps_replaced: bool,
    scratch: Scratch,
    /// Held while a run is sorted, so that only one run at a time is in memory.
    sorting: Mutex<()>,
}

impl BlockIndex {
    /// An index for the end of the WAL. It keeps about `memory` bytes of references in memory.
    pub fn new(memory: u64) -> Self {
        let (files, in_memory, scratch, sorting) = Default::default();
        let max_in_memory = memory as usize / RecordRef::LEN;
        Self { files, in_memory, max_in_memory, keeps_replaced: false, scratch, sorting }
    }

    /// Like [`Self::new`], for any moment in the WAL.
    pub fn of_all_records(memory: u64) -> Self {
        Self { keeps_replaced: true, ..Self::new(memory) }
    }

    /// Sorts references that are in the order of the WAL.
    fn sort_by_block(&self, refs: &mut Vec<RecordRef>) {
        refs.sort_by_key(|one| one.block);
        if !self.keeps_replaced {
            refs.reverse();
            refs.dedup_by(|earlier, later| earlier.block == later.block && later.replaces_page());
            refs.reverse();
        }
    }

    /// Adds references that are later in the WAL than all references so far.
    pub fn add(&mut self, file: PagedFile, refs: &[RecordRef]) -> io::Result<()> {
        let index = self.files.entry(file).or_default();
        index.unsorted.get_mut().expect("no holder panics").extend(refs);
        self.in_memory += refs.len();
        if self.in_memory > self.max_in_memory { self.spill() } else { Ok(()) }
    }

    /// Moves the references in memory to the scratch file. Later records then no longer cause any
    /// of them to be dropped.
    pub fn spill(&mut self) -> io::Result<()> {
        for index in self.files.values_mut() {
            let (start, refs) = (self.scratch.len(), index.take_unsorted());
            for part in refs.chunks(REFS_AT_A_TIME) {
                self.scratch.append(&RecordRef::encode(part))?;
            }
            index.runs.extend(refs.first().zip(refs.last()).map(|(first, last)| SpilledRun {
                start,
                count: refs.len(),
                starts: first.start..=last.start,
                sorted: OnceLock::new(),
            }));
        }
        self.in_memory = 0;
        self.scratch.finish()
    }

    /// Reads the references of `run` that have these positions.
    fn read(&self, run: &SpilledRun, positions: Range<usize>) -> io::Result<Vec<RecordRef>> {
        let mut refs = Vec::with_capacity(positions.len());
        for first in positions.clone().step_by(REFS_AT_A_TIME) {
            let count = REFS_AT_A_TIME.min(positions.end - first);
            let offset = run.start + (first * RecordRef::LEN) as u64;
            let bytes = self.scratch.read(offset, count * RecordRef::LEN)?;
            refs.extend(bytes.as_chunks().0.iter().map(RecordRef::from_bytes));
        }
        Ok(refs)
    }

    fn sort(&self, run: &SpilledRun) -> io::Result<SortedRefs> {
        let _only_sorter = self.sorting.lock().expect("no holder panics");
        let mut refs = self.read(run, 0..run.count)?;
        self.sort_by_block(&mut refs);
        for (nth, part) in refs.chunks(REFS_AT_A_TIME).enumerate() {
            let offset = run.start + (nth * REFS_AT_A_TIME * RecordRef::LEN) as u64;
            self.scratch.overwrite(offset, &RecordRef::encode(part))?;
        }
        let first_keys = refs.iter().step_by(GROUP_REFS).map(RecordRef::key).collect();
        Ok(SortedRefs { count: refs.len(), first_keys })
    }

    /// Passes the references to `blocks` of `file` to `visit`, in sorted slices. Each block's
    /// references come in the order of the WAL.
    pub fn visit(
        &self,
        file: PagedFile,
        blocks: Range<BlockNumber>,
        visit: &mut dyn FnMut(&[RecordRef]),
    ) -> io::Result<()> {
        self.visit_keys(file, (blocks.start, Lsn(0))..(blocks.end, Lsn(0)), visit)
    }

    /// Like [`Self::visit`], for the records of one block that start within `lsns`.
    pub fn visit_block(
        &self,
        file: PagedFile,
        block: BlockNumber,
        lsns: LsnRange,
        visit: &mut dyn FnMut(&[RecordRef]),
    ) -> io::Result<()> {
        self.visit_keys(file, (block, lsns.start_lsn)..(block, lsns.end_lsn), visit)
    }

    fn visit_keys(
        &self,
        file: PagedFile,
        Range { start, end }: Range<RefKey>,
        visit: &mut dyn FnMut(&[RecordRef]),
    ) -> io::Result<()> {
        let Some(index) = self.files.get(&file).filter(|_| start < end) else { return Ok(()) };
        let mut visit_within = |refs: &[RecordRef]| {
            let [start, end] = [start, end].map(|at| refs.partition_point(|one| one.key() < at));
            visit(&refs[start..end])
        };
        let may_have_some = |run: &&SpilledRun| {
            start.0 != end.0 || start.1 <= *run.starts.end() && *run.starts.start() < end.1
        };
        for run in index.runs.iter().filter(may_have_some) {
            let SortedRefs { count, first_keys } =
                (run.sorted.get_or_init(|| self.sort(run))).as_ref().map_err(scratch_failure)?;
            let [first, end] = [start, end].map(|at| first_keys.partition_point(|&one| one < at));
            let end = (end * GROUP_REFS).min(*count);
            for first in (first.saturating_sub(1) * GROUP_REFS..end).step_by(REFS_AT_A_TIME) {
                visit_within(&self.read(run, first..end.min(first + REFS_AT_A_TIME))?);
            }
        }
        visit_within(index.sorted.get_or_init(|| {
            let mut refs = index.take_unsorted();
            self.sort_by_block(&mut refs);
            refs.shrink_to_fit();
            refs
        }));
        Ok(())
    }
}

/// How far to read the WAL for the first of `refs`, so that one read also serves the next ones.
pub fn read_ahead(refs: &[RecordRef]) -> Lsn {
    /// Copying this many bytes takes about as long as one more read.
    const MAX_DISTANCE: u64 = 4096;
    const MAX_LEN: u64 = 128 << 10;
    let end_of = |one: &RecordRef| one.start.0 + one.len() as u64;
    let is_near = |pair: &&[RecordRef]| {
        pair[1].start.0.wrapping_sub(end_of(&pair[0])) <= MAX_DISTANCE
            && end_of(&pair[1]) - refs[0].start.0 <= MAX_LEN
    };
    Lsn(refs.windows(2).take_while(is_near).last().map_or(0, |pair| end_of(&pair[1])))
}
