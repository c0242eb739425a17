//! A row as the lengths of its values, and the tuples that would be formed of them.

use crate::{
    access::shared::rows::TupleLayout,
    base::finding::Defect,
    cluster::{Column, Strategy},
    datum::{Columns, MAX_SHORT_VARLENA_LEN, TypeStorage, VARLENA_HEADER_LEN, Varlena},
    format::{heap::TUPLE_HEADER_LEN, page::maxalign, zheap},
};

pub const LONG_HEADER_LEN: u32 = VARLENA_HEADER_LEN as u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    #[default]
    Null,
    ByValue,
    /// Of fixed length, or a TOAST pointer.
    Rigid,
    Short,
    Long,
    Compressed,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cell {
    /// With its header.
    pub len: u32,
    /// One less than its alignment.
    pub slack: u8,
    pub form: Form,
}

impl Cell {
    /// A value in the TOAST table is fetched back, and stays compressed if its column allows that.
    #[inline(always)]
    fn of(value: Varlena, column: &Column) -> Self {
        let (storage, is_plain) = (column.storage, column.strategy == Strategy::Plain);
        let cell = |len, form| Self { len, slack: storage.alignment as u8 - 1, form };
        let len = match value {
            Varlena::Plain(bytes) if storage.len != TypeStorage::VARLENA => {
                return cell(
                    bytes.len() as u32,
                    if storage.by_value { Form::ByValue } else { Form::Rigid },
                );
            }
            Varlena::Plain(bytes) => bytes.len() as u32,
            Varlena::Compressed(bytes) => {
                return cell(bytes.len() as u32 + LONG_HEADER_LEN, Form::Compressed);
            }
            Varlena::External(pointer) if pointer.stored_len() < pointer.raw_len() => {
                return cell(pointer.stored_len() as u32 + LONG_HEADER_LEN, Form::Compressed);
            }
            Varlena::External(pointer) => pointer.stored_len() as u32,
        };
        match len < MAX_SHORT_VARLENA_LEN && !is_plain {
            true => Self { len: len + 1, slack: 0, form: Form::Short },
            false => cell(len + LONG_HEADER_LEN, Form::Long),
        }
    }

    #[inline(always)]
    fn after(self, offset: u64) -> u64 {
        ((offset + u64::from(self.slack)) & !u64::from(self.slack)) + u64::from(self.len)
    }
}

#[derive(Default)]
pub struct Shape {
    pub cells: Vec<Cell>,
    pub has_nulls: bool,
    pub had_external: bool,
    /// What its dropped columns take, here and in the TOAST table.
    pub dropped_len: u64,
}

impl Shape {
    /// Dropped columns become null, and the defaults of later ones are written out.
    #[inline(always)]
    pub fn read(&mut self, mut values: Columns, columns: &[Column]) -> Result<(), Defect> {
        (self.has_nulls, self.had_external, self.dropped_len) = (false, false, 0);
        self.cells.resize(columns.len(), Cell::default());
        for (cell, column) in self.cells.iter_mut().zip(columns) {
            let value = values.value_or_missing(column.storage, &column.attmissingval)?;
            *cell = value.map_or(Cell::default(), |value| Cell::of(value, column));
            if column.attisdropped {
                self.dropped_len += u64::from(std::mem::take(cell).len);
            }
            self.has_nulls |= cell.form == Form::Null;
            self.had_external |=
                matches!(value, Some(Varlena::External(_))) && !column.attisdropped;
        }
        Ok(())
    }

    #[inline(always)]
    fn bitmap_len(&self) -> usize {
        if self.has_nulls { self.cells.len().div_ceil(8) } else { 0 }
    }

    #[inline(always)]
    pub fn len(&self, layout: TupleLayout) -> u64 {
        match layout {
            TupleLayout::Zheap => self.zheap_len(),
            TupleLayout::Heap => self.heap_len(self.cells.iter()),
        }
    }

    /// With its columns in another order.
    #[inline(always)]
    pub fn len_in_order(&self, order: &[usize]) -> u64 {
        self.heap_len(order.iter().map(|&nth| &self.cells[nth]))
    }

    #[inline(always)]
    fn heap_len<'c>(&self, cells: impl Iterator<Item = &'c Cell>) -> u64 {
        let t_hoff = maxalign(TUPLE_HEADER_LEN + self.bitmap_len()) as u64;
        cells.fold(t_hoff, |offset, cell| cell.after(offset))
    }

    #[inline(always)]
    fn zheap_len(&self) -> u64 {
        let t_hoff = (zheap::tuple::HEADER_LEN + self.bitmap_len()) as u64;
        self.cells.iter().fold(t_hoff, |offset, cell| match cell.form {
            Form::ByValue => offset + u64::from(cell.len),
            _ => cell.after(offset),
        })
    }
}

/// Fixed lengths first: each time the most demanding column that needs the least padding there.
pub fn best_order(columns: &[Column]) -> Vec<usize> {
    let is_fixed = |&nth: &usize| columns[nth].storage.len > 0 && !columns[nth].attisdropped;
    let (mut fixed, varying): (Vec<_>, Vec<_>) = (0..columns.len()).partition(is_fixed);
    let (mut order, mut offset) = (Vec::new(), 0_usize);
    let cost = |nth: usize, offset: usize| {
        let TypeStorage { len, alignment, .. } = columns[nth].storage;
        // A uuid or a name needs no alignment, but keeps it for those that follow.
        let kept = (len.trailing_zeros().min(3), alignment);
        (
            offset.next_multiple_of(alignment) - offset,
            std::cmp::Reverse((kept.1.max(1 << kept.0), kept)),
        )
    };
    while let Some(position) =
        (0..fixed.len()).min_by_key(|&position| cost(fixed[position], offset))
    {
        let nth = fixed.remove(position);
        offset += cost(nth, offset).0 + columns[nth].storage.len as usize;
        order.push(nth);
    }
    [order, varying].concat()
}
