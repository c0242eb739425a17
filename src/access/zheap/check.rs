//! Checks a zheap page: its tuples, its transaction slots, and the undo that the slots point to.

use std::ops::ControlFlow;

use super::{
    check_tpd::TpdList, item_history::ItemHistoryReader, row_states::RowStateReader, slots::SlotRef,
};
use crate::{
    access::shared::{
        check::{
            CheckReporter, CheckedTable, ForkCheckResult, IndexTargets, LinkMarks, RowCheck,
            RowFacts, StoredValues, Suspect, TableCheck, TablePageCheck, XidLimits, check_overlaps,
        },
        space::RowSet,
    },
    base::{
        finding::{Code, Defect, defect},
        types::{OffsetNumber, Tid},
    },
    cluster::{ChainEnd, Faults, PageReader, RowState, StatusReader, UndoReader},
    datum::Columns,
    format::{
        decode::{Reader, Silent},
        page::{LinePointer, LpState, Page},
        zheap,
        zheap::{
            ZheapLinePointer, ZheapLpState, ZheapMetaPage, tpd, tuple,
            tuple::{ZheapInfomask, ZheapTuple},
        },
    },
};

/// The check of a zheap table, with the marks of its list of TPD pages.
pub struct ZheapTableCheck(LinkMarks);

impl ZheapTableCheck {
    /// `memory` is the most bytes that the marks of the pages may take.
    pub fn new(table: &CheckedTable, memory: u64) -> Self {
        Self(LinkMarks::new(table.main, memory, Code::TpdListBroken, Code::PageLost))
    }
}

impl TableCheck for ZheapTableCheck {
    fn marks(&self) -> Option<&LinkMarks> {
        Some(&self.0)
    }

    fn page_check<'a>(&'a self, table: &'a CheckedTable<'a>) -> Box<dyn TablePageCheck<'a> + 'a> {
        Box::new(ZheapCheck::new(table, &self.0))
    }

    /// A row keeps its line pointer, and the newest version is on the page.
    fn live_row<'p>(
        &self,
        _: &CheckedTable,
        page: &Page<'p>,
        root: Tid,
        _: &mut StatusReader,
    ) -> Option<(OffsetNumber, Columns<'p>)> {
        let bytes = page.normal_item(page.line_pointer(root.lp)?, tuple::ITEM_RULES)?;
        Some((root.lp, Columns::of_zheap(&ZheapTuple::read(&mut Reader::new(bytes)).ok()?)))
    }

    fn conclude(&self, table: &CheckedTable, result: &mut ForkCheckResult) {
        if table.main.len == 0 {
            let mut reporter = CheckReporter::new(table.main, table.changes, None);
            let defect =
                defect!(PageLost, "the file is empty, but a zheap table must have a metapage");
            reporter.report(Suspect::new(0, defect).needing_wal(true));
            result.merge(reporter.finish());
        }
        self.0.conclude(table.main, table.changes, result);
    }
}

/// One thread's check of a zheap table's pages.
struct ZheapCheck<'a> {
    table: &'a CheckedTable<'a>,
    rows: RowStateReader<'a>,
    histories: ItemHistoryReader<'a>,
    /// Whether `histories` has the current page.
    is_history_loaded: bool,
    undo: Option<UndoReader<'a>>,
    limits: Option<XidLimits>,
    list: TpdList<'a>,
}

impl<'a> ZheapCheck<'a> {
    fn new(table: &'a CheckedTable<'a>, marks: &'a LinkMarks) -> Self {
        Self {
            table,
            rows: RowStateReader::new(table.main),
            histories: ItemHistoryReader::new(table.main),
            is_history_loaded: false,
            undo: table.relation.logs.undo().map(|undo| undo.reader()),
            limits: XidLimits::of(table.relation),
            list: TpdList { marks, pages: PageReader::random(table.main) },
        }
    }

    /// Checks a page that holds tuples, which is any page but the metapage and the TPD pages.
    fn check_data(
        &mut self,
        page: &Page,
        rows: &mut RowCheck,
        reporter: &mut CheckReporter<'a>,
    ) -> Option<IndexTargets> {
        self.rows.load(reporter.block, page);
        let tpd_page = self.rows.slots.tpd.map(|link| (self.table.main, link.block));
        if let Err(defect) = self.check_slots(reporter) {
            reporter.report(Suspect { other: tpd_page, ..Suspect::new(reporter.block, defect) });
            return None;
        }
        let mut targets = IndexTargets {
            allowed: RowSet::first(page.line_pointer_count()),
            required: RowSet::NONE,
        };
        let mut values = StoredValues::default();
        self.is_history_loaded = false;
        let has_no_overlap = check_overlaps(
            page,
            tuple::ITEM_RULES,
            |pointer| pointer.state() == LpState::Normal,
            reporter,
        );
        for (lp, pointer) in page.line_pointers().filter(|_| has_no_overlap) {
            let checked = match ZheapLinePointer(pointer).state() {
                ZheapLpState::Normal => {
                    let ctid = Tid { block: reporter.block, lp };
                    self.check_tuple(page, ctid, pointer).and_then(|(row, columns, in_undo)| {
                        row.root.into_iter().for_each(|root| targets.required.insert(root));
                        let Some(bytes) = in_undo else {
                            rows.check(row, columns, &mut values, reporter);
                            return Ok(());
                        };
                        let columns =
                            Columns::of_zheap(&ZheapTuple::read(&mut Reader::new(&bytes))?);
                        rows.check(row, columns, &mut StoredValues::default(), reporter);
                        Ok(())
                    })
                }
                ZheapLpState::Deleted => {
                    let pointer = ZheapLinePointer(pointer);
                    self.rows.slots.resolve(lp, pointer.slot(), pointer.is_slot_reused()).map(drop)
                }
                ZheapLpState::Unused => {
                    targets.allowed.set(lp, false);
                    continue;
                }
                ZheapLpState::Pending | ZheapLpState::Dead => Ok(()),
            };
            checked.unwrap_or_else(|defect| reporter.add_item_defect(lp, None, defect));
        }
        reporter
            .finish_items(page, |suspect| Suspect {
                other: tpd_page,
                ..self.table.allow_for_catalog_changes(suspect)
            })
            .then_some(targets)
    }

    /// Checks the xid and the undo chain of each of the current page's transaction slots.
    fn check_slots(&mut self, reporter: &CheckReporter) -> Result<(), Defect> {
        for slot in &self.rows.slots.slots {
            if let Some(limits) = self.limits.filter(|_| !reporter.is_recent) {
                limits.check_slot(slot.id, slot.info.fxid.xid())?;
            }
            let pointer = slot.info.urec_ptr.valid().filter(|_| !reporter.is_recent);
            if let Some((undo, pointer)) = self.undo.as_ref().zip(pointer) {
                undo.verify(pointer)?;
            }
            // The undo reader itself reports damage in the undo records that it reads.
            let end =
                (self.undo.as_mut()).map(|undo| {
                    undo.walk_chain(slot.info.urec_ptr, reporter.block, |_, _| {
                        ControlFlow::Continue(())
                    })
                });
            if let Some(ChainEnd::Broken(defect)) = end {
                return Err(defect);
            }
        }
        Ok(())
    }

    /// Checks a tuple's header and its slot, and returns what the check of its columns needs. If the
    /// visible version has been overwritten, it also returns that version's tuple.
    fn check_tuple<'p>(
        &mut self,
        page: &Page<'p>,
        Tid { block, lp }: Tid,
        pointer: LinePointer,
    ) -> Result<(RowFacts, Columns<'p>, Option<Vec<u8>>), Defect> {
        let tuple = ZheapTuple::read(&mut Reader::new(page.item(pointer, tuple::ITEM_RULES)?))?;
        // A slot is reused only after its transaction has committed.
        let (slot, is_reused) = (tuple.header.slot(), tuple.header.is_slot_reused());
        let (is_committed, is_settled) = match self.rows.slots.resolve(lp, slot, is_reused)? {
            _ if is_reused => (true, true),
            SlotRef::Slot(index) => {
                let slot = &self.rows.slots.slots[index];
                (
                    slot.is_committed_or_free(),
                    self.table.changes.ended_xids.has_ended(slot.info.fxid.xid()),
                )
            }
            SlotRef::Frozen => (true, true),
            SlotRef::Unknown => (false, false),
        };
        let faults = &mut Faults::new(self.table.main);
        let state =
            is_settled.then(|| self.rows.row(lp, tuple.header.into(), faults)).transpose()?;
        let mut is_visible = state.and_then(|state| state.is_visible);
        let mut in_undo = None;
        if state.is_some_and(|state| state.is_in_undo) {
            in_undo = self.visible_in_undo(page, Tid { block, lp }, faults);
            is_visible = is_visible.filter(|_| in_undo.is_some());
        }
        if is_visible.is_none() {
            self.table.note_unknown_rows();
        }
        let is_live = is_visible == Some(true);
        let row = RowFacts {
            lp,
            root: is_live.then_some(lp),
            // A row with TOAST is never overwritten.
            has_external: in_undo.is_none()
                && tuple.header.t_infomask.contains(ZheapInfomask::ZHEAP_HASEXTERNAL),
            is_committed: is_live || is_committed && is_settled,
            is_aborted: false,
        };
        Ok((row, Columns::of_zheap(&tuple), in_undo))
    }

    fn visible_in_undo(&mut self, page: &Page, ctid: Tid, faults: &mut Faults) -> Option<Vec<u8>> {
        if !std::mem::replace(&mut self.is_history_loaded, true) {
            self.histories.load(ctid.block, page);
        }
        let history = self.histories.history_of(page, ctid.lp, faults).ok()??;
        let is_visible = |state| matches!(state, RowState::Live | RowState::Deleting);
        history
            .versions(ctid)
            .find(|(version, _)| is_visible(version.state))
            .map(|(_, bytes)| bytes.to_vec())
    }
}

impl<'a> TablePageCheck<'a> for ZheapCheck<'a> {
    fn check(
        &mut self,
        page: &Page,
        rows: &mut RowCheck,
        reporter: &mut CheckReporter<'a>,
    ) -> Option<IndexTargets> {
        let expected = self.table.relation.logs.zheap_slots;
        let slots = zheap::slots_of(page);
        match (reporter.block, ZheapMetaPage::of(page, Silent), tpd::TpdSpecial::of(page, Silent)) {
            (0, Some(meta), _) => self.list.check_metapage(meta, reporter),
            (1.., _, Some(special)) => self.list.check_page(page, special, reporter),
            (1.., ..) if slots.is_some() && expected.is_none_or(|count| slots == Some(count)) => {
                return self.check_data(page, rows, reporter);
            }
            (block, ..) => {
                let (pd_special, wanted) =
                    (page.header.pd_special, if block == 0 { "metapage" } else { "page" });
                reporter.report_page(defect!(
                    PageKindWrong,
                    "pd_special is {pd_special}, which is wrong for a {wanted} of this zheap table"
                ));
                return None;
            }
        }
        reporter.finish_items(page, |suspect| suspect).then_some(IndexTargets::NONE)
    }

    fn check_new(&mut self, reporter: &mut CheckReporter<'a>) -> IndexTargets {
        if reporter.block > 0 {
            return IndexTargets::NONE;
        }
        reporter.report_page(defect!(PageLost, "the metapage is all zeros"));
        IndexTargets::UNKNOWN
    }
}
