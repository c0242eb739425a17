//! Some short tuples of one page, packed into bytes.

use std::iter;

use crate::{
    base::types::{BlockNumber, Locator, OffsetNumber, Tid},
    format::decode::leaf_at,
};

/// Tuples of one page. Of two tuples for one line pointer, the later counts.
#[derive(Clone, Copy)]
pub struct PageTuples<'a> {
    pub file: Locator,
    pub block: BlockNumber,
    /// Each tuple follows its line pointer and its length.
    pub packed: &'a [u8],
}

impl<'a> PageTuples<'a> {
    /// Appends a tuple to bytes that are to become `packed`.
    #[inline]
    pub fn pack(packed: &mut Vec<u8>, lp: OffsetNumber, tuple: &[u8]) {
        packed.extend([lp, tuple.len() as u16].map(u16::to_le_bytes).as_flattened());
        packed.extend(tuple);
    }

    /// The tuples, with their places.
    #[inline]
    pub fn tuples(mut self) -> impl Iterator<Item = (Tid, &'a [u8])> {
        iter::from_fn(move || {
            let head = self.packed.split_off(..4)?;
            let tuple = self.packed.split_off(..leaf_at::<u16>(head, 2).into())?;
            Some((Tid { block: self.block, lp: leaf_at(head, 0) }, tuple))
        })
    }
}
