//! Clears the bytes of a page that a server changes without a WAL record, so that two copies of the
//! page can be compared. The server's own rules are its `rm_mask` functions.
//!
//! Each function reads `page`, whose header must be valid, and clears bits in `copy`.

use std::ops::Range;

use super::{
    decode::{Leaf, Silent},
    heap::{Infomask, TupleHeader},
    index::{
        brin::{BrinSpecial, REVMAP_PAGE},
        btree::{BtreePageFlags, BtreeSpecial},
        gin::{GinPageFlags, GinSpecial},
        gist::{GistPageFlags, GistSpecial},
        hash::{HashPageType, HashSpecial},
    },
    page::{BLOCK_SIZE, HEADER_LEN, LinePointer, LpState, Page, PageBytes, maxalign},
};

/// The low byte of the flags in the special space of btree, hash, GiST and BRIN.
const FLAGS: Range<usize> = BLOCK_SIZE - 4..BLOCK_SIZE - 3;
/// `SpecTokenOffsetNumber`.
const SPECULATIVE_TOKEN: u16 = 0xFFFE;

fn clear_bits(copy: &mut PageBytes, range: Range<usize>, bits: u8) {
    copy[range].iter_mut().for_each(|byte| *byte &= !bits);
}

/// The LSN, the checksum, the flags and `pd_prune_xid`.
pub fn header(copy: &mut PageBytes) {
    copy[..12].fill(0);
    copy[20..HEADER_LEN].fill(0);
}

/// The free space between `pd_lower` and `pd_upper`.
pub fn gap(page: &Page, copy: &mut PageBytes) {
    copy[page.gap()].fill(0);
}

/// Everything before the special space. A server leaves old items on some deleted pages.
pub fn contents(page: &Page, copy: &mut PageBytes) {
    copy[12..16].fill(0);
    copy[HEADER_LEN..page.special().start].fill(0);
}

/// `LP_DEAD`, which an index scan sets.
fn dead_marks(page: &Page, copy: &mut PageBytes) {
    for nth in 0..page.line_pointer_count() {
        copy[HEADER_LEN + nth * LinePointer::LEN + 2] &= !0x01;
    }
}

/// Hint bits, command ids, and the padding after each tuple.
pub fn heap(page: &Page, copy: &mut PageBytes) {
    gap(page, copy);
    let pointers = page.line_pointers().filter(|(_, one)| one.state() == LpState::Normal);
    for Range { start, end } in pointers.map(|(_, pointer)| pointer.range()) {
        let Some(mut header) = copy.get(start..end).and_then(TupleHeader::of) else {
            continue;
        };
        let mut hints =
            Infomask::HEAP_XMAX_COMMITTED | Infomask::HEAP_XMAX_INVALID | Infomask::HEAP_COMBOCID;
        hints.set(Infomask::HEAP_XMIN_COMMITTED | Infomask::HEAP_XMIN_INVALID, !header.is_frozen());
        (header.t_infomask, header.t_field3) = (header.t_infomask - hints, 0);
        if header.t_ctid.lp == SPECULATIVE_TOKEN {
            header.t_ctid.block = 0;
        }
        let bytes = header.to_bytes();
        copy[start..][..bytes.len()].copy_from_slice(&bytes);
        copy[end..maxalign(end)].fill(0);
    }
}

/// Dead marks, `BTP_SPLIT_END`, `BTP_HAS_GARBAGE` and `btpo_cycleid`.
pub fn btree(page: &Page, copy: &mut PageBytes) {
    let Some(BtreeSpecial { btpo_flags, .. }) = BtreeSpecial::of(page, Silent) else { return };
    gap(page, copy);
    if btpo_flags.contains(BtreePageFlags::BTP_LEAF) {
        dead_marks(page, copy);
    }
    clear_bits(copy, FLAGS, 0x60);
    copy[BLOCK_SIZE - 2..].fill(0);
    let deleted = BtreePageFlags::BTP_DELETED | BtreePageFlags::BTP_HAS_FULLXID;
    if btpo_flags & deleted == BtreePageFlags::BTP_DELETED {
        contents(page, copy);
    }
}

/// Dead marks and `LH_PAGE_HAS_DEAD_TUPLES`.
pub fn hash(page: &Page, copy: &mut PageBytes) {
    gap(page, copy);
    let page_type = HashSpecial::of(page, Silent).and_then(|special| special.page_type());
    if matches!(page_type, Some(HashPageType::Bucket | HashPageType::Overflow)) {
        dead_marks(page, copy);
    }
    clear_bits(copy, FLAGS, 0x80);
}

/// Dead marks and `F_HAS_GARBAGE`.
pub fn gist(page: &Page, copy: &mut PageBytes) {
    gap(page, copy);
    let kind = GistPageFlags::F_LEAF | GistPageFlags::F_DELETED;
    if GistSpecial::of(page, Silent).is_some_and(|own| own.flags & kind == GistPageFlags::F_LEAF) {
        dead_marks(page, copy);
    }
    clear_bits(copy, FLAGS, 0x10);
}

/// GiST's NSN and `F_FOLLOW_RIGHT`, which a server sets after it has written the record of a split.
pub fn gist_split_marks(copy: &mut PageBytes) {
    copy[BLOCK_SIZE - 16..BLOCK_SIZE - 8].fill(0);
    clear_bits(copy, FLAGS, 0x08);
}

/// The gap, unless the page is from before 9.4 and has its contents there.
pub fn gin_gap(page: &Page, copy: &mut PageBytes) {
    if page.gap().start > HEADER_LEN {
        gap(page, copy);
    }
}

/// The gap, and all of a deleted page.
pub fn gin(page: &Page, copy: &mut PageBytes) {
    gin_gap(page, copy);
    if GinSpecial::of(page, Silent).is_some_and(|own| own.flags.contains(GinPageFlags::GIN_DELETED))
    {
        contents(page, copy);
        copy[page.special().start..].fill(0);
    }
}

/// `BRIN_EVACUATE_PAGE`. A page of the range map has its contents in the gap.
pub fn brin(page: &Page, copy: &mut PageBytes) {
    if BrinSpecial::of(page, Silent).is_some_and(|own| own.type_ != REVMAP_PAGE) {
        gap(page, copy);
        clear_bits(copy, FLAGS, 0x01);
    }
}

/// The gap, and the metapage's list of the pages that were last used.
pub fn spgist(page: &Page, copy: &mut PageBytes) {
    const SPGIST_META: u8 = 0x01;
    const MAGIC_END: usize = HEADER_LEN + 4;
    gap(page, copy);
    let special = page.special().start;
    if special > MAGIC_END && copy.get(special).is_some_and(|flags| flags & SPGIST_META != 0) {
        copy[MAGIC_END..special].fill(0);
    }
}
