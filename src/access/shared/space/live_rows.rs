//! A bit for each line pointer of a table, which tells an index entry whether its row is dead.

use std::{
    fs::File,
    io,
    ops::Range,
    os::unix::fs::FileExt,
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use super::row_set::RowSet;
use crate::base::types::{BlockNumber, Tid};

/// The memory that the tables in one batch share. What does not fit goes to a nameless temporary
/// file, where each lookup costs a read.
pub struct Store {
    unspent: AtomicU64,
    spill: OnceLock<io::Result<File>>,
    spill_len: AtomicU64,
    has_failed: AtomicBool,
}

enum Bits {
    InMemory(Box<[u8]>),
    /// At this offset.
    Spilled(u64),
}

/// A run of blocks, with the same number of bytes for each.
struct Piece {
    blocks: Range<BlockNumber>,
    stride: usize,
    bits: Bits,
    /// Its pages of zeros, where the caller wants to know of entries that point at them.
    zeroed: Vec<Range<BlockNumber>>,
}

impl Store {
    pub fn new(memory: u64) -> Self {
        Self {
            unspent: memory.into(),
            spill: OnceLock::new(),
            spill_len: 0.into(),
            has_failed: false.into(),
        }
    }

    /// Whether the temporary file could not be written or read, so that answers were wrong.
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    fn keep(&self, bytes: Vec<u8>) -> Bits {
        let len = bytes.len() as u64;
        if self.unspent.fetch_update(Relaxed, Relaxed, |unspent| unspent.checked_sub(len)).is_ok() {
            return Bits::InMemory(bytes.into());
        }
        let offset = self.spill_len.fetch_add(len, Relaxed);
        self.with_spill(|file| file.write_all_at(&bytes, offset));
        Bits::Spilled(offset)
    }

    fn with_spill(&self, access: impl FnOnce(&File) -> io::Result<()>) {
        if !self
            .spill
            .get_or_init(tempfile::tempfile)
            .as_ref()
            .is_ok_and(|file| access(file).is_ok())
        {
            self.has_failed.store(true, Relaxed);
        }
    }
}

/// In block order.
#[derive(Default)]
pub struct LiveRows {
    pieces: Vec<Piece>,
    was_asked_about_gap: AtomicBool,
}

impl LiveRows {
    pub fn of_run(blocks: Range<BlockNumber>, pages: &[RowSet], store: &Store) -> Self {
        let stride = pages.iter().map(|page| page.as_bytes().len()).max().unwrap_or(0).max(1);
        let mut bytes = vec![0; stride * pages.len()];
        for (page, slot) in pages.iter().zip(bytes.chunks_mut(stride)) {
            slot[..page.as_bytes().len()].copy_from_slice(page.as_bytes());
        }
        let piece = Piece { blocks, stride, bits: store.keep(bytes), zeroed: Vec::new() };
        Self { pieces: vec![piece], ..Self::default() }
    }

    /// For a single run.
    pub fn with_zeroed(mut self, zeroed: &[Range<BlockNumber>]) -> Self {
        self.pieces.iter_mut().for_each(|piece| piece.zeroed = zeroed.into());
        self
    }

    /// Whether an entry has pointed at a page of zeros, or at one that no file holds.
    pub fn was_asked_about_gap(&self) -> bool {
        self.was_asked_about_gap.load(Relaxed)
    }

    pub fn append(&mut self, mut later: Self) {
        self.pieces.append(&mut later.pieces);
    }

    /// `in_gaps` stands for the blocks that no file holds.
    pub fn cursor<'a>(&'a self, store: &'a Store, in_gaps: &'a RowSet) -> RowCursor<'a> {
        let Self { pieces, was_asked_about_gap } = self;
        RowCursor {
            pieces,
            was_asked_about_gap,
            store,
            in_gaps,
            block: None,
            in_memory: None,
            copy: Vec::new(),
        }
    }
}

/// One thread's way in. Neighbouring entries often point into the same block.
pub struct RowCursor<'a> {
    pieces: &'a [Piece],
    was_asked_about_gap: &'a AtomicBool,
    store: &'a Store,
    in_gaps: &'a RowSet,
    block: Option<BlockNumber>,
    /// That block's bits; if `None`, they are in `copy`.
    in_memory: Option<&'a [u8]>,
    copy: Vec<u8>,
}

impl RowCursor<'_> {
    #[inline(always)]
    pub fn is_alive(&mut self, tid: Tid) -> bool {
        RowSet::bytes_contain(self.bytes_of(tid.block), tid.lp)
    }

    /// Those of its [`RowSet`].
    #[inline(always)]
    pub fn bytes_of(&mut self, block: BlockNumber) -> &[u8] {
        if self.block != Some(block) {
            self.seek(block);
        }
        self.in_memory.unwrap_or(&self.copy)
    }

    fn seek(&mut self, block: BlockNumber) {
        // All pieces but the last of a segment are as long as the first.
        let guess = self
            .pieces
            .first()
            .and_then(|first| self.pieces.get((block / first.blocks.len() as u32) as usize));
        let search =
            || self.pieces.get(self.pieces.partition_point(|piece| piece.blocks.end <= block));
        self.block = Some(block);
        let piece = guess.filter(|piece| piece.blocks.contains(&block)).or_else(search);
        let is_in_gap = |piece: &Piece| {
            block < piece.blocks.start || piece.zeroed.iter().any(|run| run.contains(&block))
        };
        if piece.is_none_or(is_in_gap) {
            self.was_asked_about_gap.store(true, Relaxed);
        }
        self.in_memory = match piece {
            // VACUUM cut the table's end off.
            None => Some(&[]),
            Some(piece) if block < piece.blocks.start => Some(self.in_gaps.as_bytes()),
            Some(Piece { blocks, stride, bits, .. }) => {
                let start = (block - blocks.start) as usize * stride;
                match bits {
                    Bits::InMemory(bytes) => Some(&bytes[start..start + stride]),
                    Bits::Spilled(offset) => {
                        self.copy.resize(*stride, 0);
                        self.store.with_spill(|file| {
                            file.read_exact_at(&mut self.copy, offset + start as u64)
                        });
                        None
                    }
                }
            }
        };
    }
}
