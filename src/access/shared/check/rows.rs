//! The columns of a tuple of either engine: their bounds, their TOAST pointers, and their keys.

use super::{
    checked_table::CheckedTable,
    fingerprints::Sum,
    inquiry::{Inquiry, Suspect},
    toast::{ChunkRuns, Toasted},
    values::StoredValues,
};
use crate::{
    access::shared::rows::Chunk,
    base::{
        finding::{Defect, defect},
        types::{BlockNumber, OffsetNumber, Tid},
    },
    datum::{Columns, ToastPointer, Varlena},
};

#[derive(Clone, Copy)]
pub struct RowFacts {
    pub lp: OffsetNumber,
    /// For a live row, where its index entries must point.
    pub root: Option<OffsetNumber>,
    pub has_external: bool,
    /// Any other may have been written with columns that the table never came to have.
    pub is_committed: bool,
    pub is_aborted: bool,
}

/// One thread's.
pub struct RowCheck<'a> {
    table: &'a CheckedTable<'a>,
    /// For each index, over the page at hand.
    sums: Vec<Sum>,
    chunks: ChunkRuns,
    lost_values: (u64, Option<Tid>),
}

impl<'a> RowCheck<'a> {
    pub fn new(table: &'a CheckedTable<'a>) -> Self {
        let sums = vec![Sum::default(); table.indexes.len()];
        Self { table, sums, chunks: ChunkRuns::default(), lost_values: (0, None) }
    }

    /// `values` is only room to work in.
    #[inline(always)]
    pub fn check<'p>(
        &mut self,
        row: RowFacts,
        tuple: Columns<'p>,
        values: &mut StoredValues<'p>,
        inquiry: &mut Inquiry,
    ) where
        'a: 'p,
    {
        if self.table.chunks.is_some() && !row.is_aborted {
            match Chunk::read(tuple) {
                Some(chunk) => self.chunks.add(&chunk),
                None => {
                    let defect = defect!(
                        ToastChunkInvalid,
                        "its columns are not an id, a number and plain data"
                    );
                    return inquiry.item(row.lp, None, defect);
                }
            }
        }
        values.clear();
        if let Some(columns) = self.table.columns.filter(|_| row.is_committed) {
            match values.read(tuple, columns, &self.table.fixed_places) {
                Ok(false) => {}
                Ok(true) => self.check_pointers(row, values, inquiry),
                Err((attnum, defect)) => return inquiry.item(row.lp, attnum, defect),
            }
        }
        if let Some(lp) = row.root {
            self.expect(Tid { block: inquiry.block, lp }, values);
        }
    }

    /// The same for a committed row outside a TOAST table, if it is sound and has no TOAST pointer.
    #[inline(always)]
    pub fn accept<'p>(
        &mut self,
        tuple: Columns<'p>,
        root: Option<Tid>,
        values: &mut StoredValues<'p>,
    ) -> Option<()>
    where
        'a: 'p,
    {
        let has_external =
            values.read(tuple, self.table.columns?, &self.table.fixed_places).ok()?;
        if let Some(tid) = root {
            self.expect(tid, values);
        }
        (!has_external).then_some(())
    }

    #[inline(always)]
    fn expect(&mut self, tid: Tid, values: &StoredValues) {
        for (index, sum) in self.table.indexes.iter().zip(&mut self.sums) {
            index.expect(tid, values, sum);
        }
    }

    #[inline(never)]
    fn check_pointers(&mut self, row: RowFacts, values: &StoredValues, inquiry: &mut Inquiry) {
        for (value, attnum) in values.variable() {
            let Some(Varlena::External(pointer)) = value else { continue };
            if let Err(defect) = self.check_pointer(row, pointer) {
                return inquiry.item(row.lp, Some(attnum), defect);
            }
            // VACUUM may remove the chunks of any other row first.
            let Toasted::In(_, Some(chunks)) = self.table.toasted else { continue };
            let Some(Err(defect)) =
                row.root.filter(|_| !inquiry.is_recent).map(|_| chunks.verify(pointer))
            else {
                continue;
            };
            if chunks.is_damaged {
                self.lost_values.0 += 1;
                self.lost_values.1.get_or_insert(Tid { block: inquiry.block, lp: row.lp });
            } else if chunks.has_skipped_pages {
                inquiry.skip(inquiry.block);
            } else {
                let suspect = Suspect::new(inquiry.block, defect)
                    .at(row.lp)
                    .needing_wal(chunks.has_recent_pages);
                inquiry.raise(Suspect { attnum: Some(attnum), ..suspect });
            }
        }
    }

    fn check_pointer(&self, row: RowFacts, pointer: ToastPointer) -> Result<(), Defect> {
        pointer.verify()?;
        let named = pointer.va_toastrelid;
        match self.table.toasted {
            _ if !row.has_external => Err(defect!(
                TupleFlagsInvalid,
                "it has a TOAST pointer, and HASEXTERNAL is not set"
            )),
            Toasted::Nowhere => Err(defect!(
                ValueInvalid,
                "it points into TOAST table {named}, and the table has none"
            )),
            Toasted::In(toast, _) if toast.identity.oid != Some(named) => Err(defect!(
                ValueInvalid,
                "it points into TOAST table {named}, which is not {}",
                toast.label()
            )),
            Toasted::In(..) => Ok(()),
        }
    }

    /// The rows of a page count only if it `is_sound`, and shows the moment of the checkpoint.
    pub fn end_page(&mut self, block: BlockNumber, is_sound: bool) {
        for (index, sum) in self.table.indexes.iter().zip(&mut self.sums) {
            let sum = std::mem::take(sum);
            index.ledger.iter().filter(|_| is_sound).for_each(|ledger| ledger.add(block, sum));
        }
    }

    /// Gives the values that the TOAST table's damage costs.
    pub fn finish(self) -> (u64, Option<Tid>) {
        if let Some(index) = &self.table.chunks {
            index.lock().expect("no holder panics").extend(self.chunks);
        }
        self.lost_values
    }
}
