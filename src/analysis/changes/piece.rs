//! The events that one thread prints at a time, and the stages that prepare them.

use std::{
    mem,
    sync::{Arc, mpsc::SyncSender},
};

use super::{
    commits::Commit,
    database::ChangedTable,
    logged::TupleChange,
    tuples::{ChangedTuples, FoundTuple},
    walk::{ChangeEvent, ChangeSearch},
};
use crate::{
    base::{
        progress::Cancelled,
        types::{Locator, Lsn, Tid},
    },
    cluster::DdlChange,
    datadir::JobError,
    format::page::BLOCK_SIZE,
};

/// A piece is full with this many events, or when its tuples may have this many bytes.
const MAX_EVENTS: usize = 2048;
const MAX_LEN: usize = 1 << 20;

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
    /// Where it is in its piece's `changes`.
    start: u32,
    /// The old and the new tuple, in its piece's `tuples`.
    pub tuples: [Option<FoundTuple>; 2],
}

/// A run of events.
#[derive(Default)]
pub struct EventPiece {
    /// The transaction that the first events belong to, if it began in an earlier piece.
    pub continued: Option<Commit>,
    pub tables: Vec<Arc<ChangedTable>>,
    pub events: Vec<QueuedEvent>,
    changes: Vec<u8>,
    /// Where the old tuples are. Only for speed.
    old_places: Vec<(Locator, Tid)>,
    /// About the most that its tuples can take, before they are known.
    likely_len: usize,
    pub tuples: Vec<u8>,
}

impl QueuedRow {
    #[inline]
    fn change_in<'a>(&self, changes: &'a [u8]) -> TupleChange<'a> {
        TupleChange::unpack(&mut &changes[self.start as usize..]).expect("it was packed there")
    }
}

impl EventPiece {
    /// The change of one of its rows.
    #[inline]
    pub fn change(&self, row: &QueuedRow) -> TupleChange<'_> {
        row.change_in(&self.changes)
    }

    /// Adds the tuples that are on the pages of `finder`.
    pub fn add_tuples(&mut self, finder: &mut ChangedTuples) {
        finder.expect(&self.old_places);
        let mut current = self.continued;
        for event in &mut self.events {
            match (event, &current) {
                (QueuedEvent::Begin(commit), _) => current = Some(*commit),
                (QueuedEvent::Row(_, row), Some(commit)) => finder.find(
                    commit,
                    &row.change_in(&self.changes),
                    &mut row.tuples,
                    &mut self.tuples,
                ),
                _ => {}
            }
        }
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
            ChangeEvent::Row(table, change) => {
                let row = QueuedRow { start: self.changes.len() as u32, tuples: [None, None] };
                change.pack(&mut self.changes);
                self.old_places.extend(change.old.map(|tid| (change.file, tid)));
                // A page with many line pointers has short tuples.
                let lp = change.old.or(change.new).map_or(1, |tid| tid.lp.max(1));
                self.likely_len +=
                    BLOCK_SIZE / usize::from(lp) + self.changes.len() - row.start as usize;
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
            changes: Vec::with_capacity(MAX_LEN / 8),
            old_places: Vec::with_capacity(MAX_EVENTS),
            likely_len: 0,
            tuples: Vec::with_capacity(MAX_LEN / 4),
        }
    }
}

impl ChangeSearch<'_> {
    /// Sends all the events in pieces, still without their tuples.
    pub(super) fn queue_pieces(&self, sender: SyncSender<EventPiece>) -> Result<(), JobError> {
        let (mut piece, mut is_open) = (EventPiece::default(), false);
        let walked = self.walk(&mut |commit, event| {
            if !mem::replace(&mut is_open, !matches!(event, ChangeEvent::End)) {
                piece.events.push(QueuedEvent::Begin(*commit));
            }
            piece.push(event);
            if piece.events.len() >= MAX_EVENTS || piece.likely_len >= MAX_LEN {
                let full = mem::replace(&mut piece, EventPiece::continuing(commit));
                sender.send(full).map_err(|_| Cancelled)?;
            }
            Ok(())
        });
        sender.send(piece).ok();
        walked
    }
}
