//! Follows the versions of a zheap row, by joining the histories of the ctids that it has had.

use std::collections::HashSet;

use super::item_history::{ItemContent, ItemHistory, ItemHistoryReader, ItemHistoryStart};
use crate::{
    access::shared::rows::{HistoryEnd, MAX_VERSIONS, RowChange, RowEvent},
    base::types::{Tid, XidStatus},
    cluster::{Block, Faults, ForkFiles, PageReader},
    format::{
        zheap,
        zheap::{ZheapLinePointer, ZheapLpState},
    },
};

struct ZheapChainReader<'a, 'f> {
    fork: &'a ForkFiles<'a>,
    pages: PageReader<'a>,
    histories: ItemHistoryReader<'a>,
    faults: &'f mut Faults<'a>,
    /// The ctids visited so far, to detect a cycle in damaged data.
    seen: HashSet<Tid>,
}

/// The history of the row that has a version at `ctid`: why it starts where it does, its events
/// from the oldest, and why it ends.
pub(super) fn follow<'a>(
    fork: &'a ForkFiles<'a>,
    ctid: Tid,
    faults: &mut Faults<'a>,
) -> (HistoryEnd, Vec<RowEvent>, HistoryEnd) {
    let mut reader = ZheapChainReader {
        fork,
        pages: PageReader::random(fork),
        histories: ItemHistoryReader::new(fork),
        faults,
        seen: HashSet::new(),
    };
    let mut items = match reader.fetch(ctid) {
        Ok(first) => vec![first],
        Err(end) => return (end, Vec::new(), end),
    };
    let starts = loop {
        match reader.previous_item(items.last().expect("it starts with one")) {
            Ok(earlier) => items.push(earlier),
            Err(end) => break end,
        }
    };
    items.reverse();
    let ends = loop {
        match reader.next_item(items.last().expect("it starts with one")) {
            Ok(later) => items.push(later),
            Err(end) => break end,
        }
    };
    let events = items.into_iter().flat_map(|(ctid, ItemHistory { changes, start })| {
        changes.into_iter().rev().enumerate().map(move |(nth, item_change)| {
            let (change, tuple, moved_to) = match (item_change.content, nth, start) {
                (ItemContent::Deleted, ..) => (Some(RowChange::Delete), None, None),
                (ItemContent::OtherPartition, ..) => (Some(RowChange::Move), None, None),
                (ItemContent::Moved(to), ..) => (Some(RowChange::Move), None, to),
                (ItemContent::Row(bytes, _), 0, ItemHistoryStart::Inserted) => {
                    (Some(RowChange::Insert), Some(bytes), None)
                }
                (
                    ItemContent::Row(bytes, _),
                    0,
                    ItemHistoryStart::UndoDiscarded | ItemHistoryStart::Unreadable,
                ) => (None, Some(bytes), None),
                (ItemContent::Row(bytes, _), ..) => (Some(RowChange::Update), Some(bytes), None),
            };
            RowEvent {
                ctid,
                xid: item_change.xid,
                state: item_change.status,
                change,
                tuple,
                moved_to,
            }
        })
    });
    (starts, events.collect(), ends)
}

impl ZheapChainReader<'_, '_> {
    fn fetch(&mut self, ctid: Tid) -> Result<(Tid, ItemHistory), HistoryEnd> {
        if !self.fork.has_block(ctid.block) {
            return Err(HistoryEnd::Pruned);
        }
        if !self.seen.insert(ctid) || self.seen.len() > MAX_VERSIONS {
            return Err(if self.seen.len() > MAX_VERSIONS {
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
        self.histories.load(ctid.block, &page);
        let is_dead = page
            .line_pointer(ctid.lp)
            .is_some_and(|pointer| ZheapLinePointer(pointer).state() == ZheapLpState::Dead);
        match self.histories.history_of(&page, ctid.lp, self.faults) {
            Ok(history) => Ok((
                ctid,
                history.ok_or(if is_dead { HistoryEnd::Pruned } else { HistoryEnd::Empty })?,
            )),
            Err(defect) => {
                self.faults.report(ctid.block, Some(ctid.lp), defect);
                Err(HistoryEnd::Unreadable)
            }
        }
    }

    fn previous_item(
        &mut self,
        (ctid, history): &(Tid, ItemHistory),
    ) -> Result<(Tid, ItemHistory), HistoryEnd> {
        match history.start {
            ItemHistoryStart::Inserted => Err(HistoryEnd::Inserted),
            ItemHistoryStart::UndoDiscarded => Err(HistoryEnd::UndoDiscarded),
            ItemHistoryStart::Unreadable => Err(HistoryEnd::Unreadable),
            ItemHistoryStart::MovedIn(insertion) => {
                let from =
                    self.histories.moved_from(insertion, *ctid).ok_or(HistoryEnd::Unreadable)?;
                let leads_here =
                    |(_, earlier): &(Tid, ItemHistory)| match earlier.changes[0].content {
                        ItemContent::Moved(to) => to == Some(*ctid),
                        _ => false,
                    };
                Some(self.fetch(from)?).filter(leads_here).ok_or(HistoryEnd::Pruned)
            }
        }
    }

    fn next_item(
        &mut self,
        (_, history): &(Tid, ItemHistory),
    ) -> Result<(Tid, ItemHistory), HistoryEnd> {
        let newest = &history.changes[0];
        match newest.content {
            ItemContent::Moved(Some(to)) => self.fetch(to),
            _ if history
                .changes
                .iter()
                .all(|item_change| item_change.status == XidStatus::Aborted) =>
            {
                Err(HistoryEnd::RolledBack)
            }
            ItemContent::Row(..) => Err(HistoryEnd::Current),
            _ if newest.status != XidStatus::Committed => Err(HistoryEnd::Current),
            ItemContent::Deleted => Err(HistoryEnd::Deleted),
            ItemContent::Moved(None) => Err(HistoryEnd::UndoDiscarded),
            ItemContent::OtherPartition => Err(HistoryEnd::OtherPartition),
        }
    }
}
