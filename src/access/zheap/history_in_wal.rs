//! Follows a zheap row through the WAL, where its undo has been discarded.

use std::collections::{BTreeSet, HashMap};

use crate::{
    access::shared::rows::{HistoryEnd, MAX_VERSIONS, RowChange, RowEvent, RowEvents},
    base::{
        finding::Defect,
        types::{BlockNumber, Locator, Lsn, OffsetNumber, Tid, UndoPtr, Xid, XidStatus},
    },
    cluster::{Relation, StatusReader},
    format::{
        page::Page,
        wal::{
            data::{
                RecordData,
                zheap::{ZheapConfirmFlags, ZheapDeleteFlags},
            },
            image::restore_image,
            record::{BlockRef, WalRecord},
        },
    },
    recovery::{LoggedUndo, LooseTuples, WalPast, slots_after_rollback},
};

/// What one record did at one line pointer.
#[derive(Clone, Copy, PartialEq)]
enum ItemAction {
    Inserted,
    MovedFrom(Tid),
    Overwritten,
    Deleted,
    MovedTo(Tid),
    MovedToOtherPartition,
    /// Stands for the version from before the WAL. Its record is the one that replaced it.
    Existed,
}

#[derive(Clone, Copy)]
struct ItemStep {
    ctid: Tid,
    lsn: Lsn,
    xid: Xid,
    urec_ptr: UndoPtr,
    action: ItemAction,
}

impl ItemStep {
    fn begins_item(&self) -> bool {
        matches!(self.action, ItemAction::Inserted | ItemAction::MovedFrom(_) | ItemAction::Existed)
    }

    fn writes_version(&self) -> bool {
        self.begins_item() || self.action == ItemAction::Overwritten
    }
}

/// The steps that were not rolled back, in order, by line pointer.
type ZheapPageSteps = HashMap<OffsetNumber, Vec<ItemStep>>;

struct ZheapWalChain<'a> {
    past: &'a WalPast,
    file: Locator,
    /// Later records do not count.
    end: Lsn,
    pages: HashMap<BlockNumber, ZheapPageSteps>,
    statuses: StatusReader<'a>,
}

/// Adds to `history`, which was found from `ctid`, the versions that only `past` has.
pub(super) fn extend(
    history: &mut RowEvents,
    table: &Relation,
    ctid: Tid,
    past: &WalPast,
) -> Result<(), Defect> {
    let Some(file) = table.locator().filter(|_| history.starts != HistoryEnd::Unreadable) else {
        return Ok(());
    };
    let end = table.logs.wal.moment_in(past);
    let mut chain =
        ZheapWalChain { past, file, end, pages: HashMap::new(), statuses: table.statuses() };
    let first = history.events.first().map_or(ctid, |first| first.ctid);
    let at_first = history.events.iter().take_while(|event| event.ctid == first);
    // Undo and the WAL show the same changes, so both are counted from the newest.
    let known = at_first.filter(|event| event.state != XidStatus::Aborted).count();
    let mut own = chain.item_at(first, end)?;
    if history.starts != HistoryEnd::Inserted && own.len() >= known.max(1) {
        own.truncate((own.len() + 1 - known).min(own.len()));
        let older = chain.with_older(own)?;
        chain.put_before(history, &older)?;
    }
    match history.events.last().map(|last| last.ctid) {
        Some(last)
            if matches!(
                history.ends,
                HistoryEnd::Pruned | HistoryEnd::UndoDiscarded | HistoryEnd::Empty
            ) =>
        {
            chain.add_newer(history, last)
        }
        _ => Ok(()),
    }
}

impl ZheapWalChain<'_> {
    fn each_record(
        &self,
        block: BlockNumber,
        mut visit: impl FnMut(&WalRecord, &BlockRef),
    ) -> Result<(), Defect> {
        let read =
            self.past.each_record_of(self.file, block..block + 1, false, &mut |record, own| {
                if record.start < self.end {
                    visit(record, own);
                }
                Ok(())
            });
        read.map_err(|error| Defect::from_io(&error))
    }

    /// The steps of the row that `ctid` held last, up to the record at `lsn`. It includes that row's later steps.
    fn item_at(&mut self, ctid: Tid, lsn: Lsn) -> Result<Vec<ItemStep>, Defect> {
        if !self.pages.contains_key(&ctid.block) {
            let mut steps = ZheapPageSteps::new();
            self.each_record(ctid.block, |record, block| add_record(&mut steps, record, block))?;
            for own in steps.values_mut() {
                own.retain(|step| self.statuses.status(step.xid) != XidStatus::Aborted);
                let first = own.first().copied().filter(|first| !first.begins_item());
                own.splice(
                    ..0,
                    first.map(|first| ItemStep { action: ItemAction::Existed, ..first }),
                );
            }
            self.pages.insert(ctid.block, steps);
        }
        let steps = self.pages[&ctid.block].get(&ctid.lp).map_or(&[][..], Vec::as_slice);
        let earlier = &steps[..steps.partition_point(|step| step.lsn <= lsn)];
        let Some(start) = earlier.iter().rposition(ItemStep::begins_item) else {
            return Ok(Vec::new());
        };
        let len = 1 + steps[start + 1..].iter().take_while(|step| !step.begins_item()).count();
        Ok(steps[start..][..len].to_vec())
    }

    /// `steps`, after those that the row had at its earlier ctids.
    fn with_older(&mut self, mut steps: Vec<ItemStep>) -> Result<Vec<ItemStep>, Defect> {
        steps.reverse();
        while let Some(&ItemStep { action: ItemAction::MovedFrom(old), lsn, .. }) = steps.last()
            && steps.len() < MAX_VERSIONS
        {
            match self.item_at(old, lsn)? {
                older if older.last().is_some_and(|last| last.lsn == lsn) && older.len() > 1 => {
                    steps.extend(older.into_iter().rev())
                }
                _ => break,
            }
        }
        steps.truncate(MAX_VERSIONS);
        steps.reverse();
        Ok(steps)
    }

    /// An event for each step. `None` for a version that the WAL has only in part.
    fn events(&mut self, steps: &[ItemStep]) -> Result<Vec<Option<RowEvent>>, Defect> {
        let key = |step: &ItemStep| (step.lsn, step.action == ItemAction::Existed);
        let wanted: HashMap<_, _> = steps
            .iter()
            .filter(|step| step.writes_version())
            .map(|step| (key(step), step.ctid))
            .collect();
        let mut found = HashMap::new();
        for number in wanted.values().map(|ctid| ctid.block).collect::<BTreeSet<_>>() {
            let mut tuples = LooseTuples::default();
            self.each_record(number, |record, block| {
                let own = |is_old| {
                    wanted.get(&(record.start, is_old)).filter(|ctid| ctid.block == number)
                };
                let main = RecordData::of(record).ok();
                let logged = main
                    .as_ref()
                    .and_then(|main| LoggedUndo::of(record, main)?.saved_version()?.logged);
                let old = own(true).and_then(|ctid| logged.or(tuples.get(ctid.lp)));
                found.extend(old.map(|tuple| ((record.start, true), tuple.to_vec())));
                match restore_image(record, block) {
                    Some(image) => {
                        tuples = image
                            .map(|image| LooseTuples::of(&Page::new(&image)))
                            .unwrap_or_default()
                    }
                    None => tuples.apply(record, block),
                }
                let new = own(false).and_then(|ctid| tuples.get(ctid.lp));
                found.extend(new.map(|tuple| ((record.start, false), tuple.to_vec())));
            })?;
        }
        let event = |step: &ItemStep| {
            let (change, moved_to) = match step.action {
                ItemAction::Existed => (None, None),
                ItemAction::Inserted => (Some(RowChange::Insert), None),
                ItemAction::MovedFrom(_) | ItemAction::Overwritten => {
                    (Some(RowChange::Update), None)
                }
                ItemAction::Deleted => (Some(RowChange::Delete), None),
                ItemAction::MovedTo(new) => (Some(RowChange::Move), Some(new)),
                ItemAction::MovedToOtherPartition => (Some(RowChange::Move), None),
            };
            let tuple = if step.writes_version() { Some(found.remove(&key(step))?) } else { None };
            let xid = change.map(|_| step.xid);
            let state = xid.map_or(XidStatus::Committed, |xid| self.statuses.status(xid));
            Some(RowEvent { ctid: step.ctid, xid, state, change, tuple, moved_to })
        };
        Ok(steps.iter().map(event).collect())
    }

    /// The last of `steps` is the first event of `history`, if that has any.
    fn put_before(&mut self, history: &mut RowEvents, steps: &[ItemStep]) -> Result<(), Defect> {
        let mut events = self.events(steps)?;
        let first = events.iter().rposition(Option::is_none).map_or(0, |lost| lost + 1);
        let Some(start) = steps.get(first) else { return Ok(()) };
        history.starts = match start.action {
            ItemAction::Inserted => HistoryEnd::Inserted,
            _ if steps.len() >= MAX_VERSIONS => HistoryEnd::TooLong,
            _ => HistoryEnd::UndoDiscarded,
        };
        // Undo knows more than the WAL of a version that is older than the WAL.
        if steps.len() > 1 || start.action != ItemAction::Existed {
            history.events.splice(..history.events.len().min(1), events.drain(first..).flatten());
        }
        Ok(())
    }

    /// The last event of `history` must be the last that `ctid` had.
    fn add_newer(&mut self, history: &mut RowEvents, ctid: Tid) -> Result<(), Defect> {
        let Some(&last) = self.item_at(ctid, self.end)?.last() else { return Ok(()) };
        let mut steps = vec![last];
        while let Some(&ItemStep { action: ItemAction::MovedTo(new), lsn, .. }) = steps.last()
            && history.events.len() + steps.len() < MAX_VERSIONS
        {
            match self.item_at(new, lsn)? {
                newer if newer.first().is_some_and(|first| first.lsn == lsn) => steps.extend(newer),
                _ => break,
            }
        }
        let events: Vec<_> = self.events(&steps)?.into_iter().map_while(|event| event).collect();
        let Some(newest) = events.last() else { return Ok(()) };
        history.ends = match steps[events.len() - 1].action {
            _ if history.events.len() + steps.len() >= MAX_VERSIONS => HistoryEnd::TooLong,
            _ if events.len() < steps.len() => HistoryEnd::UndoDiscarded,
            _ if newest.state != XidStatus::Committed => HistoryEnd::Current,
            ItemAction::Deleted => HistoryEnd::Deleted,
            ItemAction::MovedToOtherPartition => HistoryEnd::OtherPartition,
            ItemAction::MovedTo(_) => HistoryEnd::UndoDiscarded,
            _ => HistoryEnd::Current,
        };
        history.events.pop();
        history.events.extend(events);
        Ok(())
    }
}

/// Adds what a record does at the line pointers of its `block`, or removes what it takes back.
fn add_record(steps: &mut ZheapPageSteps, record: &WalRecord, block: &BlockRef) {
    let Ok(main) = RecordData::of(record) else { return };
    let (Some(first), undo) = (record.block(0), LoggedUndo::of(record, &main)) else { return };
    let urec_ptr = undo.as_ref().map_or(UndoPtr(0), LoggedUndo::pointer);
    let mut add = |ctid: Tid, action| {
        let step =
            ItemStep { ctid, lsn: record.start, xid: record.header.xl_xid, urec_ptr, action };
        if ctid.block == block.block {
            steps.entry(ctid.lp).or_default().push(step);
        }
    };
    let at = |lp| Tid { block: first.block, lp };
    match &main {
        RecordData::ZheapInsert(insert) => add(at(insert.offnum), ItemAction::Inserted),
        RecordData::ZheapMultiInsert(insert) => {
            insert.line_pointers().for_each(|lp| add(at(lp), ItemAction::Inserted))
        }
        RecordData::ZheapDelete(delete)
            if delete.flags.contains(ZheapDeleteFlags::IS_PARTITION_MOVE) =>
        {
            add(at(delete.offnum), ItemAction::MovedToOtherPartition)
        }
        RecordData::ZheapDelete(delete) => add(at(delete.offnum), ItemAction::Deleted),
        RecordData::ZheapUpdate(update) if update.new_undo.is_none() => {
            add(at(update.old_offnum), ItemAction::Overwritten)
        }
        RecordData::ZheapUpdate(update) => {
            let old = Tid { block: record.block(1).unwrap_or(first).block, lp: update.old_offnum };
            add(old, ItemAction::MovedTo(at(update.new_offnum)));
            add(at(update.new_offnum), ItemAction::MovedFrom(old));
        }
        RecordData::ZheapConfirm(confirm) if confirm.flags != ZheapConfirmFlags::SUCCESS => {
            steps.get_mut(&confirm.offnum).and_then(Vec::pop);
        }
        _ => {
            for slot in slots_after_rollback(record, &main) {
                let kept = slot.urec_ptr;
                let is_undone = |step: &mut ItemStep| {
                    step.xid == slot.fxid.xid()
                        && (step.urec_ptr.log() != kept.log()
                            || step.urec_ptr.offset() > kept.offset())
                };
                steps.values_mut().for_each(|own| while own.pop_if(is_undone).is_some() {});
            }
        }
    }
}
