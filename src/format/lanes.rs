//! A table's line pointers and tuple flags eight at a time, for loops without branches.
//!
//! No branch could foresee which rows are dead, and the compiler does not vectorise this by itself.

use std::ops::Range;

use wide::{i16x8, i32x8};

use super::{
    decode::Leaf,
    page::{BLOCK_SIZE, HEADER_LEN, ItemRules, LinePointer, LpState, Page},
};

/// A value for each of eight line pointers. A condition is all ones where it holds.
pub type Lanes = i16x8;

const LANES: usize = 8;

#[inline(always)]
pub fn all(value: u16) -> Lanes {
    Lanes::splat(value.cast_signed())
}

/// Where the bits of `among` are just those of `set`.
#[inline(always)]
pub fn has_bits(values: Lanes, among: u16, set: u16) -> Lanes {
    (values & all(among)).simd_eq(all(set))
}

/// Where an engine's tuples have their flags. The headers of heap and of zheap end alike, in
/// `t_infomask2`, `t_infomask` and `t_hoff`.
#[derive(Clone, Copy)]
pub struct TupleRules {
    pub item: ItemRules,
    pub header_len: usize,
    pub hoff_alignment: u16,
}

/// The tuple fields mean nothing where `is_sound` does not hold.
pub struct Tuples {
    /// Past the page's last line pointer, all ones.
    lp_flags: Lanes,
    pub lp_len: Lanes,
    /// Without its low byte.
    pub t_infomask2: Lanes,
    pub t_infomask: Lanes,
    pub t_hoff: Lanes,
    /// The line pointer is normal, its item is in place, and `t_hoff` fits it.
    pub is_sound: Lanes,
}

impl Tuples {
    /// The `nth` eight, which must lie within the page.
    #[inline(always)]
    pub fn of(page: &Page, rules: TupleRules, nth: usize) -> Self {
        let words = &page.bytes[HEADER_LEN..].as_chunks::<{ LANES * LinePointer::LEN }>().0[nth];
        // Written out, since `array::map` is not always inlined.
        let (mut pointers, mut ends) = ([0; LANES], [0; LANES]);
        for (lane, word) in words.as_chunks().0.iter().enumerate() {
            // An item that starts later is not sound, and any bytes will do for it.
            let lp_off = usize::from(LinePointer::from_le(word).lp_off());
            let end = lp_off.min(BLOCK_SIZE - rules.header_len) + rules.header_len;
            pointers[lane] = i32::from_le_bytes(*word);
            ends[lane] = Leaf::from_le(&page.bytes[end - i32::LEN..end]);
        }
        let (pointers, ends) = (i32x8::from_array(pointers), i32x8::from_array(ends));
        let [off, flags, len] = LinePointer::FIELDS;
        let (lp_off, lp_len) = (field(pointers, off), field(pointers, len));
        let places = all((nth * LANES) as u16) + Lanes::from_array([1, 2, 3, 4, 5, 6, 7, 8]);
        let lp_flags =
            field(pointers, flags) | places.simd_gt(all(page.line_pointer_count() as u16));
        let t_infomask2 = field(ends, (0, 8)) << 8;
        let (t_infomask, t_hoff) = (field(ends, (8, 16)), field(ends, (24, 8)));

        let Range { start, end } = page.item_area();
        let is_misplaced =
            lp_off.simd_lt(all(start as u16)) | lp_len.simd_gt(all(end as u16) - lp_off);
        let is_unfit = t_hoff.simd_lt(all(rules.header_len as u16)) | t_hoff.simd_gt(lp_len);
        let slack =
            lp_off & all(rules.item.alignment as u16 - 1) | t_hoff & all(rules.hoff_alignment - 1);
        let is_sound = lp_flags.simd_eq(all(LpState::Normal as u16))
            & slack.simd_eq(Lanes::ZERO)
            & !(is_misplaced | is_unfit);
        Self { lp_flags, lp_len, t_infomask2, t_infomask, t_hoff, is_sound }
    }

    #[inline(always)]
    pub fn exist(&self) -> Lanes {
        self.lp_flags.simd_gt(!Lanes::ZERO)
    }

    #[inline(always)]
    pub fn are(&self, state: LpState) -> Lanes {
        self.lp_flags.simd_eq(all(state as u16))
    }
}

/// The `width` bits from `first` up.
#[inline(always)]
fn field(words: i32x8, (first, width): (u32, u32)) -> Lanes {
    // Sixteen bits must keep their sign to be narrowed unchanged.
    Lanes::from_i32x8_saturate(match width {
        16 => words << (16 - first) >> 16,
        _ => words >> first & i32x8::splat((1 << width) - 1),
    })
}
