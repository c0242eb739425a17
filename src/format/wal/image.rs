//! Turning a full-page image back into a page.

use std::borrow::Cow;

use super::record::{BlockRef, ImageCompression, WalRecord};
use crate::{
    base::finding::{Defect, defect},
    format::{
        page::{BLOCK_SIZE, PageBytes},
        pglz,
    },
};

/// The page as the record left it, except for its LSN and checksum. `None` if the block has no
/// image.
pub fn restore_image(record: &WalRecord, block: &BlockRef) -> Option<Result<PageBytes, Defect>> {
    let (image, stored) = (block.image?, record.image_of(block));
    let len = BLOCK_SIZE - usize::from(image.hole_length);
    let raw = match image.compression {
        None => Some(Cow::from(stored)),
        Some(ImageCompression::Pglz) => pglz::decompress(stored, len).map(Cow::from),
        Some(ImageCompression::Lz4) => lz4_flex::block::decompress(stored, len).ok().map(Cow::from),
        Some(ImageCompression::Zstd) => zstd::bulk::decompress(stored, len).ok().map(Cow::from),
    };
    let page = raw.filter(|raw| raw.len() == len).map(|raw| {
        let (before, after) = raw.split_at(image.hole_offset.into());
        let mut page = [0; BLOCK_SIZE];
        page[..before.len()].copy_from_slice(before);
        page[BLOCK_SIZE - after.len()..].copy_from_slice(after);
        page
    });
    Some(page.ok_or_else(|| {
        let (id, start, stored) = (block.id, record.start, stored.len());
        defect!(WalImageDamaged, "the {stored} bytes of image {id} in the record at {start} do not give the {len} of its page")
    }))
}
