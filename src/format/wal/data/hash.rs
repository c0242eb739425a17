//! The records of hash indexes.

use super::{
    Data,
    prune::{HORIZON, catalog_mark},
};
use crate::{
    base::{
        finding::Defect,
        types::{BlockNumber, OffsetNumber, Oid, Xid},
    },
    format::{
        decode::{Trace, flags},
        wal::kind::Hash,
    },
};

flags! { SplitFlags: u8 { META_UPDATE_MASKS = 0x01, META_UPDATE_SPLITPOINT = 0x02, } }

const BUCKET_FLAGS: &[&str] = &["old_bucket_flag", "new_bucket_flag"];

pub(super) fn describe(op: Hash, data: &mut Data<impl Trace>) -> Result<(), Defect> {
    let (r, dialect) = (&mut data.main, data.record.dialect);
    match op {
        Hash::InitMetaPage => {
            r.field::<f64>("num_tuples")?;
            r.field::<Oid>("procid")?;
            r.each::<u16>(&["ffactor"])
        }
        Hash::InitBitmapPage => r.each::<u16>(&["bmsize"]),
        Hash::Insert => r.each::<OffsetNumber>(&["offnum"]),
        Hash::AddOvflPage => {
            r.field::<u16>("bmsize")?;
            r.each::<bool>(&["bmpage_found"])
        }
        Hash::SplitAllocatePage => {
            r.field::<u32>("new_bucket")?;
            r.each::<u16>(BUCKET_FLAGS)?;
            r.each::<SplitFlags>(&["flags"])
        }
        Hash::SplitComplete => r.each::<u16>(BUCKET_FLAGS),
        Hash::MovePageContents => {
            r.field::<u16>("ntups")?;
            r.each::<bool>(&["is_prim_bucket_same_wrt"])
        }
        Hash::SqueezePage => {
            r.each::<BlockNumber>(&["prevblkno", "nextblkno"])?;
            r.field::<u16>("ntups")?;
            r.each::<bool>(&["is_prim_bucket_same_wrt", "is_prev_bucket_same_wrt"])
        }
        Hash::Delete => r.each::<bool>(&["clear_dead_marking", "is_primary_bucket_page"]),
        Hash::UpdateMetaPage => r.each::<f64>(&["ntuples"]),
        Hash::VacuumOnePage => {
            r.field::<Xid>(HORIZON)?;
            if dialect.conflicts_mark_catalogs() {
                r.field::<u16>("ntuples")?;
                catalog_mark(r, dialect)?;
                r.align(2)?;
            } else {
                r.field::<u32>("ntuples")?;
                r.field_if::<u8>(dialect.is_zheap(), "flags")?;
            }
            r.list_to_end::<OffsetNumber>("offsets")
        }
        Hash::SplitPage | Hash::SplitCleanup => Ok(()),
    }
}
