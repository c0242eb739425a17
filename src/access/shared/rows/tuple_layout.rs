//! The two layouts of a table's tuple, for the loops that look at every row.

use crate::{
    base::finding::Defect,
    datum::Columns,
    format::{decode::Reader, heap, zheap},
};

/// How a tuple's header and columns are laid out. Loops over rows branch on this value, since a call
/// through a trait for each row would be too slow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TupleLayout {
    Heap,
    Zheap,
}

impl TupleLayout {
    /// A reader of the columns of `tuple`, which includes its header. Fails if the header is
    /// malformed.
    #[inline(always)]
    pub fn columns(self, tuple: &[u8]) -> Result<Columns<'_>, Defect> {
        let r = &mut Reader::new(tuple);
        Ok(match self {
            Self::Heap => Columns::new(&heap::HeapTuple::read(r)?),
            Self::Zheap => Columns::of_zheap(&zheap::tuple::ZheapTuple::read(r)?),
        })
    }
}
