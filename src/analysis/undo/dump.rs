//! `undo dump`: choosing undo records, and describing each one.

use std::{
    collections::BTreeSet,
    ops::{ControlFlow, RangeInclusive},
};

use serde::Serialize;

use super::{UndoScope, rollback::RollbackDetector};
use crate::{
    access::{view::FieldView, zheap::inspect::TupleView},
    analysis::inspect::BlockRange,
    base::types::{BlockNumber, Identity, OffsetNumber, Oid, UndoPtr, Xid, XidStatus},
    cluster::{ChainEnd, UndoTransaction},
    format::{
        decode::{FlagNames, Recorder},
        zheap::undo::{SavedTuple, UndoPayload, UndoRecord, UndoRecordInfo, UndoRecordType},
    },
};

/// The pointer to a record of a chain, and the line pointers whose rows the record changed.
type UndoChainEntry = (UndoPtr, Option<RangeInclusive<OffsetNumber>>);

/// Which undo records to show. A record must pass every test that is set.
#[derive(Default)]
pub struct UndoFilter {
    pub log: Option<u32>,
    pub xids: Vec<Xid>,
    /// Each table's database, if that is known, and its OID.
    pub tables: Option<Vec<(Option<Oid>, Oid)>>,
    pub blocks: Option<BlockRange>,
    pub pointers: Option<BTreeSet<UndoPtr>>,
    /// The lowest pointer to show.
    pub from: UndoPtr,
    /// The most records to show.
    pub limit: Option<u64>,
}

impl UndoFilter {
    fn passes(&self, pointer: UndoPtr, record: &UndoRecord, transaction: &UndoTransaction) -> bool {
        let head = &record.head;
        let is_table = |&(database, oid): &(Option<Oid>, Oid)| {
            oid == head.urec_reloid
                && database.zip(transaction.database()).is_none_or(|(wanted, own)| wanted == own)
        };
        (self.xids.is_empty() || self.xids.contains(&head.urec_xid))
            && self.tables.as_ref().is_none_or(|tables| tables.iter().any(is_table))
            && self.blocks.is_none_or(|blocks| blocks.contains(head.urec_block))
            && self.pointers.as_ref().is_none_or(|wanted| wanted.contains(&pointer))
            && self.from <= pointer
    }

    /// Whether a record at or after `pointer`, in the same log, could still pass.
    fn has_more_from(&self, pointer: UndoPtr) -> bool {
        let is_in_log = |other: &UndoPtr| other.log() == pointer.log();
        self.log.is_none_or(|log| log == pointer.log())
            && self.from.log() <= pointer.log()
            && (self.pointers.as_ref())
                .is_none_or(|wanted| wanted.range(pointer..).next().is_some_and(is_in_log))
    }
}

/// One undo record.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RecordView<'a> {
    pub undoptr: UndoPtr,
    pub log_number: u32,
    pub record_type: UndoRecordType,
    pub xid: Xid,
    pub prevxid: Xid,
    pub cid: u32,
    #[serde(flatten)]
    pub relation: Identity,
    pub block: BlockNumber,
    pub offset: OffsetNumber,
    pub blkprev: UndoPtr,
    pub record_length: usize,
    pub info: FlagNames<UndoRecordInfo>,
    /// The status of the record's transaction.
    pub status: XidStatus,
    /// Whether a rollback, full or to a savepoint, has undone the change. `None` if that is
    /// unknown.
    pub undone: Option<bool>,
    /// The transaction header, which only a transaction's first record has.
    pub transaction: Option<TransactionView>,
    pub payload: &'a UndoPayload,
    /// The old tuple. For a lock, only the tuple's header is saved.
    pub tuple: Option<TupleView<'a>>,
    pub tuple_len: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fields: Option<Vec<FieldView<'a>>>,
    #[serde(skip)]
    pub record: &'a UndoRecord<'a>,
}

/// The header in a transaction's first undo record.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TransactionView {
    pub progress: u32,
    pub epoch: u32,
    pub dbid: Oid,
    pub prevurp: UndoPtr,
    pub next: UndoPtr,
}

impl UndoScope {
    /// Passes each record that matches `filter` to `consume`, log by log, in the order written.
    pub fn dump<E>(
        &self,
        filter: &UndoFilter,
        with_fields: bool,
        mut consume: impl FnMut(&RecordView) -> Result<(), E>,
    ) -> Result<(), E> {
        let forks = RollbackDetector::open_tables(self);
        let mut rollbacks = RollbackDetector::new(self, &forks);
        let mut status_of = self.statuses();
        let mut count = 0;
        for log in self.logs().filter(|log| filter.has_more_from(UndoPtr::new(log.number, 0))) {
            let flow = self.undo.stream(log, |pointer, record, transaction| {
                if filter.limit == Some(count) || !filter.has_more_from(pointer) {
                    return ControlFlow::Break(Ok(()));
                }
                if !self.covers(pointer, transaction)
                    || !filter.passes(pointer, record, transaction)
                {
                    return ControlFlow::Continue(());
                }
                count += 1;
                let undone = rollbacks.is_undone(pointer, &record.head, transaction);
                let mut view =
                    self.view(pointer, record, transaction, status_of(transaction.xid), undone);
                view.fields = with_fields.then(|| fields(record));
                consume(&view)
                    .map_or_else(|error| ControlFlow::Break(Err(error)), ControlFlow::Continue)
            });
            if let ControlFlow::Break(outcome) = flow {
                outcome?;
            }
            if filter.limit == Some(count) {
                break;
            }
        }
        if count == 0 {
            let command = self.undo.journal.command(&["undo", "logs"]);
            self.undo.journal.note(format!(
                "No undo record that is still kept matches. {command} shows which are kept."
            ));
        }
        Ok(())
    }

    /// The newest `limit` records in the chain of one transaction slot of page `block`, and how the
    /// walk ended.
    pub fn chain(
        &self,
        start: UndoPtr,
        block: BlockNumber,
        limit: usize,
    ) -> (Vec<UndoChainEntry>, ChainEnd) {
        let mut entries = Vec::new();
        let end = self.undo.reader().walk_chain(start, block, |pointer, record| {
            entries.push((pointer, record.rows()));
            if entries.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        (entries, end)
    }

    fn view<'r>(
        &self,
        undoptr: UndoPtr,
        record: &'r UndoRecord,
        transaction: &UndoTransaction,
        status: XidStatus,
        undone: Option<bool>,
    ) -> RecordView<'r> {
        let head = &record.head;
        RecordView {
            undoptr,
            log_number: undoptr.log(),
            record_type: head.urec_type,
            xid: head.urec_xid,
            prevxid: head.urec_prevxid,
            cid: head.urec_cid,
            relation: self.identity(transaction.database(), head.urec_reloid),
            block: head.urec_block,
            offset: head.urec_offset,
            blkprev: head.urec_blkprev,
            record_length: head.len,
            info: FlagNames(head.urec_info),
            status,
            undone,
            transaction: head.transaction.map(|header| TransactionView {
                progress: header.urec_progress,
                epoch: header.urec_xidepoch,
                dbid: header.urec_dbid,
                prevurp: header.urec_prevurp,
                next: header.urec_next,
            }),
            payload: &record.payload,
            tuple: match record.saved {
                SavedTuple::Nothing => None,
                SavedTuple::Header(header) => Some(header.into()),
                SavedTuple::Tuple(tuple) => Some(tuple.into()),
            },
            tuple_len: record.tuple_len(),
            fields: None,
            record,
        }
    }
}

fn fields<'r>(record: &UndoRecord<'r>) -> Vec<FieldView<'r>> {
    let recorder = Recorder::default();
    UndoRecord::read(record.bytes, &recorder).ok();
    FieldView::all(recorder, record.bytes)
}
