//! The check of a zheap page: its tuples, its slots, and the undo that those lead to.

use std::ops::ControlFlow;

use super::{
    PageCheck, Roots, TableScan,
    rows::{Row, RowCheck},
    tpd::TpdList,
    xids::Limits,
};
use crate::{
    analysis::check::{
        inquiry::{Inquiry, Suspect},
        links::Marks,
        overlaps::check_overlaps,
        values::Values,
    },
    base::{
        finding::{Defect, defect},
        types::OffsetNumber,
    },
    cluster::{ChainEnd, Faults, PageReader, RowState, UndoReader},
    datum::Columns,
    format::{
        decode::{Reader, Silent},
        page::{LinePointer, LpState, Page},
        zheap,
        zheap::{
            MetaPage, Stub, ZLpState, tpd, tuple,
            tuple::{Tuple, ZInfomask},
        },
    },
    table::{PageRows, RowSet, SlotRef},
};

pub struct ZheapCheck<'a> {
    scan: &'a TableScan<'a>,
    rows: PageRows<'a>,
    undo: Option<UndoReader<'a>>,
    limits: Option<Limits>,
    list: TpdList<'a>,
}

impl<'a> ZheapCheck<'a> {
    pub fn new(scan: &'a TableScan<'a>, marks: &'a Marks) -> Self {
        Self {
            scan,
            rows: PageRows::new(scan.main),
            undo: scan.job.relation.logs.undo().map(|undo| undo.reader()),
            limits: Limits::of(scan.job.relation),
            list: TpdList { marks, pages: PageReader::new(scan.main, 0..0) },
        }
    }

    fn check_data(
        &mut self,
        page: &Page,
        rows: &mut RowCheck,
        inquiry: &mut Inquiry<'a>,
    ) -> Option<Roots> {
        self.rows.load(inquiry.block, page);
        let tpd_page = self.rows.slots.tpd.map(|link| (self.scan.main, link.block));
        if let Err(defect) = self.check_slots(inquiry) {
            inquiry.raise(Suspect { other: tpd_page, ..Suspect::new(inquiry.block, defect) });
            return None;
        }
        let mut roots =
            Roots { targets: RowSet::first(page.line_pointer_count()), required: RowSet::NONE };
        let mut values = Values::default();
        let is_apart = check_overlaps(
            page,
            tuple::ITEM_RULES,
            |pointer| pointer.state() == LpState::Normal,
            inquiry,
        );
        for (lp, pointer) in page.line_pointers().filter(|_| is_apart) {
            let checked = match Stub(pointer).state() {
                ZLpState::Normal => self.tuple(page, lp, pointer).map(|(row, columns)| {
                    row.root.into_iter().for_each(|root| roots.required.insert(root));
                    rows.check(row, columns, &mut values, inquiry);
                }),
                ZLpState::Deleted => self.rows.slots.resolve(lp, Stub(pointer).slot()).map(drop),
                ZLpState::Unused => {
                    roots.targets.set(lp, false);
                    continue;
                }
                ZLpState::Pending | ZLpState::Dead => Ok(()),
            };
            checked.unwrap_or_else(|defect| inquiry.item(lp, None, defect));
        }
        inquiry
            .close(page, |suspect| Suspect { other: tpd_page, ..self.scan.amend(suspect) })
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
    ) -> Result<(Row, Columns<'p>), Defect> {
        let tuple = Tuple::read(&mut Reader::new(page.item(pointer, tuple::ITEM_RULES)?))?;
        let header = tuple.header;
        // A slot passes on only once its holder has committed.
        let is_committed = match self.rows.slots.resolve(lp, header.slot())? {
            _ if header.is_slot_reused() => true,
            SlotRef::Slot(index) => {
                let slot = &self.rows.slots.slots[index];
                slot.is_settled() && self.scan.flux.horizon.has_ended(slot.info.fxid.xid())
            }
            SlotRef::Frozen => true,
            SlotRef::Unknown => false,
        };
        let is_live = is_committed
            && self.rows.row(lp, header.into(), &mut Faults::new(self.scan.main))?.state
                == RowState::Live;
        let row = Row {
            lp,
            root: is_live.then_some(lp),
            has_external: header.t_infomask.contains(ZInfomask::ZHEAP_HASEXTERNAL),
            is_committed,
            is_aborted: false,
        };
        Ok((row, Columns::of_zheap(&tuple)))
    }
}

impl<'a> PageCheck<'a> for ZheapCheck<'a> {
    fn check(
        &mut self,
        page: &Page,
        rows: &mut RowCheck,
        inquiry: &mut Inquiry<'a>,
    ) -> Option<Roots> {
        let expected = self.scan.job.relation.logs.zheap_slots;
        let slots = zheap::slots_of(page);
        match (inquiry.block, MetaPage::of(page, Silent), tpd::Special::of(page, Silent)) {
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
        inquiry.close(page, |suspect| suspect).then_some(Roots::NONE)
    }
}
