//! A zheap row's trail: that of each place where it has been, joined at its moves.

use std::collections::HashSet;

use super::{Change, End, Event, MOST_VERSIONS};
use crate::{
    base::types::{Tid, XidStatus},
    cluster::{Block, Faults, ForkFiles, PageReader},
    format::{
        zheap,
        zheap::{Stub, ZLpState},
    },
    source::Segment,
    table::{Beginning, Content, PageTrails, Trail},
};

struct Walker<'a, 'f> {
    fork: &'a ForkFiles<'a>,
    pages: PageReader<'a>,
    trails: PageTrails<'a>,
    faults: &'f mut Faults<'a>,
    seen: HashSet<Tid>,
}

pub(super) fn follow<'a>(
    fork: &'a ForkFiles<'a>,
    ctid: Tid,
    faults: &mut Faults<'a>,
) -> (End, Vec<Event>, End) {
    let mut walker = Walker {
        fork,
        pages: PageReader::new(fork, 0..0),
        trails: PageTrails::new(fork),
        faults,
        seen: HashSet::new(),
    };
    let mut places = match walker.fetch(ctid) {
        Ok(first) => vec![first],
        Err(end) => return (end, Vec::new(), end),
    };
    let starts = loop {
        match walker.before(places.last().expect("it starts with one")) {
            Ok(earlier) => places.push(earlier),
            Err(end) => break end,
        }
    };
    places.reverse();
    let ends = loop {
        match walker.after(places.last().expect("it starts with one")) {
            Ok(later) => places.push(later),
            Err(end) => break end,
        }
    };
    let events = places.into_iter().flat_map(|(ctid, Trail { steps, beginning })| {
        steps.into_iter().rev().enumerate().map(move |(nth, step)| {
            let (change, tuple, moved_to) = match (step.content, nth, beginning) {
                (Content::Deleted, ..) => (Some(Change::Delete), None, None),
                (Content::OtherPartition, ..) => (Some(Change::Move), None, None),
                (Content::Moved(to), ..) => (Some(Change::Move), None, to),
                (Content::Row(bytes, _), 0, Beginning::Inserted) => {
                    (Some(Change::Insert), Some(bytes), None)
                }
                (Content::Row(bytes, _), 0, Beginning::Settled | Beginning::Unreadable) => {
                    (None, Some(bytes), None)
                }
                (Content::Row(bytes, _), ..) => (Some(Change::Update), Some(bytes), None),
            };
            Event { ctid, xid: step.xid, state: step.status, change, tuple, moved_to }
        })
    });
    (starts, events.collect(), ends)
}

impl Walker<'_, '_> {
    fn fetch(&mut self, ctid: Tid) -> Result<(Tid, Trail), End> {
        Segment::holding(&self.fork.segments, ctid.block).ok_or(End::Pruned)?;
        if !self.seen.insert(ctid) || self.seen.len() > MOST_VERSIONS {
            return Err(if self.seen.len() > MOST_VERSIONS {
                End::TooLong
            } else {
                End::Unreadable
            });
        }
        let page = match self.pages.read(ctid.block, self.faults) {
            Block::Sound(page) if zheap::slots_of(&page).is_some() => page,
            Block::Sound(_) | Block::New(_) => return Err(End::Empty),
            Block::Damaged(_) | Block::Unreadable => return Err(End::Unreadable),
        };
        self.trails.load(ctid.block, &page);
        let is_dead = page
            .line_pointer(ctid.lp)
            .is_some_and(|pointer| Stub(pointer).state() == ZLpState::Dead);
        match self.trails.trail(&page, ctid.lp, self.faults) {
            Ok(trail) => Ok((ctid, trail.ok_or(if is_dead { End::Pruned } else { End::Empty })?)),
            Err(defect) => {
                self.faults.report(ctid.block, Some(ctid.lp), defect);
                Err(End::Unreadable)
            }
        }
    }

    fn before(&mut self, (ctid, trail): &(Tid, Trail)) -> Result<(Tid, Trail), End> {
        match trail.beginning {
            Beginning::Inserted => Err(End::Inserted),
            Beginning::Settled => Err(End::UndoDiscarded),
            Beginning::Unreadable => Err(End::Unreadable),
            Beginning::MovedIn(insertion) => {
                let from = self.trails.moved_from(insertion, *ctid).ok_or(End::Unreadable)?;
                let leads_here = |(_, earlier): &(Tid, Trail)| matches!(earlier.steps[0].content, Content::Moved(Some(to)) if to == *ctid);
                Some(self.fetch(from)?).filter(leads_here).ok_or(End::Pruned)
            }
        }
    }

    fn after(&mut self, (_, trail): &(Tid, Trail)) -> Result<(Tid, Trail), End> {
        let newest = &trail.steps[0];
        match newest.content {
            Content::Moved(Some(to)) => self.fetch(to),
            _ if trail.steps.iter().all(|step| step.status == XidStatus::Aborted) => {
                Err(End::RolledBack)
            }
            Content::Row(..) => Err(End::Current),
            _ if newest.status != XidStatus::Committed => Err(End::Current),
            Content::Deleted => Err(End::Deleted),
            Content::Moved(None) => Err(End::UndoDiscarded),
            Content::OtherPartition => Err(End::OtherPartition),
        }
    }
}
