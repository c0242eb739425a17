//! Splits a tuple into its values, checks that they fill it exactly, and keeps them for the table's
//! indexes.

use std::ops::Range;

use crate::{
    base::{
        finding::{Code, Defect, defect},
        types::Count,
    },
    cluster::Column,
    datum::{Columns, Varlena},
};

/// The values of one tuple. One instance is reused for all the tuples of a page.
#[derive(Default)]
pub struct StoredValues<'p> {
    data: &'p [u8],
    /// The byte ranges in `data` of the leading fixed-length columns, which need no decoding.
    fixed: &'p [Range<usize>],
    /// The values of the columns after those. `None` is NULL.
    others: Vec<Option<Varlena<'p>>>,
}

impl<'p> StoredValues<'p> {
    /// Forgets the previous tuple's values.
    #[inline]
    pub fn clear(&mut self) {
        self.fixed = &[];
        self.others.clear();
    }

    /// Reads the values of `tuple`, and returns whether any of them is a TOAST pointer. `places`
    /// are the table's `fixed_places`. An error has the `attnum` of the damaged column, if one
    /// column is to blame.
    #[inline(always)]
    pub fn read(
        &mut self,
        mut tuple: Columns<'p>,
        columns: &[Column],
        places: &'p [Range<usize>],
    ) -> Result<bool, (Option<usize>, Defect)> {
        let Some(stored) = columns.get(..tuple.natts()) else {
            let (natts, max) = (tuple.natts(), columns.len());
            let defect = defect!(
                RowMalformed,
                "the tuple has {natts} attributes, but the table has only {max}"
            );
            return Err((None, defect));
        };
        self.data = tuple.remaining();
        self.fixed = tuple.pass_fixed(places);
        self.others.clear();
        let mut has_external = false;
        for (place, column) in stored.iter().enumerate().skip(self.fixed.len()) {
            let value = (tuple.value(column.storage))
                .map_err(|defect| (Some(place + 1), defect.with_code(Code::RowMalformed)))?;
            has_external |= matches!(value, Some(Varlena::External(_)));
            self.others.push(value);
        }
        match tuple.remaining().len() {
            0 => Ok(has_external),
            _ if tuple.ends_in_zeros()
                && stored
                    .iter()
                    .any(|column| column.attmissingval.is_some() || column.attisdropped) =>
            {
                Ok(has_external)
            }
            left => Err((
                None,
                defect!(
                    RowMalformed,
                    "the tuple has {} after its last column",
                    Count(left, "extra byte")
                ),
            )),
        }
    }

    /// The value of the column at `place`, counted from 0, or `None` for NULL. A tuple that is
    /// older than the column has the column's `attmissingval`.
    #[inline]
    pub fn get<'v>(&'v self, place: usize, column: &'v Column) -> Option<Varlena<'v>> {
        match self.fixed.get(place) {
            Some(range) => Some(Varlena::Plain(&self.data[range.clone()])),
            None => (self.others.get(place - self.fixed.len()).copied())
                .unwrap_or_else(|| column.attmissingval.as_deref().map(Varlena::Plain)),
        }
    }

    /// The values that could be TOAST pointers, each with its `attnum`.
    pub fn variable(&self) -> impl Iterator<Item = (Option<Varlena<'p>>, usize)> {
        self.others.iter().copied().zip(self.fixed.len() + 1..)
    }
}
