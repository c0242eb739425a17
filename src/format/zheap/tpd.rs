//! TPD pages, which hold the transaction slots that do not fit on their zheap data pages.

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
    /// The flags in `tpe_flags`. The first two give the width of the map's elements.
    TpdEntryFlags: u16 {
        TPE_ONE_BYTE = 0x0001,
        TPE_FOUR_BYTE = 0x0002,
        TPE_DELETED = 0x0004,
    }
}

/// The special space of a TPD page. It links the table's TPD pages into a list.
#[derive(Clone, Copy, Debug)]
pub struct TpdSpecial {
    pub tpd_prevblkno: BlockNumber,
    pub tpd_nextblkno: BlockNumber,
    pub tpd_latest_fxid: FullXid,
}

impl TpdSpecial {
    /// Reads the special space, or returns `None` if its size is wrong. In a zheap table, every
    /// page with a special space of that size is a TPD page.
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

    /// Whether a page of an unknown relation looks like a TPD page. An index page can have a
    /// special space of the same size, so this checks the links and the entries.
    pub fn looks_like_tpd_page(&self, page: &Page) -> bool {
        let mut entries = entries(page).peekable();
        let ends_list = [self.tpd_prevblkno, self.tpd_nextblkno].contains(&INVALID_BLOCK);
        // A TPD page never links to block 0, the metapage, but a btree writes 0 for "no sibling".
        self.tpd_prevblkno != 0
            && self.tpd_nextblkno != 0
            && (ends_list || entries.peek().is_some())
            && entries.all(|(_, entry)| entry.is_ok())
    }
}

/// A TPD entry: the extra transaction slots of one data page, and a map from the page's line
/// pointers to those slots.
#[derive(Clone, Copy, Debug)]
pub struct TpdEntry<'a> {
    /// The data page that the entry belongs to.
    pub blkno: BlockNumber,
    pub tpe_num_map_entries: u16,
    pub tpe_num_slots: u16,
    pub tpe_flags: TpdEntryFlags,
    map: &'a [u8],
    slots: &'a [u8],
}

impl<'a> TpdEntry<'a> {
    /// Parses an entry that fills the remaining bytes, and leaves the reader at its first slot.
    /// Fails if the entry's counts do not match its length.
    pub fn read(r: &mut Reader<'a, impl Trace>) -> Result<Self, Defect> {
        let len = r.remaining().len();
        let blkno = r.field("blkno")?;
        let tpe_num_map_entries: u16 = r.field("tpe_num_map_entries")?;
        let tpe_num_slots: u16 = r.field("tpe_num_slots")?;
        let tpe_flags: TpdEntryFlags = r.field("tpe_flags")?;
        let map_len = usize::from(tpe_num_map_entries) * map_width(tpe_flags);
        let slots_len = usize::from(tpe_num_slots) * TransInfo::LEN;
        if len != ENTRY_HEADER_LEN + map_len + slots_len {
            return Err(defect!(
                TpdEntryInvalid,
                "the TPD entry has {tpe_num_map_entries} map entries and {tpe_num_slots} slots, which does not match its lp_len ({len})"
            ));
        }
        let map = r.bytes("map", map_len)?;
        let slots = r.remaining();
        Ok(Self { blkno, tpe_num_map_entries, tpe_num_slots, tpe_flags, map, slots })
    }

    /// Reads the entry that a line pointer of a TPD page points to.
    pub fn at(page: &Page<'a>, pointer: LinePointer) -> Result<Self, Defect> {
        Self::read(&mut Reader::new(page.item(pointer, ITEM_RULES)?))
    }

    /// Whether the entry is obsolete. When an entry outgrows its page, it moves, and the old copy
    /// is marked deleted.
    pub fn is_deleted(&self) -> bool {
        self.tpe_flags.contains(TpdEntryFlags::TPE_DELETED)
    }

    /// The full slot number for each line pointer of the data page, or 0. An element is valid only
    /// while its tuple names the data page's last slot.
    pub fn map(&self) -> impl Iterator<Item = u32> + use<'a> {
        let elements = self.map.chunks_exact(map_width(self.tpe_flags));
        elements
            .map(|element| element.iter().rfold(0, |number, &byte| number << 8 | u32::from(byte)))
    }

    /// The extra transaction slots. Their numbers continue after the data page's last slot.
    pub fn slots(&self) -> impl ExactSizeIterator<Item = TransInfo> + use<'a> {
        TransInfo::all_in(self.slots)
    }
}

fn map_width(flags: TpdEntryFlags) -> usize {
    if flags.contains(TpdEntryFlags::TPE_FOUR_BYTE) { 4 } else { 1 }
}

/// Each entry on a TPD page, with the number of its line pointer.
pub fn entries<'a>(
    page: &Page<'a>,
) -> impl Iterator<Item = (OffsetNumber, Result<TpdEntry<'a>, Defect>)> + use<'a> {
    let page = *page;
    let used = page.line_pointers().filter(|(_, pointer)| pointer.state() == LpState::Normal);
    used.map(move |(lp, pointer)| (lp, TpdEntry::at(&page, pointer)))
}

/// Records the fields of a TPD page after its header, for the hex view.
pub fn annotate(page: &Page, recorder: &Recorder) {
    page.annotate_items(recorder, "entry", ITEM_RULES, |_, item| {
        (0..TpdEntry::read(item)?.tpe_num_slots).try_for_each(|_| TransInfo::read(item).map(drop))
    });
    TpdSpecial::of(page, recorder.group("special"));
}
