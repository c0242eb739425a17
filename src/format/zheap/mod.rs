//! The formats of the zheap forks. This file has the data page and the metapage, and the submodules
//! have tuples, TPD pages and undo.

pub mod tpd;
pub mod tuple;
pub mod undo;
pub mod undo_log;

use serde::Serialize;

use self::tuple::ZheapTuple;
pub use super::page::zheap_slots::{SLOT_COUNTS, slots_in_special};
use super::{
    decode::{Leaf, Reader, Recorder, Trace, join_fields},
    page::{
        BLOCK_SIZE, HEADER_LEN, LinePointer, LpState, Page, PageBytes, PageFlags, edit::PageEditor,
        zheap_slots::SLOT_LEN,
    },
};
use crate::base::{
    finding::Defect,
    types::{BlockNumber, FullXid, Tid, UndoPtr, named},
};

const META_MAGIC: u32 = 0xA056;

/// A transaction slot: a transaction that changed the page, and the start of its undo chain.
#[derive(Clone, Copy, Debug, Default)]
pub struct TransInfo {
    pub fxid: FullXid,
    /// The newest undo record written through this slot for this page.
    pub urec_ptr: UndoPtr,
}

impl TransInfo {
    pub const LEN: usize = SLOT_LEN;

    /// Reads one slot, from a page's special space or from a TPD entry.
    #[inline]
    pub fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        Ok(Self { fxid: r.field("fxid")?, urec_ptr: r.field("urec_ptr")? })
    }

    /// Reads an array of slots that fills `bytes`.
    #[inline]
    pub fn all_in(bytes: &[u8]) -> impl ExactSizeIterator<Item = Self> {
        let slots = bytes.as_chunks::<{ Self::LEN }>().0.iter();
        slots.map(|slot| Self::read(&mut Reader::new(slot)).expect("a slot is 16 bytes"))
    }

    /// The slot as it is stored.
    #[inline]
    pub fn to_bytes(self) -> [u8; Self::LEN] {
        join_fields(&[&self.fxid.0.to_le_bytes(), &self.urec_ptr.0.to_le_bytes()])
    }

    /// What is left of a `stored` slot when it is freed. Unless it is frozen, it keeps its undo chain.
    pub fn freed(stored: &[u8; Self::LEN], is_frozen: bool) -> Self {
        let kept = Self::all_in(stored).next().filter(|_| !is_frozen).unwrap_or_default();
        Self { fxid: FullXid(0), ..kept }
    }

    /// The last slot of a page whose TPD entry is at `entry`.
    pub fn of_tpd_pointer(entry: Tid) -> Self {
        Self {
            fxid: FullXid(u64::from(entry.block) << 32 | u64::from(entry.lp)),
            urec_ptr: UndoPtr(0),
        }
    }

    /// Reads the slot as the address of a TPD entry. A page that ran out of slots keeps that
    /// address in its last slot.
    pub fn as_tpd_pointer(self) -> Tid {
        read_tpd_pointer(&mut Reader::new(&self.fxid.0.to_le_bytes())).expect("it has 8 bytes")
    }
}

#[inline]
fn read_tpd_pointer(r: &mut Reader<impl Trace>) -> Result<Tid, Defect> {
    Ok(Tid { lp: r.field::<u32>("tpd_lp")? as u16, block: r.field("tpd_block")? })
}

/// The number of transaction slots on a zheap data page, or `None` for any other page.
#[inline]
pub fn slots_of(page: &Page) -> Option<usize> {
    slots_in_special(page.special().len())
}

/// Whether the page ran out of transaction slots, so that its last slot points to a TPD entry.
pub fn has_tpd_slot(page: &Page) -> bool {
    page.header.pd_flags.contains(PageFlags::PD_PAGE_HAS_TPD_SLOT)
}

/// Where the page's TPD entry is, if it has one.
pub fn tpd_pointer_of(page: &Page) -> Option<Tid> {
    let last = TransInfo::all_in(&page.bytes[page.special()]).last();
    last.filter(|_| has_tpd_slot(page)).map(TransInfo::as_tpd_pointer)
}

/// `ZheapInitPage`: makes `bytes` a data page without items. `slots` must be in [`SLOT_COUNTS`].
pub fn init_page(bytes: &mut PageBytes, slots: usize) {
    PageEditor::init(bytes, &[0; *SLOT_COUNTS.end() * SLOT_LEN][..slots * SLOT_LEN]);
}

/// The state of a line pointer on a zheap data page. zheap has no redirects, and uses `lp_flags` 2
/// for `Deleted`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ZheapLpState {
    Unused,
    /// Freed by a VACUUM that may still roll back.
    Pending,
    Normal,
    /// The tuple was pruned, but a snapshot may still see its version in undo.
    Deleted,
    Dead,
}

named!(ZheapLpState { Unused => "unused", Pending => "pending", Normal => "normal", Deleted => "deleted", Dead => "dead" });

/// A line pointer as zheap reads it. If it has no tuple, `lp_off` holds flags in its low seven
/// bits, and a transaction slot number above them.
#[derive(Clone, Copy)]
pub struct ZheapLinePointer(pub LinePointer);

impl ZheapLinePointer {
    const DELETED: u16 = 1;
    const XACT_INVALID: u16 = 2;
    const XACT_PENDING: u16 = 3;

    /// `ItemIdSetDeleted`: a line pointer whose tuple was pruned.
    pub fn deleted(slot: u8, is_gone: bool, is_slot_reused: bool) -> LinePointer {
        let flags =
            u16::from(is_gone) * Self::DELETED + u16::from(is_slot_reused) * Self::XACT_INVALID;
        LinePointer::new(LpState::Redirect, u16::from(slot) << 7 | flags, 0)
    }

    /// An unused or a dead line pointer that the transaction in `slot` may still have to restore.
    pub fn pending(state: LpState, slot: u8) -> LinePointer {
        LinePointer::new(state, u16::from(slot) << 7 | Self::XACT_PENDING, 0)
    }

    /// The transaction slot number. It is meaningful only if [`Self::has_slot`] is true.
    pub fn slot(self) -> u8 {
        (self.0.lp_off() >> 7) as u8
    }

    fn flags(self) -> u16 {
        self.0.lp_off() & 0x7F
    }

    /// The state, from `lp_flags` and from the flags in `lp_off`.
    pub fn state(self) -> ZheapLpState {
        match self.0.state() {
            LpState::Unused if self.flags() == Self::XACT_PENDING => ZheapLpState::Pending,
            LpState::Unused => ZheapLpState::Unused,
            LpState::Normal => ZheapLpState::Normal,
            LpState::Redirect => ZheapLpState::Deleted,
            LpState::Dead => ZheapLpState::Dead,
        }
    }

    /// Whether `lp_off` holds the slot of the transaction that deleted or freed the item.
    pub fn has_slot(self) -> bool {
        self.state() == ZheapLpState::Deleted
            || self.state() != ZheapLpState::Normal && self.flags() == Self::XACT_PENDING
    }

    /// Whether the item is deleted, and another transaction has since taken over its slot.
    pub fn is_slot_reused(self) -> bool {
        self.state() == ZheapLpState::Deleted && self.flags() & Self::XACT_INVALID != 0
    }
}

/// `PageGetZHeapFreeSpace`: the bytes available for a new tuple. It is zero if the page has the
/// maximum number of line pointers, and none is unused.
pub fn usable_free_space(page: &Page) -> usize {
    let max_items = (page.special().start - HEADER_LEN) / (tuple::HEADER_LEN + LinePointer::LEN);
    page.usable_free_space(max_items, |pointer| {
        ZheapLinePointer(pointer).state() == ZheapLpState::Unused
    })
}

/// Records the fields of a zheap data page after its header, for the hex view.
pub fn annotate(page: &Page, recorder: &Recorder) {
    page.annotate_items(recorder, "tuple", tuple::ITEM_RULES, |_, tuple| {
        ZheapTuple::read(tuple).map(drop)
    });
    let mut special = Reader::traced(page.bytes, recorder).window(page.special());
    let count = page.special().len() / TransInfo::LEN;
    for slot in 1..=count {
        if slot == count && has_tpd_slot(page) {
            recorder.group(format_args!("slot[{slot}], which points at the TPD entry"));
            read_tpd_pointer(&mut special).ok();
            special.rest("unused");
        } else {
            recorder.group(format_args!("slot[{slot}]"));
            TransInfo::read(&mut special).ok();
        }
    }
}

/// The metapage, which is block 0 of every zheap table.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ZheapMetaPage {
    pub zhm_magic: u32,
    pub zhm_version: u32,
    pub zhm_first_used_tpd_page: BlockNumber,
    pub zhm_last_used_tpd_page: BlockNumber,
}

impl ZheapMetaPage {
    const LEN: usize = 16;

    /// The metapage of a table whose list of TPD pages has these ends.
    pub fn new(zhm_first_used_tpd_page: BlockNumber, zhm_last_used_tpd_page: BlockNumber) -> Self {
        Self {
            zhm_magic: META_MAGIC,
            zhm_version: 1,
            zhm_first_used_tpd_page,
            zhm_last_used_tpd_page,
        }
    }

    /// What follows the page header.
    pub fn to_bytes(self) -> [u8; Self::LEN] {
        let fields = [
            self.zhm_magic,
            self.zhm_version,
            self.zhm_first_used_tpd_page,
            self.zhm_last_used_tpd_page,
        ];
        join_fields(&[fields.map(u32::to_le_bytes).as_flattened()])
    }

    /// Reads the metapage. `None` for any other page.
    pub fn of(page: &Page, trace: impl Trace) -> Option<Self> {
        if !page.special().is_empty() || page.gap() != (HEADER_LEN + Self::LEN..BLOCK_SIZE) {
            return None;
        }
        let r = &mut Reader::traced(page.bytes, trace).window(HEADER_LEN..BLOCK_SIZE);
        Self::read(r).ok().filter(|meta| meta.zhm_magic == META_MAGIC)
    }

    fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        Ok(Self {
            zhm_magic: r.field("zhm_magic")?,
            zhm_version: r.field("zhm_version")?,
            zhm_first_used_tpd_page: r.field("zhm_first_used_tpd_page")?,
            zhm_last_used_tpd_page: r.field("zhm_last_used_tpd_page")?,
        })
    }
}
