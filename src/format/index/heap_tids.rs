//! Finds the table blocks that the entries of an index page point to, for each built-in access
//! method whose entries point to single rows. Malformed items are skipped.

use std::ops::Range;

use super::{
    ITEM_RULES, IndexTuple, TupleInfo, btree, hash,
    other::{self, OtherIndexMethod, OtherIndexPageType},
};
use crate::{
    base::types::{BlockNumber, Tid},
    format::{
        decode::{Leaf, Silent, leaf_at},
        page::{BLOCK_SIZE, HEADER_LEN, LpState, MAXALIGN, Page},
    },
};

/// `GIN_TREE_POSTING`: the offset number in `t_tid` of a GIN entry whose TIDs are in a posting
/// tree.
const GIN_HAS_POSTING_TREE: u16 = 0xFFFF;
/// `GIN_ITUP_COMPRESSED`: a flag in the block number in `t_tid` of a GIN entry.
const GIN_IS_COMPRESSED: u32 = 1 << 31;

/// GIN packs a TID into one number, with the line pointer in this many low bits.
const GIN_OFFSET_BITS: u32 = 11;

/// The offset of `heapPtr` in `SpGistLeafTupleData`.
const SPGIST_HEAP_PTR: usize = 6;
/// The bits of `tupstate` in the first byte of an SP-GiST tuple. They are 0 in a live tuple.
const SPGIST_STATE_MASK: u8 = 3;

/// False only if [`visit_heap_blocks`] gives no block in either of the `ranges`.
pub fn may_point_into(page: &Page, ranges: &[Range<BlockNumber>; 2]) -> bool {
    // Without branches, since entries point to blocks in no order that could be predicted.
    let [(first, first_len), (second, second_len)] =
        ranges.clone().map(|range| (range.start, range.len() as u32));
    let is_inside = |block: BlockNumber| {
        (block.wrapping_sub(first) < first_len) | (block.wrapping_sub(second) < second_len)
    };
    any_in_plain_btree_leaf(page, is_inside).unwrap_or_else(|| {
        let mut is_found = false;
        visit_heap_blocks(page, |block| is_found |= is_inside(block));
        is_found
    })
}

/// A fast path for a btree leaf without posting lists, which returns `None` for any other page. It
/// checks no item, so a damaged or dead item may give a match that [`visit_heap_blocks`] would not.
fn any_in_plain_btree_leaf(page: &Page, matches: impl Fn(BlockNumber) -> bool) -> Option<bool> {
    let special = btree::BtreeSpecial::of(page, Silent)
        .filter(|special| special.page_type() == btree::BtreePageType::Leaf)?;
    let (mut is_found, mut any_header) = (false, 0);
    let words = page.bytes.as_chunks().0;
    for word in page.line_pointer_words().get(special.has_high_key().into()..)? {
        // The modulus spares a bounds check, and changes only an `lp_off` that is damaged.
        let lp_off = usize::from(u16::from_le_bytes([word[0], word[1]])) % BLOCK_SIZE;
        // `IndexTupleData`: bi_hi, bi_lo, ip_posid and t_info.
        let header = u64::from_le_bytes(words[lp_off / MAXALIGN]);
        is_found |= matches((header as u32).rotate_left(16));
        any_header |= header;
    }
    let t_info = (any_header >> 48) as u16;
    (t_info & TupleInfo::INDEX_AM_RESERVED_BIT.bits() == 0).then_some(is_found)
}

/// Calls `visit` with the table block of each entry on the page, except for entries that index
/// scans have marked dead.
#[inline]
pub fn visit_heap_blocks(page: &Page, mut visit: impl FnMut(BlockNumber)) {
    let tuples = || {
        let normal = page.line_pointers().filter(|(_, pointer)| pointer.state() == LpState::Normal);
        normal.filter_map(|(_, pointer)| IndexTuple::at(page, pointer).ok())
    };
    if let Some(special) = btree::BtreeSpecial::of(page, Silent) {
        if special.page_type() == btree::BtreePageType::Leaf {
            visit_btree_leaf(page, special, visit);
        }
    } else if let Some(special) = hash::HashSpecial::of(page, Silent) {
        if matches!(
            special.page_type(),
            Some(hash::HashPageType::Bucket | hash::HashPageType::Overflow)
        ) {
            tuples().for_each(|tuple| visit(tuple.t_tid.block));
        }
    } else if let Some(special) = other::OtherIndexSpecial::of(page, Silent) {
        match (special.method, special.page_type()) {
            (OtherIndexMethod::Gist, OtherIndexPageType::Leaf)
            | (OtherIndexMethod::Gin, OtherIndexPageType::Pending) => {
                tuples().for_each(|tuple| visit(tuple.t_tid.block))
            }
            (OtherIndexMethod::SpGist, OtherIndexPageType::Leaf) => visit_spgist_leaf(page, visit),
            (OtherIndexMethod::Gin, OtherIndexPageType::Leaf) => {
                for list in tuples().filter_map(gin_posting_list) {
                    visit_gin_segment(list, &mut visit);
                }
            }
            (OtherIndexMethod::Gin, OtherIndexPageType::PostingLeaf)
                if special.flag_names().any(|name| name == "GIN_COMPRESSED") =>
            {
                // The page's right bound comes first.
                let mut rest = page.bytes.get(HEADER_LEN + MAXALIGN..page.gap().start);
                while let Some(segments) = rest {
                    rest = visit_gin_segment(segments, &mut visit);
                }
            }
            _ => {}
        }
    }
}

#[inline]
fn visit_btree_leaf(page: &Page, special: btree::BtreeSpecial, mut visit: impl FnMut(BlockNumber)) {
    for (_, pointer) in special.data_items(page) {
        if pointer.state() != LpState::Normal {
            continue;
        }
        if let Some((tid, _)) = btree::word_entry(page, pointer) {
            visit(tid.block);
            continue;
        }
        match btree::BtreeTuple::at(page, pointer) {
            Ok(tuple) if tuple.is_posting() => tuple.posting().for_each(|tid| visit(tid.block)),
            Ok(tuple) => visit(tuple.tuple.t_tid.block),
            Err(_) => {}
        }
    }
}

fn visit_spgist_leaf(page: &Page, mut visit: impl FnMut(BlockNumber)) {
    for item in
        page.line_pointers().filter_map(|(_, pointer)| page.normal_item(pointer, ITEM_RULES))
    {
        if item.len() >= SPGIST_HEAP_PTR + Tid::LEN && item[0] & SPGIST_STATE_MASK == 0 {
            visit(leaf_at::<Tid>(item, SPGIST_HEAP_PTR).block);
        }
    }
}

/// The compressed posting list of a GIN leaf entry, if it has one. The entry's `t_tid` holds the
/// list's offset and its number of TIDs.
fn gin_posting_list(entry: IndexTuple<'_>) -> Option<&[u8]> {
    let Tid { block: start, lp: count } = entry.t_tid;
    let has_list = (1..GIN_HAS_POSTING_TREE).contains(&count) && start & GIN_IS_COMPRESSED != 0;
    entry.bytes.get((start & !GIN_IS_COMPRESSED) as usize..).filter(|_| has_list)
}

/// Visits the blocks in a `GinPostingList`, and returns the bytes after it. The list has its first
/// TID in full, and then the difference to each next TID, with seven bits in each byte.
fn visit_gin_segment<'a>(bytes: &'a [u8], visit: &mut impl FnMut(BlockNumber)) -> Option<&'a [u8]> {
    let (head, rest) = bytes.split_first_chunk::<{ Tid::LEN + 2 }>()?;
    let (first, nbytes) = (leaf_at::<Tid>(head, 0), usize::from(leaf_at::<u16>(head, Tid::LEN)));
    let steps = rest.get(..nbytes)?;
    visit(first.block);
    let mut packed = u64::from(first.block) << GIN_OFFSET_BITS | u64::from(first.lp);
    for step in steps.split_inclusive(|byte| byte & 0x80 == 0) {
        let step = step.iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7F));
        packed = packed.wrapping_add(step);
        visit((packed >> GIN_OFFSET_BITS) as BlockNumber);
    }
    rest.get(nbytes.next_multiple_of(2)..)
}

#[cfg(test)]
mod tests {
    use std::{fs::File, io::Read};

    use super::*;

    #[test]
    fn the_fast_path_misses_no_block() {
        let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/indexes-17.tar.zst");
        let mut archive =
            tar::Archive::new(zstd::Decoder::new(File::open(fixture).unwrap()).unwrap());
        let (mut random, mut verdicts) = (fastrand::Rng::with_seed(1), [0; 2]);
        for entry in archive.entries().unwrap() {
            let mut file = Vec::new();
            entry.unwrap().read_to_end(&mut file).unwrap();
            for mut bytes in file.as_chunks::<BLOCK_SIZE>().0.iter().copied() {
                for _ in 0..random.usize(..4) {
                    bytes[random.usize(HEADER_LEN..BLOCK_SIZE - 16)] = random.u8(..);
                }
                let (page, wanted) = (Page::new(&bytes), random.u32(..40));
                let is_sound = page.header.verify(BLOCK_SIZE).is_ok();
                let fast =
                    is_sound.then(|| any_in_plain_btree_leaf(&page, |block| block == wanted));
                if let Some(is_found) = fast.flatten() {
                    visit_heap_blocks(&page, |block| assert!(is_found || block != wanted));
                    verdicts[usize::from(is_found)] += 1;
                }
            }
        }
        assert!(verdicts.iter().all(|&count| count > 10), "{verdicts:?}");
    }
}
