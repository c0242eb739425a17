//! The versions on a heap page: those that its line pointers name, and those that carving finds.

use super::{
    scan::Deletions,
    sink::{Emitter, Format},
};
use crate::{
    base::{
        finding::defect,
        types::{BlockNumber, Snapshot, Tid, Xid},
    },
    cluster::{Engine, Logs, RowState},
    format::{
        heap::{ITEM_RULES, Infomask, Infomask2, TupleHeader},
        page::{BLOCK_SIZE, LpState, Page},
        sequence,
    },
    table::{Carver, Headers, Origin, Schema, Version, Wanted, columns_of},
};

pub(super) struct HeapPage<'a> {
    pub page: Page<'a>,
    pub block: BlockNumber,
    pub schema: &'a Schema,
}

impl HeapPage<'_> {
    /// Gives the number of rows that pruning took, and that were not found again.
    #[inline(always)]
    pub fn read(&self, deletions: &mut Deletions, out: &mut Emitter<impl Format>) -> u64 {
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
        let mut pruned = 0_u64;
        for (lp, pointer) in page.line_pointers() {
            pruned += u64::from(pointer.state() == LpState::Dead);
            if pointer.state() != LpState::Normal {
                out.tally().emptied_pointers += 1;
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
                        &mut out.statuses,
                    );
                    deletions
                        .extend((version.state == RowState::Deleted).then_some((lp, version.xmax)));
                    if let Wanted::AsOf(snapshot) = &out.options.wanted {
                        count_unseen_updates(&header, &version, snapshot, out);
                    }
                    out.offer(version, || columns_of(Engine::Heap, bytes));
                }
                Err(defect) => out.faults.report(block, Some(lp), defect),
            }
        }
        // Free space has no live row.
        let carves = out.options.carves && !matches!(out.options.wanted, Wanted::Visible);
        pruned.saturating_sub(if carves { self.carve(false, deletions, out) } else { 0 })
    }

    /// On a ruined page, a tuple that a line pointer still names needs no `--carve`. Gives the number
    /// found that a dead line pointer stands for.
    #[inline(never)]
    fn carve(
        &self,
        is_ruined: bool,
        deletions: &mut Deletions,
        out: &mut Emitter<impl Format>,
    ) -> u64 {
        let carver = Carver::new(self.schema, out.faults.fork());
        let headers = carver.headers(&self.page, self.block);
        let mut found = carver.search(&self.page, self.block, &headers, is_ruined);
        found.retain(|tuple| out.options.carves || tuple.lp.is_some());
        if is_ruined && !out.options.carves && found.is_empty() {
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
            let version = Version::of_heap(&tuple.header, ctid, Origin::Carved, &mut out.statuses);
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
            out.offer(version, || columns_of(Engine::Heap, &self.page.bytes[tuple.range.clone()]));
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
    out: &mut Emitter<impl Format>,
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
    out.tally().undated_versions += u64::from(is_undated);
    out.tally().later_versions += u64::from(is_later);
    out.tally().earlier_versions += u64::from(is_earlier);
}

/// After a wraparound, only the WAL can confirm it: the transaction committed, and rows were written to the page.
fn is_of_this_epoch(xmin: Xid, out: &Emitter<impl Format>) -> bool {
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
