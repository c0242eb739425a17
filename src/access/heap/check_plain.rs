//! A shortcut for the commonest heap page, whose tuples neither link to each other nor into TOAST.
//!
//! It only accepts. A page that it does not is checked in full, which alone reports faults.

use super::checked_tuple::CheckedTuple;
use crate::{
    access::shared::{
        check::{IndexTargets, RowCheck, StoredValues},
        space::RowSet,
    },
    base::types::{BlockNumber, Tid, XidStatus},
    datum::Columns,
    format::{
        heap::{HeapTuple, ITEM_RULES, Infomask, TupleHeader},
        page::{LinePointer, LpState, Page},
    },
};

/// What the full check made of a header. It holds for any with the same `likeness`.
#[derive(Clone, Copy)]
struct Precedent {
    likeness: (u64, u64),
    is_committed: bool,
    is_required: bool,
}

#[inline(always)]
fn likeness(header: &TupleHeader) -> (u64, u64) {
    let masks = u64::from(header.t_infomask2.bits()) | u64::from(header.t_infomask.bits()) << 16;
    let xids = u64::from(header.t_xmin.0) | u64::from(header.t_xmax.0) << 32;
    (xids, masks | u64::from(header.t_hoff) << 32)
}

/// Its items must be apart. `judge` gives a tuple whose header is sound, and fits the page's marks.
#[inline(never)]
pub fn accept<'p>(
    page: &Page<'p>,
    block: BlockNumber,
    rows: &mut RowCheck,
    may_have_dead_pointers: bool,
    judge: &mut dyn FnMut(LinePointer, Tid) -> Option<CheckedTuple<'p>>,
) -> Option<IndexTargets> {
    let all = RowSet::first(page.line_pointer_count());
    let (mut roots, mut values) =
        (IndexTargets { targets: all, required: all }, StoredValues::default());
    // For tuples without an `xmax`, and for those with one.
    let mut precedents: [Option<Precedent>; 2] = [None; 2];
    for (lp, pointer) in page.line_pointers() {
        let Some(bytes) = page.normal_item(pointer, ITEM_RULES) else {
            match (pointer.state(), pointer.lp_len()) {
                (LpState::Unused, 0) => roots.targets.set(lp, false),
                (LpState::Dead, 0) if may_have_dead_pointers => {}
                _ => return None,
            }
            roots.required.set(lp, false);
            continue;
        };
        let (header, tid) = (TupleHeader::of(bytes)?, Tid { block, lp });
        let is_link = header.t_ctid.lp != lp && header.t_ctid.block == block;
        if is_link || usize::from(header.t_hoff) > bytes.len() {
            return None;
        }
        let (likeness, last) =
            (likeness(&header), &mut precedents[usize::from(header.t_xmax.0 != 0)]);
        let precedent = match *last {
            Some(precedent) if precedent.likeness == likeness => precedent,
            _ => {
                // A moved tuple's fate rests on `t_xvac` too.
                let moved = Infomask::HEAP_MOVED_OFF | Infomask::HEAP_MOVED_IN;
                if header.is_heap_only() || header.t_infomask.intersects(moved) {
                    return None;
                }
                let CheckedTuple { inserter, is_required, .. } = judge(pointer, tid)?;
                let is_committed = inserter == XidStatus::Committed;
                *last.insert(Precedent { likeness, is_committed, is_required })
            }
        };
        if !precedent.is_required {
            roots.required.set(lp, false);
        }
        let columns = Columns::new(&HeapTuple::from_verified(header, bytes));
        if precedent.is_committed {
            rows.accept(columns, precedent.is_required.then_some(tid), &mut values)?;
        }
    }
    Some(roots)
}
