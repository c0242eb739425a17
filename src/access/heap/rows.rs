//! Finds the row versions on a heap page, through its line pointers and by carving.

use super::carve::{CandidateHeaders, Carver};
use crate::{
    access::shared::rows::{
        DeletedOnPage, RowCollector, RowReadCounts, RowReader, RowVersion, Schema, TupleLayout,
        VersionOrigin, WantedVersions,
    },
    base::{
        finding::{Defect, defect},
        sort::Sort,
        types::{BlockNumber, Fork, Snapshot, Tid, Xid},
    },
    cluster::{Logs, Relation, RowState},
    format::{
        heap::{ITEM_RULES, Infomask, Infomask2, TupleHeader},
        page::{BLOCK_SIZE, LpState, Page},
        sequence,
    },
};

/// Reads the rows of a heap table with this schema.
pub struct HeapRows<'a>(pub &'a Schema);

impl RowReader for HeapRows<'_> {
    fn read_page(
        &mut self,
        page: &Page,
        deletions: &mut DeletedOnPage,
        out: &mut RowCollector,
    ) -> u64 {
        HeapPage { page: *page, block: out.block, schema: self.0 }.read(deletions, out)
    }
}

struct HeapPage<'a> {
    page: Page<'a>,
    block: BlockNumber,
    schema: &'a Schema,
}

impl HeapPage<'_> {
    /// Offers the page's versions to `out`. Returns the number of pruned rows that were not
    /// recovered.
    #[inline(always)]
    fn read(&self, deletions: &mut DeletedOnPage, out: &mut RowCollector) -> u64 {
        let Self { page, block, .. } = *self;
        if page.header.verify(BLOCK_SIZE).is_err() {
            self.carve(true, deletions, out);
            return 0;
        }
        if !page.special().is_empty() && !sequence::is_sequence_page(&page) {
            out.faults.report(
                block,
                None,
                defect!(
                    PageKindWrong,
                    "the page has {} bytes of special space, but a heap page has none",
                    page.special().len()
                ),
            );
            return 0;
        }
        let (mut pruned, mut pointers_without_tuple) = (0_u64, 0);
        for (lp, pointer) in page.line_pointers() {
            pruned += u64::from(pointer.state() == LpState::Dead);
            if pointer.state() != LpState::Normal {
                pointers_without_tuple += 1;
                continue;
            }
            match page
                .item(pointer, ITEM_RULES)
                .and_then(|bytes| Ok((TupleHeader::at(&page, pointer)?, bytes)))
            {
                Ok((header, bytes)) => {
                    let version = RowVersion::of_heap(
                        &header,
                        Some(Tid { block, lp }),
                        VersionOrigin::Page,
                        out.statuses,
                    );
                    if version.state == RowState::Deleted {
                        deletions.push((lp, version.xmax));
                    }
                    if let WantedVersions::AsOf(snapshot) = out.wanted {
                        count_unseen_updates(&header, &version, snapshot, out);
                    }
                    out.offer(&version, || TupleLayout::Heap.columns(bytes));
                }
                Err(defect) => out.faults.report(block, Some(lp), defect),
            }
        }
        out.counts().pointers_without_tuple += pointers_without_tuple;
        // Free space has no live rows, so it is not searched when only those are wanted.
        let carves = out.carves && !matches!(*out.wanted, WantedVersions::Visible);
        pruned.saturating_sub(if carves { self.carve(false, deletions, out) } else { 0 })
    }

    /// Offers the carved versions to `out`. On a page with an invalid header, a tuple that a line
    /// pointer still points to is offered even without `--carve`. Returns how many of the versions
    /// account for a dead line pointer.
    #[inline(never)]
    fn carve(
        &self,
        is_header_invalid: bool,
        deletions: &mut DeletedOnPage,
        out: &mut RowCollector,
    ) -> u64 {
        let carver = Carver::new(&self.schema.attributes, self.schema.printer, out.faults.fork());
        let headers = carver.headers(&self.page, self.block);
        let mut found = carver.search(&self.page, self.block, &headers, is_header_invalid);
        found.retain(|tuple| out.carves || tuple.lp.is_some());
        if is_header_invalid && !out.carves && found.is_empty() {
            out.faults.fork().relation.journal().note(
                "A page has no usable line pointers. Add --carve to search such pages for rows.",
            );
        }
        let normal = self
            .page
            .line_pointers()
            .filter(|(_, pointer)| !is_header_invalid && pointer.state() == LpState::Normal);
        let on_page = normal.filter_map(|(_, pointer)| TupleHeader::at(&self.page, pointer).ok());
        let mut seen: Vec<_> = on_page.map(|header| identity(&header)).collect();
        let mut versions = Vec::new();
        for tuple in &found {
            let ctid = tuple
                .lp
                .map(|lp| Tid { block: self.block, lp })
                .or_else(|| self.original_ctid(&tuple.header, &headers));
            let version =
                RowVersion::of_heap(&tuple.header, ctid, VersionOrigin::Carved, out.statuses);
            if (version.state.is_dead() || !tuple.is_in_free_space)
                && !seen.contains(&identity(&tuple.header))
            {
                seen.push(identity(&tuple.header));
                versions.push((version, tuple));
            }
        }
        versions.order_by_key(|(version, _)| (version.ctid.is_none(), version.ctid));
        for &(version, tuple) in &versions {
            deletions.extend(
                version
                    .ctid
                    .filter(|_| version.state == RowState::Deleted)
                    .map(|ctid| (ctid.lp, version.xmax)),
            );
            out.offer(&version, || {
                TupleLayout::Heap.columns(&self.page.bytes[tuple.range.clone()])
            });
        }
        // Only the last version of a HOT chain leaves a dead line pointer.
        versions.iter().filter(|(_, tuple)| !tuple.header.is_hot_updated()).count() as u64
    }

    /// The ctid that a carved tuple had, if its header still shows that.
    ///
    /// `t_ctid` is the tuple's own ctid unless the tuple was updated. A delete sets the same flags
    /// as an update of a key that stays on the page. The tuple therefore counts as deleted only if
    /// no other tuple on the page can be the result of such an update.
    fn original_ctid(&self, header: &TupleHeader, others: &CandidateHeaders) -> Option<Tid> {
        let TupleHeader { t_xmax, t_ctid, t_infomask, t_infomask2, .. } = *header;
        let may_be_successor = |(_, other): &(usize, TupleHeader)| {
            other.t_infomask.contains(Infomask::HEAP_UPDATED)
                && !other.is_heap_only()
                && (other.t_xmin == t_xmax || t_infomask.contains(Infomask::HEAP_XMAX_IS_MULTI))
                && identity(other) != identity(header)
        };
        let is_deleted = || {
            let pointer = self.page.line_pointer(t_ctid.lp);
            t_infomask2.contains(Infomask2::HEAP_KEYS_UPDATED)
                && !t_infomask2.contains(Infomask2::HEAP_HOT_UPDATED)
                && pointer.is_none_or(|pointer| pointer.state() != LpState::Redirect)
                && !others.iter().any(may_be_successor)
        };
        Some(t_ctid)
            .filter(|ctid| ctid.block == self.block && (!header.is_changed() || is_deleted()))
    }
}

/// Counts the old and the new versions of updates that `snapshot` does not see. A new version
/// without its old version means that a row is missing from the snapshot's result.
#[inline(never)]
fn count_unseen_updates(
    header: &TupleHeader,
    version: &RowVersion,
    snapshot: &Snapshot,
    out: &mut RowCollector,
) {
    let is_dated =
        !version.is_frozen || out.statuses.is_recent_frozen_xmin(header.t_xmin, snapshot);
    let mut is_unseen =
        |xid: Option<Xid>| xid.is_some_and(|xid| !out.statuses.had_ended(xid, snapshot));
    let is_new = is_dated && is_unseen(version.xmin);
    let is_new_version = is_new
        && header.t_infomask.contains(Infomask::HEAP_UPDATED)
        && !matches!(version.state, RowState::Inserting | RowState::Aborted);
    let is_old_version = version.state == RowState::Updated && is_unseen(version.xmax);
    let is_undated = is_new && version.is_frozen && !is_of_this_epoch(header.t_xmin, out);
    out.counts().undated_versions += u64::from(is_undated);
    out.counts().new_versions_since_snapshot += u64::from(is_new_version);
    out.counts().old_versions_since_snapshot += u64::from(is_old_version);
}

/// Whether a frozen tuple's raw `xmin` is known to be from the current xid epoch. After a
/// wraparound, the WAL must show that the transaction committed and that rows were written to the
/// page.
fn is_of_this_epoch(xmin: Xid, out: &RowCollector) -> bool {
    let table = out.faults.fork().relation;
    let Logs { transactions, wal, .. } = &*table.logs;
    transactions.checkpoint().is_none_or(|checkpoint| checkpoint.next_xid.epoch() == 0)
        || wal.history().committed().contains(xmin)
            && table
                .locator()
                .and_then(|file| wal.history().file(file))
                .is_some_and(|file| file.was_written(out.block))
}

/// The header fields that are equal in a tuple and its stale copies.
fn identity(header: &TupleHeader) -> (Xid, Xid, Tid) {
    (header.t_xmin, header.t_xmax, header.t_ctid)
}

/// Why versions that `snapshot` saw may be gone from the table. `None` if they must all be there.
pub fn loss_since(snapshot: &Snapshot, table: &Relation, counts: &RowReadCounts) -> Option<Defect> {
    let file = table.locator().filter(|_| table.is_logged());
    match file.and_then(|file| table.logs.wal.history().has_pruned(file, snapshot)) {
        Some(false) => None,
        Some(true) => Some(defect!(
            RowsMissing,
            "pruning or VACUUM has removed row versions that the snapshot may have seen"
        )),
        None if !may_have_been_pruned(table, snapshot, counts) => None,
        None => Some(defect!(
            RowsMissing,
            "rows that the snapshot saw may be gone: the table has been pruned, vacuumed or rewritten, and the WAL does not go back far enough to show what was removed"
        )),
    }
}

/// Whether the table shows any sign of pruning, VACUUM or a rewrite that could affect `snapshot`.
/// Pruning leaves line pointers without tuples. Only VACUUM frees those, and VACUUM creates a
/// visibility map.
fn may_have_been_pruned(table: &Relation, snapshot: &Snapshot, counts: &RowReadCounts) -> bool {
    let (storage, logs) = (&table.storage, &table.logs);
    let sees_everything = !storage.trust.may_yet_change()
        && logs.transactions.next_xid().is_some_and(|next| !snapshot.xmin.precedes(next));
    let is_first_file = table.filenode.is_some() && table.filenode == table.identity.oid;
    !sees_everything
        && (counts.pointers_without_tuple > 0 || table.has_fork(Fork::Vm) || !is_first_file)
}
