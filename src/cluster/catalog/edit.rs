//! A change that the WAL makes to one row of a catalog.

use super::rows::CatalogRow;
use crate::{
    base::{
        dialect::Dialect,
        finding::Defect,
        types::{Lsn, Oid},
    },
    datum::Columns,
    format::{decode::Reader, heap::HeapTuple},
};

/// The tuples of one change. An insertion has no old tuple, and a deletion no new tuple.
#[derive(Clone, Copy)]
pub struct CatalogEdit<'a> {
    pub catalog: Oid,
    pub lsn: Lsn,
    pub old: Option<&'a [u8]>,
    pub new: Option<&'a [u8]>,
    pub dialect: Dialect,
}

impl CatalogEdit<'_> {
    /// What `read` makes of the old and of the new tuple.
    pub(super) fn read<T>(
        &self,
        read: impl Fn(&mut Columns) -> Result<T, Defect>,
    ) -> Result<[Option<T>; 2], Defect> {
        let read = |tuple| read(&mut Columns::new(&HeapTuple::read(&mut Reader::new(tuple))?));
        Ok([self.old.map(read).transpose()?, self.new.map(read).transpose()?])
    }

    /// The old and the new row.
    pub(super) fn rows<R: CatalogRow>(&self) -> Result<[Option<R>; 2], Defect> {
        self.read(|columns| R::read(columns, self.dialect))
    }
}
