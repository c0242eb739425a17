//! Where the undo that the WAL stands for lies, and whose it is. The WAL tells that without the data pages.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    ops::ControlFlow,
};

use super::events::UndoEvents;
use crate::{
    base::types::{Lsn, LsnRange, Oid, UndoPtr},
    format::{
        wal::{
            data::RecordData,
            kind::{RecordKind, UndoLogOp, Zheap2Op, ZheapOp},
            record::WalRecord,
        },
        zheap::{
            undo::MIN_RECORD_LEN,
            undo_log::{self, UndoSegmentName},
        },
    },
    recovery::redo::zheap::undo_records::LoggedUndo,
    wal::{RecordVisitor, Wal},
};

/// No WAL record stands for this many bytes of undo.
pub const MAX_WRITE_LEN: u64 = 64 << 10;

/// Bytes of undo, by the OIDs of a database and a table.
pub type UndoByTable = BTreeMap<(Oid, Oid), u64>;

/// The part of a log that records of the WAL wrote, and that has not been discarded.
#[derive(Clone)]
pub struct WrittenUndo {
    /// Its offset. It ends at the log's insert pointer.
    pub start: u64,
    pub bytes_by_table: UndoByTable,
}

/// A write: the undo of one WAL record, and where that undo lies.
#[derive(Clone, Copy)]
pub struct PlacedUndo {
    /// Where the WAL record starts.
    pub lsn: Lsn,
    /// [`LoggedUndo::pointer`].
    pub pointer: UndoPtr,
    /// The offset of its first undo record, if that does not begin a transaction and if it does.
    first: [u64; 2],
    table: (Oid, Oid),
}

/// Where the records of a log's [`WrittenUndo`] lie.
#[derive(Default)]
pub struct LogOutline {
    discard: u64,
    /// Whether the next record begins a transaction.
    next_write_begins: bool,
    /// The offset of its first record. `None` if it has no record.
    pub first: Option<u64>,
    /// The last write, and the offset of that write's first record.
    pub last: Option<(PlacedUndo, u64)>,
    /// The offset after its last record. `None` until [`UndoOutline::close`], or if it has no record.
    pub insert: Option<u64>,
    /// The offset of each transaction's first record, in order.
    pub transactions: Vec<u64>,
    /// The bytes of each table. A write ends where the next begins, which gives its length. `None` if some write
    /// is unknown, or cannot have that length.
    pub bytes_by_table: Option<UndoByTable>,
}

impl LogOutline {
    /// Whether the record at `offset` is one of the log's.
    pub fn has(&self, offset: u64) -> bool {
        let ends = self.first.zip(self.last);
        ends.is_some_and(|(first, (last, _))| (first..=last.pointer.offset()).contains(&offset))
    }

    /// Returns the offset of the write's first record. `None` if the write is not kept.
    #[inline]
    fn add(&mut self, write: PlacedUndo) -> Option<u64> {
        // Undo is discarded in whole transactions.
        let begins = mem::take(&mut self.next_write_begins) || write.first[1] == self.discard;
        let first = write.first[usize::from(begins)];
        let is_next = self.last.is_none_or(|(earlier, _)| earlier.pointer.offset() < first);
        self.bytes_by_table.take_if(|_| !is_next);
        (first >= self.discard && is_next).then_some(())?;
        self.count_last_write(Some(first));
        self.first.get_or_insert(first);
        self.last = Some((write, first));
        if begins {
            self.transactions.push(first);
        }
        Some(first)
    }

    #[inline]
    fn count_last_write(&mut self, end: Option<u64>) {
        let Some(((write, start), bytes)) = self.last.zip(self.bytes_by_table.as_mut()) else {
            return;
        };
        let is_possible = |len: &u64| (MIN_RECORD_LEN as u64..MAX_WRITE_LEN).contains(len);
        match end.and_then(|end| undo_log::len_between(start, end)).filter(is_possible) {
            Some(len) => *bytes.entry(write.table).or_default() += len,
            None => self.bytes_by_table = None,
        }
    }
}

/// The outline of each log to which the WAL wrote undo that has not been discarded.
pub struct UndoOutline {
    pub logs: BTreeMap<u32, LogOutline>,
    /// The segments that have some of that undo.
    pub segments: BTreeSet<UndoSegmentName>,
    /// All the records whose undo is kept lie in here.
    pub lsns: LsnRange,
}

impl UndoOutline {
    /// Reads the records before `at`. The caller must then [`Self::close`] the logs.
    pub fn read(wal: &Wal, events: &UndoEvents, at: Lsn) -> Self {
        let (mut logs, mut start_lsn) = (BTreeMap::new(), at);
        for (&number, log) in &events.logs {
            let discard = log.discard_at(at).unwrap_or(0);
            if let Some(kept) =
                log.writes.iter().find(|writes| writes.lsn < at && writes.last >= discard)
            {
                // The log's description tells whether its next record begins a transaction.
                let described = log.first_description().filter(|(_, meta)| meta.insert >= discard);
                start_lsn = described
                    .iter()
                    .fold(start_lsn.min(kept.lsn), |start, (lsn, _)| start.min(*lsn));
                let bytes_by_table = Some(UndoByTable::new());
                logs.insert(
                    number,
                    LogOutline { discard, bytes_by_table, ..LogOutline::default() },
                );
            }
        }
        let lsns = LsnRange { start_lsn, end_lsn: at };
        let mut outline = Self { logs, segments: BTreeSet::new(), lsns };
        if !outline.logs.is_empty() {
            let coverage = wal
                .with_own_journal()
                .fold(lsns, &(), LogSteps::default, |steps| outline.add(steps));
            if !coverage.gap_ends.is_empty() {
                outline.forget_bytes_by_table();
            }
        }
        outline
    }

    fn add(&mut self, steps: Vec<LogStep>) {
        let mut latest = None;
        for step in steps {
            match step {
                LogStep::NextWriteBegins { log, begins } => {
                    self.logs.entry(log).and_modify(|log| log.next_write_begins = begins);
                }
                LogStep::Wrote(write) => {
                    let number = write.pointer.log();
                    let first = self.logs.get_mut(&number).and_then(|log| log.add(write));
                    let name = first.map(|first| UndoSegmentName::holding(number, first));
                    if mem::replace(&mut latest, name) != name {
                        self.segments.extend(name);
                    }
                }
                LogStep::Unknown => self.forget_bytes_by_table(),
            }
        }
    }

    fn forget_bytes_by_table(&mut self) {
        self.logs.values_mut().for_each(|log| log.bytes_by_table = None);
    }

    /// Ends each log. `end_of` gives the offset after a log's last record, if that record could be made.
    pub fn close(&mut self, end_of: impl Fn(u32) -> Option<u64>) {
        for (&number, log) in &mut self.logs {
            let Some(last) = log.last.map(|(write, _)| write.pointer.offset()) else { continue };
            let end = end_of(number).map(undo_log::after_header).filter(|&end| end > last);
            log.count_last_write(end);
            let insert = end.unwrap_or(undo_log::advance(last, MIN_RECORD_LEN));
            let last_byte = undo_log::step_back(insert, 1).unwrap_or(last);
            self.segments.insert(UndoSegmentName::holding(number, last_byte));
            log.insert = Some(insert);
        }
    }
}

/// Whether a record may stand for undo. Only such a record needs to be decoded.
#[inline]
pub fn may_write_undo(record: &WalRecord) -> bool {
    use ZheapOp::{Delete, Insert, Lock, MultiInsert, Update};
    matches!(
        record.record_type.kind,
        RecordKind::Zheap(Insert | MultiInsert | Delete | Update | Lock)
            | RecordKind::Zheap2(Zheap2Op::Unused)
    )
}

/// What a record does to a log.
enum LogStep {
    /// Says whether the log's next write begins a transaction.
    NextWriteBegins {
        log: u32,
        begins: bool,
    },
    Wrote(PlacedUndo),
    /// The record cannot be decoded.
    Unknown,
}

/// What one thread finds in its piece of the WAL.
#[derive(Default)]
struct LogSteps(Vec<LogStep>);

impl LogSteps {
    #[inline]
    fn step_of(record: &WalRecord) -> Option<LogStep> {
        let Ok(main) = &RecordData::of(record) else { return Some(LogStep::Unknown) };
        Some(match main {
            RecordData::UndoLogAttach(attach) => {
                LogStep::NextWriteBegins { log: attach.logno, begins: true }
            }
            RecordData::UndoLogMeta(own) => {
                LogStep::NextWriteBegins { log: own.logno, begins: own.meta.is_first_rec }
            }
            _ => {
                let undo = LoggedUndo::of(record, main)?;
                LogStep::Wrote(PlacedUndo {
                    lsn: record.start,
                    pointer: undo.pointer(),
                    first: [undo.first_pointer(false).offset(), undo.first_pointer(true).offset()],
                    table: (record.block(0)?.locator.reldatabase, undo.table()),
                })
            }
        })
    }
}

impl RecordVisitor for LogSteps {
    type Batch = Vec<LogStep>;

    #[inline]
    fn visit(&mut self, record: &WalRecord) -> ControlFlow<()> {
        let kind = record.record_type.kind;
        if (may_write_undo(record)
            || matches!(kind, RecordKind::UndoLog(UndoLogOp::Attach | UndoLogOp::Meta)))
            && let Some(step) = Self::step_of(record)
        {
            self.0.push(step);
        }
        Self::until_full(size_of_val(&*self.0))
    }

    fn take(&mut self) -> Self::Batch {
        let capacity = self.0.len();
        mem::replace(&mut self.0, Vec::with_capacity(capacity))
    }
}
