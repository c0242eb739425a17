//! Who wrote the WAL: each record's relation, and for a table how much it writes for each row.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Amount, GroupedBy, Subject,
    groups::{Part, Particulars, labelled},
};
use crate::{
    base::{
        progress::Progress,
        types::{Locator, counters},
    },
    cluster::Kind as RelationKind,
    format::wal::{
        data::{heap::MultiInsert, zheap},
        kind::{Heap, Heap2, Kind, Zheap},
        record::Record,
    },
};

counters! {
    RowCounts {
        rows_inserted: u64,
        rows_updated: u64,
        rows_deleted: u64,
        /// Of the updates, those that were HOT or in place.
        same_page_updates: u64,
    }
}

counters! {
    /// To one file.
    Written {
        amount: Amount,
        rows: RowCounts,
    }
}

impl Written {
    /// In place, since a sum that is built first goes through memory, and stalls the processor.
    #[inline(always)]
    pub fn add_record(&mut self, record: &Record, amount: Amount) {
        self.amount += amount;
        let rows = &mut self.rows;
        match record.record_type.kind {
            Kind::Heap(Heap::Insert) | Kind::Zheap(Zheap::Insert) => rows.rows_inserted += 1,
            Kind::Heap(op @ (Heap::Update | Heap::HotUpdate)) => {
                rows.rows_updated += 1;
                rows.same_page_updates += u64::from(op == Heap::HotUpdate);
            }
            Kind::Heap(Heap::Delete) | Kind::Zheap(Zheap::Delete) => rows.rows_deleted += 1,
            Kind::Heap2(Heap2::MultiInsert) => {
                let insert = MultiInsert::read(&mut record.main_data());
                rows.rows_inserted += insert.map_or(0, |insert| u64::from(insert.ntuples))
            }
            Kind::Zheap(Zheap::MultiInsert) => {
                let ranges = zheap::read_multi_insert(&mut record.main_data()).unwrap_or_default();
                rows.rows_inserted += ranges.into_iter().flatten().count() as u64
            }
            Kind::Zheap(Zheap::Update) => {
                if let Ok((_, is_in_place)) = zheap::read_update(&mut record.main_data()) {
                    rows.rows_updated += 1;
                    rows.same_page_updates += u64::from(is_in_place);
                }
            }
            _ => {}
        }
    }
}

/// A record's blocks are all of one relation, apart from the undo that zheap lists after them.
#[inline(always)]
pub fn file_of<'a>(record: &'a Record) -> Option<&'a Locator> {
    record.blocks().first().map(|block| &block.locator)
}

/// A table's WAL by where it went. The three sizes are without images.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Amplification {
    pub heap_size: u64,
    pub toast_size: u64,
    pub index_size: u64,
    #[serde(flatten)]
    pub rows: RowCounts,
    pub rows_changed: u64,
    /// With TOAST.
    pub heap_bytes_per_row: Option<f64>,
    pub index_bytes_per_row: Option<f64>,
    pub fpi_bytes_per_row: Option<f64>,
    pub same_page_share: Option<f64>,
}

impl Amplification {
    /// Each member is a file's kind of relation, and what was written to it.
    fn of(members: impl Iterator<Item = (Option<RelationKind>, Written)>) -> Self {
        let (mut own, mut fpi_size) = (Self::default(), 0);
        for (kind, Written { amount, rows }) in members {
            fpi_size += amount.fpi_size;
            match kind {
                Some(RelationKind::Index) => own.index_size += amount.record_size,
                Some(RelationKind::Toast) => own.toast_size += amount.record_size,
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

/// Puts together the files of each relation, or of each table.
pub fn name(
    files: Vec<(Option<Locator>, Written)>,
    by: GroupedBy,
    subject: &Subject,
    progress: &dyn Progress,
) -> Vec<Part> {
    let names = subject.names();
    if files
        .iter()
        .filter_map(|(file, _)| *file)
        .any(|file| !file.is_undo() && !names.knows_today(file))
    {
        names.search(&subject.wal, progress);
    }
    let mut labels = BTreeMap::<_, Amount>::new();
    // A file without a relation stands by itself.
    let mut relations = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (file, written) in files {
        let Some(file) = file.filter(|file| !file.is_undo()) else {
            *labels.entry(if file.is_some() { "(undo)" } else { "(no relation)" }).or_default() +=
                written.amount;
            continue;
        };
        let (database, own) = (file.reldatabase, names.relation_of(file, &subject.wal));
        let head = own
            .map(|own| if by == GroupedBy::Table { names.table_of((database, own)) } else { own });
        let member = (names.describe(database, own).kind, written);
        relations.entry((database, head.ok_or(file))).or_default().insert(file, member);
    }
    let unnamed = relations.keys().filter(|(_, head)| head.is_err()).count();
    if unnamed > 0 {
        subject.note_unnamed(unnamed);
    }
    let parts = relations.into_iter().map(|((database, head), members)| {
        let named = names.describe(database, head.ok());
        let amount =
            members.values().fold(Amount::default(), |sum, (_, written)| sum + written.amount);
        let amplification =
            (by == GroupedBy::Table).then(|| Amplification::of(members.values().copied()));
        let particulars =
            Particulars::of_relation(&named, members.into_keys().collect(), amplification);
        (named.identity, amount, particulars)
    });
    parts.chain(labels.into_iter().map(|(label, amount)| labelled(label.into(), amount))).collect()
}
