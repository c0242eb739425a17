//! Follows a heap row through the WAL, where pruning has removed its versions from the table.

use std::collections::{HashMap, hash_map::Entry};

use crate::{
    access::shared::rows::{HistoryEnd, MAX_VERSIONS, RowChange, RowEvent, RowEvents},
    base::{
        finding::Defect,
        types::{BlockNumber, Locator, Lsn, LsnRange, OffsetNumber, Tid, Xid, XidStatus},
    },
    cluster::{Relation, StatusReader, inserter_status},
    format::{
        heap::{Infomask, TupleHeader},
        wal::{
            data::{RecordData, heap::HeapDeleteFlags},
            record::{BlockRef, WalRecord},
        },
    },
    recovery::{TupleFinder, WalPast},
};

/// How many bytes of pages are kept while the tuples are fetched.
const MEMORY: u64 = 16 << 20;

/// What one record did at one line pointer.
#[derive(Clone, Copy)]
enum PointerStep {
    /// It wrote a version there. An update has the ctid of the old version.
    Wrote(Option<Tid>),
    Updated(Tid),
    Deleted,
    MovedAway,
}

type PageSteps = HashMap<OffsetNumber, Vec<(Lsn, Xid, PointerStep)>>;

struct WalChain<'a> {
    past: &'a WalPast,
    file: Locator,
    /// Later records do not count.
    end: Lsn,
    pages: HashMap<BlockNumber, PageSteps>,
    tuples: TupleFinder<'a>,
    statuses: StatusReader<'a>,
}

/// Adds to `history`, which was found from `ctid`, the versions that only `past` has.
pub(super) fn extend(
    history: &mut RowEvents,
    table: &Relation,
    ctid: Tid,
    past: &WalPast,
) -> Result<(), Defect> {
    let Some(file) = table.locator() else { return Ok(()) };
    let end = table.logs.wal.moment_in(past);
    let (pages, tuples, statuses) =
        (HashMap::new(), TupleFinder::new(past, MEMORY), table.statuses());
    let mut chain = WalChain { past, file, end, pages, tuples, statuses };
    let mut first_lsn = end;
    if history.events.is_empty() && history.starts != HistoryEnd::Unreadable {
        // The ctid stands for the last version that it had.
        let Some(&(lsn, ..)) = chain.steps(ctid)?.last() else { return Ok(()) };
        let Some(event) = chain.version(ctid, lsn)? else { return Ok(()) };
        let is_inserted = event.change == Some(RowChange::Insert);
        history.starts = if is_inserted { HistoryEnd::Inserted } else { HistoryEnd::Pruned };
        (history.events, history.ends, first_lsn) = (vec![event], HistoryEnd::Pruned, lsn);
    }
    if history.ends == HistoryEnd::Pruned {
        chain.add_newer(history)?;
    }
    if matches!(history.starts, HistoryEnd::Pruned | HistoryEnd::RolledBack) {
        chain.add_older(history, first_lsn)?;
    }
    Ok(())
}

impl WalChain<'_> {
    /// What the records did at `tid`, in order.
    fn steps(&mut self, tid: Tid) -> Result<&[(Lsn, Xid, PointerStep)], Defect> {
        let steps = match self.pages.entry(tid.block) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let (mut steps, end) = (PageSteps::new(), self.end);
                let read = self.past.each_record_of(
                    self.file,
                    tid.block..tid.block + 1,
                    false,
                    &mut |record, block| {
                        for (lp, step) in
                            steps_of(record, block).into_iter().filter(|_| record.start < end)
                        {
                            steps.entry(lp).or_default().push((
                                record.start,
                                record.header.xl_xid,
                                step,
                            ));
                        }
                        Ok(())
                    },
                );
                read.map_err(|error| Defect::from_io(&error))?;
                new.insert(steps)
            }
        };
        Ok(steps.get(&tid.lp).map_or(&[], Vec::as_slice))
    }

    /// The last record up to `lsn` that wrote a version to `tid`, and the ctid of the version before.
    fn writer(&mut self, tid: Tid, lsn: Lsn) -> Result<Option<(Lsn, Option<Tid>)>, Defect> {
        let steps = self.steps(tid)?;
        let earlier = &steps[..steps.partition_point(|&(start, ..)| start <= lsn)];
        Ok(earlier.iter().rev().find_map(|&(start, _, step)| match step {
            PointerStep::Wrote(old) => Some((start, old)),
            _ => None,
        }))
    }

    /// The version that is at `ctid` just after the record at `lsn`.
    fn version(&mut self, ctid: Tid, lsn: Lsn) -> Result<Option<RowEvent>, Defect> {
        let tuple = self.tuples.find(
            self.file,
            ctid,
            LsnRange { start_lsn: lsn, end_lsn: Lsn(lsn.0 + 1) },
        )?;
        Ok(tuple.and_then(|tuple| {
            let header = TupleHeader::of(tuple)?;
            let is_updated = header.t_infomask.contains(Infomask::HEAP_UPDATED);
            Some(RowEvent {
                ctid,
                xid: Some(header.t_xmin),
                state: inserter_status(&header, &mut self.statuses),
                change: Some(if is_updated { RowChange::Update } else { RowChange::Insert }),
                tuple: Some(tuple.to_vec()),
                moved_to: None,
            })
        }))
    }

    /// `lsn` is a moment at which the oldest version was at its ctid.
    fn add_older(&mut self, history: &mut RowEvents, mut lsn: Lsn) -> Result<(), Defect> {
        let (mut ctid, mut places) = (history.events[0].ctid, Vec::new());
        while let Some((start, Some(old))) = self.writer(ctid, lsn)?
            && history.events.len() + places.len() < MAX_VERSIONS
        {
            places.push((old, start));
            (ctid, lsn) = (old, Lsn(start.0 - 1));
        }
        let (mut older, is_too_long) =
            (Vec::new(), history.events.len() + places.len() >= MAX_VERSIONS);
        for (ctid, lsn) in places.into_iter().rev() {
            match self.version(ctid, lsn)? {
                Some(event) => older.push(event),
                None => older.clear(),
            }
        }
        if let Some(first) = older.first() {
            history.starts_on_same_page = false;
            history.starts = match first.change {
                Some(RowChange::Insert) => HistoryEnd::Inserted,
                _ if is_too_long => HistoryEnd::TooLong,
                _ => HistoryEnd::Pruned,
            };
        }
        history.events.splice(..0, older);
        Ok(())
    }

    /// The last event's version must be the last that its ctid had.
    fn add_newer(&mut self, history: &mut RowEvents) -> Result<(), Defect> {
        let Some(mut ctid) = history.events.last().map(|last| last.ctid) else { return Ok(()) };
        let mut written = self.writer(ctid, self.end)?.map(|(start, _)| start);
        while history.events.len() < MAX_VERSIONS {
            let steps = self.steps(ctid)?;
            let later =
                steps[steps.partition_point(|&(start, ..)| Some(start) <= written)..].iter();
            // Each attempt but the last was rolled back.
            let last = later
                .take_while(|(.., step)| !matches!(step, PointerStep::Wrote(_)))
                .last()
                .copied();
            let last = last.filter(|&(_, xid, _)| self.statuses.status(xid) != XidStatus::Aborted);
            let (change, end, xid) = match last {
                Some((lsn, _, PointerStep::Updated(new))) => {
                    let Some(event) = self.version(new, lsn)? else { return Ok(()) };
                    history.events.push(event);
                    (ctid, written) = (new, Some(lsn));
                    continue;
                }
                Some((_, xid, PointerStep::MovedAway)) => {
                    (RowChange::Move, HistoryEnd::OtherPartition, xid)
                }
                Some((_, xid, _)) => (RowChange::Delete, HistoryEnd::Deleted, xid),
                None if written.is_none() => return Ok(()),
                None => {
                    let is_aborted =
                        history.events.last().is_some_and(|last| last.state == XidStatus::Aborted);
                    history.ends =
                        if is_aborted { HistoryEnd::RolledBack } else { HistoryEnd::Current };
                    return Ok(());
                }
            };
            let state = self.statuses.status(xid);
            history.events.push(RowEvent {
                ctid,
                xid: Some(xid),
                state,
                change: Some(change),
                tuple: None,
                moved_to: None,
            });
            history.ends = if state == XidStatus::Committed { end } else { HistoryEnd::Current };
            return Ok(());
        }
        history.ends = HistoryEnd::TooLong;
        Ok(())
    }
}

/// What a record does at the line pointers of its `block`.
fn steps_of(record: &WalRecord, block: &BlockRef) -> Vec<(OffsetNumber, PointerStep)> {
    match RecordData::of(record) {
        Ok(RecordData::HeapInsert(insert)) => vec![(insert.offnum, PointerStep::Wrote(None))],
        Ok(RecordData::HeapMultiInsert(insert)) => {
            insert.line_pointers().map(|lp| (lp, PointerStep::Wrote(None))).collect()
        }
        Ok(RecordData::HeapDelete(delete)) => {
            let is_moved = delete.flags.contains(HeapDeleteFlags::IS_PARTITION_MOVE);
            vec![(
                delete.offnum,
                if is_moved { PointerStep::MovedAway } else { PointerStep::Deleted },
            )]
        }
        Ok(RecordData::HeapUpdate(update)) => {
            let number_of = |id| record.block(id).map(|block| block.block);
            let new = Tid { block: number_of(0).unwrap_or(block.block), lp: update.new_offnum };
            let old = Tid { block: number_of(1).unwrap_or(new.block), lp: update.old_offnum };
            let steps = [(old, PointerStep::Updated(new)), (new, PointerStep::Wrote(Some(old)))];
            steps
                .into_iter()
                .filter(|(tid, _)| tid.block == block.block)
                .map(|(tid, step)| (tid.lp, step))
                .collect()
        }
        _ => Vec::new(),
    }
}
