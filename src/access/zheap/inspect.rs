//! Shows a zheap data page or a TPD page.

use serde::Serialize;

use super::{
    row_states::{LastWrite, RowStateReader},
    slots::{SlotRef, TpdLink, slot_status},
};
use crate::{
    access::shared::{
        item_views::{Bytea, NullBitmap, PointerView, ToastPointerView},
        rows::OwnedValues,
    },
    base::{
        finding::Defect,
        types::{BlockNumber, INVALID_BLOCK, OffsetNumber, UndoPtr, Xid, XidStatus},
    },
    cluster::{Faults, Logs, RowState, StatusReader},
    format::{
        decode::{FlagNames, Reader, Recorder, Silent},
        page::{LinePointer, Page},
        zheap,
        zheap::{
            TransInfo, ZheapLinePointer, ZheapLpState, tpd,
            tpd::TpdEntryFlags,
            tuple,
            tuple::{LockMode, ZheapInfomask, ZheapTuple, ZheapTupleHeader},
        },
    },
};

/// The contents of a zheap data page.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ZheapBody<'a> {
    pub items: Vec<ZheapItem<'a>>,
    /// The page's transaction slots, as `zheap_page_slots()` lists them. A slot that points to a
    /// TPD entry is left out.
    pub slots: Vec<SlotView>,
    pub tpd: Option<TpdLink>,
    /// The extra transaction slots in the page's TPD entry.
    pub tpd_slots: Vec<SlotView>,
}

/// A transaction slot, on a data page or in a TPD entry.
#[derive(Clone, Copy, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SlotView {
    /// Null on a TPD page if the number of slots on a data page is unknown. That happens in a file
    /// that is read without its cluster and shows no data page.
    pub slot_id: Option<u32>,
    pub epoch: u32,
    pub xid: Xid,
    pub undoptr: UndoPtr,
    /// Null if no transaction holds the slot.
    pub status: Option<XidStatus>,
    pub undo_discarded: Option<bool>,
}

impl ZheapBody<'_> {
    /// The number of the slot that points to the TPD entry, if the page has one.
    pub fn tpd_link_slot(&self) -> usize {
        self.slots.len() + 1
    }

    /// The line pointers of the items that use `slot`.
    pub fn items_using(&self, slot: &SlotView) -> Vec<OffsetNumber> {
        self.items.iter().filter(|item| item.slot == slot.slot_id).map(|item| item.lp).collect()
    }
}

impl SlotView {
    /// Whether the slot has a transaction or an undo pointer.
    pub fn is_used(&self) -> bool {
        self.status.is_some() || self.undoptr.valid().is_some()
    }

    fn new(slot_id: Option<u32>, info: TransInfo, status: Option<XidStatus>, logs: &Logs) -> Self {
        let undo_discarded =
            info.urec_ptr.valid().and_then(|pointer| logs.undo()?.is_discarded(pointer));
        Self {
            slot_id,
            epoch: info.fxid.epoch(),
            xid: info.fxid.xid(),
            undoptr: info.urec_ptr,
            status,
            undo_discarded,
        }
    }
}

/// A zheap tuple on a page or in undo, with the columns of `zheap_page_items()`.
#[derive(Clone, Copy, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TupleView<'a> {
    pub t_slot: Option<u8>,
    pub t_infomask2: Option<u16>,
    pub t_infomask: Option<ZheapInfomask>,
    pub t_hoff: Option<u8>,
    pub t_bits: Option<NullBitmap<'a>>,
    pub t_data: Option<Bytea<'a>>,
    pub raw_flags: Option<FlagNames<ZheapInfomask>>,
    pub lock_mode: Option<LockMode>,
}

impl From<ZheapTupleHeader> for TupleView<'_> {
    fn from(header: ZheapTupleHeader) -> Self {
        Self {
            t_slot: Some(header.slot()),
            t_infomask2: Some(header.t_infomask2),
            t_infomask: Some(header.t_infomask),
            t_hoff: Some(header.t_hoff),
            t_bits: None,
            t_data: None,
            raw_flags: Some(FlagNames(header.t_infomask)),
            lock_mode: header.t_infomask.lock_mode(),
        }
    }
}

impl<'a> From<ZheapTuple<'a>> for TupleView<'a> {
    fn from(tuple: ZheapTuple<'a>) -> Self {
        Self {
            t_bits: tuple.t_bits.map(NullBitmap),
            t_data: Some(Bytea(tuple.t_data)),
            ..tuple.header.into()
        }
    }
}

/// A line pointer of a zheap data page, with its tuple and the state of its row.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ZheapItem<'a> {
    pub lp: OffsetNumber,
    pub lp_off: u16,
    pub lp_flags: u8,
    pub lp_len: u16,
    pub lp_state: ZheapLpState,
    #[serde(flatten)]
    pub tuple: TupleView<'a>,
    /// The number of the item's transaction slot, after following the TPD map. 0 means frozen.
    pub slot: Option<u32>,
    pub slot_reused: Option<bool>,
    /// The transaction that last wrote the item, if its slot or undo still records that.
    pub xid: Option<Xid>,
    /// The state of the version that is on the page.
    pub state: Option<RowState>,
    /// Whether a new snapshot sees a row at this ctid.
    pub visible: Option<bool>,
    /// Whether the version that a new snapshot sees is in undo.
    pub in_undo: bool,
    #[serde(flatten)]
    pub values: OwnedValues,
    /// One for each column whose value is in the TOAST table, whether or not it could be fetched.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub toast_pointers: Vec<ToastPointerView>,
    /// The index of the item's slot, if the slot was reused and only undo records the writer.
    #[serde(skip)]
    reused_slot: Option<usize>,
}

impl<'a> ZheapBody<'a> {
    /// Decodes a data page, and reports its damaged items. Column values are added later, by
    /// `PageView::add_values`.
    pub fn read(
        block: BlockNumber,
        page: &Page<'a>,
        recorder: Option<&Recorder>,
        rows: &mut RowStateReader,
        logs: &Logs,
        faults: &mut Faults,
    ) -> Self {
        recorder.inspect(|recorder| zheap::annotate(page, recorder));
        rows.load(block, page);
        let read_item = |(lp, pointer)| {
            let mut item = ZheapItem::from_pointer(lp, pointer);
            if let Err(defect) = item.fill(page, pointer, rows, faults) {
                faults.report(block, Some(lp), defect);
            }
            item
        };
        let mut items: Vec<_> = page.line_pointers().map(read_item).collect();

        // The list is indexed by line pointer, so its element 0 is unused.
        let wanted: Vec<_> =
            [None].into_iter().chain(items.iter().map(|item| item.reused_slot)).collect();
        for (item, writer) in
            items.iter_mut().zip(rows.writers_from_undo(&wanted, faults).into_iter().skip(1))
        {
            item.xid = item.xid.or(writer);
        }
        let views = rows
            .slots
            .slots
            .iter()
            .map(|slot| SlotView::new(Some(slot.id), slot.info, slot.status, logs));
        let (slots, tpd_slots) =
            views.partition(|slot| slot.slot_id <= Some(rows.slots.on_page as u32));
        Self { items, slots, tpd: rows.slots.tpd, tpd_slots }
    }
}

impl<'a> ZheapItem<'a> {
    fn from_pointer(lp: OffsetNumber, pointer: LinePointer) -> Self {
        Self {
            lp,
            lp_off: pointer.lp_off(),
            lp_flags: pointer.lp_flags(),
            lp_len: pointer.lp_len(),
            lp_state: ZheapLinePointer(pointer).state(),
            tuple: TupleView::default(),
            slot: None,
            slot_reused: None,
            xid: None,
            state: None,
            visible: Some(false),
            in_undo: false,
            values: OwnedValues::default(),
            toast_pointers: Vec::new(),
            reused_slot: None,
        }
    }

    /// Fills in the fields that come from the tuple and its slot. After an error, the fields read
    /// so far remain.
    fn fill(
        &mut self,
        page: &Page<'a>,
        pointer: LinePointer,
        rows: &mut RowStateReader,
        faults: &mut Faults,
    ) -> Result<(), Defect> {
        let has_row = matches!(self.lp_state, ZheapLpState::Normal | ZheapLpState::Deleted);
        if has_row {
            (self.state, self.visible) = (Some(RowState::Unknown), None);
        }
        let last_write: LastWrite = match self.lp_state {
            ZheapLpState::Normal => {
                let header = ZheapTupleHeader::at(page, pointer)?;
                self.tuple = header.into();
                self.tuple =
                    ZheapTuple::read(&mut Reader::new(page.item(pointer, tuple::ITEM_RULES)?))?
                        .into();
                header.into()
            }
            _ if ZheapLinePointer(pointer).has_slot() => ZheapLinePointer(pointer).into(),
            _ => return Ok(()),
        };
        self.slot_reused = Some(last_write.is_slot_reused);
        match rows.slots.resolve(self.lp, last_write.slot, last_write.is_slot_reused) {
            Ok(SlotRef::Frozen) => self.slot = Some(0),
            Ok(SlotRef::Slot(index)) => {
                let slot = rows.slots.slots[index];
                self.slot = Some(slot.id);
                self.xid = slot.info.fxid.xid().valid().filter(|_| !last_write.is_slot_reused);
                self.reused_slot = Some(index).filter(|_| has_row && self.xid.is_none());
            }
            // If a row depends on an invalid slot, `rows.row` below returns the defect.
            Ok(SlotRef::Unknown) | Err(_) => {}
        }
        if has_row {
            let row = rows.row(self.lp, last_write, faults)?;
            (self.state, self.visible, self.in_undo) =
                (Some(row.state), row.is_visible, row.is_in_undo);
        }
        Ok(())
    }
}

/// The contents of a TPD page, which holds extra transaction slots for data pages.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TpdBody {
    pub items: Vec<PointerView>,
    pub tpd_prevblkno: Option<BlockNumber>,
    pub tpd_nextblkno: Option<BlockNumber>,
    pub tpd_latest_epoch: u32,
    pub tpd_latest_xid: Xid,
    pub entries: Vec<TpdEntryView>,
}

/// The extra transaction slots of the data page `blkno`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TpdEntryView {
    pub lp: OffsetNumber,
    pub blkno: BlockNumber,
    pub tpe_num_map_entries: u16,
    pub tpe_num_slots: u16,
    pub tpe_flags: TpdEntryFlags,
    pub flag_names: FlagNames<TpdEntryFlags>,
    /// The slot number for each line pointer of the data page.
    pub map: Vec<u32>,
    pub slots: Vec<SlotView>,
}

impl TpdBody {
    /// Decodes a TPD page, and reports its damaged entries. `None` if the special space is not a
    /// TPD page's.
    pub fn read(
        block: BlockNumber,
        page: &Page,
        recorder: Option<&Recorder>,
        slots_per_page: Option<usize>,
        logs: &Logs,
        statuses: &mut StatusReader,
        faults: &mut Faults,
    ) -> Option<Self> {
        let special = tpd::TpdSpecial::of(page, Silent)?;
        recorder.inspect(|recorder| tpd::annotate(page, recorder));
        let oldest_with_undo = logs.transactions.oldest_with_undo().unwrap_or_default();
        let mut slot_view = |(index, info)| {
            let slot_id = slots_per_page.map(|on_page: usize| (on_page + 1 + index) as u32);
            SlotView::new(slot_id, info, slot_status(info, oldest_with_undo, statuses), logs)
        };
        let mut entries = Vec::new();
        for (lp, entry) in tpd::entries(page) {
            match entry {
                Ok(entry) => entries.push(TpdEntryView {
                    lp,
                    blkno: entry.blkno,
                    tpe_num_map_entries: entry.tpe_num_map_entries,
                    tpe_num_slots: entry.tpe_num_slots,
                    tpe_flags: entry.tpe_flags,
                    flag_names: FlagNames(entry.tpe_flags),
                    map: entry.map().collect(),
                    slots: entry.slots().enumerate().map(&mut slot_view).collect(),
                }),
                Err(defect) => faults.report(block, Some(lp), defect),
            }
        }
        let link = |block| Some(block).filter(|&block| block != INVALID_BLOCK);
        Some(Self {
            items: page.line_pointers().map(Into::into).collect(),
            tpd_prevblkno: link(special.tpd_prevblkno),
            tpd_nextblkno: link(special.tpd_nextblkno),
            tpd_latest_epoch: special.tpd_latest_fxid.epoch(),
            tpd_latest_xid: special.tpd_latest_fxid.xid(),
            entries,
        })
    }
}
