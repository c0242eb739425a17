//! What records do to the visibility map.
//!
//! Each change gives some bits a value, whatever they were before. So the changes can be applied to
//! a page from any moment since the redo point, and the page's LSN does not matter.

use super::address::PageAddress;
use crate::{
    base::types::{BlockNumber, Fork, Locator},
    format::{
        page::{PageBytes, edit::PageEditor},
        vm,
        wal::{
            data::{
                RecordData,
                heap::{
                    HeapDeleteFlags, HeapInsertFlags, HeapLockFlags, HeapUpdateFlags, XlHeapDelete,
                    XlHeapInsert, XlHeapLock, XlHeapMultiInsert, XlHeapUpdate, XlHeapVisible,
                },
                prune::XlHeapPrune,
                storage::{TruncatedForks, XlSmgrTruncate},
                undo::RollbackFlags,
                zheap::{
                    XlZheapInsert, XlZheapMultiInsert, XlZheapUpdate, ZheapDeleteFlags,
                    ZheapInsertFlags, ZheapUpdateFlags,
                },
            },
            kind::{Heap2Op, HeapOp, RecordKind, StorageOp},
            record::{BlockRef, WalRecord},
        },
    },
};

const ALL_FROZEN: u8 = 0x02;
const BOTH_BITS: u8 = 0x03;

#[derive(Clone, Copy)]
enum BitChange {
    Set(u8),
    Clear(u8),
    /// Clears the bits of this block and of all later blocks, because the table was truncated.
    ClearToEnd,
}

/// A change to the bits of one heap block.
#[derive(Clone, Copy)]
pub(super) struct MapChange {
    locator: Locator,
    heap_block: BlockNumber,
    bits: BitChange,
}

impl MapChange {
    /// The page of the map that has the bits.
    pub fn map_page(self) -> PageAddress {
        PageAddress { locator: self.locator, fork: Fork::Vm, block: vm::locate(self.heap_block).0 }
    }
}

/// The changes that a record makes. Only an update makes two.
#[inline]
pub(super) fn changes(record: &WalRecord) -> [Option<MapChange>; 2] {
    match record.record_type.kind {
        RecordKind::Heap(_) | RecordKind::Heap2(_) | RecordKind::Storage(StorageOp::Truncate) => {
            decode(record).unwrap_or_default()
        }
        RecordKind::Zheap(_) | RecordKind::Zheap2(_) | RecordKind::ZUndo(_) => {
            decode_zheap(record).unwrap_or_default()
        }
        _ => [None; 2],
    }
}

/// Like [`decode`], for the records of the zheap forks.
fn decode_zheap(record: &WalRecord) -> Option<[Option<MapChange>; 2]> {
    let (first, locator) = (record.block(0)?, record.block(0)?.locator);
    let cleared = |block: &BlockRef, applies: bool| {
        applies.then_some(MapChange {
            locator,
            heap_block: block.block,
            bits: BitChange::Clear(BOTH_BITS),
        })
    };
    let applies = match RecordData::of(record).ok()? {
        RecordData::ZheapInsert(XlZheapInsert { flags, .. })
        | RecordData::ZheapMultiInsert(XlZheapMultiInsert { flags, .. }) => {
            flags.contains(ZheapInsertFlags::ALL_VISIBLE_CLEARED)
        }
        RecordData::ZheapDelete(delete) => {
            delete.flags.contains(ZheapDeleteFlags::ALL_VISIBLE_CLEARED)
        }
        RecordData::ZheapUpdate(XlZheapUpdate { flags, .. }) => {
            let old = record.block(1).unwrap_or(first);
            return Some([
                cleared(first, flags.contains(ZheapUpdateFlags::NEW_ALL_VISIBLE_CLEARED)),
                cleared(old, flags.contains(ZheapUpdateFlags::OLD_ALL_VISIBLE_CLEARED)),
            ]);
        }
        RecordData::UndoPage(rollback) => {
            rollback.flags.contains(RollbackFlags::CLEAR_VISIBILITY_MAP)
        }
        RecordData::ZheapVisible(visible) => {
            let bits = BitChange::Set(visible.flags.bits() & BOTH_BITS);
            let set = MapChange { locator, heap_block: visible.heap_blk, bits };
            // A new value takes the place of the bit that VACUUM has set for a moment.
            return Some([Some(MapChange { bits: BitChange::Clear(BOTH_BITS), ..set }), Some(set)]);
        }
        _ => false,
    };
    Some([cleared(first, applies), None])
}

/// `None` if the record changes no bit, or is cut short.
#[inline]
fn decode(record: &WalRecord) -> Option<[Option<MapChange>; 2]> {
    let r = &mut record.main_data();
    let heap_blocks = || record.blocks().iter().filter(|block| block.fork == Fork::Main);
    let of = |nth: usize, applies: bool, bits| {
        let block = applies.then(|| heap_blocks().take(nth + 1).last())??;
        Some(MapChange { locator: block.locator, heap_block: block.block, bits })
    };
    let cleared = |nth, applies| of(nth, applies, BitChange::Clear(BOTH_BITS));
    // Before 19, a VISIBLE record follows instead.
    let names_map = || record.blocks().iter().any(|block| block.fork == Fork::Vm);
    let change = match record.record_type.kind {
        RecordKind::Heap(HeapOp::Insert) => {
            let flags = XlHeapInsert::read(r).ok()?.flags;
            cleared(0, flags.contains(HeapInsertFlags::ALL_VISIBLE_CLEARED))
        }
        RecordKind::Heap2(Heap2Op::MultiInsert) => {
            let flags = XlHeapMultiInsert::read(r).ok()?.flags;
            let is_frozen = flags.contains(HeapInsertFlags::ALL_FROZEN_SET) && names_map();
            of(0, is_frozen, BitChange::Set(BOTH_BITS))
                .or(cleared(0, flags.contains(HeapInsertFlags::ALL_VISIBLE_CLEARED)))
        }
        RecordKind::Heap(HeapOp::Delete) => {
            let flags = XlHeapDelete::read(r).ok()?.flags;
            cleared(0, flags.contains(HeapDeleteFlags::ALL_VISIBLE_CLEARED))
        }
        RecordKind::Heap(HeapOp::Update | HeapOp::HotUpdate) => {
            let flags = XlHeapUpdate::read(r).ok()?.flags;
            return Some([
                cleared(0, flags.contains(HeapUpdateFlags::NEW_ALL_VISIBLE_CLEARED)),
                cleared(1, flags.contains(HeapUpdateFlags::OLD_ALL_VISIBLE_CLEARED)),
            ]);
        }
        RecordKind::Heap(HeapOp::Lock) | RecordKind::Heap2(Heap2Op::LockUpdated) => {
            let flags = XlHeapLock::read(r).ok()?.flags;
            of(0, flags.contains(HeapLockFlags::ALL_FROZEN_CLEARED), BitChange::Clear(ALL_FROZEN))
        }
        RecordKind::Heap2(Heap2Op::Visible) => {
            of(0, true, BitChange::Set(XlHeapVisible::read(r).ok()?.flags.bits() & BOTH_BITS))
        }
        RecordKind::Heap2(
            Heap2Op::PruneOnAccess | Heap2Op::PruneVacuumScan | Heap2Op::PruneVacuumCleanup,
        ) => {
            let bits = XlHeapPrune::read(r, record.dialect).ok()?.vm_flags?.bits() & BOTH_BITS;
            of(0, bits != 0, BitChange::Set(bits))
        }
        RecordKind::Storage(StorageOp::Truncate) => {
            let XlSmgrTruncate { blkno, rlocator, flags } = XlSmgrTruncate::read(r).ok()?;
            let bits = BitChange::ClearToEnd;
            (flags.contains(TruncatedForks::VM) && vm::locate(blkno).1 > 0).then_some(MapChange {
                locator: rlocator,
                heap_block: blkno,
                bits,
            })
        }
        _ => None,
    };
    Some([change, None])
}

/// Applies the record's changes that fall on the map's page at `address`.
pub(super) fn redo(record: &WalRecord, address: PageAddress, page: &mut PageBytes) {
    // Like the server, take a new or damaged page as one whose bits are all clear.
    if PageEditor::open(page).is_err() {
        PageEditor::init(page, &[]);
    }
    let own = changes(record).into_iter().flatten().filter(|change| change.map_page() == address);
    for MapChange { heap_block, bits, .. } in own {
        let slot = vm::locate(heap_block).1;
        match bits {
            BitChange::Set(bits) => vm::set_bits(page, slot, bits, true),
            BitChange::Clear(bits) => vm::set_bits(page, slot, bits, false),
            BitChange::ClearToEnd => (slot..vm::SLOTS as usize)
                .for_each(|slot| vm::set_bits(page, slot, BOTH_BITS, false)),
        }
    }
}
