//! A heap row's trail. `t_ctid` leads on; nothing leads back, so the version before is searched for.

use std::{cmp::Reverse, collections::HashSet};

use crate::{
    access::shared::rows::{HistoryEnd, MOST_VERSIONS, Origin, RowChange, RowEvent, Version},
    base::types::{BlockNumber, INVALID_BLOCK, Tid, Xid, XidStatus},
    cluster::{
        Block, Faults, ForkFiles, PageReader, RowState, StatusReader, heap_updater, inserter_status,
    },
    format::{
        heap::{ITEM_RULES, Infomask, TupleHeader},
        page::{LpState, Page},
    },
    source::ForkSegment,
};

/// The updates between pages that one pass over the table keeps: 20 MB.
const MOST_LINKS: usize = 1 << 19;

struct Stored {
    ctid: Tid,
    header: TupleHeader,
    version: Version,
    bytes: Vec<u8>,
}

/// An update: where it put the row, who made it, and where the row was.
type Link = (Tid, Xid, Tid);

struct Walker<'a, 'f> {
    fork: &'a ForkFiles<'a>,
    pages: PageReader<'a>,
    statuses: StatusReader<'a>,
    faults: &'f mut Faults<'a>,
    /// In order, with whether they are all there are.
    links: Option<(Vec<Link>, bool)>,
}

pub(super) fn follow<'a>(
    fork: &'a ForkFiles<'a>,
    ctid: Tid,
    faults: &mut Faults<'a>,
) -> (HistoryEnd, Vec<RowEvent>, HistoryEnd) {
    let statuses = fork.relation.statuses();
    let mut walker =
        Walker { fork, pages: PageReader::random(fork), statuses, faults, links: None };
    let mut chain = match walker.fetch(ctid, true) {
        Ok(first) => vec![first],
        Err(end) => return (end, Vec::new(), end),
    };
    let mut seen = HashSet::from([chain[0].ctid]);
    let mut extend =
        |chain: &mut Vec<Stored>, step: &mut dyn FnMut(&Stored) -> Result<Stored, HistoryEnd>| loop {
            match step(chain.last().expect("it starts with one")) {
                Ok(_) if chain.len() > MOST_VERSIONS => break HistoryEnd::TooLong,
                Ok(next) if seen.insert(next.ctid) => chain.push(next),
                Ok(_) => break HistoryEnd::Unreadable,
                Err(end) => break end,
            }
        };
    let starts = extend(&mut chain, &mut |later| walker.before(later));
    chain.reverse();
    let ends = extend(&mut chain, &mut |earlier| walker.after(earlier));

    let is_there = |stored: &Stored| stored.version.state == RowState::Live;
    let ends = if ends == HistoryEnd::RolledBack && chain.iter().any(is_there) {
        HistoryEnd::Current
    } else {
        ends
    };

    let last = chain.last().expect("it starts with one");
    let leaving = last
        .version
        .xmax
        .filter(|_| last.header.t_ctid == last.ctid || last.header.t_ctid.block == INVALID_BLOCK)
        .map(|xmax| {
            let change =
                if last.header.t_ctid == last.ctid { RowChange::Delete } else { RowChange::Move };
            let state = if last.version.state.is_dead() && last.version.state != RowState::Aborted {
                XidStatus::Committed
            } else {
                walker.statuses.status(xmax)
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
    let written = chain.into_iter().map(|Stored { ctid, header, bytes, .. }| RowEvent {
        ctid,
        xid: Some(header.t_xmin),
        state: inserter_status(&header, &mut walker.statuses),
        change: Some(if header.t_infomask.contains(Infomask::HEAP_UPDATED) {
            RowChange::Update
        } else {
            RowChange::Insert
        }),
        tuple: Some(bytes),
        moved_to: None,
    });
    (starts, written.chain(leaving).collect(), ends)
}

impl Walker<'_, '_> {
    /// The root of a pruned HOT chain stands for its oldest version, if `redirects`.
    fn fetch(&mut self, mut ctid: Tid, redirects: bool) -> Result<Stored, HistoryEnd> {
        ForkSegment::holding(&self.fork.segments, ctid.block).ok_or(HistoryEnd::Pruned)?;
        let page = match self.pages.read(ctid.block, self.faults) {
            Block::Sound(page) | Block::Damaged(page) => page,
            Block::New(_) => return Err(HistoryEnd::Empty),
            Block::Unreadable => return Err(HistoryEnd::Unreadable),
        };
        let redirect = page
            .line_pointer(ctid.lp)
            .filter(|pointer| redirects && pointer.state() == LpState::Redirect);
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
        Ok(Stored {
            ctid,
            header,
            bytes,
            version: Version::of_heap(&header, Some(ctid), Origin::Page, &mut self.statuses),
        })
    }

    fn after(&mut self, earlier: &Stored) -> Result<Stored, HistoryEnd> {
        let (next, state) = (earlier.header.t_ctid, earlier.version.state);
        let last = match state {
            RowState::Aborted => HistoryEnd::RolledBack,
            RowState::Deleted => HistoryEnd::Deleted,
            RowState::Updated if next.block == INVALID_BLOCK => HistoryEnd::OtherPartition,
            RowState::Updated => HistoryEnd::Pruned,
            _ => HistoryEnd::Current,
        };
        // A line pointer that was freed may have gone to another row.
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

    fn before(&mut self, later: &Stored) -> Result<Stored, HistoryEnd> {
        if !later.header.t_infomask.contains(Infomask::HEAP_UPDATED) {
            return Err(HistoryEnd::Inserted);
        }
        let wanted = (later.ctid, later.header.t_xmin);
        let find = |links: &[Link]| {
            links[links.partition_point(|link| link.0 < wanted.0)..]
                .iter()
                .take_while(|link| link.0 == wanted.0)
                .find(|link| link.1 == wanted.1)
                .map(|link| link.2)
        };
        let mut near = self.links_from(later.ctid.block);
        near.sort_by_key(|link| link.0);
        let mut earlier = find(&near);
        if earlier.is_none() && !later.header.is_heap_only() {
            if self
                .links
                .as_ref()
                .is_none_or(|(links, is_whole)| !is_whole && find(links).is_none())
            {
                self.links = Some(self.links_between_pages(wanted));
            }
            earlier = self.links.as_ref().and_then(|(links, _)| find(links));
        }
        // The next update of the row overwrites the link to one that aborted.
        let lost = if later.version.state == RowState::Aborted {
            HistoryEnd::RolledBack
        } else {
            HistoryEnd::Pruned
        };
        self.fetch(earlier.ok_or(lost)?, false)
    }

    fn links_from(&mut self, block: BlockNumber) -> Vec<Link> {
        let page: Option<Page> = self.pages.read(block, self.faults).page();
        let mut link = |page: Page, (lp, pointer)| {
            let (own, header) = (
                Tid { block, lp },
                page.normal_item(pointer, ITEM_RULES).and(TupleHeader::at(&page, pointer).ok())?,
            );
            let updater =
                (header.t_ctid != own).then(|| heap_updater(&header, &mut self.statuses))??;
            Some((header.t_ctid, updater, own))
        };
        page.into_iter()
            .flat_map(|page| page.line_pointers().map(move |item| (page, item)))
            .filter_map(|(page, item)| link(page, item))
            .collect()
    }

    /// If there are too many, those are kept that were made last before the one wanted.
    fn links_between_pages(&mut self, (to, xid): (Tid, Xid)) -> (Vec<Link>, bool) {
        let (mut links, mut is_whole) = (Vec::new(), true);
        self.pages.expect(0..self.fork.block_count());
        for block in self.fork.segments.iter().flat_map(|segment| segment.blocks.clone()) {
            links.extend(self.links_from(block).into_iter().filter(|link| link.0.block != block));
            if links.len() > 2 * MOST_LINKS {
                links.select_nth_unstable_by_key(MOST_LINKS, |link| {
                    (Reverse(link.0 == to), xid.0.wrapping_sub(link.1.0))
                });
                links.truncate(MOST_LINKS);
                is_whole = false;
            }
        }
        self.pages.expect(0..0);
        links.sort_by_key(|link| link.0);
        (links, is_whole)
    }
}
