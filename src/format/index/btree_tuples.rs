//! The btree tuples that WAL replay must make itself, because no record has them.

use super::{
    SIZE_MASK, TUPLE_HEADER_LEN, TupleInfo,
    btree::{BtreeTuple, COUNT_MASK, IS_POSTING},
};
use crate::{
    base::{
        finding::{Defect, defect},
        types::{BlockNumber, Tid},
    },
    format::{decode::Leaf, page::maxalign},
};

/// `IndexTupleData` for a tuple of `len` bytes.
pub(super) fn header(t_tid: Tid, flags: TupleInfo, len: usize) -> Vec<u8> {
    [&t_tid.to_bytes()[..], &(flags.bits() & !SIZE_MASK | len as u16).to_le_bytes()].concat()
}

/// A leaf entry with the key of `base` that points to `tids`. It is a posting list unless there is
/// only one TID. Fails if there is no TID, or if there are too many.
pub fn with_heap_tids(base: &BtreeTuple, tids: &[Tid]) -> Result<Vec<u8>, Defect> {
    let key = base.tuple.bytes.get(TUPLE_HEADER_LEN..base.key_end).unwrap_or_default();
    let (key_end, mut flags) = (TUPLE_HEADER_LEN + key.len(), base.tuple.t_info);
    flags.set(TupleInfo::INDEX_AM_RESERVED_BIT, tids.len() > 1);
    let len = maxalign(key_end + tids.len() * Tid::LEN);
    match tids {
        [only] => Ok([&header(*only, flags, key_end), key].concat()),
        [_, ..] if tids.len() <= COUNT_MASK.into() && len <= SIZE_MASK.into() => {
            let t_tid = Tid { block: key_end as u32, lp: tids.len() as u16 | IS_POSTING };
            let mut tuple = [&header(t_tid, flags, len), key].concat();
            tuple.extend(tids.iter().flat_map(|tid| tid.to_bytes()));
            tuple.resize(len, 0);
            Ok(tuple)
        }
        _ => Err(defect!(IndexTupleInvalid, "an index tuple cannot have {} TIDs", tids.len())),
    }
}

/// The only item of a half-dead leaf. It has no key, and points to the top of the branch that is
/// being deleted.
pub fn half_dead_high_key(top_parent: BlockNumber) -> Vec<u8> {
    header(Tid { block: top_parent, lp: 0 }, TupleInfo::INDEX_AM_RESERVED_BIT, TUPLE_HEADER_LEN)
}
