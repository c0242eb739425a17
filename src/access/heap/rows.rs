//! The versions on a heap page: those that its line pointers name, and those that carving finds.

use super::carve::{Carver, Headers};
use crate::{
    access::shared::rows::{
        Deletions, Origin, RowCollector, RowReadCounts, RowReader, Schema, TupleLayout, Version,
        Wanted,
    },
    base::{
        finding::{Defect, defect},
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
    fn read_page(&mut self, page: &Page, deletions: &mut Deletions, out: &mut RowCollector) -> u64 {
        HeapPage { page: *page, block: out.block, schema: self.0 }.read(deletions, out)
    }
}

struct HeapPage<'a> {
    page: Page<'a>,
    block: BlockNumber,
    schema: &'a Schema,
}

impl HeapPage<'_> {
    /// Gives the number of rows that pruning took, and that were not found again.
    #[inline(always)]
    fn read(&self, deletions: &mut Deletions, out: &mut RowCollector) -> u64 {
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
                    "it has {} bytes of special space, and a heap page has none",
                    page.special().len()
                ),
            );
            return 0;
        }
        let (mut pruned, mut emptied_pointers) = (0_u64, 0);
        for (lp, pointer) in page.line_pointers() {
            pruned += u64::from(pointer.state() == LpState::Dead);
            if pointer.state() != LpState::Normal {
                emptied_pointers += 1;
                continue;
            }
            match page
                .item(pointer, ITEM_RULES)
                .and_then(|bytes| Ok((TupleHeader::at(&page, pointer)?, bytes)))
            {
                Ok((header, bytes)) => {
                    let version = Version::of_heap(
                        &header,
                        Some(Tid { block, lp }),
                        Origin::Page,
                        out.statuses,
                    );
                    deletions
                        .extend((version.state == RowState::Deleted).then_some((lp, version.xmax)));
                    if let Wanted::AsOf(snapshot) = out.wanted {
                        count_unseen_updates(&header, &version, snapshot, out);
                    }
                    out.offer(version, || TupleLayout::Heap.columns(bytes));
                }
                Err(defect) => out.faults.report(block, Some(lp), defect),
            }
        }
        out.counts().emptied_pointers += emptied_pointers;
        // Free space has no live row.
        let carves = out.carves && !matches!(*out.wanted, Wanted::Visible);
        pruned.saturating_sub(if carves { self.carve(false, deletions, out) } else { 0 })
    }

    /// On a ruined page, a tuple that a line pointer still names needs no `--carve`. Gives the number
    /// found that a dead line pointer stands for.
    #[inline(never)]
    fn carve(&self, is_ruined: bool, deletions: &mut Deletions, out: &mut RowCollector) -> u64 {
        let carver = Carver::new(&self.schema.attributes, self.schema.printer, out.faults.fork());
        let headers = carver.headers(&self.page, self.block);
        let mut found = carver.search(&self.page, self.block, &headers, is_ruined);
        found.retain(|tuple| out.carves || tuple.lp.is_some());
        if is_ruined && !out.carves && found.is_empty() {
            out.faults
                .fork()
                .relation
                .journal()
                .note("--carve searches the pages whose line pointers are ruined.");
        }
        let normal = self
            .page
            .line_pointers()
            .filter(|(_, pointer)| !is_ruined && pointer.state() == LpState::Normal);
        let on_page = normal.filter_map(|(_, pointer)| TupleHeader::at(&self.page, pointer).ok());
        let mut seen: Vec<_> = on_page.map(|header| identity(&header)).collect();
        let mut versions = Vec::new();
        for tuple in &found {
            let ctid = tuple
                .lp
                .map(|lp| Tid { block: self.block, lp })
                .or_else(|| self.place(&tuple.header, &headers));
            let version = Version::of_heap(&tuple.header, ctid, Origin::Carved, out.statuses);
            if (version.state.is_dead() || !tuple.is_in_free_space)
                && !seen.contains(&identity(&tuple.header))
            {
                seen.push(identity(&tuple.header));
                versions.push((version, tuple));
            }
        }
        versions.sort_by_key(|(version, _)| (version.ctid.is_none(), version.ctid));
        for &(version, tuple) in &versions {
            deletions.extend(
                version
                    .ctid
                    .filter(|_| version.state == RowState::Deleted)
                    .map(|ctid| (ctid.lp, version.xmax)),
            );
            out.offer(version, || TupleLayout::Heap.columns(&self.page.bytes[tuple.range.clone()]));
        }
        // Of a HOT chain, only the last leaves a dead line pointer.
        versions.iter().filter(|(_, tuple)| !tuple.header.is_hot_updated()).count() as u64
    }

    /// `t_ctid` is a tuple's own place unless it was updated. A delete looks like an update of the key that
    /// stayed on the page, so it is believed only if no tuple here may have come of such an update.
    fn place(&self, header: &TupleHeader, others: &Headers) -> Option<Tid> {
        let TupleHeader { t_xmax, t_ctid, t_infomask, t_infomask2, .. } = *header;
        let may_succeed_it = |(_, other): &(usize, TupleHeader)| {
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
                && !others.iter().any(may_succeed_it)
        };
        Some(t_ctid)
            .filter(|ctid| ctid.block == self.block && (!header.is_changed() || is_deleted()))
    }
}

/// An update that left its new version and not its old one cost the snapshot a row.
#[inline(never)]
fn count_unseen_updates(
    header: &TupleHeader,
    version: &Version,
    snapshot: &Snapshot,
    out: &mut RowCollector,
) {
    let is_dated =
        !version.is_frozen || out.statuses.is_recent_frozen_xmin(header.t_xmin, snapshot);
    let mut is_unseen =
        |xid: Option<Xid>| xid.is_some_and(|xid| !out.statuses.had_ended(xid, snapshot));
    let is_new = is_dated && is_unseen(version.xmin);
    let is_later = is_new
        && header.t_infomask.contains(Infomask::HEAP_UPDATED)
        && !matches!(version.state, RowState::Inserting | RowState::Aborted);
    let is_earlier = version.state == RowState::Updated && is_unseen(version.xmax);
    let is_undated = is_new && version.is_frozen && !is_of_this_epoch(header.t_xmin, out);
    out.counts().undated_versions += u64::from(is_undated);
    out.counts().later_versions += u64::from(is_later);
    out.counts().earlier_versions += u64::from(is_earlier);
}

/// After a wraparound, only the WAL can confirm it: the transaction committed, and rows were written to the page.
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

/// What a tuple's stale copies share with it.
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
            "the table has been pruned, vacuumed or rewritten, and the WAL does not go back far enough to show that it kept the rows that the snapshot saw"
        )),
    }
}

/// Pruning leaves line pointers behind, and only VACUUM, which makes a visibility map, frees them.
fn may_have_been_pruned(table: &Relation, snapshot: &Snapshot, counts: &RowReadCounts) -> bool {
    let (storage, logs) = (&table.storage, &table.logs);
    let sees_everything = !storage.trust.may_yet_change()
        && logs.transactions.next_xid().is_some_and(|next| !snapshot.xmin.precedes(next));
    let is_first_file = table.filenode.is_some() && table.filenode == table.identity.oid;
    !sees_everything && (counts.emptied_pointers > 0 || table.has_fork(Fork::Vm) || !is_first_file)
}
