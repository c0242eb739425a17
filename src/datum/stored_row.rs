//! A row's values as they are stored, so that some can be changed and the tuple formed again.

use super::{Columns, TypeStorage, VARLENA_HEADER_LEN, Varlena};
use crate::{
    base::finding::Defect,
    format::heap::{Infomask, TUPLE_HEADER_LEN, TupleHeader},
};

/// Each column's storage, and its bytes with their varlena header. `None` is NULL.
#[derive(Clone)]
pub struct StoredRow(pub Vec<(TypeStorage, Option<Vec<u8>>)>);

impl StoredRow {
    /// Reads the columns that the tuple was written with. Fails if one does not fit.
    pub fn read(
        mut columns: Columns,
        storages: impl Iterator<Item = TypeStorage>,
    ) -> Result<Self, Defect> {
        let natts = columns.natts();
        let read = |storage| Ok((storage, columns.raw(storage)?.map(Vec::from)));
        storages.take(natts).map(read).collect::<Result<_, _>>().map(Self)
    }

    /// `bytes` behind a four-byte varlena header.
    pub fn varlena(bytes: &[u8]) -> Vec<u8> {
        [&(((bytes.len() + VARLENA_HEADER_LEN) as u32) << 2).to_le_bytes(), bytes].concat()
    }

    /// The value of a column. `None` for NULL.
    pub fn value(&self, nth: usize) -> Option<Varlena<'_>> {
        let (storage, bytes) = self.0.get(nth)?;
        match storage.len {
            TypeStorage::VARLENA => Varlena::at(bytes.as_deref()?).map(|(value, _)| value),
            _ => bytes.as_deref().map(Varlena::Plain),
        }
    }

    /// The values that are not NULL, each at its alignment, as in `heap_fill_tuple`.
    pub fn data(&self) -> Vec<u8> {
        let mut data = Vec::new();
        for (storage, bytes) in &self.0 {
            let Some(bytes) = bytes else { continue };
            let has_short_header = storage.len == TypeStorage::VARLENA && bytes[0] & 1 == 1;
            if !has_short_header {
                data.resize(data.len().next_multiple_of(storage.alignment), 0);
            }
            data.extend(bytes);
        }
        data
    }

    /// A heap tuple with these values. It takes its transactions and its links from `header`.
    pub fn to_heap_tuple(&self, mut header: TupleHeader) -> Vec<u8> {
        let present = || self.0.iter().filter(|(_, bytes)| bytes.is_some());
        let has_nulls = present().count() < self.0.len();
        let is_external = |nth| matches!(self.value(nth), Some(Varlena::External(_)));
        header.t_infomask -= Infomask::HEAP_HASOID_OLD;
        header.t_infomask.set(Infomask::HEAP_HASNULL, has_nulls);
        header
            .t_infomask
            .set(Infomask::HEAP_HASVARWIDTH, present().any(|(storage, _)| storage.len < 0));
        header.t_infomask.set(Infomask::HEAP_HASEXTERNAL, (0..self.0.len()).any(is_external));
        header.set_natts(self.0.len() as u16);
        header.t_hoff = header.expected_hoff() as u8;
        let mut tuple = header.to_bytes().to_vec();
        tuple.resize(header.t_hoff.into(), 0);
        for (nth, (_, bytes)) in self.0.iter().enumerate().filter(|_| has_nulls) {
            tuple[TUPLE_HEADER_LEN + nth / 8] |= u8::from(bytes.is_some()) << (nth % 8);
        }
        [tuple, self.data()].concat()
    }
}
