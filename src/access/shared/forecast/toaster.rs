//! Which values of a large row a rewrite would compress, and which it would move to the TOAST table.

use super::shape::{Cell, Form, LONG_HEADER_LEN, Shape};
use crate::{
    access::shared::rows::TupleLayout,
    cluster::{Column, Strategy},
    datum::TOAST_POINTER_LEN,
};

/// `TOAST_TUPLE_THRESHOLD`, which is also the target unless the table has its own.
pub const THRESHOLD: u64 = 2032;

/// For columns that are to stay in the row if they can.
const MAIN_TARGET: u64 = 8160;

const POINTER: Cell = Cell { len: TOAST_POINTER_LEN as u32, slack: 0, form: Form::Rigid };

/// No shorter value is worth moving, and pglz refuses one that is not longer than the second.
const LEAST_LEN: u32 = 25;
const LEAST_COMPRESSED_LEN: u32 = 32;

pub struct Toaster<'a> {
    pub columns: &'a [Column],
    pub layout: TupleLayout,
    pub target: u64,
    pub has_toast_table: bool,
}

impl Toaster<'_> {
    /// `compress` guesses a column's compressed length, and `save` gets the length of each value that
    /// moves out. Says whether the outcome rests on such a guess.
    pub fn fit(
        &self,
        shape: &mut Shape,
        compress: impl Fn(usize) -> Option<u32>,
        mut save: impl FnMut(u32),
    ) -> bool {
        let mut has_guessed = false;
        let mut move_out = |shape: &mut Shape, nth: usize| {
            let Cell { len, form, .. } = std::mem::replace(&mut shape.cells[nth], POINTER);
            save(len - if form == Form::Short { 1 } else { LONG_HEADER_LEN });
        };
        let rounds = [
            (&[Strategy::Extended, Strategy::External][..], self.target),
            (&[Strategy::Main], MAIN_TARGET),
        ];
        for (strategies, moving_target) in rounds {
            for nth in self.largest_first(shape, strategies) {
                let cell = shape.cells[nth];
                if shape.len(self.layout) <= self.target {
                    break;
                } else if cell.form == Form::Compressed {
                    continue;
                }
                let strategy = self.columns[nth].strategy;
                if strategy != Strategy::External && cell.len > LEAST_COMPRESSED_LEN {
                    has_guessed = true;
                    let slack = self.columns[nth].storage.alignment as u8 - 1;
                    shape.cells[nth] = compress(nth).map_or(cell, |len| Cell {
                        len,
                        slack,
                        form: Form::Compressed,
                    });
                }
                let is_too_long_alone = u64::from(shape.cells[nth].len) > self.target;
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

    fn largest_first(&self, shape: &Shape, strategies: &[Strategy]) -> Vec<usize> {
        let is_candidate = |&nth: &usize| {
            shape.cells[nth].len >= LEAST_LEN && strategies.contains(&self.columns[nth].strategy)
        };
        let mut candidates: Vec<_> = (0..shape.cells.len()).filter(is_candidate).collect();
        candidates.sort_by_key(|&nth| std::cmp::Reverse(shape.cells[nth].len));
        candidates
    }
}

/// With its headers, if it would save the quarter that pglz asks for. LZ4 stands in for pglz, whose
/// matches are too short to do better than 87 to 1.
pub fn compressed_len(value: &[u8]) -> Option<u32> {
    let len = lz4_flex::block::compress(value).len().max(value.len() / 87);
    (len * 4 <= value.len() * 3).then_some(len as u32 + 2 * LONG_HEADER_LEN)
}
