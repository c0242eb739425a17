//! The frame that every relation page shares: header, line pointers and special space.

use std::{fmt, ops::Range};

use serde::Serialize;

use super::{
    decode::{Leaf, Reader, Recorder, Trace, flags},
    zheap,
};
use crate::base::{
    finding::{Defect, defect},
    types::{Lsn, OffsetNumber, Xid, named},
};

pub const BLOCK_SIZE: usize = 8192;
pub const HEADER_LEN: usize = 24;
pub const MAXALIGN: usize = 8;
pub const LAYOUT_VERSION: u16 = 4;

pub type PageBytes = [u8; BLOCK_SIZE];

pub const fn maxalign(len: usize) -> usize {
    (len + MAXALIGN - 1) & !(MAXALIGN - 1)
}

/// The bytes that inserts leave free on each page.
pub fn reserved_by(fillfactor: Option<u8>) -> usize {
    BLOCK_SIZE * usize::from(100 - fillfactor.unwrap_or(100)) / 100
}

flags! {
    PageFlags: u16 {
        PD_HAS_FREE_LINES = 0x0001,
        PD_PAGE_FULL = 0x0002,
        PD_ALL_VISIBLE = 0x0004,
        PD_PAGE_HAS_TPD_SLOT = 0x0008,
    }
}

/// The one LSN on disk that is stored with its high half first.
#[derive(Clone, Copy, Serialize)]
struct PageLsn(Lsn);

impl Leaf for PageLsn {
    const LEN: usize = 8;

    #[inline(always)]
    fn from_le(bytes: &[u8]) -> Self {
        Self(Lsn(<u64 as Leaf>::from_le(bytes).rotate_left(32)))
    }
}

impl fmt::Display for PageLsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct PageHeader {
    pub pd_lsn: Lsn,
    /// Signed, as pageinspect prints it.
    pub pd_checksum: i16,
    pub pd_flags: PageFlags,
    pub pd_lower: u16,
    pub pd_upper: u16,
    pub pd_special: u16,
    pub pd_pagesize_version: u16,
    pub pd_prune_xid: Xid,
}

impl PageHeader {
    #[inline(always)]
    pub fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        Ok(Self {
            pd_lsn: r.field::<PageLsn>("pd_lsn")?.0,
            pd_checksum: r.field("pd_checksum")?,
            pd_flags: r.field("pd_flags")?,
            pd_lower: r.field("pd_lower")?,
            pd_upper: r.field("pd_upper")?,
            pd_special: r.field("pd_special")?,
            pd_pagesize_version: r.field("pd_pagesize_version")?,
            pd_prune_xid: r.field("pd_prune_xid")?,
        })
    }

    pub fn page_size(&self) -> u16 {
        self.pd_pagesize_version & 0xFF00
    }

    pub fn layout_version(&self) -> u16 {
        self.pd_pagesize_version & 0x00FF
    }

    /// Whether the offsets describe a page of `size` bytes.
    pub fn verify(&self, size: usize) -> Result<(), Defect> {
        let Self { pd_lower, pd_upper, pd_special, pd_flags, pd_pagesize_version, .. } = *self;
        let bounds = [HEADER_LEN, pd_lower.into(), pd_upper.into(), pd_special.into(), size];
        if !bounds.is_sorted() || !usize::from(pd_special).is_multiple_of(MAXALIGN) {
            return Err(defect!(
                PageHeaderInvalid,
                "pd_lower {pd_lower}, pd_upper {pd_upper} and pd_special {pd_special} \
                 must rise from {HEADER_LEN} to {size}, the last a multiple of {MAXALIGN}"
            ));
        }
        if (usize::from(self.page_size()), self.layout_version()) != (size, LAYOUT_VERSION) {
            let expected = size | usize::from(LAYOUT_VERSION);
            return Err(defect!(
                PageHeaderInvalid,
                "pd_pagesize_version is {pd_pagesize_version:#06x}, not {expected:#06x}"
            ));
        }
        let mut possible = PageFlags::all();
        possible.set(
            PageFlags::PD_PAGE_HAS_TPD_SLOT,
            zheap::slots_in_special(size - usize::from(pd_special)).is_some(),
        );
        if !possible.contains(pd_flags) {
            return Err(defect!(
                PageHeaderInvalid,
                "pd_flags {:#06x} has bits that no such page uses",
                pd_flags.bits()
            ));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LpState {
    Unused = 0,
    Normal = 1,
    Redirect = 2,
    Dead = 3,
}

named!(LpState { Unused => "unused", Normal => "normal", Redirect => "redirect", Dead => "dead" });

/// `ItemIdData`: three bit fields in one word.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct LinePointer(u32);

impl LinePointer {
    /// The first bit and the width of `lp_off`, `lp_flags` and `lp_len`.
    pub(super) const FIELDS: [(u32, u32); 3] = [(0, 15), (15, 2), (17, 15)];

    #[inline(always)]
    fn field(self, (first, width): (u32, u32)) -> u32 {
        self.0 >> first & ((1 << width) - 1)
    }

    #[inline(always)]
    pub fn lp_off(self) -> u16 {
        self.field(Self::FIELDS[0]) as u16
    }

    #[inline(always)]
    pub fn lp_flags(self) -> u8 {
        self.field(Self::FIELDS[1]) as u8
    }

    #[inline(always)]
    pub fn lp_len(self) -> u16 {
        self.field(Self::FIELDS[2]) as u16
    }

    #[inline(always)]
    pub fn state(self) -> LpState {
        match self.lp_flags() {
            0 => LpState::Unused,
            1 => LpState::Normal,
            2 => LpState::Redirect,
            _ => LpState::Dead,
        }
    }

    /// Where the item lies on its page.
    #[inline(always)]
    pub fn range(self) -> Range<usize> {
        let start = usize::from(self.lp_off());
        start..start + usize::from(self.lp_len())
    }
}

impl Leaf for LinePointer {
    const LEN: usize = 4;

    #[inline(always)]
    fn from_le(bytes: &[u8]) -> Self {
        Self(<u32 as Leaf>::from_le(bytes))
    }
}

impl fmt::Display for LinePointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "lp_off {} lp_flags {} lp_len {}", self.lp_off(), self.lp_flags(), self.lp_len())
    }
}

/// A block with its header read. Its methods stay in bounds whatever the header claims.
#[derive(Clone, Copy)]
pub struct Page<'a> {
    pub bytes: &'a PageBytes,
    pub header: PageHeader,
}

impl<'a> Page<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a PageBytes) -> Self {
        let header = PageHeader::read(&mut Reader::new(bytes)).expect("a block holds a header");
        Self { bytes, header }
    }

    /// Whether it was added to the file and never written: all zeros.
    pub fn is_new(&self) -> bool {
        self.header.pd_upper == 0 && *self.bytes == [0; BLOCK_SIZE]
    }

    /// The same page with items allowed anywhere after the line pointers, for when `pd_upper` and
    /// `pd_special` cannot be believed.
    pub fn without_bounds(&self) -> Self {
        let header = PageHeader {
            pd_upper: self.header.pd_lower,
            pd_special: BLOCK_SIZE as u16,
            ..self.header
        };
        Self { header, ..*self }
    }

    /// The gap between the line pointers and the items.
    pub fn gap(&self) -> Range<usize> {
        let lower = usize::from(self.header.pd_lower).clamp(HEADER_LEN, BLOCK_SIZE);
        lower..usize::from(self.header.pd_upper).clamp(lower, BLOCK_SIZE)
    }

    /// Where the items lie.
    pub fn item_area(&self) -> Range<usize> {
        let upper = usize::from(self.header.pd_upper).min(BLOCK_SIZE);
        upper..usize::from(self.header.pd_special).clamp(upper, BLOCK_SIZE)
    }

    pub fn special(&self) -> Range<usize> {
        usize::from(self.header.pd_special).min(BLOCK_SIZE)..BLOCK_SIZE
    }

    /// `PageGetFreeSpace`: the gap, less the line pointer that a new item would need.
    pub fn free_space(&self) -> usize {
        self.gap().len().saturating_sub(LinePointer::LEN)
    }

    /// The same for a table, where it is none once the page has `most` line pointers and none to reuse.
    #[inline]
    pub fn usable_free_space(&self, most: usize, is_unused: impl Fn(LinePointer) -> bool) -> usize {
        let can_reuse_one = || {
            self.header.pd_flags.contains(PageFlags::PD_HAS_FREE_LINES)
                && self.line_pointers().any(|(_, pointer)| is_unused(pointer))
        };
        if self.line_pointer_count() < most || can_reuse_one() { self.free_space() } else { 0 }
    }

    #[inline(always)]
    pub fn line_pointer_words(&self) -> &'a [[u8; LinePointer::LEN]] {
        self.bytes[HEADER_LEN..self.gap().start].as_chunks().0
    }

    pub fn line_pointer_count(&self) -> usize {
        self.line_pointer_words().len()
    }

    #[inline(always)]
    pub fn line_pointers(&self) -> impl Iterator<Item = (OffsetNumber, LinePointer)> + use<'a> {
        let words = self.line_pointer_words().iter().enumerate();
        words.map(|(index, word)| (index as OffsetNumber + 1, LinePointer::from_le(word)))
    }

    /// Most pages have none, which a loop without branches finds out first: only `LP_DEAD` has both
    /// bits of `lp_flags` set.
    #[inline(always)]
    pub fn dead_line_pointers(
        &self,
    ) -> impl Iterator<Item = (OffsetNumber, LinePointer)> + use<'a> {
        let pairs =
            self.line_pointers().fold(0, |pairs, (_, LinePointer(word))| pairs | word & word >> 1);
        let searched = if LinePointer(pairs).lp_flags() & 1 == 1 { usize::MAX } else { 0 };
        self.line_pointers().take(searched).filter(|(_, pointer)| pointer.state() == LpState::Dead)
    }

    #[inline(always)]
    pub fn line_pointer(&self, lp: OffsetNumber) -> Option<LinePointer> {
        let word = self.line_pointer_words().get(usize::from(lp).checked_sub(1)?)?;
        Some(LinePointer::from_le(word))
    }

    /// The bytes that a line pointer names, if they are where an item can be.
    #[inline(always)]
    pub fn item(&self, pointer: LinePointer, rules: ItemRules) -> Result<&'a [u8], Defect> {
        self.item_in_place(pointer, rules)
            .ok_or_else(|| misplaced_item(pointer, self.item_area(), rules))
    }

    /// The same for a scan's inner loop: `None` for any line pointer that is not normal and sound.
    #[inline(always)]
    pub fn normal_item(&self, pointer: LinePointer, rules: ItemRules) -> Option<&'a [u8]> {
        if pointer.state() == LpState::Normal { self.item_in_place(pointer, rules) } else { None }
    }

    #[inline(always)]
    pub fn item_in_place(&self, pointer: LinePointer, rules: ItemRules) -> Option<&'a [u8]> {
        let (range, area) = (pointer.range(), self.item_area());
        let is_placed = range.start >= area.start && range.start.is_multiple_of(rules.alignment);
        match self.bytes[..area.end].get(range) {
            Some(item) if is_placed && item.len() >= rules.min_len => Some(item),
            _ => {
                // Or else every item would pay for a chain of conditional moves.
                std::hint::cold_path();
                None
            }
        }
    }

    pub fn annotate_header(&self, recorder: &Recorder) {
        PageHeader::read(&mut Reader::traced(self.bytes, recorder.group("header")))
            .expect("a block holds a header");
    }

    /// Records the line pointers, the gap, and through `annotate_item` each item that is in place.
    pub fn annotate_items(
        &self,
        recorder: &Recorder,
        noun: &str,
        rules: ItemRules,
        annotate_item: impl Fn(OffsetNumber, &mut Reader<&Recorder>) -> Result<(), Defect>,
    ) {
        let page = Reader::traced(self.bytes, recorder);
        let mut array = page.window(HEADER_LEN..self.gap().start);
        for (lp, pointer) in self.line_pointers() {
            recorder.group(format_args!("lp[{lp}]"));
            array.field::<LinePointer>("ItemIdData").expect("it was just read");
            if self.item(pointer, rules).is_ok() {
                recorder.group(format_args!("{noun}[{lp}]"));
                let Range { start, end } = pointer.range();
                let mut item = page.window(start..end);
                if annotate_item(lp, &mut item).is_err() {
                    item.rest("unreadable");
                }
                recorder
                    .span("padding", end..end.next_multiple_of(rules.alignment).min(BLOCK_SIZE));
            }
        }
        recorder.group("").span("free space", self.gap());
    }
}

/// Where an access method puts its items.
#[derive(Clone, Copy)]
pub struct ItemRules {
    pub min_len: usize,
    pub alignment: usize,
}

#[cold]
#[inline(never)]
fn misplaced_item(pointer: LinePointer, area: Range<usize>, rules: ItemRules) -> Defect {
    let (lp_off, lp_len) = (pointer.lp_off(), pointer.lp_len());
    if usize::from(lp_len) < rules.min_len {
        defect!(
            LinePointerInvalid,
            "lp_len {lp_len} is below the {} bytes of the smallest item",
            rules.min_len
        )
    } else if !usize::from(lp_off).is_multiple_of(rules.alignment) {
        defect!(LinePointerInvalid, "lp_off {lp_off} is not a multiple of {}", rules.alignment)
    } else {
        defect!(
            LinePointerInvalid,
            "the item at {lp_off}, of {lp_len} bytes, is not between pd_upper {} and pd_special {}",
            area.start,
            area.end
        )
    }
}
