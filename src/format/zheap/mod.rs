//! The zheap fork: its data pages and metapage here, and its other structures below.

pub mod tpd;
pub mod tuple;
pub mod undo;
pub mod undo_log;

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::Serialize;

use self::tuple::Tuple;
use super::{
    decode::{Leaf, Reader, Recorder, Trace},
    page::{BLOCK_SIZE, HEADER_LEN, LinePointer, LpState, Page, PageFlags},
};
use crate::base::{
    finding::Defect,
    types::{BlockNumber, FullXid, Tid, UndoPtr, named},
};

/// How many transaction slots a server can be built to keep on each page.
pub const SLOT_COUNTS: RangeInclusive<usize> = 2..=31;

const META_MAGIC: u32 = 0xA056;

/// A transaction slot.
#[derive(Clone, Copy, Debug, Default)]
pub struct TransInfo {
    pub fxid: FullXid,
    /// The newest undo record written through this slot for this page.
    pub urec_ptr: UndoPtr,
}

impl TransInfo {
    pub const LEN: usize = 16;

    #[inline(always)]
    pub fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        Ok(Self { fxid: r.field("fxid")?, urec_ptr: r.field("urec_ptr")? })
    }

    /// The slots that lie one after another in `bytes`.
    #[inline(always)]
    pub fn all_in(bytes: &[u8]) -> impl ExactSizeIterator<Item = Self> {
        let slots = bytes.as_chunks::<{ Self::LEN }>().0.iter();
        slots.map(|slot| Self::read(&mut Reader::new(slot)).expect("a slot is 16 bytes"))
    }

    /// The last slot of a page that has overflowed: where its TPD entry is.
    pub fn as_tpd_pointer(self) -> Tid {
        read_tpd_pointer(&mut Reader::new(&self.fxid.0.to_le_bytes())).expect("it has 8 bytes")
    }
}

#[inline(always)]
fn read_tpd_pointer(r: &mut Reader<impl Trace>) -> Result<Tid, Defect> {
    Ok(Tid { lp: r.field::<u32>("tpd_lp")? as u16, block: r.field("tpd_block")? })
}

/// `None` unless it is a data page.
#[inline(always)]
pub fn slots_of(page: &Page) -> Option<usize> {
    slots_in_special(page.special().len())
}

/// The number of slots, if a special space of this size is a data page's. No other page has one so
/// large.
pub fn slots_in_special(len: usize) -> Option<usize> {
    Some(len / TransInfo::LEN)
        .filter(|count| len.is_multiple_of(TransInfo::LEN) && SLOT_COUNTS.contains(count))
}

pub fn has_tpd_slot(page: &Page) -> bool {
    page.header.pd_flags.contains(PageFlags::PD_PAGE_HAS_TPD_SLOT)
}

/// What a line pointer is on a data page. State 2 is never a redirect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ZLpState {
    Unused,
    /// Freed by a VACUUM that may yet roll back.
    Pending,
    Normal,
    /// Its tuple was pruned, but some snapshot may still see it in undo.
    Deleted,
    Dead,
}

named!(ZLpState { Unused => "unused", Pending => "pending", Normal => "normal", Deleted => "deleted", Dead => "dead" });

/// What `lp_off` holds when there is no tuple: a slot number above seven bits of flags.
#[derive(Clone, Copy)]
pub struct Stub(pub LinePointer);

impl Stub {
    const XACT_INVALID: u16 = 2;
    const XACT_PENDING: u16 = 3;

    pub fn slot(self) -> u8 {
        (self.0.lp_off() >> 7) as u8
    }

    fn flags(self) -> u16 {
        self.0.lp_off() & 0x7F
    }

    pub fn state(self) -> ZLpState {
        match self.0.state() {
            LpState::Unused if self.flags() == Self::XACT_PENDING => ZLpState::Pending,
            LpState::Unused => ZLpState::Unused,
            LpState::Normal => ZLpState::Normal,
            LpState::Redirect => ZLpState::Deleted,
            LpState::Dead => ZLpState::Dead,
        }
    }

    pub fn has_slot(self) -> bool {
        self.state() == ZLpState::Deleted
            || self.state() != ZLpState::Normal && self.flags() == Self::XACT_PENDING
    }

    pub fn is_slot_reused(self) -> bool {
        self.state() == ZLpState::Deleted && self.flags() & Self::XACT_INVALID != 0
    }
}

/// `PageGetZHeapFreeSpace`: none once the page has no line pointer left to give.
pub fn usable_free_space(page: &Page) -> usize {
    let most = (page.special().start - HEADER_LEN) / (tuple::HEADER_LEN + LinePointer::LEN);
    page.usable_free_space(most, |pointer| Stub(pointer).state() == ZLpState::Unused)
}

pub fn annotate(page: &Page, recorder: &Recorder) {
    page.annotate_items(recorder, "tuple", tuple::ITEM_RULES, |_, tuple| {
        Tuple::read(tuple).map(drop)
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

/// Block 0 of every zheap table.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct MetaPage {
    pub zhm_magic: u32,
    pub zhm_version: u32,
    pub zhm_first_used_tpd_page: BlockNumber,
    pub zhm_last_used_tpd_page: BlockNumber,
}

impl MetaPage {
    const LEN: usize = 16;

    /// `None` for any other page.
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
