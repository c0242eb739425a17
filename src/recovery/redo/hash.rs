//! Redo for hash indexes. The comments on the structs in `format::wal::data::hash` say which page
//! each block id stands for.

use super::change::{BlockChange, remove_index_items, unexpected_block};
use crate::{
    base::{
        finding::{Defect, defect},
        types::{BlockNumber, INVALID_BLOCK},
    },
    format::{
        decode::Silent,
        index::hash::{BITMAP_LEN, HashMetaPage, HashPageFlags, HashSpecial},
        page::{PageBytes, edit::PageEditor},
        wal::{
            data::{BlockData, RecordData, hash::HashMovedTuples},
            kind::{HashOp, RecordKind},
        },
    },
};

/// The `hasho_bucket` of a page that is in no bucket.
const NO_BUCKET: u32 = u32::MAX;

/// Applies a Hash record to one of its pages.
pub(super) fn redo(change: BlockChange, bytes: &mut PageBytes) -> Result<(), Defect> {
    use {BlockData as Data, RecordData as Main};
    let [first, second, new_bitmap] = [0, 1, 3].map(|id| change.number_of(id));
    let BlockChange { record, block, main, data } = change;
    let remove = |bytes: &mut PageBytes, lps| {
        remove_index_items(&mut PageEditor::open(bytes)?, lps, record.dialect)
    };
    let flags = HashPageFlags::from_bits_retain;
    match (main, block.id, data) {
        (Main::HashInitMetaPage(new), 0, _) => {
            let meta = HashMetaPage::new(new.num_tuples, new.procid, new.ffactor);
            init(bytes, INVALID_BLOCK, NO_BUCKET, HashPageFlags::LH_META_PAGE)
                .set_contents(&meta.to_bytes())
        }
        (Main::HashInitBitmapPage(_), 0, _) | (Main::HashAddOvflPage(_), 3, _) => {
            init(bytes, INVALID_BLOCK, NO_BUCKET, HashPageFlags::LH_BITMAP_PAGE)
                .set_contents(&[0xFF; BITMAP_LEN])
        }
        (Main::HashInitBitmapPage(_), 1, _) => edit_meta(bytes, |meta| add_bitmap(meta, first?)),

        (Main::HashInsert(insert), 0, Data::IndexTuple(item)) => {
            PageEditor::open(bytes)?.insert(insert.offnum, &[item])
        }
        (Main::HashInsert(_), 1, _) => set_ntuples(bytes, |ntuples| ntuples + 1.0),

        (Main::HashAddOvflPage(_), 0, Data::HashOverflowBucket(new)) => {
            let previous = second.ok_or_else(|| unexpected_block(block))?;
            init(bytes, previous, new.bucket, HashPageFlags::LH_OVERFLOW_PAGE);
            Ok(())
        }
        (Main::HashAddOvflPage(_), 1, _) => {
            edit_special(bytes, |special| special.hasho_nextblkno = first.unwrap_or(INVALID_BLOCK))
        }
        (main, _, Data::HashBitmapBit(overflow)) => {
            set_bit(bytes, overflow.bit, matches!(main, Main::HashAddOvflPage(_)))
        }
        (main, _, Data::HashFirstFree(free)) => edit_meta(bytes, |meta| {
            meta.firstfree = free.hashm_firstfree;
            if matches!(main, Main::HashAddOvflPage(add) if !add.bmpage_found) {
                let spares = meta.spares.get_mut(meta.ovflpoint as usize)?;
                *spares = spares.wrapping_add(1 + u32::from(new_bitmap.is_some()));
                new_bitmap.into_iter().try_for_each(|block| add_bitmap(meta, block))?;
            }
            Some(())
        }),

        // The first page of a bucket keeps the highest bucket number in `hasho_prevblkno`.
        (Main::HashSplitAllocatePage(split), 0, _) => edit_special(bytes, |special| {
            special.hasho_flag = flags(split.old_bucket_flag);
            special.hasho_prevblkno = split.new_bucket;
        }),
        (Main::HashSplitAllocatePage(split), 1, _) => {
            init(bytes, split.new_bucket, split.new_bucket, flags(split.new_bucket_flag));
            Ok(())
        }
        (Main::HashSplitAllocatePage(split), 2, data) => edit_meta(bytes, |meta| {
            meta.maxbucket = split.new_bucket;
            let Data::HashSplitMetadata(new) = data else { return Some(()) };
            meta.lowmask = new.hashm_lowmask.unwrap_or(meta.lowmask);
            meta.highmask = new.hashm_highmask.unwrap_or(meta.highmask);
            if let Some((ovflpoint, pages)) = new.hashm_ovflpoint.zip(new.ovflpages) {
                meta.ovflpoint = ovflpoint;
                *meta.spares.get_mut(ovflpoint as usize)? = pages;
            }
            Some(())
        }),
        (Main::HashSplitComplete(split), id @ (0 | 1), _) => edit_special(bytes, |special| {
            special.hasho_flag = flags([split.old_bucket_flag, split.new_bucket_flag][id as usize])
        }),
        (_, 0, _) if record.record_type.kind == RecordKind::Hash(HashOp::SplitCleanup) => {
            clear_flag(bytes, HashPageFlags::LH_BUCKET_NEEDS_SPLIT_CLEANUP)
        }

        // A standby only locks the bucket's first page.
        (Main::HashMovePageContents(_) | Main::HashSqueezePage(_) | Main::HashDelete(_), 0, _) => {
            Ok(())
        }
        (Main::HashMovePageContents(_), 1, Data::HashMoved(moved)) => add_moved(bytes, moved),
        (Main::HashMovePageContents(_), 2, Data::HashDeleted(moved)) => {
            remove(bytes, moved.offsets)
        }
        (Main::HashSqueezePage(squeeze), 1, data) => {
            if let Data::HashMoved(moved) = data {
                add_moved(bytes, moved)?;
            }
            match squeeze.is_prev_bucket_same_wrt {
                true => edit_special(bytes, |special| special.hasho_nextblkno = squeeze.nextblkno),
                false => Ok(()),
            }
        }
        (Main::HashSqueezePage(_), 2, _) => {
            init(bytes, INVALID_BLOCK, NO_BUCKET, HashPageFlags::empty());
            Ok(())
        }
        (Main::HashSqueezePage(squeeze), 3, _) => {
            edit_special(bytes, |special| special.hasho_nextblkno = squeeze.nextblkno)
        }
        (Main::HashSqueezePage(squeeze), 4, _) => {
            edit_special(bytes, |special| special.hasho_prevblkno = squeeze.prevblkno)
        }

        (Main::HashDelete(delete), 1, data) => {
            if let Data::HashDeleted(deleted) = data {
                remove(bytes, deleted.offsets)?;
            }
            match delete.clear_dead_marking {
                true => clear_flag(bytes, HashPageFlags::LH_PAGE_HAS_DEAD_TUPLES),
                false => Ok(()),
            }
        }
        (Main::HashUpdateMetaPage(update), 0, _) => set_ntuples(bytes, |_| update.ntuples),
        (Main::HashVacuumOnePage(vacuum), 0, _) => {
            remove(bytes, vacuum.offsets)?;
            clear_flag(bytes, HashPageFlags::LH_PAGE_HAS_DEAD_TUPLES)
        }
        (Main::HashVacuumOnePage(vacuum), 1, _) => {
            set_ntuples(bytes, |ntuples| ntuples - f64::from(vacuum.ntuples))
        }
        _ => Err(unexpected_block(block)),
    }
}

/// An empty page that is the last of its chain.
fn init(
    bytes: &mut PageBytes,
    previous: BlockNumber,
    bucket: u32,
    flags: HashPageFlags,
) -> PageEditor<'_> {
    PageEditor::init(bytes, &HashSpecial::new(previous, bucket, flags).to_bytes())
}

fn edit_special(bytes: &mut PageBytes, edit: impl FnOnce(&mut HashSpecial)) -> Result<(), Defect> {
    let mut page = PageEditor::open(bytes)?;
    let mut special = HashSpecial::of(&page.page(), Silent)
        .ok_or_else(|| defect!(PageNotRebuilt, "the page is not a hash index page"))?;
    edit(&mut special);
    page.special_mut().copy_from_slice(&special.to_bytes());
    Ok(())
}

fn clear_flag(bytes: &mut PageBytes, flag: HashPageFlags) -> Result<(), Defect> {
    edit_special(bytes, |special| special.hasho_flag -= flag)
}

/// `edit` returns `None` if it needs an element that one of the metapage's arrays does not have.
fn edit_meta(
    bytes: &mut PageBytes,
    edit: impl FnOnce(&mut HashMetaPage) -> Option<()>,
) -> Result<(), Defect> {
    let mut page = PageEditor::open(bytes)?;
    let mut meta = HashMetaPage::of(&page.page(), Silent)?;
    edit(&mut meta).ok_or_else(|| defect!(PageNotRebuilt, "the metapage has no room for it"))?;
    page.set_contents(&meta.to_bytes())
}

fn set_ntuples(bytes: &mut PageBytes, change: impl FnOnce(f64) -> f64) -> Result<(), Defect> {
    edit_meta(bytes, |meta| {
        meta.ntuples = change(meta.ntuples);
        Some(())
    })
}

fn add_bitmap(meta: &mut HashMetaPage, block: BlockNumber) -> Option<()> {
    *meta.mapp.get_mut(meta.nmaps as usize)? = block;
    meta.nmaps += 1;
    Some(())
}

fn set_bit(bytes: &mut PageBytes, bit: u32, is_in_use: bool) -> Result<(), Defect> {
    let mut page = PageEditor::open(bytes)?;
    let byte = (page.contents_mut().get_mut(bit as usize / 8))
        .ok_or_else(|| defect!(PageNotRebuilt, "the bitmap has no bit {bit}"))?;
    *byte = *byte & !(1 << (bit % 8)) | u8::from(is_in_use) << (bit % 8);
    Ok(())
}

fn add_moved(bytes: &mut PageBytes, moved: HashMovedTuples) -> Result<(), Defect> {
    let mut page = PageEditor::open(bytes)?;
    moved.offsets.iter().zip(moved.tuples).try_for_each(|(lp, item)| page.insert(lp, &[item?]))
}
