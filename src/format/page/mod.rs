//! The layout that every relation page shares: header, line pointers, items and special space.

pub mod edit;
mod header;
mod line_pointer;
mod sizes;
pub(super) mod zheap_slots;

use std::ops::Range;

pub use header::{PageFlags, PageHeader};
pub use line_pointer::{LinePointer, LpState};
pub use sizes::{
    BLOCK_SIZE, HEADER_LEN, LAYOUT_VERSION, MAXALIGN, PageBytes, maxalign, reserved_by,
};

use super::decode::{Leaf, Reader, Recorder, Trace};
use crate::base::{
    finding::{Defect, defect},
    types::OffsetNumber,
};

/// A block and its parsed header. No method reads outside the block, even if the header is damaged.
#[derive(Clone, Copy)]
pub struct Page<'a> {
    pub bytes: &'a PageBytes,
    pub header: PageHeader,
}

impl<'a> Page<'a> {
    /// Parses the header without checking it. [`PageHeader::verify`] checks it.
    #[inline]
    pub fn new(bytes: &'a PageBytes) -> Self {
        let header = PageHeader::read(&mut Reader::new(bytes)).expect("a block holds a header");
        Self { bytes, header }
    }

    /// Whether the page is all zeros, as it is when the file was extended and the page not yet
    /// written.
    pub fn is_new(&self) -> bool {
        self.header.pd_upper == 0 && *self.bytes == [0; BLOCK_SIZE]
    }

    /// A view of the page in which items may be anywhere after the line pointers. Use it when
    /// `pd_upper` and `pd_special` are damaged.
    pub fn without_bounds(&self) -> Self {
        let header = PageHeader {
            pd_upper: self.header.pd_lower,
            pd_special: BLOCK_SIZE as u16,
            ..self.header
        };
        Self { header, ..*self }
    }

    /// The free space between the line pointers and the items, from `pd_lower` to `pd_upper`.
    pub fn gap(&self) -> Range<usize> {
        let lower = usize::from(self.header.pd_lower).clamp(HEADER_LEN, BLOCK_SIZE);
        lower..usize::from(self.header.pd_upper).clamp(lower, BLOCK_SIZE)
    }

    /// The bytes that hold the items, from `pd_upper` to `pd_special`.
    pub fn item_area(&self) -> Range<usize> {
        let upper = usize::from(self.header.pd_upper).min(BLOCK_SIZE);
        upper..usize::from(self.header.pd_special).clamp(upper, BLOCK_SIZE)
    }

    /// The special space, from `pd_special` to the end. It is empty on a heap page.
    pub fn special(&self) -> Range<usize> {
        usize::from(self.header.pd_special).min(BLOCK_SIZE)..BLOCK_SIZE
    }

    /// `PageGetFreeSpace`: the bytes in the gap, minus the line pointer that a new item would need.
    pub fn free_space(&self) -> usize {
        self.gap().len().saturating_sub(LinePointer::LEN)
    }

    /// The free space of a table's page. It is zero if the page already has `max_items` line
    /// pointers, and none of them can be reused.
    #[inline]
    pub fn usable_free_space(
        &self,
        max_items: usize,
        is_unused: impl Fn(LinePointer) -> bool,
    ) -> usize {
        let can_reuse_one = || {
            self.header.pd_flags.contains(PageFlags::PD_HAS_FREE_LINES)
                && self.line_pointers().any(|(_, pointer)| is_unused(pointer))
        };
        if self.line_pointer_count() < max_items || can_reuse_one() { self.free_space() } else { 0 }
    }

    /// The line pointers as raw bytes, for loops that decode only a part of each.
    #[inline]
    pub fn line_pointer_words(&self) -> &'a [[u8; LinePointer::LEN]] {
        self.bytes[HEADER_LEN..self.gap().start].as_chunks().0
    }

    /// `PageGetMaxOffsetNumber`: the number of line pointers, in any state.
    pub fn line_pointer_count(&self) -> usize {
        self.line_pointer_words().len()
    }

    /// Every line pointer, with its number counted from 1.
    #[inline]
    pub fn line_pointers(&self) -> impl Iterator<Item = (OffsetNumber, LinePointer)> + use<'a> {
        let words = self.line_pointer_words().iter().enumerate();
        words.map(|(index, word)| (index as OffsetNumber + 1, LinePointer::from_le(word)))
    }

    /// The `LP_DEAD` line pointers, with their numbers. Most pages have none, so a loop without
    /// branches checks that first: only `LP_DEAD` has both bits of `lp_flags` set.
    #[inline]
    pub fn dead_line_pointers(
        &self,
    ) -> impl Iterator<Item = (OffsetNumber, LinePointer)> + use<'a> {
        let pairs =
            self.line_pointers().fold(0, |pairs, (_, LinePointer(word))| pairs | word & word >> 1);
        let searched = if LinePointer(pairs).lp_flags() & 1 == 1 { usize::MAX } else { 0 };
        self.line_pointers().take(searched).filter(|(_, pointer)| pointer.state() == LpState::Dead)
    }

    /// The line pointer with the number `lp`, or `None` if the page has no such line pointer.
    #[inline]
    pub fn line_pointer(&self, lp: OffsetNumber) -> Option<LinePointer> {
        let word = self.line_pointer_words().get(usize::from(lp).checked_sub(1)?)?;
        Some(LinePointer::from_le(word))
    }

    /// The bytes that a line pointer points to, whatever its state. Fails if they break `rules`, or
    /// are not between `pd_upper` and `pd_special`.
    #[inline]
    pub fn item(&self, pointer: LinePointer, rules: ItemRules) -> Result<&'a [u8], Defect> {
        self.item_in_place(pointer, rules)
            .ok_or_else(|| misplaced_item(pointer, self.item_area(), rules))
    }

    /// The item of an `LP_NORMAL` line pointer, for a scan's inner loop. `None` for any other
    /// state, and wherever [`Self::item`] would fail.
    #[inline]
    pub fn normal_item(&self, pointer: LinePointer, rules: ItemRules) -> Option<&'a [u8]> {
        if pointer.state() == LpState::Normal { self.item_in_place(pointer, rules) } else { None }
    }

    /// Like [`Self::item`], but returns `None` instead of describing what is wrong.
    #[inline]
    pub fn item_in_place(&self, pointer: LinePointer, rules: ItemRules) -> Option<&'a [u8]> {
        let (range, area) = (pointer.range(), self.item_area());
        // A mask spares a division where the rules are not a constant.
        let is_placed = range.start >= area.start && range.start & (rules.alignment - 1) == 0;
        match self.bytes[..area.end].get(range) {
            Some(item) if is_placed && item.len() >= rules.min_len => Some(item),
            _ => {
                // Without this hint, the compiler uses conditional moves, which slow down every
                // item.
                std::hint::cold_path();
                None
            }
        }
    }

    /// Records the fields of the page header, for the hex view.
    pub fn annotate_header(&self, recorder: &Recorder) {
        PageHeader::read(&mut Reader::traced(self.bytes, recorder.group("header")))
            .expect("a block holds a header");
    }

    /// Records the line pointers and the free space, for the hex view, and calls `annotate_item`
    /// for each item whose position is valid. `noun` names the items' groups, as in `tuple[3]`.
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

/// The minimum length and the alignment of an access method's items, in bytes.
#[derive(Clone, Copy)]
pub struct ItemRules {
    pub min_len: usize,
    /// A power of two.
    pub alignment: usize,
}

#[cold]
#[inline(never)]
fn misplaced_item(pointer: LinePointer, area: Range<usize>, rules: ItemRules) -> Defect {
    let (lp_off, lp_len) = (pointer.lp_off(), pointer.lp_len());
    if usize::from(lp_len) < rules.min_len {
        defect!(
            LinePointerInvalid,
            "lp_len is {lp_len}, but an item needs at least {} bytes",
            rules.min_len
        )
    } else if !usize::from(lp_off).is_multiple_of(rules.alignment) {
        defect!(LinePointerInvalid, "lp_off {lp_off} is not a multiple of {}", rules.alignment)
    } else {
        defect!(
            LinePointerInvalid,
            "the item at byte {lp_off} ({lp_len} bytes long) is not between pd_upper ({}) and pd_special ({})",
            area.start,
            area.end
        )
    }
}
