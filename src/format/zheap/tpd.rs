//! TPD pages, which hold the transaction slots that do not fit on their zheap data pages.

use super::{TransInfo, ZheapMetaPage, slots_of};
use crate::{
    base::{
        finding::{Defect, defect},
        types::{BlockNumber, FullXid, INVALID_BLOCK, OffsetNumber},
    },
    format::{
        decode::{Reader, Recorder, Silent, Trace, flags, join_fields},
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
    /// That of a new page.
    pub const UNLINKED: Self = Self {
        tpd_prevblkno: INVALID_BLOCK,
        tpd_nextblkno: INVALID_BLOCK,
        tpd_latest_fxid: FullXid(0),
    };

    /// The special space as it is stored.
    pub fn to_bytes(self) -> [u8; SPECIAL_LEN] {
        let links = [self.tpd_prevblkno, self.tpd_nextblkno].map(u32::to_le_bytes);
        join_fields(&[links.as_flattened(), &self.tpd_latest_fxid.0.to_le_bytes()])
    }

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

/// A TPD entry that is changed where it lies. Each method fails if the entry has no such part.
pub struct TpdEntryEditor<'a> {
    pub blkno: BlockNumber,
    tpe_flags: TpdEntryFlags,
    head: &'a mut [u8],
    map: &'a mut [u8],
    pub slots: &'a mut [[u8; TransInfo::LEN]],
}

impl<'a> TpdEntryEditor<'a> {
    /// Fails as [`TpdEntry::read`] does.
    pub fn open(bytes: &'a mut [u8]) -> Result<Self, Defect> {
        let TpdEntry { blkno, tpe_flags, map, .. } = TpdEntry::read(&mut Reader::new(bytes))?;
        let map_len = map.len();
        let (head, rest) = bytes.split_at_mut(ENTRY_HEADER_LEN);
        let (map, slots) = rest.split_at_mut(map_len);
        Ok(Self { blkno, tpe_flags, head, map, slots: slots.as_chunks_mut().0 })
    }

    /// Marks the entry as one that has moved to another page.
    pub fn mark_deleted(&mut self) {
        let flags = self.tpe_flags | TpdEntryFlags::TPE_DELETED;
        self.head[ENTRY_HEADER_LEN - 2..].copy_from_slice(&flags.bits().to_le_bytes());
    }

    /// The bytes of a slot, counted from 0.
    pub fn slot_mut(&mut self, nth: usize) -> Result<&mut [u8; TransInfo::LEN], Defect> {
        self.slots
            .get_mut(nth)
            .ok_or_else(|| defect!(TpdEntryInvalid, "the TPD entry has no slot with index {nth}"))
    }

    /// Gives the item at `lp` a full slot number.
    pub fn set_map(&mut self, lp: OffsetNumber, slot: u32) -> Result<(), Defect> {
        let width = map_width(self.tpe_flags);
        let element = self.map.chunks_exact_mut(width).nth(usize::from(lp).wrapping_sub(1));
        let missing = || defect!(TpdEntryInvalid, "the TPD entry's map has no element {lp}");
        element.ok_or_else(missing)?.copy_from_slice(&slot.to_le_bytes()[..width]);
        Ok(())
    }

    /// Replaces the bytes of the map.
    pub fn replace_map(&mut self, map: &[u8]) -> Result<(), Defect> {
        let (len, new_len) = (self.map.len(), map.len());
        if len != new_len {
            return Err(defect!(
                TpdEntryInvalid,
                "the TPD entry's map has {len} bytes, not {new_len}"
            ));
        }
        self.map.copy_from_slice(map);
        Ok(())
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

/// Whether a page of an unknown relation is a zheap table's: a data page, a TPD page or the metapage.
pub fn is_zheap_page(page: &Page) -> bool {
    slots_of(page).is_some()
        || ZheapMetaPage::of(page, Silent).is_some()
        || TpdSpecial::of(page, Silent).is_some_and(|special| special.looks_like_tpd_page(page))
}
