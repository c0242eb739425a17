//! Checks one tuple of a btree, and the order of two tuples.

use std::cmp::Ordering;

use crate::{
    access::shared::check::CheckedIndex,
    base::{
        finding::{Defect, defect},
        types::{OffsetNumber, Tid},
    },
    format::{
        index::btree::{BtreeMetaPage, BtreeSpecial, BtreeTuple},
        page::{LinePointer, LpState, Page},
    },
};

/// A btree tuple that is sound by itself. Its order has not been checked.
pub struct CheckedItem<'p> {
    pub lp: OffsetNumber,
    pub tuple: BtreeTuple<'p>,
    /// A digest of its values, to compare with the table's row. `None` if they are unknown.
    pub digest: Option<u64>,
    /// Its lowest and highest heap TID, which order tuples with equal keys. A pivot tuple may have
    /// none.
    tids: Option<(Tid, Tid)>,
    /// Whether its line pointer is `LP_DEAD`.
    pub is_killed: bool,
}

/// Reads the tuple at `lp`. Fails if it is damaged, or is the wrong kind of tuple for its position.
#[inline]
pub fn read_item<'p>(
    index: &CheckedIndex,
    page: &Page<'p>,
    special: &BtreeSpecial,
    lp: OffsetNumber,
    pointer: LinePointer,
) -> Result<CheckedItem<'p>, Defect> {
    if !matches!(pointer.state(), LpState::Normal | LpState::Dead) {
        return Err(defect!(
            LinePointerInvalid,
            "the line pointer is {}, but in a btree it must be normal or dead",
            pointer.state()
        ));
    }
    let tuple = BtreeTuple::at(page, pointer)?;
    let (is_pivot, own) = (special.is_pivot(lp), tuple.tuple.t_tid);
    let tids = match (is_pivot, tuple.is_posting()) {
        (true, false) => tuple.pivot_heap_tid().map(|tid| (tid, tid)),
        (false, false) if tuple.count().is_none() => Some((own, own)),
        (false, true) if tuple.posting().is_sorted_by(|low, high| low < high) => {
            tuple.posting().next().zip(tuple.posting().last())
        }
        (false, true) => {
            return Err(defect!(
                IndexOrderWrong,
                "the heap TIDs in the posting list are not in ascending order"
            ));
        }
        (true, true) => {
            return Err(defect!(
                IndexTupleInvalid,
                "the item is a posting list, but must be a pivot tuple"
            ));
        }
        (false, false) => {
            return Err(defect!(
                IndexTupleInvalid,
                "the item is a pivot tuple, but on a leaf page only the high key can be one"
            ));
        }
    };
    // Before version 4, a pivot tuple without a key does not store its number of columns.
    let has_known_columns = !is_pivot || tuple.count().is_some() || !tuple.key().bytes.is_empty();
    let digest = match &index.key_columns {
        Some(key_columns) if has_known_columns => key_columns.digest_tuple(&tuple)?,
        _ => None,
    };
    Ok(CheckedItem { lp, tuple, digest, tids, is_killed: pointer.state() == LpState::Dead })
}

/// Whether `low` is known not to sort before `high`.
///
/// From version 4 on, the heap TID acts as a last key column, so no two entries are equal. Only a
/// leaf's high key may equal its last entry, which `may_equal` allows.
#[inline]
pub fn is_out_of_order(
    index: &CheckedIndex,
    meta: Option<BtreeMetaPage>,
    low: &CheckedItem,
    high: &CheckedItem,
    may_equal: bool,
) -> bool {
    let by_keys = match &index.key_columns {
        Some(key_columns) => key_columns.compare(&low.tuple, &high.tuple),
        None => (low.tuple.key() == high.tuple.key() && low.tids.is_some() && high.tids.is_some())
            .then_some(Ordering::Equal),
    };
    match by_keys {
        Some(Ordering::Greater) => true,
        Some(Ordering::Equal) if meta.is_some_and(|meta| meta.has_tids_in_keys()) => {
            let ordering =
                low.tids.map(|(_, highest)| highest).cmp(&high.tids.map(|(lowest, _)| lowest));
            ordering.is_gt() || ordering.is_eq() && !may_equal
        }
        _ => false,
    }
}
