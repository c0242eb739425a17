//! A zheap row's trail: that of each place where it has been, joined at its moves.

use std::collections::HashSet;

use super::trail::{Beginning, Content, PageTrails, Trail};
use crate::{
    access::shared::rows::{HistoryEnd, MOST_VERSIONS, RowChange, RowEvent},
    base::types::{Tid, XidStatus},
    cluster::{Block, Faults, ForkFiles, PageReader},
    format::{
        zheap,
        zheap::{ZheapLinePointer, ZheapLpState},
    },
    source::ForkSegment,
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
) -> (HistoryEnd, Vec<RowEvent>, HistoryEnd) {
    let mut walker = Walker {
        fork,
        pages: PageReader::random(fork),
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
                (Content::Deleted, ..) => (Some(RowChange::Delete), None, None),
                (Content::OtherPartition, ..) => (Some(RowChange::Move), None, None),
                (Content::Moved(to), ..) => (Some(RowChange::Move), None, to),
                (Content::Row(bytes, _), 0, Beginning::Inserted) => {
                    (Some(RowChange::Insert), Some(bytes), None)
                }
                (Content::Row(bytes, _), 0, Beginning::Settled | Beginning::Unreadable) => {
                    (None, Some(bytes), None)
                }
                (Content::Row(bytes, _), ..) => (Some(RowChange::Update), Some(bytes), None),
            };
            RowEvent { ctid, xid: step.xid, state: step.status, change, tuple, moved_to }
        })
    });
    (starts, events.collect(), ends)
}

impl Walker<'_, '_> {
    fn fetch(&mut self, ctid: Tid) -> Result<(Tid, Trail), HistoryEnd> {
        ForkSegment::holding(&self.fork.segments, ctid.block).ok_or(HistoryEnd::Pruned)?;
        if !self.seen.insert(ctid) || self.seen.len() > MOST_VERSIONS {
            return Err(if self.seen.len() > MOST_VERSIONS {
                HistoryEnd::TooLong
            } else {
                HistoryEnd::Unreadable
            });
        }
        let page = match self.pages.read(ctid.block, self.faults) {
            Block::Sound(page) if zheap::slots_of(&page).is_some() => page,
            Block::Sound(_) | Block::New(_) => return Err(HistoryEnd::Empty),
            Block::Damaged(_) | Block::Unreadable => return Err(HistoryEnd::Unreadable),
        };
        self.trails.load(ctid.block, &page);
        let is_dead = page
            .line_pointer(ctid.lp)
            .is_some_and(|pointer| ZheapLinePointer(pointer).state() == ZheapLpState::Dead);
        match self.trails.trail(&page, ctid.lp, self.faults) {
            Ok(trail) => Ok((
                ctid,
                trail.ok_or(if is_dead { HistoryEnd::Pruned } else { HistoryEnd::Empty })?,
            )),
            Err(defect) => {
                self.faults.report(ctid.block, Some(ctid.lp), defect);
                Err(HistoryEnd::Unreadable)
            }
        }
    }

    fn before(&mut self, (ctid, trail): &(Tid, Trail)) -> Result<(Tid, Trail), HistoryEnd> {
        match trail.beginning {
            Beginning::Inserted => Err(HistoryEnd::Inserted),
            Beginning::Settled => Err(HistoryEnd::UndoDiscarded),
            Beginning::Unreadable => Err(HistoryEnd::Unreadable),
            Beginning::MovedIn(insertion) => {
                let from =
                    self.trails.moved_from(insertion, *ctid).ok_or(HistoryEnd::Unreadable)?;
                let leads_here = |(_, earlier): &(Tid, Trail)| matches!(earlier.steps[0].content, Content::Moved(Some(to)) if to == *ctid);
                Some(self.fetch(from)?).filter(leads_here).ok_or(HistoryEnd::Pruned)
            }
        }
    }

    fn after(&mut self, (_, trail): &(Tid, Trail)) -> Result<(Tid, Trail), HistoryEnd> {
        let newest = &trail.steps[0];
        match newest.content {
            Content::Moved(Some(to)) => self.fetch(to),
            _ if trail.steps.iter().all(|step| step.status == XidStatus::Aborted) => {
                Err(HistoryEnd::RolledBack)
            }
            Content::Row(..) => Err(HistoryEnd::Current),
            _ if newest.status != XidStatus::Committed => Err(HistoryEnd::Current),
            Content::Deleted => Err(HistoryEnd::Deleted),
            Content::Moved(None) => Err(HistoryEnd::UndoDiscarded),
            Content::OtherPartition => Err(HistoryEnd::OtherPartition),
        }
    }
}
