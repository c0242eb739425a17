//! Index pages. This file has the index tuple that most access methods share, and each access
//! method has a submodule.

pub mod bloom;
pub mod brin;
pub mod btree;
pub mod btree_tuples;
pub mod btree_writer;
pub mod gin;
pub mod gin_postings;
pub mod gist;
pub mod hash;
pub mod heap_tids;
pub mod other;
pub mod spgist;

use super::{
    decode::{Reader, Trace, flags},
    page::{ItemRules, LinePointer, MAXALIGN, Page},
};
use crate::base::{
    finding::{Defect, defect},
    types::Tid,
};

/// The size of `IndexTupleData`.
pub const TUPLE_HEADER_LEN: usize = 8;
pub const ITEM_RULES: ItemRules = ItemRules { min_len: TUPLE_HEADER_LEN, alignment: MAXALIGN };

/// The null bitmap has a bit for each of the 32 columns that an index can have, and then padding.
pub const NULL_BITMAP_LEN: usize = 8;

const SIZE_MASK: u16 = 0x1FFF;

flags! {
    /// The flags in `t_info`. Its low 13 bits are the tuple's size.
    TupleInfo: u16 {
        INDEX_AM_RESERVED_BIT = 0x2000,
        INDEX_VAR_MASK = 0x4000,
        INDEX_NULL_MASK = 0x8000,
    }
}

/// `IndexTupleData`, with the bytes of the whole tuple.
#[derive(Clone, Copy, Debug)]
pub struct IndexTuple<'a> {
    pub t_tid: Tid,
    pub t_info: TupleInfo,
    /// The whole tuple, including its header.
    pub bytes: &'a [u8],
}

impl<'a> IndexTuple<'a> {
    /// Reads the header of a tuple that fills the remaining bytes, and checks its size. Leaves the
    /// reader at the null bitmap, or at the key if there is no bitmap.
    #[inline]
    pub fn read(r: &mut Reader<'a, impl Trace>) -> Result<Self, Defect> {
        let tuple = Self::read_unchecked(r)?;
        let size = usize::from(tuple.t_info.bits() & SIZE_MASK);
        if size != tuple.bytes.len() || size < tuple.data_offset() {
            return Err(wrong_size(size, tuple.bytes.len()));
        }
        Ok(tuple)
    }

    #[inline]
    fn read_unchecked(r: &mut Reader<'a, impl Trace>) -> Result<Self, Defect> {
        let bytes = r.remaining();
        Ok(Self { t_tid: r.field("t_tid")?, t_info: r.field("t_info")?, bytes })
    }

    /// Reads the tuple that a line pointer points to. The line pointer may be in any state, because
    /// an index entry that is marked dead keeps its bytes.
    #[inline]
    pub fn at(page: &Page<'a>, pointer: LinePointer) -> Result<Self, Defect> {
        Self::read(&mut Reader::new(page.item(pointer, ITEM_RULES)?))
    }

    /// Whether a null bitmap follows the header.
    #[inline]
    pub fn has_nulls(&self) -> bool {
        self.t_info.contains(TupleInfo::INDEX_NULL_MASK)
    }

    /// `IndexInfoFindDataOffset`: the offset in the tuple of its first column.
    #[inline]
    pub fn data_offset(&self) -> usize {
        TUPLE_HEADER_LEN + if self.has_nulls() { NULL_BITMAP_LEN } else { 0 }
    }
}

#[cold]
#[inline(never)]
fn wrong_size(size: usize, lp_len: usize) -> Defect {
    defect!(
        IndexTupleInvalid,
        "t_info gives the index tuple a size of {size} bytes, but the size must equal lp_len ({lp_len}) and include the tuple's header"
    )
}
