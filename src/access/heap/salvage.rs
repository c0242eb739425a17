//! Makes a sound heap page of the tuples that a damaged page still has.

use std::{collections::BTreeMap, ops::Range};

use super::{
    carve::{Carver, pointers},
    live_row::live_row,
};
use crate::{
    access::shared::{
        check::XidLimits,
        rows::Schema,
        salvage::{LostValueTest, PageSalvager, SalvagedPage},
        space::RowSet,
    },
    base::types::{BlockNumber, OffsetNumber, Tid, Xid},
    cluster::{Relation, RelationKind, RowState, StatusReader, heap_row_state},
    datum::{Attribute, Columns, Scalar, StoredRow, TypeForm, Varlena},
    format::{
        decode::Reader,
        heap::{
            HeapTuple, ITEM_RULES, Infomask, Infomask2, MAX_TUPLES, TUPLE_HEADER_LEN, TupleHeader,
            UNUSED_BITS,
        },
        page::{
            BLOCK_SIZE, LinePointer, LpState, Page,
            edit::{ItemOrder, PageEditor},
        },
    },
};

/// A jsonb scalar that is null.
const JSONB_NULL: [u8; 8] = [0x01, 0, 0, 0x50, 0, 0, 0, 0xC0];

/// Salvages the pages of one heap table.
pub struct HeapSalvager<'a> {
    table: &'a Relation,
    /// `None` if the columns are unknown. Only the tuples' headers are then checked.
    schema: Option<&'a Schema>,
    statuses: StatusReader<'a>,
    limits: Option<XidLimits>,
}

impl<'a> HeapSalvager<'a> {
    /// A salvager for one thread.
    pub fn new(table: &'a Relation, schema: Option<&'a Schema>) -> Self {
        Self {
            table,
            schema: schema.filter(|schema| schema.is_whole),
            statuses: table.statuses(),
            limits: XidLimits::of(table),
        }
    }

    /// The place of each tuple, by its line pointer. A tuple that has lost its line pointer gets a free one.
    fn find_tuples(
        &self,
        page: &Page,
        block: BlockNumber,
        is_damaged: bool,
    ) -> BTreeMap<OffsetNumber, Range<usize>> {
        let has_header = page.header.verify(BLOCK_SIZE).is_ok();
        let (mut found, mut has_bad_pointer) = (BTreeMap::<_, Range<usize>>::new(), false);
        if has_header && !page.special().is_empty() && self.schema.is_none() {
            return found;
        }
        let overlaps = |found: &BTreeMap<_, Range<usize>>, own: &Range<usize>| {
            found.values().any(|other| other.start < own.end && own.start < other.end)
        };
        let listed = page.line_pointers().take(if has_header { MAX_TUPLES } else { 0 });
        for (lp, pointer) in
            listed.filter(|(_, pointer)| pointer.state() == LpState::Normal || pointer.lp_len() > 0)
        {
            let tuple = page
                .without_bounds()
                .normal_item(pointer, ITEM_RULES)
                .filter(|bytes| self.read_row(bytes).is_some());
            match tuple.filter(|_| !overlaps(&found, &pointer.range())) {
                Some(_) => drop(found.insert(lp, pointer.range())),
                None => has_bad_pointer = true,
            }
        }
        let Some(schema) = self.schema.filter(|_| is_damaged || has_bad_pointer) else {
            return found;
        };
        let carver =
            Carver::of_table(&schema.attributes, schema.printer, self.table, BlockNumber::MAX);
        let first_in_use = if has_header { page.item_area().start } else { 0 };
        let mut carved = carver.search(page, block, &carver.headers(page, block), true);
        carved.retain(|tuple| {
            tuple.lp.is_some() || !tuple.is_in_free_space && tuple.range.start >= first_in_use
        });
        carved.sort_by_key(|tuple| (tuple.lp.is_none(), tuple.header.is_changed()));
        for tuple in carved {
            let own = Some(tuple.header.t_ctid)
                .filter(|ctid| ctid.block == block && !tuple.header.is_changed());
            // Rows get their numbers from 1 upwards, so a high number is least likely to be another row's.
            let spare = (1..=MAX_TUPLES as OffsetNumber).rev();
            let mut numbers = tuple.lp.into_iter().chain(own.map(|ctid| ctid.lp)).chain(spare);
            let lp = numbers.find(|lp| usize::from(*lp) <= MAX_TUPLES && !found.contains_key(lp));
            found
                .extend(lp.filter(|_| !overlaps(&found, &tuple.range)).map(|lp| (lp, tuple.range)));
        }
        found
    }

    /// A tuple's header, and its values if the columns are known. `None` if the tuple is malformed.
    fn read_row(&self, bytes: &[u8]) -> Option<(TupleHeader, Option<StoredRow>)> {
        let tuple = HeapTuple::read(&mut Reader::new(bytes)).ok()?;
        let header = tuple.header;
        let is_plausible = usize::from(header.t_hoff) == header.expected_hoff()
            && header.t_ctid.lp != 0
            && header.t_infomask2.bits() & UNUSED_BITS == 0;
        let Some(schema) = self.schema else { return is_plausible.then_some((header, None)) };
        let (mut columns, storages) =
            (Columns::new(&tuple), schema.attributes.iter().map(|column| column.storage));
        let row = StoredRow::read(columns, storages.clone()).ok()?;
        storages.take(row.0.len()).try_for_each(|storage| columns.value(storage).map(drop)).ok()?;
        let may_be_padded =
            schema.attributes.iter().any(|column| column.missing.is_some() || column.is_dropped);
        let is_filled = columns.remaining().is_empty() || may_be_padded && columns.ends_in_zeros();
        (is_plausible && is_filled && row.0.len() == columns.natts()).then_some((header, Some(row)))
    }

    /// Makes the header that of a row without other versions, whose xids are in range. `None` if the row is dead.
    fn settle_header(&mut self, mut header: TupleHeader, tid: Tid) -> Option<TupleHeader> {
        let mut unchanged = header;
        unchanged.clear_xmax(tid);
        let mut is_in_range = |header: &TupleHeader| {
            self.limits.is_none_or(|limits| limits.check(header, false, &mut self.statuses).is_ok())
        };
        let has_sound_xmin = is_in_range(&unchanged) && header.t_xmin != Xid::INVALID;
        if header.t_infomask.contains(Infomask::HEAP_XMAX_IS_MULTI) {
            header.t_infomask -= Infomask::HEAP_XMAX_COMMITTED;
        }
        let state = heap_row_state(&header, tid, &mut self.statuses);
        let is_future = |xid: Xid| {
            self.table.logs.transactions.next_xid().is_some_and(|next| !xid.precedes(next))
        };
        let is_unhinted = !header
            .t_infomask
            .intersects(Infomask::HEAP_XMIN_COMMITTED | Infomask::HEAP_XMIN_INVALID);
        let is_kept = match state {
            RowState::Aborted => is_unhinted && is_future(header.t_xmin) && !header.is_changed(),
            RowState::Unknown => !header.is_changed(),
            state => !state.is_dead(),
        };
        if !matches!(state, RowState::Inserting | RowState::Deleting) {
            header = unchanged;
        }
        header.t_infomask2 -= Infomask2::HEAP_HOT_UPDATED | Infomask2::HEAP_ONLY_TUPLE;
        header.t_infomask -= Infomask::HEAP_MOVED_OFF | Infomask::HEAP_MOVED_IN;
        if state != RowState::Inserting {
            let is_frozen = header.is_frozen() || !has_sound_xmin;
            header.t_infomask |= Infomask::HEAP_XMIN_COMMITTED;
            header.t_infomask.set(Infomask::HEAP_XMIN_INVALID, is_frozen);
        }
        is_kept.then_some(header)
    }

    /// Replaces the values of `row` that are lost, and returns which. Those of dropped columns are not returned.
    fn replace_lost(
        &self,
        row: &mut StoredRow,
        mut is_lost: impl FnMut(usize, &Attribute, Varlena) -> bool,
    ) -> Vec<usize> {
        let attributes = self.schema.map_or(&[][..], |schema| &schema.attributes);
        let mut lost = Vec::new();
        for (nth, attribute) in attributes.iter().enumerate() {
            if row.value(nth).is_some_and(|value| is_lost(nth, attribute, value)) {
                row.0[nth].1 = attribute.is_not_null.then(|| empty_value(attribute)).flatten();
                lost.extend((!attribute.is_dropped).then_some(nth));
            }
        }
        lost
    }

    /// Whether the server could not read the value. A TOAST pointer is not followed.
    fn is_invalid(&self, attribute: &Attribute, value: Varlena) -> bool {
        let print = |schema: &Schema| {
            schema.printer.print(&attribute.type_, &value.inline()?, &mut Vec::new())
        };
        match value {
            Varlena::External(pointer) => {
                pointer.verify().is_err()
                    || self
                        .table
                        .toast()
                        .is_none_or(|toast| toast.identity.oid != Some(pointer.va_toastrelid))
            }
            _ => !attribute.is_dropped && self.schema.is_some_and(|schema| print(schema).is_err()),
        }
    }

    /// The server cannot cope with a changed value in a catalog or in a TOAST table.
    fn may_replace_values(&self) -> bool {
        !self.table.is_system() && self.table.kind != Some(RelationKind::Toast)
    }
}

/// What stands in for a lost value that must not be NULL. `None` if the type has no such value.
fn empty_value(attribute: &Attribute) -> Option<Vec<u8>> {
    let base = attribute.type_.base();
    match base.form {
        TypeForm::Scalar(Scalar::Text) if base.name == "json" => Some(StoredRow::varlena(b"null")),
        TypeForm::Scalar(Scalar::Text | Scalar::Bytea | Scalar::Xml) => {
            Some(StoredRow::varlena(b""))
        }
        TypeForm::Scalar(Scalar::Jsonb) => Some(StoredRow::varlena(&JSONB_NULL)),
        _ => None,
    }
}

/// Whether the tuples are of another block, as after a write to the wrong place.
fn are_misplaced(headers: impl Iterator<Item = TupleHeader>, block: BlockNumber) -> bool {
    let mut blocks = headers
        .filter(|header| header.t_xmax == Xid::INVALID)
        .map(|header| header.t_ctid.block)
        .peekable();
    blocks.peek().is_some() && blocks.all(|own| own != block)
}

impl PageSalvager for HeapSalvager<'_> {
    fn salvage(&mut self, page: &Page, block: BlockNumber, is_damaged: bool) -> SalvagedPage {
        let read = |(lp, place): (_, Range<usize>)| {
            Some((lp, (self.read_row(&page.bytes[place.clone()])?, place)))
        };
        let mut tuples: BTreeMap<_, _> =
            self.find_tuples(page, block, is_damaged).into_iter().filter_map(read).collect();
        if are_misplaced(tuples.values().map(|((header, _), _)| *header), block)
            && (is_damaged || tuples.len() > 1)
        {
            tuples.clear();
        }
        let (mut bytes, mut rows, mut lost_values) = (Box::new([0; BLOCK_SIZE]), 0, Vec::new());
        let (mut editor, mut live, mut dead) =
            (PageEditor::init(&mut bytes, &[]), RowSet::NONE, RowSet::NONE);
        let mut successors = BTreeMap::new();
        for (lp, ((old, mut row), place)) in tuples {
            let Some(header) = self.settle_header(old, Tid { block, lp }) else {
                match old.is_hot_updated() && old.t_ctid.block == block {
                    true => drop(successors.insert(lp, old.t_ctid.lp)),
                    false => dead.insert(lp),
                }
                continue;
            };
            let lost = row
                .as_mut()
                .map(|row| {
                    self.replace_lost(row, |_, column, value| self.is_invalid(column, value))
                })
                .unwrap_or_default();
            let tuple = match row {
                Some(row) => row.to_heap_tuple(header),
                None => [&header.to_bytes(), &page.bytes[place][TUPLE_HEADER_LEN..]].concat(),
            };
            if (lost.is_empty() || self.may_replace_values())
                && editor.replace_pointer(lp, &tuple).is_ok()
            {
                live.insert(lp);
                rows += 1;
                lost_values.extend(lost.into_iter().map(|nth| (lp, nth)));
            }
        }
        let listed = if page.header.verify(BLOCK_SIZE).is_ok() {
            page.line_pointer_count()
        } else {
            MAX_TUPLES
        };
        for (lp, pointer) in pointers(page)
            .take(listed)
            .filter(|(lp, pointer)| pointer.lp_len() == 0 && !live.contains(*lp))
        {
            match pointer.state() {
                LpState::Redirect => drop(successors.entry(lp).or_insert(pointer.lp_off())),
                LpState::Dead if pointer.lp_off() == 0 => dead.insert(lp),
                _ => {}
            }
        }
        let (mut live_roots, mut dead_roots) = (live, dead);
        for &root in successors.keys() {
            let chain = std::iter::successors(Some(root), |lp| successors.get(lp).copied());
            let last =
                chain.take(MAX_TUPLES).last().filter(|&lp| (1..=MAX_TUPLES).contains(&lp.into()));
            live_roots.set(root, last.is_some_and(|lp| live.contains(lp)));
            dead_roots.set(root, last.is_some_and(|lp| dead.contains(lp)));
        }
        SalvagedPage { bytes, rows, live_roots, dead_roots, lost_values }
    }

    fn replace_values(
        &mut self,
        page: &Page,
        block: BlockNumber,
        is_lost: LostValueTest,
    ) -> Option<SalvagedPage> {
        let (mut replaced, mut lost_values) = (Vec::new(), Vec::new());
        for (lp, pointer) in page.line_pointers() {
            let Some(bytes) = page.normal_item(pointer, ITEM_RULES) else { continue };
            let header = TupleHeader::of(bytes)
                .filter(|own| own.t_infomask.contains(Infomask::HEAP_HASEXTERNAL));
            let is_live = header.is_some_and(|header| {
                !heap_row_state(&header, Tid { block, lp }, &mut self.statuses).is_dead()
            });
            let Some((header, Some(mut row))) = is_live.then(|| self.read_row(bytes)).flatten()
            else {
                continue;
            };
            let mut has_lost = false;
            let lost = self.replace_lost(&mut row, |nth, _, value| {
                let is_lost = is_lost(lp, nth, value);
                has_lost |= is_lost;
                is_lost
            });
            replaced.extend(has_lost.then(|| {
                (
                    lp,
                    (lost.is_empty() || self.may_replace_values())
                        .then(|| row.to_heap_tuple(header)),
                )
            }));
            lost_values.extend(lost.into_iter().map(|nth| (lp, nth)));
        }
        replaced.first()?;
        let (mut bytes, mut dead_roots) = (Box::new(*page.bytes), RowSet::NONE);
        let mut editor = PageEditor::open(&mut bytes).ok()?;
        for (lp, tuple) in replaced {
            editor.set_pointer(lp, LinePointer::new(LpState::Dead, 0, 0)).ok()?;
            editor.compact(ItemOrder::AsStored).ok()?;
            // A new null bitmap can make a tuple too long for a full page.
            dead_roots
                .set(lp, tuple.is_none_or(|tuple| editor.replace_pointer(lp, &tuple).is_err()));
        }
        Some(SalvagedPage { bytes, rows: 0, live_roots: RowSet::NONE, dead_roots, lost_values })
    }

    fn row_at<'p>(&mut self, page: &Page<'p>, root: Tid) -> Option<Columns<'p>> {
        let pointer = page.line_pointer(root.lp)?;
        let own = HeapTuple::at(page, pointer).ok().filter(|_| pointer.state() == LpState::Normal);
        if own.is_some_and(|own| own.header.is_heap_only()) {
            return None;
        }
        let prepared = own.filter(|own| {
            heap_row_state(&own.header, root, &mut self.statuses) == RowState::Inserting
        });
        prepared
            .map(|own| Columns::new(&own))
            .or_else(|| live_row(page, root, true, &mut self.statuses).map(|(_, columns)| columns))
    }
}
