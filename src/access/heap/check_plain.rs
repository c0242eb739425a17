//! A shortcut for the most common heap page, which has no update chains and no TOAST pointers.
//!
//! It can only find that a page is sound. Any other page goes through the full check, which alone
//! reports defects. The test in `analysis/check/shortcut_tests.rs` holds the two equal.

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

/// What the full check found for a tuple header. It applies to every header with the same `key`.
#[derive(Clone, Copy)]
struct HeaderVerdict {
    key: (u64, u64),
    is_committed: bool,
    is_required: bool,
}

/// The fields of a header that decide the result of its check, packed for a fast comparison.
#[inline]
fn header_key(header: &TupleHeader) -> (u64, u64) {
    let masks = u64::from(header.t_infomask2.bits()) | u64::from(header.t_infomask.bits()) << 16;
    let xids = u64::from(header.t_xmin.0) | u64::from(header.t_xmax.0) << 32;
    (xids, masks | u64::from(header.t_hoff) << 32)
}

/// Checks a page whose items do not overlap. Returns `None` if the page needs the full check.
///
/// `check_header` is the full check of one tuple's header. It must return `None` if the header is
/// damaged, or contradicts the page's all-visible or all-frozen mark.
#[inline(never)]
pub fn check_page<'p>(
    page: &Page<'p>,
    block: BlockNumber,
    rows: &mut RowCheck,
    may_have_dead_pointers: bool,
    check_header: &mut dyn FnMut(LinePointer, Tid) -> Option<CheckedTuple<'p>>,
) -> Option<IndexTargets> {
    let all = RowSet::first(page.line_pointer_count());
    let (mut targets, mut values) =
        (IndexTargets { allowed: all, required: all }, StoredValues::default());
    // The last result for a tuple without an `xmax`, and the last for a tuple with one.
    let mut verdicts: [Option<HeaderVerdict>; 2] = [None; 2];
    for (lp, pointer) in page.line_pointers() {
        let Some(bytes) = page.normal_item(pointer, ITEM_RULES) else {
            match (pointer.state(), pointer.lp_len()) {
                (LpState::Unused, 0) => targets.allowed.set(lp, false),
                (LpState::Dead, 0) if may_have_dead_pointers => {}
                _ => return None,
            }
            targets.required.set(lp, false);
            continue;
        };
        let (header, tid) = (TupleHeader::of(bytes)?, Tid { block, lp });
        let is_link = header.t_ctid.lp != lp && header.t_ctid.block == block;
        if is_link || usize::from(header.t_hoff) > bytes.len() {
            return None;
        }
        let (key, last) = (header_key(&header), &mut verdicts[usize::from(header.t_xmax.0 != 0)]);
        let verdict = match *last {
            Some(verdict) if verdict.key == key => verdict,
            _ => {
                // The state of a moved tuple also depends on `t_xvac`, which is not in the key.
                let moved = Infomask::HEAP_MOVED_OFF | Infomask::HEAP_MOVED_IN;
                if header.is_heap_only() || header.t_infomask.intersects(moved) {
                    return None;
                }
                let CheckedTuple { inserter, is_required, .. } = check_header(pointer, tid)?;
                let is_committed = inserter == XidStatus::Committed;
                *last.insert(HeaderVerdict { key, is_committed, is_required })
            }
        };
        if !verdict.is_required {
            targets.required.set(lp, false);
        }
        let columns = Columns::new(&HeapTuple::from_verified(header, bytes));
        if verdict.is_committed {
            rows.check_plain(columns, verdict.is_required.then_some(tid), &mut values)?;
        }
    }
    Some(targets)
}
