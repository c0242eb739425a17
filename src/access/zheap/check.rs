//! The check of a zheap page: its tuples, its slots, and the undo that those lead to.

use std::ops::ControlFlow;

use super::{check_tpd::TpdList, row_states::PageRows, slots::SlotRef};
use crate::{
    access::shared::{
        check::{
            CheckedTable, IndexTargets, Inquiry, Limits, LinkMarks, Outcome, RowCheck, RowFacts,
            StoredValues, Suspect, TableCheck, TablePageCheck, check_overlaps,
        },
        space::RowSet,
    },
    base::{
        finding::{Code, Defect, defect},
        types::OffsetNumber,
    },
    cluster::{ChainEnd, Faults, PageReader, RowState, UndoReader},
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
    /// The marks may take `memory` bytes.
    pub fn new(table: &CheckedTable, memory: u64) -> Self {
        Self(LinkMarks::new(table.main, memory, (Code::TpdListBroken, Code::PageLost)))
    }
}

impl TableCheck for ZheapTableCheck {
    fn marks(&self) -> Option<&LinkMarks> {
        Some(&self.0)
    }

    fn page_check<'a>(&'a self, table: &'a CheckedTable<'a>) -> Box<dyn TablePageCheck<'a> + 'a> {
        Box::new(ZheapCheck::new(table, &self.0))
    }

    fn conclude(&self, table: &CheckedTable, outcome: &mut Outcome) {
        if table.main.len == 0 {
            let mut inquiry = Inquiry::new(table.main, table.flux, None);
            let defect = defect!(PageLost, "the file is empty, and must have a metapage");
            inquiry.raise(Suspect::new(0, defect).needing_wal(true));
            outcome.merge(inquiry.finish());
        }
        self.0.conclude(table.main, table.flux, outcome);
    }
}

struct ZheapCheck<'a> {
    table: &'a CheckedTable<'a>,
    rows: PageRows<'a>,
    undo: Option<UndoReader<'a>>,
    limits: Option<Limits>,
    list: TpdList<'a>,
}

impl<'a> ZheapCheck<'a> {
    pub fn new(table: &'a CheckedTable<'a>, marks: &'a LinkMarks) -> Self {
        Self {
            table,
            rows: PageRows::new(table.main),
            undo: table.relation.logs.undo().map(|undo| undo.reader()),
            limits: Limits::of(table.relation),
            list: TpdList { marks, pages: PageReader::random(table.main) },
        }
    }

    fn check_data(
        &mut self,
        page: &Page,
        rows: &mut RowCheck,
        inquiry: &mut Inquiry<'a>,
    ) -> Option<IndexTargets> {
        self.rows.load(inquiry.block, page);
        let tpd_page = self.rows.slots.tpd.map(|link| (self.table.main, link.block));
        if let Err(defect) = self.check_slots(inquiry) {
            inquiry.raise(Suspect { other: tpd_page, ..Suspect::new(inquiry.block, defect) });
            return None;
        }
        let mut roots = IndexTargets {
            targets: RowSet::first(page.line_pointer_count()),
            required: RowSet::NONE,
        };
        let mut values = StoredValues::default();
        let is_apart = check_overlaps(
            page,
            tuple::ITEM_RULES,
            |pointer| pointer.state() == LpState::Normal,
            inquiry,
        );
        for (lp, pointer) in page.line_pointers().filter(|_| is_apart) {
            let checked = match ZheapLinePointer(pointer).state() {
                ZheapLpState::Normal => self.tuple(page, lp, pointer).map(|(row, columns)| {
                    row.root.into_iter().for_each(|root| roots.required.insert(root));
                    rows.check(row, columns, &mut values, inquiry);
                }),
                ZheapLpState::Deleted => {
                    self.rows.slots.resolve(lp, ZheapLinePointer(pointer).slot()).map(drop)
                }
                ZheapLpState::Unused => {
                    roots.targets.set(lp, false);
                    continue;
                }
                ZheapLpState::Pending | ZheapLpState::Dead => Ok(()),
            };
            checked.unwrap_or_else(|defect| inquiry.item(lp, None, defect));
        }
        inquiry
            .close(page, |suspect| Suspect { other: tpd_page, ..self.table.amend(suspect) })
            .then_some(roots)
    }

    fn check_slots(&mut self, inquiry: &Inquiry) -> Result<(), Defect> {
        for slot in &self.rows.slots.slots {
            if let Some(limits) = self.limits.filter(|_| !inquiry.is_recent) {
                limits.check_slot(slot.id, slot.info.fxid.xid())?;
            }
            let pointer = slot.info.urec_ptr.valid().filter(|_| !inquiry.is_recent);
            if let Some((undo, pointer)) = self.undo.as_ref().zip(pointer) {
                undo.verify(pointer)?;
            }
            // What is wrong with undo itself is reported as it is read.
            let end = (self.undo.as_mut()).map(|undo| {
                undo.walk_chain(slot.info.urec_ptr, inquiry.block, |_, _| ControlFlow::Continue(()))
            });
            if let Some(ChainEnd::Broken(defect)) = end {
                return Err(defect);
            }
        }
        Ok(())
    }

    fn tuple<'p>(
        &mut self,
        page: &Page<'p>,
        lp: OffsetNumber,
        pointer: LinePointer,
    ) -> Result<(RowFacts, Columns<'p>), Defect> {
        let tuple = ZheapTuple::read(&mut Reader::new(page.item(pointer, tuple::ITEM_RULES)?))?;
        let header = tuple.header;
        // A slot passes on only once its holder has committed.
        let is_committed = match self.rows.slots.resolve(lp, header.slot())? {
            _ if header.is_slot_reused() => true,
            SlotRef::Slot(index) => {
                let slot = &self.rows.slots.slots[index];
                slot.is_settled() && self.table.flux.horizon.has_ended(slot.info.fxid.xid())
            }
            SlotRef::Frozen => true,
            SlotRef::Unknown => false,
        };
        let is_live = is_committed
            && self.rows.row(lp, header.into(), &mut Faults::new(self.table.main))?.state
                == RowState::Live;
        let row = RowFacts {
            lp,
            root: is_live.then_some(lp),
            has_external: header.t_infomask.contains(ZheapInfomask::ZHEAP_HASEXTERNAL),
            is_committed,
            is_aborted: false,
        };
        Ok((row, Columns::of_zheap(&tuple)))
    }
}

impl<'a> TablePageCheck<'a> for ZheapCheck<'a> {
    fn check(
        &mut self,
        page: &Page,
        rows: &mut RowCheck,
        inquiry: &mut Inquiry<'a>,
    ) -> Option<IndexTargets> {
        let expected = self.table.relation.logs.zheap_slots;
        let slots = zheap::slots_of(page);
        match (inquiry.block, ZheapMetaPage::of(page, Silent), tpd::TpdSpecial::of(page, Silent)) {
            (0, Some(meta), _) => self.list.check_metapage(meta, inquiry),
            (1.., _, Some(special)) => self.list.check_page(page, special, inquiry),
            (1.., ..) if slots.is_some() && expected.is_none_or(|count| slots == Some(count)) => {
                return self.check_data(page, rows, inquiry);
            }
            (block, ..) => {
                let (pd_special, wanted) =
                    (page.header.pd_special, if block == 0 { "metapage" } else { "page" });
                inquiry.suspect(defect!(
                    PageKindWrong,
                    "with pd_special {pd_special}, it is no {wanted} of this zheap table"
                ));
                return None;
            }
        }
        inquiry.close(page, |suspect| suspect).then_some(IndexTargets::NONE)
    }

    fn check_new(&mut self, inquiry: &mut Inquiry<'a>) -> IndexTargets {
        if inquiry.block > 0 {
            return IndexTargets::NONE;
        }
        inquiry.suspect(defect!(PageLost, "the metapage is all zeros"));
        IndexTargets::UNKNOWN
    }
}
