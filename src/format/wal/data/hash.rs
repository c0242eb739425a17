//! The records of hash indexes.

use super::{
    index_tuple,
    layout::layout,
    prune::{HORIZON, IS_CATALOG_REL},
    views::{LeafArray, PackedItems, ReadView},
};
use crate::{
    base::{
        dialect::Dialect,
        finding::Defect,
        types::{BlockNumber, OffsetNumber, Oid, Xid},
    },
    format::decode::{Reader, Trace, flags},
};

flags! {
    /// `XLH_SPLIT_*`: which fields of the metapage a split changes.
    HashSplitFlags: u8 { META_UPDATE_MASKS = 0x01, META_UPDATE_SPLITPOINT = 0x02, }
}

layout! {
    /// `xl_hash_init_meta_page`. Block 0 is the metapage.
    pub struct XlHashInitMetaPage {
        num_tuples: f64,
        procid: Oid,
        ffactor: u16,
    }

    /// `xl_hash_init_bitmap_page`. Block 0 is the bitmap page, and block 1 the metapage.
    pub struct XlHashInitBitmapPage {
        bmsize: u16,
    }

    /// `xl_hash_insert`. The new tuple is the data of block 0. Block 1 is the metapage.
    pub struct XlHashInsert {
        offnum: OffsetNumber,
    }

    /// `xl_hash_add_ovfl_page`. Block 0 is the new overflow page, and block 1 the page before it in
    /// the bucket. Block 2 is an existing bitmap page, block 3 a new one, and block 4 the metapage.
    pub struct XlHashAddOvflPage {
        bmsize: u16,
        bmpage_found: bool,
    }

    /// The data of a new overflow page's block: the bucket that the page joins.
    pub struct HashOverflowBucket {
        bucket: u32,
    }

    /// The data of a bitmap page's block: the bit of the overflow page that is taken or freed.
    pub struct HashBitmapBit {
        bit: u32,
    }

    /// The data of the metapage's block, when an overflow page is taken or freed.
    pub struct HashFirstFree {
        hashm_firstfree: u32,
    }

    /// `xl_hash_split_allocate_page`. Blocks 0 and 1 are the primary pages of the old and the new
    /// bucket, and block 2 is the metapage.
    pub struct XlHashSplitAllocatePage {
        new_bucket: u32,
        old_bucket_flag: u16,
        new_bucket_flag: u16,
        flags: HashSplitFlags,
    }

    /// The data of the metapage's block in an [`XlHashSplitAllocatePage`].
    pub struct HashSplitMetadata(flags: HashSplitFlags) {
        hashm_lowmask: Option<u32> where flags.contains(HashSplitFlags::META_UPDATE_MASKS),
        hashm_highmask: Option<u32> where flags.contains(HashSplitFlags::META_UPDATE_MASKS),
        hashm_ovflpoint: Option<u32> where flags.contains(HashSplitFlags::META_UPDATE_SPLITPOINT),
        /// The element of `hashm_spares` at `hashm_ovflpoint`.
        ovflpages: Option<u32> where flags.contains(HashSplitFlags::META_UPDATE_SPLITPOINT),
    }

    /// `xl_hash_split_complete`. Blocks 0 and 1 are the primary pages of the old and the new bucket.
    pub struct XlHashSplitComplete {
        old_bucket_flag: u16,
        new_bucket_flag: u16,
    }

    /// `xl_hash_move_page_contents`. Tuples move from block 2 to block 1. Block 0 is the bucket's
    /// primary page.
    pub struct XlHashMovePageContents {
        ntups: u16,
        is_prim_bucket_same_wrt: bool,
    }

    /// `xl_hash_squeeze_page`. The last tuples move from block 2 to block 1, and block 2 is freed.
    /// Block 0 is the bucket's primary page, and blocks 3 and 4 are the freed page's neighbours.
    /// Block 5 is its bitmap page, and block 6 the metapage.
    pub struct XlHashSqueezePage {
        prevblkno: BlockNumber,
        nextblkno: BlockNumber,
        ntups: u16,
        is_prim_bucket_same_wrt: bool,
        is_prev_bucket_same_wrt: bool,
    }

    /// The data of the block that tuples move to.
    pub struct HashMovedTuples<'a>(ntups: u16) {
        /// The line pointer that each tuple gets.
        offsets: LeafArray<'a, OffsetNumber> = view(ntups),
        tuples: PackedItems<'a, &'a [u8]> = PackedItems::rest_of(index_tuple::read),
    }

    /// The data of a block that tuples are deleted or moved from.
    pub struct HashDeletedItems<'a> {
        offsets: LeafArray<'a, OffsetNumber> = view_to_end(),
    }

    /// `xl_hash_delete`. Tuples are deleted from block 1. Block 0 is the bucket's primary page.
    pub struct XlHashDelete {
        clear_dead_marking: bool,
        is_primary_bucket_page: bool,
    }

    /// `xl_hash_update_meta_page`: the number of tuples after VACUUM. Block 0 is the metapage.
    pub struct XlHashUpdateMetaPage {
        ntuples: f64,
    }

    /// `xl_hash_vacuum_one_page`: an insertion removes dead items from block 0 to make room. Block 1
    /// is the metapage.
    pub struct XlHashVacuumOnePage<'a>(dialect: Dialect) {
        snapshot_conflict_horizon as HORIZON: Xid,
        ntuples: u32 = self::read_ntuples(dialect),
        is_catalog_rel as IS_CATALOG_REL: Option<bool> where dialect.conflicts_mark_catalogs()
            => align(2),
        flags: Option<u8> where dialect.is_zheap(),
        offsets: LeafArray<'a, OffsetNumber> = view_to_end(),
    }
}

/// The count became narrower when `isCatalogRel` was added.
fn read_ntuples(r: &mut Reader<impl Trace>, dialect: Dialect) -> Result<u32, Defect> {
    match dialect.conflicts_mark_catalogs() {
        true => r.field::<u16>("ntuples").map(u32::from),
        false => r.field("ntuples"),
    }
}
