//! The fast path for a heap tuple that a rewrite copies as it is: it has all its columns, and no NULL and no TOAST
//! pointer. One walk over its values gives its length in the other layouts. Any other tuple needs a
//! [`RowShape`](super::shape::RowShape).

use crate::{
    cluster::{Column, Strategy},
    datum::{Columns, MAX_SHORT_VARLENA_LEN, TypeStorage, VARLENA_HEADER_LEN},
    format::{heap::TUPLE_HEADER_LEN, page::maxalign, zheap},
};

const T_HOFF: usize = maxalign(TUPLE_HEADER_LEN);

/// How to pass one column. Each mask is an alignment minus one.
struct ColumnStep {
    /// Zero for a varlena.
    fixed_len: usize,
    heap_mask: usize,
    zheap_mask: usize,
}

impl ColumnStep {
    /// Where a value of fixed length ends on heap and on zheap, given where the value before it ends.
    #[inline]
    fn pass_fixed(&self, [heap, zheap]: [usize; 2]) -> [usize; 2] {
        [
            align(heap, self.heap_mask) + self.fixed_len,
            align(zheap, self.zheap_mask) + self.fixed_len,
        ]
    }
}

/// Measures the unchanged tuples of one table.
pub struct UnchangedRows {
    natts: usize,
    /// Where the first varlena may start on heap, without the header, and on zheap.
    starts: [usize; 2],
    /// The columns from the first varlena on.
    steps: Vec<ColumnStep>,
    /// Where the columns of fixed length end, if they come first and in the best order.
    reordered_start: usize,
}

#[inline]
fn align(offset: usize, mask: usize) -> usize {
    (offset + mask) & !mask
}

impl UnchangedRows {
    /// `None` if a rewrite may change any row of this table. `order` is the best order of its `columns`.
    pub fn new(columns: &[Column], order: &[usize]) -> Option<Self> {
        let step = |column: &Column| {
            let TypeStorage { len, alignment, by_value } = column.storage;
            let fixed_len = match len {
                _ if column.attisdropped => return None,
                TypeStorage::VARLENA if column.strategy != Strategy::Plain => 0,
                1.. => len as usize,
                _ => return None,
            };
            let zheap_mask = if by_value && fixed_len > 0 { 0 } else { alignment - 1 };
            Some(ColumnStep { fixed_len, heap_mask: alignment - 1, zheap_mask })
        };
        let mut steps = columns.iter().map(step).collect::<Option<Vec<_>>>()?;
        let fixed = order.iter().map(|&nth| &steps[nth]).filter(|step| step.fixed_len > 0);
        let reordered_start =
            fixed.fold(T_HOFF, |offset, step| align(offset, step.heap_mask) + step.fixed_len);
        let leading = steps.iter().take_while(|step| step.fixed_len > 0).count();
        let starts = steps
            .drain(..leading)
            .fold([0, zheap::tuple::HEADER_LEN], |ends, step| step.pass_fixed(ends));
        Some(Self { natts: columns.len(), starts, steps, reordered_start })
    }

    /// The length of a tuple without NULLs: on heap, on heap in the best order, and on zheap. `None` if the
    /// tuple needs the plain path.
    #[inline]
    pub fn lens(&self, values: Columns) -> Option<[usize; 3]> {
        let data = Some(values.remaining()).filter(|_| values.natts() == self.natts)?;
        let ([mut end, mut zheap], mut reordered) = (self.starts, self.reordered_start);
        for step in &self.steps {
            if step.fixed_len > 0 {
                [end, zheap] = step.pass_fixed([end, zheap]);
            } else if let first @ 2.. = *data.get(end)?
                && first & 1 == 1
            {
                let len = usize::from(first >> 1);
                (end, reordered, zheap) = (end + len, reordered + len, zheap + len);
            } else {
                let mask = step.heap_mask;
                // A byte that is not zero cannot be padding.
                end = Some(align(end, mask)).filter(|&start| start == end || data[end] == 0)?;
                let len = long_varlena_len(data.get(end..)?)?;
                (end, reordered, zheap) =
                    (end + len, align(reordered, mask) + len, align(zheap, mask) + len);
            }
        }
        (end <= data.len()).then_some([T_HOFF + end, reordered, zheap])
    }
}

/// The length of the value at the start of `bytes`, if it has a header of four bytes and keeps it in a rewrite.
#[inline]
fn long_varlena_len(bytes: &[u8]) -> Option<usize> {
    let header = u32::from_le_bytes(*bytes.first_chunk()?);
    let len = (header >> 2) as usize;
    (header & 1 == 0 && len >= VARLENA_HEADER_LEN + MAX_SHORT_VARLENA_LEN as usize).then_some(len)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::shared::{
        forecast::shape::{RowShape, best_order},
        rows::TupleLayout,
    };

    #[test]
    fn what_it_accepts_has_the_lengths_of_the_plain_path() {
        let (mut random, mut accepted) = (fastrand::Rng::with_seed(7), 0);
        let storages =
            [(1, 1), (2, 2), (4, 4), (8, 8), (16, 1), (12, 4), (-1, 4), (-1, 4), (-1, 8)];
        for _ in 0..20_000 {
            let (mut columns, mut data) = (Vec::new(), Vec::new());
            for _ in 0..random.usize(1..7) {
                let (len, alignment) = random.choice(storages).unwrap();
                let storage = TypeStorage { len, alignment, by_value: (1..=8).contains(&len) };
                columns.push(Column::stored_as(storage));
                let (header, len) = match len {
                    1.. => (Vec::new(), len as usize),
                    _ if random.bool() => {
                        let len = random.u8(1..=127);
                        (vec![len << 1 | 1], len.into())
                    }
                    _ => {
                        let len = random.u32(100..200);
                        ((len << 2 | random.u32(..2) << 1).to_le_bytes().to_vec(), len as usize)
                    }
                };
                if header.len() != 1 {
                    data.resize(data.len().next_multiple_of(alignment), 0);
                }
                data.extend(header.into_iter().chain(std::iter::repeat(9)).take(len));
            }
            if random.bool() {
                let damaged = random.usize(..data.len());
                data[damaged] = random.u8(..);
            }
            let (order, values) =
                (best_order(&columns), Columns::of_values(&data, None, columns.len()));
            if let Some(lens) = UnchangedRows::new(&columns, &order).unwrap().lens(values) {
                let mut shape = RowShape::default();
                shape.read(values, &columns).unwrap();
                let [heap, zheap] =
                    [TupleLayout::Heap, TupleLayout::Zheap].map(|one| shape.len(one));
                assert_eq!(lens.map(|len| len as u64), [heap, shape.len_in_order(&order), zheap]);
                accepted += 1;
            }
        }
        assert!(accepted > 10_000, "{accepted}");
    }
}
