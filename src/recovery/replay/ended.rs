//! Which tuples some record of the WAL updates or deletes.
//!
//! Only such a tuple can be the old tuple of a change. Most tuples of an image, and most new tuples, are
//! not, and `changes` need not keep them.

use fixedbitset::FixedBitSet;

use crate::{
    base::types::{Locator, Tid},
    format::wal::{
        data::{
            heap::{XlHeapDelete, XlHeapUpdate},
            zheap::{XlZheapDelete, XlZheapUpdate},
        },
        kind::{HeapOp, RecordKind, ZheapOp},
        record::WalRecord,
    },
};

/// A set of tuples in a fixed amount of memory. It may hold tuples that were never added.
pub struct EndedTuples(FixedBitSet);

impl EndedTuples {
    /// An empty set that takes at most `memory` bytes, and never more than 64 MB.
    pub(super) fn new(memory: u64) -> Self {
        Self(FixedBitSet::with_capacity(8 << memory.clamp(1, 64 << 20).ilog2()))
    }

    /// Adds the tuple for which [`Self::key_in`] gave `key`.
    #[inline]
    pub(super) fn insert(&mut self, key: u32) {
        self.0.insert(self.position(key));
    }

    /// False if no record updates or deletes a tuple at this place.
    #[inline]
    pub fn may_have(&self, file: Locator, tid: Tid) -> bool {
        self.0.contains(self.position(Self::key(file, tid)))
    }

    /// The key of the tuple that `record` updates or deletes, if it does.
    #[inline]
    pub(super) fn key_in(record: &WalRecord) -> Option<u32> {
        let r = &mut record.main_data();
        let (block, lp) = match record.record_type.kind {
            RecordKind::Heap(HeapOp::Update | HeapOp::HotUpdate) => {
                (record.block(1).or(record.block(0))?, XlHeapUpdate::read(r).ok()?.old_offnum)
            }
            RecordKind::Heap(HeapOp::Delete) => {
                (record.block(0)?, XlHeapDelete::read(r).ok()?.offnum)
            }
            RecordKind::Zheap(ZheapOp::Update) => {
                (record.block(1).or(record.block(0))?, XlZheapUpdate::read(r).ok()?.old_offnum)
            }
            RecordKind::Zheap(ZheapOp::Delete) => {
                (record.block(0)?, XlZheapDelete::read(r).ok()?.offnum)
            }
            _ => return None,
        };
        Some(Self::key(block.locator, Tid { block: block.block, lp }))
    }

    /// The tuples of a page have consecutive keys, and so share a line of the processor's cache.
    #[inline]
    fn key(file: Locator, tid: Tid) -> u32 {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        let page = u64::from(file.relfilenode.0 ^ file.reldatabase.0.rotate_left(16)) << 32
            | u64::from(tid.block);
        let mixed = page.wrapping_mul(GOLDEN_RATIO);
        (((mixed ^ mixed >> 32).wrapping_mul(GOLDEN_RATIO) >> 32) as u32)
            .wrapping_add(tid.lp.into())
    }

    #[inline]
    fn position(&self, key: u32) -> usize {
        key as usize & (self.0.len() - 1)
    }
}
