//! What the first pass over the WAL notes about each undo log.

use std::{collections::BTreeMap, ops::Range};

use crate::{
    base::{
        dialect::Dialect,
        types::{Lsn, LsnRange, Oid, UndoPtr, Xid},
    },
    datadir::layout::undo_folder,
    format::{
        page::Page,
        wal::{
            data::RecordData,
            image::restore_image,
            kind::{RecordKind, UndoLogOp},
            record::WalRecord,
        },
        zheap::{
            self,
            undo_log::{self, UndoLogMeta},
        },
    },
    recovery::redo::zheap::undo_records::LoggedUndo,
};

/// A record about a whole log.
#[derive(Clone, Copy)]
pub enum LogEvent {
    Created(UndoLogMeta),
    /// It comes before the log's first undo record after each checkpoint.
    Described(UndoLogMeta),
    Extended {
        end: u64,
    },
    Discarded {
        discard: u64,
        end: u64,
        latestxid: Xid,
    },
    /// The rollback of the transaction whose first record is at this offset has come this far.
    RolledBack {
        offset: u64,
        progress: u32,
    },
}

/// The undo that one batch of records wrote to one log.
#[derive(Clone, Copy)]
pub struct LogWrites {
    /// Where the first of these records starts.
    pub lsn: Lsn,
    /// The offsets of the first record and of the last.
    pub first: u64,
    pub last: u64,
}

/// What one thread finds in its piece of the WAL.
#[derive(Default)]
pub struct UndoBatch {
    events: Vec<(u32, Lsn, LogEvent)>,
    writes: Vec<(u32, LogWrites)>,
    slots: Option<usize>,
}

impl UndoBatch {
    /// Adds a record of one of zheap's resource managers.
    #[inline]
    pub fn add(&mut self, record: &WalRecord) {
        if record.record_type.kind == RecordKind::UndoLog(UndoLogOp::Attach) {
            return;
        }
        let Ok(main) = &RecordData::of(record) else { return };
        if let Some(undo) = LoggedUndo::of(record, main) {
            self.add_write(record, undo.first_pointer(false), undo.pointer());
        } else if let Some((log, event)) = event_in(main) {
            self.events.push((log, record.start, event));
        }
    }

    #[inline]
    fn add_write(&mut self, record: &WalRecord, first: UndoPtr, last: UndoPtr) {
        match self.writes.iter_mut().rfind(|(log, _)| *log == last.log()) {
            Some((_, writes)) => writes.last = writes.last.max(last.offset()),
            None => self.writes.push((
                last.log(),
                LogWrites { lsn: record.start, first: first.offset(), last: last.offset() },
            )),
        }
        if self.slots.is_none()
            && let Some(Ok(image)) = record.block(0).and_then(|block| restore_image(record, block))
        {
            self.slots = zheap::slots_of(&Page::new(&image));
        }
    }
}

fn event_in(main: &RecordData) -> Option<(u32, LogEvent)> {
    Some(match main {
        RecordData::UndoLogCreate(new) => {
            (new.logno, LogEvent::Created(UndoLogMeta::empty(new.tablespace, new.persistence)))
        }
        RecordData::UndoLogMeta(known) => (known.logno, LogEvent::Described((&known.meta).into())),
        RecordData::UndoLogExtend(extend) => (extend.logno, LogEvent::Extended { end: extend.end }),
        RecordData::UndoLogDiscard(cut) => (
            cut.logno,
            LogEvent::Discarded { discard: cut.discard, end: cut.end, latestxid: cut.latestxid },
        ),
        RecordData::UndoApplyProgress(applied) => {
            let (offset, progress) = (applied.urec_ptr.offset(), applied.progress);
            (applied.urec_ptr.log(), LogEvent::RolledBack { offset, progress })
        }
        _ => return None,
    })
}

/// All that the WAL has about one log, in order.
#[derive(Default)]
pub struct LogHistory {
    pub events: Vec<(Lsn, LogEvent)>,
    pub writes: Vec<LogWrites>,
}

impl LogHistory {
    /// The events before `at`.
    pub fn events_before(&self, at: Lsn) -> impl DoubleEndedIterator<Item = LogEvent> {
        self.events[..self.events.partition_point(|(lsn, _)| *lsn < at)]
            .iter()
            .map(|(_, event)| *event)
    }

    /// The first record that has the log's whole state, and where that record starts.
    pub fn first_description(&self) -> Option<(Lsn, UndoLogMeta)> {
        self.events.iter().find_map(|&(lsn, event)| match event {
            LogEvent::Created(meta) | LogEvent::Described(meta) => Some((lsn, meta)),
            _ => None,
        })
    }

    /// The discard pointer at `at`. `None` if no earlier record tells.
    pub fn discard_at(&self, at: Lsn) -> Option<u64> {
        let pointers = self.events_before(at).filter_map(|event| match event {
            LogEvent::Created(meta) | LogEvent::Described(meta) => Some(meta.discard),
            LogEvent::Discarded { discard, .. } => Some(discard),
            _ => None,
        });
        pointers.max().map(|discard| discard.clamp(undo_log::start_of(0), UndoPtr::LOG_LEN))
    }

    /// Where the log's files end at `at`, as far as records tell.
    pub fn end_at(&self, at: Lsn) -> Option<u64> {
        let ends = self.events_before(at).filter_map(|event| match event {
            LogEvent::Created(UndoLogMeta { end, .. })
            | LogEvent::Described(UndoLogMeta { end, .. })
            | LogEvent::Extended { end }
            | LogEvent::Discarded { end, .. } => Some(end),
            LogEvent::RolledBack { .. } => None,
        });
        ends.max()
    }

    /// The part of `all` that has every record which wrote to `offsets`.
    pub fn lsns_of(&self, offsets: Range<u64>, all: LsnRange) -> LsnRange {
        let first = self.writes.iter().find(|writes| writes.last >= offsets.start);
        let after = self.writes.iter().find(|writes| writes.first >= offsets.end);
        let [start_lsn, end_lsn] = [first, after].map(|one| one.map_or(all.end_lsn, |one| one.lsn));
        LsnRange { start_lsn, end_lsn }.within(all)
    }

    /// The folder of its files.
    pub fn folder(&self, dialect: Dialect) -> String {
        undo_folder(self.first_description().map_or(Oid(0), |(_, meta)| meta.tablespace), dialect)
    }
}

/// What the WAL has about all logs.
#[derive(Default)]
pub struct UndoEvents {
    pub logs: BTreeMap<u32, LogHistory>,
    /// The number of transaction slots on a page, if an image shows it.
    pub slots: Option<usize>,
}

impl UndoEvents {
    /// Adds a later part of the WAL.
    pub fn add(&mut self, batch: UndoBatch) {
        self.slots = self.slots.or(batch.slots);
        for (log, lsn, event) in batch.events {
            self.logs.entry(log).or_default().events.push((lsn, event));
        }
        for (log, writes) in batch.writes {
            self.logs.entry(log).or_default().writes.push(writes);
        }
    }

    /// The newest transaction whose undo was discarded before `at`.
    pub fn newest_discarded(&self, at: Lsn) -> Option<Xid> {
        let events = self.logs.values().flat_map(|log| log.events_before(at));
        let xids = events.filter_map(|event| match event {
            LogEvent::Discarded { latestxid, .. } => latestxid.valid(),
            _ => None,
        });
        xids.reduce(Xid::newer)
    }
}
