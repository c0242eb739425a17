//! How much WAL was written for a file, and for each row that changed in a table.

use serde::Serialize;

use super::WalAmount;
use crate::{
    base::types::counters,
    cluster,
    format::wal::{
        data::{
            heap::XlHeapMultiInsert,
            zheap::{XlZheapMultiInsert, XlZheapUpdate, ZheapUpdateFlags},
        },
        kind::{Heap2Op, HeapOp, RecordKind, ZheapOp},
        record::WalRecord,
    },
};

counters! {
    /// How many rows the records inserted, updated and deleted.
    RowCounts {
        rows_inserted: u64,
        rows_updated: u64,
        rows_deleted: u64,
        /// How many of the updates were HOT, or in place in zheap.
        same_page_updates: u64,
    }
}

counters! {
    /// The WAL that was written for one file.
    FileWrites {
        amount: WalAmount,
        rows: RowCounts,
    }
}

impl FileWrites {
    /// Adds a record. It adds to each field directly, because a sum that is built first goes
    /// through memory and stalls the processor.
    #[inline(always)]
    pub fn add_record(&mut self, record: &WalRecord, amount: WalAmount) {
        self.amount += amount;
        let rows = &mut self.rows;
        match record.record_type.kind {
            RecordKind::Heap(HeapOp::Insert) | RecordKind::Zheap(ZheapOp::Insert) => {
                rows.rows_inserted += 1
            }
            RecordKind::Heap(op @ (HeapOp::Update | HeapOp::HotUpdate)) => {
                rows.rows_updated += 1;
                rows.same_page_updates += u64::from(op == HeapOp::HotUpdate);
            }
            RecordKind::Heap(HeapOp::Delete) | RecordKind::Zheap(ZheapOp::Delete) => {
                rows.rows_deleted += 1
            }
            RecordKind::Heap2(Heap2Op::MultiInsert) => {
                let insert = XlHeapMultiInsert::read(&mut record.main_data());
                rows.rows_inserted += insert.map_or(0, |insert| u64::from(insert.ntuples))
            }
            RecordKind::Zheap(ZheapOp::MultiInsert) => {
                let insert = XlZheapMultiInsert::read(&mut record.main_data());
                rows.rows_inserted +=
                    insert.map_or(0, |insert| insert.line_pointers().count() as u64)
            }
            RecordKind::Zheap(ZheapOp::Update) => {
                if let Ok(update) = XlZheapUpdate::read(&mut record.main_data()) {
                    let is_in_place = !update.flags.contains(ZheapUpdateFlags::NON_INPLACE);
                    rows.rows_updated += 1;
                    rows.same_page_updates += u64::from(is_in_place);
                }
            }
            _ => {}
        }
    }
}

/// A table's WAL, split by what it was written for. The three sizes are in bytes, without full-page
/// images.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Amplification {
    pub heap_size: u64,
    pub toast_size: u64,
    pub index_size: u64,
    #[serde(flatten)]
    pub rows: RowCounts,
    pub rows_changed: u64,
    /// The bytes for the table and its TOAST table, divided by `rows_changed`.
    pub heap_bytes_per_row: Option<f64>,
    pub index_bytes_per_row: Option<f64>,
    pub fpi_bytes_per_row: Option<f64>,
    pub same_page_share: Option<f64>,
}

impl Amplification {
    /// Sums up a table's files. Each is given with the kind of its relation.
    pub(super) fn of(
        members: impl Iterator<Item = (Option<cluster::RelationKind>, FileWrites)>,
    ) -> Self {
        let (mut own, mut fpi_size) = (Self::default(), 0);
        for (kind, FileWrites { amount, rows }) in members {
            fpi_size += amount.fpi_size;
            match kind {
                Some(cluster::RelationKind::Index) => own.index_size += amount.record_size,
                Some(cluster::RelationKind::Toast) => own.toast_size += amount.record_size,
                _ => {
                    (own.heap_size, own.rows) =
                        (own.heap_size + amount.record_size, own.rows + rows)
                }
            }
        }
        let RowCounts { rows_inserted, rows_updated, rows_deleted, same_page_updates } = own.rows;
        let rows_changed = rows_inserted + rows_updated + rows_deleted;
        let ratio = |part: u64, whole: u64| (whole > 0).then(|| part as f64 / whole as f64);
        Self {
            rows_changed,
            heap_bytes_per_row: ratio(own.heap_size + own.toast_size, rows_changed),
            index_bytes_per_row: ratio(own.index_size, rows_changed),
            fpi_bytes_per_row: ratio(fpi_size, rows_changed),
            same_page_share: ratio(same_page_updates, rows_updated),
            ..own
        }
    }
}
