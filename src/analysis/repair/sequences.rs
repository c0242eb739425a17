//! A sequence whose page is lost.

use super::{
    report::{RepairAction, RepairStep},
    state::Repair,
};
use crate::{
    base::{
        finding::defect,
        types::{Locator, Tid},
    },
    cluster::Relation,
    datum::{StoredRow, TypeStorage},
    format::{
        heap::TupleHeader,
        page::{BLOCK_SIZE, edit::PageEditor},
        sequence,
    },
};

impl Repair<'_> {
    /// Gives a sequence a page again. The script then moves it past the values of its column.
    pub(super) fn reset_sequence(&mut self, sequence: &Relation, file: Locator) -> bool {
        let column = |bytes: &[u8]| {
            (
                TypeStorage { len: bytes.len() as i16, alignment: bytes.len(), by_value: true },
                Some(bytes.to_vec()),
            )
        };
        let (last_value, log_cnt, is_called) = (1_i64.to_le_bytes(), 0_i64.to_le_bytes(), [0]);
        let row = StoredRow(vec![column(&last_value), column(&log_cnt), column(&is_called)]);
        let page = &mut [0; BLOCK_SIZE];
        let tuple = row.to_heap_tuple(TupleHeader::frozen(Tid { block: 0, lp: 1 }));
        PageEditor::init(page, &sequence::SPECIAL).append(&tuple).expect("an empty page has room");
        self.copy.clear(file);
        self.copy.write_page(file, 0, page);
        self.plan.steps.push(RepairStep::of(RepairAction::EmptyPage, sequence, "Made the sequence again. The script sets it past the values of the column that owns it.").on_blocks(0..1));
        let advice = "If the sequence belongs to no column, or other tables have its values, set it with setval.";
        self.plan.lose_in(
            sequence,
            defect!(RowsMissing, "the sequence has lost its last value"),
            Some(0),
            advice,
        );
        let entry = sequence.identity.oid.map(|oid| (oid, sequence.label()));
        self.tasks_of(sequence).into_iter().for_each(|tasks| tasks.sequences.extend(entry.clone()));
        true
    }
}
