//! Reads a table's line pointers and tuple flags eight at a time with SIMD, for loops without
//! branches.
//!
//! The CPU cannot predict which rows are dead, so a branch for each row is slow, and the compiler
//! does not vectorise such a loop by itself.

use std::ops::Range;

use wide::{i16x8, i32x8};

use super::{
    decode::Leaf,
    page::{BLOCK_SIZE, HEADER_LEN, ItemRules, LinePointer, LpState, Page},
};

/// A 16-bit value for each of eight line pointers. As a mask, a lane is all ones for true and zero
/// for false.
pub type Lanes = i16x8;

const LANES: usize = 8;

/// Puts `value` in every lane.
#[inline]
pub fn all(value: u16) -> Lanes {
    Lanes::splat(value.cast_signed())
}

/// A mask of the lanes in which `value & among == set`.
#[inline]
pub fn has_bits(values: Lanes, among: u16, set: u16) -> Lanes {
    (values & all(among)).simd_eq(all(set))
}

/// The layout of a table access method's tuples. The headers of heap and zheap both end in
/// `t_infomask2`, `t_infomask` and `t_hoff`, so the header's length locates those fields.
#[derive(Clone, Copy)]
pub struct TupleRules {
    pub item: ItemRules,
    pub header_len: usize,
    pub hoff_alignment: u16,
}

/// Eight line pointers and the flags of their tuples. The `t_` fields are meaningful only in the
/// lanes where `is_sound` is true.
pub struct TupleLanes {
    /// All ones in the lanes after the page's last line pointer.
    lp_flags: Lanes,
    pub lp_len: Lanes,
    /// Only the high byte. The low byte is zero.
    pub t_infomask2: Lanes,
    pub t_infomask: Lanes,
    pub t_hoff: Lanes,
    /// A mask of the normal line pointers whose item has a valid position and a valid `t_hoff`.
    pub is_sound: Lanes,
}

impl TupleLanes {
    /// Reads the `nth` group of eight line pointers, counted from 0. The group must fit in the
    /// block.
    #[inline(always)]
    pub fn of(page: &Page, rules: TupleRules, nth: usize) -> Self {
        let words = &page.bytes[HEADER_LEN..].as_chunks::<{ LANES * LinePointer::LEN }>().0[nth];
        // This is a plain loop, because `array::map` is not always inlined.
        let (mut pointers, mut header_ends) = ([0; LANES], [0; LANES]);
        for (lane, word) in words.as_chunks().0.iter().enumerate() {
            // The offset is clamped to stay in the page. Such an item is not sound, so it does not
            // matter which bytes are read.
            let lp_off = usize::from(LinePointer::from_le(word).lp_off());
            let end = lp_off.min(BLOCK_SIZE - rules.header_len) + rules.header_len;
            pointers[lane] = i32::from_le_bytes(*word);
            header_ends[lane] = Leaf::from_le(&page.bytes[end - i32::LEN..end]);
        }
        let (pointers, header_ends) = (i32x8::from_array(pointers), i32x8::from_array(header_ends));
        let [off, flags, len] = LinePointer::FIELDS;
        let (lp_off, lp_len) = (field(pointers, off), field(pointers, len));
        let lp_numbers = all((nth * LANES) as u16) + Lanes::from_array([1, 2, 3, 4, 5, 6, 7, 8]);
        let lp_flags =
            field(pointers, flags) | lp_numbers.simd_gt(all(page.line_pointer_count() as u16));
        let t_infomask2 = field(header_ends, (0, 8)) << 8;
        let (t_infomask, t_hoff) = (field(header_ends, (8, 16)), field(header_ends, (24, 8)));

        let Range { start, end } = page.item_area();
        let is_misplaced =
            lp_off.simd_lt(all(start as u16)) | lp_len.simd_gt(all(end as u16) - lp_off);
        let has_bad_hoff = t_hoff.simd_lt(all(rules.header_len as u16)) | t_hoff.simd_gt(lp_len);
        let misaligned_bits =
            lp_off & all(rules.item.alignment as u16 - 1) | t_hoff & all(rules.hoff_alignment - 1);
        let is_sound = lp_flags.simd_eq(all(LpState::Normal as u16))
            & misaligned_bits.simd_eq(Lanes::ZERO)
            & !(is_misplaced | has_bad_hoff);
        Self { lp_flags, lp_len, t_infomask2, t_infomask, t_hoff, is_sound }
    }

    /// A mask of the lanes that have a line pointer. A page's last group may have fewer than eight.
    #[inline]
    pub fn exist(&self) -> Lanes {
        self.lp_flags.simd_gt(!Lanes::ZERO)
    }

    /// A mask of the line pointers that are in `state`.
    #[inline]
    pub fn are(&self, state: LpState) -> Lanes {
        self.lp_flags.simd_eq(all(state as u16))
    }
}

/// Extracts `width` bits from each word, starting at bit `first`.
#[inline]
fn field(words: i32x8, (first, width): (u32, u32)) -> Lanes {
    // A 16-bit field is sign-extended, so that the saturating conversion does not change it.
    Lanes::from_i32x8_saturate(match width {
        16 => words << (16 - first) >> 16,
        _ => words >> first & i32x8::splat((1 << width) - 1),
    })
}
