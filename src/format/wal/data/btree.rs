//! The records of btree indexes.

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
        types::{BlockNumber, FullXid, Locator, OffsetNumber, Xid},
    },
    format::decode::{Reader, Trace, element},
};

element! {
    /// `BTDedupInterval`: consecutive items that become one posting list.
    BtDedupInterval, 4, "{nitems} from {baseoff}" { 0 baseoff: OffsetNumber, 2 nitems: u16, }
}

layout! {
    /// `xl_btree_insert`. The new tuple is the data of block 0. Above the leaves, block 1 is the child
    /// whose split this insertion completes. In INSERT_META, block 2 is the metapage.
    pub struct XlBtreeInsert {
        offnum: OffsetNumber,
    }

    /// The data of block 0 of INSERT_POST, where the new TID falls inside an existing posting list.
    pub struct BtreePostingInsert<'a> {
        /// The position in that posting list, counted from 0.
        postingoff: u16,
        /// The new tuple, before its TID was exchanged with the last one of the posting list.
        orignewitem: &'a [u8] = self::peek_rest(),
    }

    /// `xl_btree_split`. Block 0 is the left page and block 1 the new right page. Block 2 is the old
    /// right sibling, if any. Above the leaves, block 3 is the child whose split this completes.
    pub struct XlBtreeSplit(dialect: Dialect) {
        level: u32,
        firstrightoff: OffsetNumber,
        newitemoff: OffsetNumber,
        /// Zero unless a posting list on the left page is split as well.
        postingoff: Option<u16> where dialect.has_btree_deduplication(),
    }

    /// The data of block 0 of a split.
    pub struct BtreeSplitLeft<'a>(split: &XlBtreeSplit, is_new_item_left: bool) {
        newitem: Option<&'a [u8]> = index_tuple::read()
            where is_new_item_left || split.postingoff.is_some_and(|offset| offset != 0),
        left_hikey: &'a [u8] = index_tuple::read(),
    }

    /// `xl_btree_dedup`: equal keys on a leaf page are merged into posting lists.
    pub struct XlBtreeDedup {
        nintervals: u16,
    }

    /// The data of block 0 of an [`XlBtreeDedup`].
    pub struct BtreeDedupIntervals<'a>(dedup: &XlBtreeDedup) {
        intervals: LeafArray<'a, BtDedupInterval> = view(dedup.nintervals),
    }

    /// `xl_btree_delete` up to 13: an insertion removes dead items to make room.
    pub struct XlBtreeOldDelete<'a>(dialect: Dialect) {
        latest_removed_xid as HORIZON: Xid,
        ndeleted: u32,
        /// In 13, this array is the data of block 0.
        deleted: Option<LeafArray<'a, OffsetNumber>> = view(ndeleted)
            where !dialect.btree_delete_has_block_data(),
    }

    /// `xl_btree_delete` from 14 on, which can also shorten posting lists.
    pub struct XlBtreeDelete<'a>(dialect: Dialect, first_block: Option<&mut Reader<'a, impl Trace>>) {
        snapshot_conflict_horizon as HORIZON: Xid,
        ndeleted: u16,
        nupdated: u16,
        /// The data of block 0, if it has any. It is here because it is printed before the last field.
        items: Option<BtreeRemovedItems<'a>> = self::read_items(first_block, ndeleted, nupdated),
        is_catalog_rel as IS_CATALOG_REL: Option<bool> where dialect.conflicts_mark_catalogs(),
    }

    /// `xl_btree_vacuum` in 12.
    pub struct XlBtreeOldVacuum {
        last_block_vacuumed as "lastBlockVacuumed": BlockNumber,
    }

    /// The data of block 0 of an [`XlBtreeOldVacuum`], and in 13 of an [`XlBtreeOldDelete`].
    pub struct BtreeDeletedItems<'a> {
        deleted: LeafArray<'a, OffsetNumber> = view_to_end(),
    }

    /// `xl_btree_vacuum` from 13 on.
    pub struct XlBtreeVacuum {
        ndeleted: u16,
        nupdated: u16,
    }

    /// The data of block 0 of an [`XlBtreeVacuum`] or an [`XlBtreeDelete`].
    pub struct BtreeRemovedItems<'a>(ndeleted: u16, nupdated: u16) {
        /// The items that are removed whole.
        deleted: LeafArray<'a, OffsetNumber> = view(ndeleted),
        /// The posting lists that lose some of their TIDs.
        updated: LeafArray<'a, OffsetNumber> = view(nupdated),
        /// One for each item of `updated`.
        updates: PackedItems<'a, XlBtreeUpdate<'a>> = PackedItems::rest_of(XlBtreeUpdate::read),
    }

    /// `xl_btree_update`: the TIDs that one posting list loses.
    pub struct XlBtreeUpdate<'a> {
        ndeletedtids: u16,
        /// Positions in the posting list, counted from 0.
        deletetids: LeafArray<'a, u16> = view(ndeletedtids),
    }

    /// `xl_btree_mark_page_halfdead`: the first step in deleting a leaf page. Block 0 is the leaf, and
    /// block 1 the page that loses its downlink.
    pub struct XlBtreeMarkPageHalfdead {
        poffset: OffsetNumber,
        leafblk: BlockNumber = aligned(),
        leftblk: BlockNumber,
        rightblk: BlockNumber,
        topparent: BlockNumber,
    }

    /// `xl_btree_unlink_page`: the second step. Block 0 is the deleted page, and blocks 1 and 2 are
    /// its left and right siblings. Block 3 is the half-dead leaf, if that is another page. In
    /// UNLINK_PAGE_META, block 4 is the metapage.
    pub struct XlBtreeUnlinkPage(dialect: Dialect) {
        leftsib: BlockNumber,
        rightsib: BlockNumber,
        level: Option<u32> where dialect.deleted_btree_pages_have_full_xids(),
        safexid: Option<FullXid> = aligned() where dialect.deleted_btree_pages_have_full_xids(),
        leafleftsib: BlockNumber,
        leafrightsib: BlockNumber,
        leaftopparent: BlockNumber,
        btpo_xact: Option<Xid> where !dialect.deleted_btree_pages_have_full_xids(),
    }

    /// `xl_btree_newroot`. Block 0 is the new root, and block 2 the metapage. If the old root was
    /// split, block 1 is its left half.
    pub struct XlBtreeNewroot {
        rootblk: BlockNumber,
        level: u32,
    }

    /// `xl_btree_reuse_page`. It changes no page, and only cancels queries on a standby.
    pub struct XlBtreeReusePage(dialect: Dialect) {
        locator: Locator,
        block: BlockNumber,
        latest_removed_xid as HORIZON: Option<Xid>
            where !dialect.deleted_btree_pages_have_full_xids(),
        snapshot_conflict_horizon as HORIZON: Option<FullXid>
            where dialect.deleted_btree_pages_have_full_xids(),
        is_catalog_rel as IS_CATALOG_REL: Option<bool> where dialect.conflicts_mark_catalogs(),
    }

    /// `xl_btree_metadata`: the data of the metapage's block, in any record that changes that page.
    pub struct XlBtreeMetadata(dialect: Dialect) {
        version: u32,
        root: BlockNumber,
        level: u32,
        fastroot: BlockNumber,
        fastlevel: u32,
        last_cleanup_num_delpages: Option<u32> where dialect.btree_meta_counts_deleted_pages(),
        oldest_btpo_xact: Option<Xid> where !dialect.btree_meta_counts_deleted_pages(),
        last_cleanup_num_heap_tuples: Option<f64> where !dialect.btree_meta_counts_deleted_pages(),
        allequalimage: Option<bool> where dialect.has_btree_deduplication(),
    }
}

/// The bytes that `r` has left. `r` stays where it is.
fn peek_rest<'a>(r: &Reader<'a, impl Trace>) -> Result<&'a [u8], Defect> {
    Ok(r.remaining())
}

/// Reads from the data of a block, and not from the main data.
fn read_items<'a>(
    _main: &Reader<impl Trace>,
    block: Option<&mut Reader<'a, impl Trace>>,
    ndeleted: u16,
    nupdated: u16,
) -> Result<Option<BtreeRemovedItems<'a>>, Defect> {
    block.map(|r| BtreeRemovedItems::read(r, ndeleted, nupdated)).transpose()
}
