//! The versions that a zheap page and its undo hold.

use super::{
    scan::Deletions,
    sink::{Emitter, Format},
};
use crate::{
    base::types::Tid,
    cluster::{Engine, RowState},
    format::{
        page::{BLOCK_SIZE, Page},
        zheap,
        zheap::{
            Stub, ZLpState,
            tuple::{ITEM_RULES, TupleHeader},
        },
    },
    table::{Beginning, Origin, PageTrails, Version, Wanted, columns_of},
};

/// Gives the number of rows that are gone with their undo.
pub(super) fn read(
    page: &Page,
    trails: &mut PageTrails,
    deletions: &mut Deletions,
    out: &mut Emitter<impl Format>,
) -> u64 {
    if page.header.verify(BLOCK_SIZE).is_err() || zheap::slots_of(page).is_none() {
        return 0;
    }
    let (block, mut pruned) = (out.block, 0);
    trails.load(block, page);
    // To a fresh snapshot, what a committed transaction left is the whole story.
    let settled = if matches!(out.options.wanted, Wanted::Visible) {
        trails.slots.settled_numbers()
    } else {
        0
    };
    for (lp, pointer) in page.line_pointers() {
        let ctid = Tid { block, lp };
        let tuple = page.normal_item(pointer, ITEM_RULES).zip(
            TupleHeader::at(page, pointer).ok().filter(|header| settled >> header.slot() & 1 == 1),
        );
        if let Some((bytes, header)) = tuple {
            if !header.t_infomask.is_gone() {
                let version = Version {
                    ctid: Some(ctid),
                    state: RowState::Live,
                    xmin: None,
                    xmax: None,
                    is_frozen: true,
                    origin: Origin::Page,
                };
                out.offer(version, || columns_of(Engine::Zheap, bytes));
            }
            continue;
        }
        match trails.trail(page, lp, &mut out.faults) {
            Ok(Some(trail)) => {
                let mut versions = trail.versions(ctid).peekable();
                pruned += u64::from(
                    versions.peek().is_none() && trail.beginning != Beginning::Unreadable,
                );
                // The row that a fresh snapshot sees may be in the undo that is lost.
                let has_visible = trail.versions(ctid).any(|(version, _)| {
                    !matches!(version.state, RowState::Inserting | RowState::Aborted)
                });
                out.tally().unknown_versions +=
                    u64::from(trail.beginning == Beginning::Unreadable && !has_visible);
                for (version, bytes) in versions {
                    deletions
                        .extend((version.state == RowState::Deleted).then_some((lp, version.xmax)));
                    out.offer(version, || columns_of(Engine::Zheap, bytes));
                }
            }
            Ok(None) => pruned += u64::from(Stub(pointer).state() == ZLpState::Dead),
            Err(defect) => out.faults.report(block, Some(lp), defect),
        }
    }
    pruned
}
