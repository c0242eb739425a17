//! A heap tuple whose header `check` has found sound.

use crate::{
    base::types::XidStatus,
    cluster::RowState,
    format::{
        heap::{Infomask, TupleHeader},
        vm,
    },
};

/// A tuple whose header is sound.
#[derive(Clone, Copy)]
pub struct CheckedTuple<'p> {
    pub header: TupleHeader,
    pub bytes: &'p [u8],
    /// Unknown for one that had not ended by the redo point.
    pub inserter: XidStatus,
    pub state: RowState,
    /// Whether it is a row that every index must lead to.
    pub is_required: bool,
}

impl CheckedTuple<'_> {
    /// What a page that has `PD_ALL_VISIBLE` is wrongly marked as, given this tuple.
    pub fn breach(&self, bits: vm::Visibility) -> Option<String> {
        if self.state.is_dead() || self.state == RowState::Inserting {
            return Some(format!("all-visible, and this row is {}", self.state));
        }
        (bits.all_frozen && needs_freezing(&self.header))
            .then(|| "all-frozen, and this row is not frozen".into())
    }
}

fn needs_freezing(header: &TupleHeader) -> bool {
    let is_multi = header.t_infomask.contains(Infomask::HEAP_XMAX_IS_MULTI);
    !header.is_frozen() && header.t_xmin.is_normal()
        || header.t_xmax.is_normal()
        || is_multi && header.t_xmax.0 != 0
}
