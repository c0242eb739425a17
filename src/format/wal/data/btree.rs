//! The records of btree indexes.

use super::{
    Data,
    prune::{HORIZON, catalog_mark},
};
use crate::{
    base::{
        dialect::Dialect,
        finding::Defect,
        types::{BlockNumber, FullXid, Locator, OffsetNumber, Xid},
    },
    format::{
        decode::{Reader, Trace, element},
        wal::kind::Btree,
    },
};

element! {
    /// Items that become one posting list.
    Interval, 4, "{nitems} from {baseoff}" { 0 baseoff: OffsetNumber, 2 nitems: u16, }
}

pub(super) fn describe(op: Btree, data: &mut Data<impl Trace>) -> Result<(), Defect> {
    let (r, dialect) = (&mut data.main, data.record.dialect);
    let mut block = data.first_block.iter_mut();
    match op {
        Btree::InsertLeaf | Btree::InsertUpper | Btree::InsertMeta => {
            r.each::<OffsetNumber>(&["offnum"])
        }
        Btree::InsertPost => {
            r.field::<OffsetNumber>("offnum")?;
            block.try_for_each(|block| block.each::<u16>(&["postingoff"]))
        }
        Btree::SplitL | Btree::SplitR => {
            r.field::<u32>("level")?;
            r.each::<OffsetNumber>(&["firstrightoff", "newitemoff"])?;
            r.field_if::<u16>(dialect.has_btree_deduplication(), "postingoff").map(drop)
        }
        Btree::Dedup => {
            let nintervals: u16 = r.field("nintervals")?;
            block.try_for_each(|block| block.list::<Interval>("intervals", nintervals.into()))
        }
        Btree::Delete if dialect.btree_deletes_from_posting_lists() => {
            r.field::<Xid>(HORIZON)?;
            describe_removal(r, block.next())?;
            catalog_mark(r, dialect)
        }
        Btree::Delete => {
            r.field::<Xid>(HORIZON)?;
            r.counted::<OffsetNumber>("ndeleted", "deleted")
        }
        Btree::Vacuum if dialect.has_btree_deduplication() => describe_removal(r, block.next()),
        Btree::Vacuum => {
            r.field::<BlockNumber>("lastBlockVacuumed")?;
            block.try_for_each(|block| block.list_to_end::<OffsetNumber>("deleted"))
        }
        Btree::MarkPageHalfdead => {
            r.field::<OffsetNumber>("poffset")?;
            r.each::<BlockNumber>(&["leafblk", "leftblk", "rightblk", "topparent"])
        }
        Btree::UnlinkPage | Btree::UnlinkPageMeta => {
            let has_full_xid = dialect.deleted_btree_pages_have_full_xids();
            r.each::<BlockNumber>(&["leftsib", "rightsib"])?;
            r.field_if::<u32>(has_full_xid, "level")?;
            r.aligned_if::<FullXid>(has_full_xid, "safexid")?;
            r.each::<BlockNumber>(&["leafleftsib", "leafrightsib", "leaftopparent"])?;
            r.field_if::<Xid>(!has_full_xid, "btpo_xact").map(drop)
        }
        Btree::NewRoot => r.each::<u32>(&["rootblk", "level"]),
        Btree::ReusePage => {
            r.field::<Locator>("locator")?;
            r.field::<BlockNumber>("block")?;
            match dialect.deleted_btree_pages_have_full_xids() {
                true => r.each::<FullXid>(&[HORIZON])?,
                false => r.each::<Xid>(&[HORIZON])?,
            }
            catalog_mark(r, dialect)
        }
        Btree::MetaCleanup => block.try_for_each(|block| describe_metadata(block, dialect)),
    }
}

/// Whole items go, and posting lists lose some of their TIDs.
fn describe_removal<T: Trace>(
    r: &mut Reader<T>,
    block: Option<&mut Reader<T>>,
) -> Result<(), Defect> {
    let (ndeleted, nupdated): (u16, u16) = (r.field("ndeleted")?, r.field("nupdated")?);
    let Some(block) = block else { return Ok(()) };
    block.list::<OffsetNumber>("deleted", ndeleted.into())?;
    block.list::<OffsetNumber>("updated", nupdated.into())
}

fn describe_metadata(r: &mut Reader<impl Trace>, dialect: Dialect) -> Result<(), Defect> {
    r.each::<u32>(&["version", "root", "level", "fastroot", "fastlevel"])?;
    if dialect.btree_meta_counts_deleted_pages() {
        r.field::<u32>("last_cleanup_num_delpages")?;
    } else {
        r.field::<Xid>("oldest_btpo_xact")?;
        r.field::<f64>("last_cleanup_num_heap_tuples")?;
    }
    r.field_if::<bool>(dialect.has_btree_deduplication(), "allequalimage").map(drop)
}
