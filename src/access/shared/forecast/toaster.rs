//! Which values of a large row a rewrite would compress, and which it would move to the TOAST table.

use super::shape::{LONG_HEADER_LEN, RowShape, ValueForm, ValueShape};
use crate::{
    access::shared::rows::TupleLayout,
    cluster::{Column, Strategy},
    datum::TOAST_POINTER_LEN,
};

/// `TOAST_TUPLE_THRESHOLD`, which is also the target unless the table has its own.
pub const THRESHOLD: u64 = 2032;

/// `TOAST_TUPLE_TARGET_MAIN`: the target for moving out columns whose storage is `MAIN`.
const MAIN_TARGET: u64 = 8160;

const POINTER: ValueShape =
    ValueShape { len: TOAST_POINTER_LEN as u32, alignment_mask: 0, form: ValueForm::Fixed };

/// The shortest value that is worth moving to the TOAST table.
const MIN_MOVED_LEN: u32 = 25;
/// pglz compresses only values that are longer than this.
const MIN_COMPRESSED_LEN: u32 = 32;

/// Shortens a row by the rules of `heap_toast_insert_or_update`, working only with lengths.
pub struct Toaster<'a> {
    pub columns: &'a [Column],
    pub layout: TupleLayout,
    /// The table's `toast_tuple_target`.
    pub target: u64,
    pub has_toast_table: bool,
}

impl Toaster<'_> {
    /// Shortens `shape` towards the target. `compress` guesses the compressed length of a column,
    /// and `save` is called with the length of each value that moves to the TOAST table. Returns
    /// whether the result depends on a guess.
    pub fn fit(
        &self,
        shape: &mut RowShape,
        compress: impl Fn(usize) -> Option<u32>,
        mut save: impl FnMut(u32),
    ) -> bool {
        let mut has_guessed = false;
        let mut move_out = |shape: &mut RowShape, nth: usize| {
            let ValueShape { len, form, .. } = std::mem::replace(&mut shape.values[nth], POINTER);
            save(len - if form == ValueForm::Short { 1 } else { LONG_HEADER_LEN });
        };
        let rounds = [
            (&[Strategy::Extended, Strategy::External][..], self.target),
            (&[Strategy::Main], MAIN_TARGET),
        ];
        for (strategies, moving_target) in rounds {
            for nth in self.largest_first(shape, strategies) {
                let value = shape.values[nth];
                if shape.len(self.layout) <= self.target {
                    break;
                } else if value.form == ValueForm::Compressed {
                    continue;
                }
                let strategy = self.columns[nth].strategy;
                if strategy != Strategy::External && value.len > MIN_COMPRESSED_LEN {
                    has_guessed = true;
                    let alignment_mask = self.columns[nth].storage.alignment as u8 - 1;
                    shape.values[nth] = compress(nth).map_or(value, |len| ValueShape {
                        len,
                        alignment_mask,
                        form: ValueForm::Compressed,
                    });
                }
                let is_too_long_alone = u64::from(shape.values[nth].len) > self.target;
                if is_too_long_alone && strategy != Strategy::Main && self.has_toast_table {
                    move_out(shape, nth);
                }
            }
            for nth in self.largest_first(shape, strategies) {
                if self.has_toast_table && shape.len(self.layout) > moving_target {
                    move_out(shape, nth);
                }
            }
            if shape.len(self.layout) <= self.target {
                break;
            }
        }
        has_guessed
    }

    fn largest_first(&self, shape: &RowShape, strategies: &[Strategy]) -> Vec<usize> {
        let is_candidate = |&nth: &usize| {
            shape.values[nth].len >= MIN_MOVED_LEN
                && strategies.contains(&self.columns[nth].strategy)
        };
        let mut candidates: Vec<_> = (0..shape.values.len()).filter(is_candidate).collect();
        candidates.sort_by_key(|&nth| std::cmp::Reverse(shape.values[nth].len));
        candidates
    }
}

/// The length of `value` after compression, with its headers. `None` if that saves less than the
/// quarter that pglz requires. LZ4 stands in for pglz, but is limited to 87 to 1, which is the best
/// that pglz's short matches allow.
pub fn compressed_len(value: &[u8]) -> Option<u32> {
    let len = lz4_flex::block::compress(value).len().max(value.len() / 87);
    (len * 4 <= value.len() * 3).then_some(len as u32 + 2 * LONG_HEADER_LEN)
}
