//! TPD pages, which hold the slots that do not fit on their data pages.

use super::TransInfo;
use crate::{
    base::{
        finding::{Defect, defect},
        types::{BlockNumber, FullXid, INVALID_BLOCK, OffsetNumber},
    },
    format::{
        decode::{Reader, Recorder, Trace, flags},
        page::{ItemRules, LinePointer, LpState, Page},
    },
};

const SPECIAL_LEN: usize = 16;
const ENTRY_HEADER_LEN: usize = 10;

/// Entries are not aligned.
pub const ITEM_RULES: ItemRules = ItemRules { min_len: ENTRY_HEADER_LEN, alignment: 1 };

flags! {
    EntryFlags: u16 {
        TPE_ONE_BYTE = 0x0001,
        TPE_FOUR_BYTE = 0x0002,
        TPE_DELETED = 0x0004,
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Special {
    pub tpd_prevblkno: BlockNumber,
    pub tpd_nextblkno: BlockNumber,
    pub tpd_latest_fxid: FullXid,
}

impl Special {
    /// In a zheap table, every page with a special space of this size is a TPD page.
    pub fn of(page: &Page, trace: impl Trace) -> Option<Self> {
        let r = &mut Reader::traced(page.bytes, trace).window(page.special());
        (page.special().len() == SPECIAL_LEN).then(|| Self::read(r).ok())?
    }

    fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        Ok(Self {
            tpd_prevblkno: r.field("tpd_prevblkno")?,
            tpd_nextblkno: r.field("tpd_nextblkno")?,
            tpd_latest_fxid: r.field("tpd_latest_fxid")?,
        })
    }

    /// Tells a TPD page of unknown origin from an index page, whose special space is as large.
    pub fn is_convincing(&self, page: &Page) -> bool {
        let mut entries = entries(page).peekable();
        let ends_list = [self.tpd_prevblkno, self.tpd_nextblkno].contains(&INVALID_BLOCK);
        // Block 0 is the metapage, but btree writes 0 for "no sibling".
        self.tpd_prevblkno != 0
            && self.tpd_nextblkno != 0
            && (ends_list || entries.peek().is_some())
            && entries.all(|(_, entry)| entry.is_ok())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// The data page that it serves.
    pub blkno: BlockNumber,
    pub tpe_num_map_entries: u16,
    pub tpe_num_slots: u16,
    pub tpe_flags: EntryFlags,
    map: &'a [u8],
    slots: &'a [u8],
}

impl<'a> Entry<'a> {
    pub fn read(r: &mut Reader<'a, impl Trace>) -> Result<Self, Defect> {
        let len = r.remaining().len();
        let blkno = r.field("blkno")?;
        let tpe_num_map_entries: u16 = r.field("tpe_num_map_entries")?;
        let tpe_num_slots: u16 = r.field("tpe_num_slots")?;
        let tpe_flags: EntryFlags = r.field("tpe_flags")?;
        let map_len = usize::from(tpe_num_map_entries) * map_width(tpe_flags);
        let slots_len = usize::from(tpe_num_slots) * TransInfo::LEN;
        if len != ENTRY_HEADER_LEN + map_len + slots_len {
            return Err(defect!(
                TpdEntryInvalid,
                "{tpe_num_map_entries} map entries and {tpe_num_slots} slots do not make lp_len {len}"
            ));
        }
        let map = r.bytes("map", map_len)?;
        let slots = r.remaining();
        Ok(Self { blkno, tpe_num_map_entries, tpe_num_slots, tpe_flags, map, slots })
    }

    pub fn at(page: &Page<'a>, pointer: LinePointer) -> Result<Self, Defect> {
        Self::read(&mut Reader::new(page.item(pointer, ITEM_RULES)?))
    }

    /// An entry that outgrew its page is left behind as deleted.
    pub fn is_deleted(&self) -> bool {
        self.tpe_flags.contains(EntryFlags::TPE_DELETED)
    }

    /// The full slot number for each line pointer of the data page, or 0. An element counts only
    /// while its tuple names the page's last slot.
    pub fn map(&self) -> impl Iterator<Item = u32> + use<'a> {
        let elements = self.map.chunks_exact(map_width(self.tpe_flags));
        elements
            .map(|element| element.iter().rfold(0, |number, &byte| number << 8 | u32::from(byte)))
    }

    /// They are numbered on from the data page's last slot.
    pub fn slots(&self) -> impl ExactSizeIterator<Item = TransInfo> + use<'a> {
        TransInfo::all_in(self.slots)
    }
}

fn map_width(flags: EntryFlags) -> usize {
    if flags.contains(EntryFlags::TPE_FOUR_BYTE) { 4 } else { 1 }
}

pub fn entries<'a>(
    page: &Page<'a>,
) -> impl Iterator<Item = (OffsetNumber, Result<Entry<'a>, Defect>)> + use<'a> {
    let page = *page;
    let used = page.line_pointers().filter(|(_, pointer)| pointer.state() == LpState::Normal);
    used.map(move |(lp, pointer)| (lp, Entry::at(&page, pointer)))
}

pub fn annotate(page: &Page, recorder: &Recorder) {
    page.annotate_items(recorder, "entry", ITEM_RULES, |_, item| {
        (0..Entry::read(item)?.tpe_num_slots).try_for_each(|_| TransInfo::read(item).map(drop))
    });
    Special::of(page, recorder.group("special"));
}
