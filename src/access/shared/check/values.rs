//! The values of one tuple, checked against its bounds and kept for its indexes.

use std::ops::Range;

use crate::{
    base::finding::{Code, Defect, defect},
    cluster::Column,
    datum::{Columns, Varlena},
};

/// Reused for the tuples of a page.
#[derive(Default)]
pub struct StoredValues<'p> {
    data: &'p [u8],
    /// Where its first columns lie in `data`. They are of fixed length, so they need no reading.
    fixed: &'p [Range<usize>],
    others: Vec<Option<Varlena<'p>>>,
}

impl<'p> StoredValues<'p> {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.fixed = &[];
        self.others.clear();
    }

    /// `places` are the table's `fixed_places`. Says whether any value is a TOAST pointer. A fault
    /// comes with its column, if it has one.
    #[inline(always)]
    pub fn read(
        &mut self,
        mut tuple: Columns<'p>,
        columns: &[Column],
        places: &'p [Range<usize>],
    ) -> Result<bool, (Option<usize>, Defect)> {
        let Some(stored) = columns.get(..tuple.natts()) else {
            let (natts, most) = (tuple.natts(), columns.len());
            let defect = defect!(RowMalformed, "it has {natts} attributes, and the table {most}");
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
            left => {
                Err((None, defect!(RowMalformed, "its columns end {left} bytes before it does")))
            }
        }
    }

    /// The column at `place`, from 0. A row that is older than the column has its default.
    #[inline(always)]
    pub fn get<'v>(&'v self, place: usize, column: &'v Column) -> Option<Varlena<'v>> {
        match self.fixed.get(place) {
            Some(range) => Some(Varlena::Plain(&self.data[range.clone()])),
            None => (self.others.get(place - self.fixed.len()).copied())
                .unwrap_or_else(|| column.attmissingval.as_deref().map(Varlena::Plain)),
        }
    }

    /// All that could be TOAST pointers, each with its `attnum`.
    pub fn variable(&self) -> impl Iterator<Item = (Option<Varlena<'p>>, usize)> {
        self.others.iter().copied().zip(self.fixed.len() + 1..)
    }
}
