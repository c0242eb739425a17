//! The events that one thread prints at a time.

use std::{
    mem,
    ops::Range,
    sync::{Arc, mpsc::SyncSender},
};

use super::{
    commits::Commit, database::ChangedTable, search::ChangeSearch, tuple_change::UNLOGGED_LEN,
    tuples::FoundTuple, walk::ChangeEvent,
};
use crate::{
    access::shared::rows::TupleLayout,
    base::{
        finding::Defect,
        progress::Cancelled,
        types::{Lsn, Tid},
    },
    cluster::DdlChange,
    datadir::JobError,
};

/// A piece is full with this many events, or with this many bytes of tuples.
const MAX_EVENTS: usize = 2048;
const MAX_LEN: usize = 256 << 10;

/// An event whose table is an index into its piece's tables.
pub enum QueuedEvent {
    Begin(Commit),
    Row(usize, QueuedRow),
    Truncate(usize, Lsn),
    Ddl(Box<DdlChange>),
    Unknown(String),
    End,
}

/// A change to a row.
pub struct QueuedRow {
    pub lsn: Lsn,
    /// Where its new tuple is, or else its old tuple.
    pub tid: Option<Tid>,
    pub layout: TupleLayout,
    /// Where the old and the new tuple are in its piece's `tuples`, or why they are unknown.
    pub tuples: [Option<Result<Range<u32>, Defect>>; 2],
}

/// A run of events.
#[derive(Default)]
pub struct EventPiece {
    /// The transaction that the first events belong to, if it began in an earlier piece.
    pub continued: Option<Commit>,
    pub tables: Vec<Arc<ChangedTable>>,
    pub events: Vec<QueuedEvent>,
    pub tuples: Vec<u8>,
}

impl EventPiece {
    /// Appends a short tuple as a whole tuple.
    #[inline]
    fn push_tuple(&mut self, found: FoundTuple, layout: TupleLayout) -> Result<Range<u32>, Defect> {
        let (short, start) = (found?, self.tuples.len() as u32);
        if layout == TupleLayout::Heap {
            self.tuples.extend_from_slice(&[0; UNLOGGED_LEN]);
        }
        self.tuples.extend_from_slice(short);
        Ok(start..self.tuples.len() as u32)
    }

    #[inline]
    fn position_of(&mut self, table: &Arc<ChangedTable>) -> usize {
        self.tables.iter().rposition(|known| Arc::ptr_eq(known, table)).unwrap_or_else(|| {
            self.tables.push(table.clone());
            self.tables.len() - 1
        })
    }

    #[inline]
    fn push(&mut self, event: ChangeEvent) {
        let event = match event {
            ChangeEvent::Row(table, change, [old, new]) => {
                let layout = if change.zheap_undo.is_some() {
                    TupleLayout::Zheap
                } else {
                    TupleLayout::Heap
                };
                let tuples = [
                    old.map(|old| self.push_tuple(old, layout)),
                    new.map(|new| self.push_tuple(new, layout)),
                ];
                let row =
                    QueuedRow { lsn: change.lsn, tid: change.new.or(change.old), layout, tuples };
                QueuedEvent::Row(self.position_of(table), row)
            }
            ChangeEvent::Truncate(table, lsn) => {
                QueuedEvent::Truncate(self.position_of(table), lsn)
            }
            ChangeEvent::Ddl(ddl) => QueuedEvent::Ddl(Box::new(ddl)),
            ChangeEvent::Unknown(cause) => QueuedEvent::Unknown(cause),
            ChangeEvent::End => QueuedEvent::End,
        };
        self.events.push(event);
    }

    /// An empty piece that goes on within `commit`.
    fn continuing(commit: &Commit) -> Self {
        Self {
            continued: Some(*commit),
            tables: Vec::new(),
            events: Vec::with_capacity(MAX_EVENTS + 1),
            tuples: Vec::with_capacity(MAX_LEN + MAX_LEN / 8),
        }
    }
}

impl ChangeSearch<'_> {
    /// Sends all the events in pieces.
    pub(super) fn queue_pieces(&self, sender: SyncSender<EventPiece>) -> Result<(), JobError> {
        let (mut piece, mut is_open) = (EventPiece::default(), false);
        let walked = self.walk(&mut |commit, event| {
            if !mem::replace(&mut is_open, !matches!(event, ChangeEvent::End)) {
                piece.events.push(QueuedEvent::Begin(*commit));
            }
            piece.push(event);
            if piece.events.len() >= MAX_EVENTS || piece.tuples.len() >= MAX_LEN {
                let full = mem::replace(&mut piece, EventPiece::continuing(commit));
                sender.send(full).map_err(|_| Cancelled)?;
            }
            Ok(())
        });
        sender.send(piece).ok();
        walked
    }
}
