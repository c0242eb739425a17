//! Finds the row versions on a zheap page and in its undo.

use super::item_history::{ItemHistoryReader, ItemHistoryStart};
use crate::{
    access::shared::rows::{
        DeletedOnPage, RowCollector, RowReader, RowVersion, TupleLayout, VersionOrigin,
        WantedVersions,
    },
    base::{
        finding::{Defect, defect},
        types::{Snapshot, Tid},
    },
    cluster::{Relation, RowState},
    format::{
        decode::Reader,
        page::{BLOCK_SIZE, Page},
        zheap,
        zheap::{
            ZheapLinePointer, ZheapLpState,
            tuple::{ITEM_RULES, ZheapTupleHeader},
        },
    },
};

impl RowReader for ItemHistoryReader<'_> {
    fn read_page(
        &mut self,
        page: &Page,
        deletions: &mut DeletedOnPage,
        out: &mut RowCollector,
    ) -> u64 {
        read(page, self, deletions, out)
    }
}

/// Offers the page's versions to `out`. Returns the number of rows that are gone because their undo
/// was discarded.
fn read(
    page: &Page,
    histories: &mut ItemHistoryReader,
    deletions: &mut DeletedOnPage,
    out: &mut RowCollector,
) -> u64 {
    if page.header.verify(BLOCK_SIZE).is_err() || zheap::slots_of(page).is_none() {
        return 0;
    }
    let (block, mut pruned) = (out.block, 0);
    histories.load(block, page);
    // A new snapshot sees exactly what a committed transaction left on the page, so those tuples
    // need no undo.
    let committed_slots = if matches!(*out.wanted, WantedVersions::Visible) {
        histories.slots.committed_slot_mask()
    } else {
        0
    };
    for (lp, pointer) in page.line_pointers() {
        let ctid = Tid { block, lp };
        let tuple = page.normal_item(pointer, ITEM_RULES).zip(
            ZheapTupleHeader::at(page, pointer)
                .ok()
                .filter(|header| committed_slots >> header.slot() & 1 == 1),
        );
        if let Some((bytes, header)) = tuple {
            if !header.t_infomask.is_gone() {
                let version = RowVersion {
                    ctid: Some(ctid),
                    state: RowState::Live,
                    xmin: None,
                    xmax: None,
                    is_frozen: true,
                    origin: VersionOrigin::Page,
                };
                out.offer(&version, || TupleLayout::Zheap.columns(bytes));
            }
            continue;
        }
        match histories.history_of(page, lp, out.faults) {
            Ok(Some(history)) => {
                let mut versions = history.versions(ctid).peekable();
                pruned += u64::from(
                    versions.peek().is_none() && history.start != ItemHistoryStart::Unreadable,
                );
                // The version that a new snapshot sees may be in the undo that cannot be read.
                let has_visible = history.versions(ctid).any(|(version, _)| {
                    !matches!(version.state, RowState::Inserting | RowState::Aborted)
                });
                out.counts().unknown_versions +=
                    u64::from(history.start == ItemHistoryStart::Unreadable && !has_visible);
                for (version, bytes) in versions {
                    deletions
                        .extend((version.state == RowState::Deleted).then_some((lp, version.xmax)));
                    out.offer(&version, || TupleLayout::Zheap.columns(bytes));
                }
            }
            Ok(None) => {
                pruned += u64::from(ZheapLinePointer(pointer).state() == ZheapLpState::Dead)
            }
            Err(defect) => out.faults.report(block, Some(lp), defect),
        }
    }
    pruned
}

/// Why versions that `snapshot` saw may be gone from undo. `None` if they must all be there.
pub fn loss_since(snapshot: &Snapshot, table: &Relation) -> Option<Defect> {
    let oldest = table.logs.transactions.oldest_with_undo().map(|oldest| oldest.xid());
    let discarded = table.logs.wal.replay().and_then(|replay| replay.newest_discarded());
    let is_discarded = oldest.is_none_or(|oldest| snapshot.xmin.precedes(oldest))
        || discarded.is_some_and(|newest| !newest.precedes(snapshot.xmin));
    is_discarded.then(|| {
        defect!(RowsMissing, "undo that the snapshot may need has been discarded, so rows may be missing, or may have newer values than the snapshot saw")
    })
}

/// Whether `now`, a tuple that a rollback has written, restores the row `deleted`. The xid's
/// outcome cannot tell this, because zheap rolls back a savepoint under an xid that may later
/// commit.
pub fn is_restored(deleted: Option<&[u8]>, now: &[u8]) -> bool {
    let columns = |bytes| TupleLayout::Zheap.columns(bytes).ok().map(|columns| columns.remaining());
    ZheapTupleHeader::read(&mut Reader::new(now)).is_ok_and(|header| !header.t_infomask.is_gone())
        && deleted.is_none_or(|then| columns(then) == columns(now))
}
