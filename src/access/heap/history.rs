//! Follows the versions of a heap row. `t_ctid` points to the next version. Nothing points to the
//! previous version, so that must be searched for.

use std::{cmp::Reverse, collections::HashSet};

use crate::{
    access::shared::rows::{
        HistoryEnd, MAX_VERSIONS, RowChange, RowEvent, RowVersion, VersionOrigin,
    },
    base::types::{BlockNumber, INVALID_BLOCK, Tid, Xid, XidStatus},
    cluster::{
        Block, Faults, ForkFiles, PageReader, RowState, StatusReader, heap_updater, inserter_status,
    },
    format::{
        heap::{ITEM_RULES, Infomask, TupleHeader},
        page::{LpState, Page},
    },
};

/// How many updates between pages are kept from one pass over the table. Twice as many may be held
/// during the pass, which takes 20 MB.
const MAX_LINKS: usize = 1 << 19;

/// A row version, with a copy of its tuple.
struct StoredVersion {
    ctid: Tid,
    header: TupleHeader,
    version: RowVersion,
    bytes: Vec<u8>,
}

/// An update, as its old version records it.
#[derive(Clone, Copy)]
struct UpdateLink {
    new_ctid: Tid,
    xid: Xid,
    old_ctid: Tid,
}

struct HeapChainReader<'a, 'f> {
    fork: &'a ForkFiles<'a>,
    pages: PageReader<'a>,
    statuses: StatusReader<'a>,
    faults: &'f mut Faults<'a>,
    /// The updates between pages, sorted by new ctid, and whether the list is complete. `None`
    /// until the table has been searched.
    links: Option<(Vec<UpdateLink>, bool)>,
}

/// The history of the row that has a version at `ctid`: why it starts where it does, its events
/// from the oldest, and why it ends.
pub(super) fn follow<'a>(
    fork: &'a ForkFiles<'a>,
    ctid: Tid,
    faults: &mut Faults<'a>,
) -> (HistoryEnd, Vec<RowEvent>, HistoryEnd) {
    let statuses = fork.relation.statuses();
    let mut reader =
        HeapChainReader { fork, pages: PageReader::random(fork), statuses, faults, links: None };
    let mut chain = match reader.fetch(ctid, true) {
        Ok(first) => vec![first],
        Err(end) => return (end, Vec::new(), end),
    };
    let mut seen = HashSet::from([chain[0].ctid]);
    let mut extend =
        |chain: &mut Vec<StoredVersion>,
         step: &mut dyn FnMut(&StoredVersion) -> Result<StoredVersion, HistoryEnd>| loop {
            match step(chain.last().expect("it starts with one")) {
                Ok(_) if chain.len() > MAX_VERSIONS => break HistoryEnd::TooLong,
                Ok(next) if seen.insert(next.ctid) => chain.push(next),
                Ok(_) => break HistoryEnd::Unreadable,
                Err(end) => break end,
            }
        };
    let starts = extend(&mut chain, &mut |later| reader.previous_version(later));
    chain.reverse();
    let ends = extend(&mut chain, &mut |earlier| reader.next_version(earlier));

    let is_live = |stored: &StoredVersion| stored.version.state == RowState::Live;
    let ends = if ends == HistoryEnd::RolledBack && chain.iter().any(is_live) {
        HistoryEnd::Current
    } else {
        ends
    };

    let last = chain.last().expect("it starts with one");
    let removal = last
        .version
        .xmax
        .filter(|_| last.header.t_ctid == last.ctid || last.header.t_ctid.block == INVALID_BLOCK)
        .map(|xmax| {
            let change =
                if last.header.t_ctid == last.ctid { RowChange::Delete } else { RowChange::Move };
            let state = if last.version.state.is_dead() && last.version.state != RowState::Aborted {
                XidStatus::Committed
            } else {
                reader.statuses.status(xmax)
            };
            RowEvent {
                ctid: last.ctid,
                xid: Some(xmax),
                state,
                change: Some(change),
                tuple: None,
                moved_to: None,
            }
        });
    let written = chain.into_iter().map(|StoredVersion { ctid, header, bytes, .. }| RowEvent {
        ctid,
        xid: Some(header.t_xmin),
        state: inserter_status(&header, &mut reader.statuses),
        change: Some(if header.t_infomask.contains(Infomask::HEAP_UPDATED) {
            RowChange::Update
        } else {
            RowChange::Insert
        }),
        tuple: Some(bytes),
        moved_to: None,
    });
    (starts, written.chain(removal).collect(), ends)
}

impl HeapChainReader<'_, '_> {
    /// Reads the version at `ctid`. If `follows_redirect`, the root of a pruned HOT chain leads to
    /// the chain's oldest remaining version.
    fn fetch(
        &mut self,
        mut ctid: Tid,
        follows_redirect: bool,
    ) -> Result<StoredVersion, HistoryEnd> {
        if !self.fork.has_block(ctid.block) {
            return Err(HistoryEnd::Pruned);
        }
        let page = match self.pages.read(ctid.block, self.faults) {
            Block::Sound(page) | Block::Damaged(page) => page,
            Block::New(_) => return Err(HistoryEnd::Empty),
            Block::Unreadable => return Err(HistoryEnd::Unreadable),
        };
        let redirect = page
            .line_pointer(ctid.lp)
            .filter(|pointer| follows_redirect && pointer.state() == LpState::Redirect);
        ctid.lp = redirect.map_or(ctid.lp, |pointer| pointer.lp_off());
        let pointer = page.line_pointer(ctid.lp).ok_or(HistoryEnd::Empty)?;
        match pointer.state() {
            LpState::Normal => {}
            LpState::Unused => return Err(HistoryEnd::Empty),
            LpState::Dead | LpState::Redirect => return Err(HistoryEnd::Pruned),
        }
        let read = TupleHeader::at(&page, pointer)
            .and_then(|header| Ok((header, page.item(pointer, ITEM_RULES)?.to_vec())));
        let (header, bytes) = read
            .map_err(|defect| self.faults.report(ctid.block, Some(ctid.lp), defect))
            .map_err(|()| HistoryEnd::Unreadable)?;
        Ok(StoredVersion {
            ctid,
            header,
            bytes,
            version: RowVersion::of_heap(
                &header,
                Some(ctid),
                VersionOrigin::Page,
                &mut self.statuses,
            ),
        })
    }

    fn next_version(&mut self, earlier: &StoredVersion) -> Result<StoredVersion, HistoryEnd> {
        let (next, state) = (earlier.header.t_ctid, earlier.version.state);
        let last = match state {
            RowState::Aborted => HistoryEnd::RolledBack,
            RowState::Deleted => HistoryEnd::Deleted,
            RowState::Updated if next.block == INVALID_BLOCK => HistoryEnd::OtherPartition,
            RowState::Updated => HistoryEnd::Pruned,
            _ => HistoryEnd::Current,
        };
        // The line pointer may have been freed and reused, so the next tuple's xmin must match.
        let later = (next != earlier.ctid).then(|| self.fetch(next, false));
        match later {
            Some(Ok(later))
                if Some(later.header.t_xmin)
                    == earlier.version.xmax.or(Some(earlier.header.t_xmax)) =>
            {
                Ok(later)
            }
            Some(Err(HistoryEnd::Unreadable)) => Err(HistoryEnd::Unreadable),
            _ => Err(last),
        }
    }

    /// Searches the same page first, and then the whole table unless `later` is heap-only.
    fn previous_version(&mut self, later: &StoredVersion) -> Result<StoredVersion, HistoryEnd> {
        if !later.header.t_infomask.contains(Infomask::HEAP_UPDATED) {
            return Err(HistoryEnd::Inserted);
        }
        let (new_ctid, xid) = (later.ctid, later.header.t_xmin);
        let find = |links: &[UpdateLink]| {
            links[links.partition_point(|link| link.new_ctid < new_ctid)..]
                .iter()
                .take_while(|link| link.new_ctid == new_ctid)
                .find(|link| link.xid == xid)
                .map(|link| link.old_ctid)
        };
        let mut near = self.links_from(later.ctid.block);
        near.sort_by_key(|link| link.new_ctid);
        let mut earlier = find(&near);
        if earlier.is_none() && !later.header.is_heap_only() {
            if self
                .links
                .as_ref()
                .is_none_or(|(links, is_complete)| !is_complete && find(links).is_none())
            {
                self.links = Some(self.links_between_pages(new_ctid, xid));
            }
            earlier = self.links.as_ref().and_then(|(links, _)| find(links));
        }
        // After an update aborts, the next update of the row overwrites the link to the aborted
        // version.
        let lost = if later.version.state == RowState::Aborted {
            HistoryEnd::RolledBack
        } else {
            HistoryEnd::Pruned
        };
        self.fetch(earlier.ok_or(lost)?, false)
    }

    /// The updates whose old versions are on `block`.
    fn links_from(&mut self, block: BlockNumber) -> Vec<UpdateLink> {
        let page: Option<Page> = self.pages.read(block, self.faults).page();
        let mut link = |page: Page, (lp, pointer)| {
            let (own, header) = (
                Tid { block, lp },
                page.normal_item(pointer, ITEM_RULES).and(TupleHeader::at(&page, pointer).ok())?,
            );
            let updater =
                (header.t_ctid != own).then(|| heap_updater(&header, &mut self.statuses))??;
            Some(UpdateLink { new_ctid: header.t_ctid, xid: updater, old_ctid: own })
        };
        page.into_iter()
            .flat_map(|page| page.line_pointers().map(move |item| (page, item)))
            .filter_map(|(page, item)| link(page, item))
            .collect()
    }

    /// Searches the whole table for updates that moved a row to another page, and returns them with
    /// whether the list is complete. If there are too many, it keeps those that lead to `new_ctid`,
    /// and then the latest ones up to `xid`.
    fn links_between_pages(&mut self, new_ctid: Tid, xid: Xid) -> (Vec<UpdateLink>, bool) {
        let (mut links, mut is_complete) = (Vec::new(), true);
        self.pages.expect(0..self.fork.block_count());
        for block in self.fork.blocks() {
            links.extend(
                self.links_from(block).into_iter().filter(|link| link.new_ctid.block != block),
            );
            if links.len() > 2 * MAX_LINKS {
                links.select_nth_unstable_by_key(MAX_LINKS, |link| {
                    (Reverse(link.new_ctid == new_ctid), xid.0.wrapping_sub(link.xid.0))
                });
                links.truncate(MAX_LINKS);
                is_complete = false;
            }
        }
        self.pages.expect(0..0);
        links.sort_by_key(|link| link.new_ctid);
        (links, is_complete)
    }
}
