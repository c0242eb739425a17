//! A heap tuple whose header `check` has found sound.

use crate::{
    base::types::XidStatus,
    cluster::RowState,
    format::{
        heap::{Infomask, TupleHeader},
        vm,
    },
};

/// A tuple whose header is sound, with the state of its transactions.
#[derive(Clone, Copy)]
pub struct CheckedTuple<'p> {
    pub header: TupleHeader,
    pub bytes: &'p [u8],
    /// The status of the transaction that wrote the tuple. `Unknown` if that transaction may not
    /// have ended by the redo point.
    pub inserter: XidStatus,
    pub state: RowState,
    /// Whether the row is live, so that every index must have an entry for it.
    pub is_required: bool,
}

impl CheckedTuple<'_> {
    /// For a page with `PD_ALL_VISIBLE`, how this tuple contradicts that flag or the map's `bits`.
    /// The text continues "the page is marked". `None` if there is no contradiction.
    pub fn visibility_problem(&self, bits: vm::Visibility) -> Option<String> {
        if self.state.is_dead() || self.state == RowState::Inserting {
            return Some(format!("all-visible, but the state of this tuple is {}", self.state));
        }
        (bits.all_frozen && needs_freezing(&self.header))
            .then(|| "all-frozen, but this tuple is not frozen".into())
    }
}

/// Whether the header still has an xid or a multixact that VACUUM must freeze one day.
fn needs_freezing(header: &TupleHeader) -> bool {
    let is_multi = header.t_infomask.contains(Infomask::HEAP_XMAX_IS_MULTI);
    !header.is_frozen() && header.t_xmin.is_normal()
        || header.t_xmax.is_normal()
        || is_multi && header.t_xmax.0 != 0
}
