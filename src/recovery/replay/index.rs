//! From a page to the WAL records that change it.

use std::{
    io, mem,
    ops::Range,
    sync::{Mutex, OnceLock},
};

use foldhash::HashMap;

use crate::{
    base::{
        scratch::Scratch,
        types::{BlockNumber, Fork, Locator, Lsn},
    },
    format::{decode::leaf_at, wal::record::WalRecord},
};

/// A run in the scratch file is read in groups of this many references.
const GROUP_REFS: usize = 256;

/// How many groups are read at a time.
const READ_GROUPS: usize = 256;

/// An array of pages that records change.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum PagedFile {
    Fork(Locator, Fork),
    MultiXactOffsets,
    MultiXactMembers,
    CommitTimes,
}

/// Where to find a record that changes `block`. References sort by block, and then by LSN.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordRef {
    pub block: BlockNumber,
    pub start: Lsn,
    /// The record's length. The top bit is `replaces_page`.
    packed: u32,
}

impl RecordRef {
    const LEN: usize = 16;

    /// `replaces_page` says that the record does not need the page's earlier contents.
    #[inline]
    pub fn new(block: BlockNumber, record: &WalRecord, replaces_page: bool) -> Self {
        let packed = record.header.xl_tot_len | u32::from(replaces_page) << 31;
        Self { block, start: record.start, packed }
    }

    /// The record's length in bytes.
    pub fn len(self) -> usize {
        (self.packed & !(1 << 31)) as usize
    }

    /// Whether the record has an image of the page, or initialises it.
    pub fn replaces_page(self) -> bool {
        self.packed >> 31 == 1
    }

    fn to_bytes(self) -> [u8; Self::LEN] {
        let Self { block, start, packed } = self;
        (u128::from(start.0) << 64 | u128::from(packed) << 32 | u128::from(block)).to_le_bytes()
    }

    fn from_bytes(bytes: &[u8; Self::LEN]) -> Self {
        Self { block: leaf_at(bytes, 0), packed: leaf_at(bytes, 4), start: leaf_at(bytes, 8) }
    }
}

/// Sorted references in the scratch file.
struct SpilledRun {
    start: u64,
    count: usize,
    /// The first block of each group.
    first_blocks: Vec<BlockNumber>,
}

/// The references to one file: the older ones in runs, and the newest in memory.
#[derive(Default)]
struct FileIndex {
    runs: Vec<SpilledRun>,
    /// In the order of the WAL. They are sorted only if somebody reads the file.
    unsorted: Mutex<Vec<RecordRef>>,
    sorted: OnceLock<Vec<RecordRef>>,
}

impl FileIndex {
    /// Takes the references in memory, without those that a later record makes needless.
    fn take_sorted(&self) -> Vec<RecordRef> {
        let mut refs = mem::take(&mut *self.unsorted.lock().expect("no holder panics"));
        refs.sort_unstable();
        refs.reverse();
        refs.dedup_by(|earlier, later| earlier.block == later.block && later.replaces_page());
        refs.reverse();
        refs.shrink_to_fit();
        refs
    }
}

/// The references of all files. Beyond a limit, they go to a file in `$TMPDIR`.
pub struct BlockIndex {
    files: HashMap<PagedFile, FileIndex>,
    in_memory: usize,
    max_in_memory: usize,
    scratch: Scratch,
}

impl BlockIndex {
    /// An index that keeps about `memory` bytes of references in memory.
    pub fn new(memory: u64) -> Self {
        let (files, in_memory, scratch) = Default::default();
        Self { files, in_memory, max_in_memory: memory as usize / RecordRef::LEN, scratch }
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
            let refs = index.take_sorted();
            let mut run = SpilledRun { start: 0, count: refs.len(), first_blocks: Vec::new() };
            for group in refs.chunks(GROUP_REFS) {
                let bytes: Vec<_> = group.iter().map(|one| one.to_bytes()).collect();
                let start = self.scratch.append(bytes.as_flattened())?;
                run.start = if run.first_blocks.is_empty() { start } else { run.start };
                run.first_blocks.push(group[0].block);
            }
            index.runs.extend(Some(run).filter(|run| run.count > 0));
        }
        self.in_memory = 0;
        self.scratch.finish()
    }

    /// Passes the references to `blocks` of `file` to `visit`, in sorted slices. Each block's
    /// references come in the order of the WAL.
    pub fn visit(
        &self,
        file: PagedFile,
        blocks: Range<BlockNumber>,
        visit: &mut dyn FnMut(&[RecordRef]),
    ) -> io::Result<()> {
        let Some(index) = self.files.get(&file) else { return Ok(()) };
        let mut visit_within = |refs: &[RecordRef]| {
            let [start, end] =
                [blocks.start, blocks.end].map(|at| refs.partition_point(|one| one.block < at));
            visit(&refs[start..end])
        };
        for SpilledRun { start, count, first_blocks } in &index.runs {
            let [first, end] =
                [blocks.start, blocks.end].map(|at| first_blocks.partition_point(|&one| one < at));
            for group in (first.saturating_sub(1)..end).step_by(READ_GROUPS) {
                let refs =
                    group * GROUP_REFS..(end.min(group + READ_GROUPS) * GROUP_REFS).min(*count);
                let offset = start + (refs.start * RecordRef::LEN) as u64;
                let bytes = self.scratch.read(offset, refs.len() * RecordRef::LEN)?;
                visit_within(
                    &bytes.as_chunks().0.iter().map(RecordRef::from_bytes).collect::<Vec<_>>(),
                );
            }
        }
        visit_within(index.sorted.get_or_init(|| index.take_sorted()));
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
