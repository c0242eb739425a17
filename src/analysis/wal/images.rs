//! `wal images`: full-page images as files.

use std::{fs, ops::ControlFlow, path::Path};

use serde::Serialize;

use super::WalScope;
use crate::{
    base::{
        finding::Finding,
        types::{BlockNumber, Fork, Identity, Locator, Lsn, LsnRange, Xid},
    },
    cluster::{output_folder, saving},
    datadir::JobError,
    format::{
        page::PageBytes,
        wal::{
            file_name::ImageName,
            image::restore_image,
            record::{BlockRef, ImageCompression, WalRecord},
        },
    },
    wal::WalCoverage,
};

/// A full-page image that was saved as a file.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SavedImage {
    pub path: String,
    pub start_lsn: Lsn,
    pub xid: Xid,
    #[serde(flatten)]
    pub relation: Identity,
    #[serde(flatten)]
    pub locator: Locator,
    pub fork: Fork,
    pub block: BlockNumber,
    pub block_fpi_length: u16,
    pub compression: Option<ImageCompression>,
}

impl WalScope {
    /// Creates the folder for the images. Refuses a folder inside the cluster or the WAL that is
    /// being read.
    pub fn prepare_folder(&self, folder: &Path) -> Result<(), JobError> {
        output_folder::prepare(folder, self.cluster.as_ref(), self.wal.folders())
    }

    /// Saves up to `limit` images in `folder`, tells `consume` of each, and returns how many were
    /// saved.
    pub fn save_images<E: From<JobError>>(
        &self,
        folder: &Path,
        limit: Option<u64>,
        mut consume: impl FnMut(&SavedImage) -> Result<(), E>,
    ) -> Result<u64, E> {
        let (mut coverage, mut count) = (WalCoverage::default(), 0);
        let is_wanted =
            |record: &WalRecord| record.layout.image_len > 0 && self.filter.passes(record);
        let flow = self.wal.each_in_order(self.range, &mut coverage, &(), is_wanted, |record| {
            record.blocks().iter().filter(|block| self.filter.passes_block(block)).try_for_each(
                |block| {
                    let outcome = match restore_image(record, block) {
                        Some(Ok(page)) => {
                            count += 1;
                            self.save(record, block, &page, folder)
                                .map_err(E::from)
                                .and_then(|saved| consume(&saved))
                        }
                        Some(Err(defect)) => {
                            let lsns =
                                Some(LsnRange { start_lsn: record.start, end_lsn: record.end });
                            self.wal.journal.report(Finding {
                                lsns,
                                ..defect.in_file(self.wal.path_of(record.start))
                            });
                            Ok(())
                        }
                        None => Ok(()),
                    };
                    if outcome.is_err() || limit == Some(count) {
                        ControlFlow::Break(outcome)
                    } else {
                        ControlFlow::Continue(())
                    }
                },
            )
        });
        coverage.report(&self.wal, self.range, flow.is_continue());
        if count == 0 {
            self.note_nothing(&coverage, "image");
        }
        flow.break_value().unwrap_or(Ok(())).map(|()| count)
    }

    /// The file name that `pg_waldump --save-fullpage` would give the image.
    pub fn image_name(&self, record: &WalRecord, reference: &BlockRef) -> ImageName {
        let (BlockRef { locator, fork, block, .. }, lsn) = (*reference, record.start);
        ImageName { timeline: self.wal.timeline_at(lsn), lsn, locator, block, fork }
    }

    fn save(
        &self,
        record: &WalRecord,
        reference: &BlockRef,
        page: &PageBytes,
        folder: &Path,
    ) -> Result<SavedImage, JobError> {
        let BlockRef { locator, fork, block, image, .. } = *reference;
        let path = folder.join(self.image_name(record, reference).to_string());
        match saving::save_new(&path, page) {
            // An earlier run saved the same image.
            Err(_) if path.is_file() && fs::read(&path).is_ok_and(|bytes| bytes == page) => Ok(()),
            saved => saved,
        }
        .map_err(|cause| output_folder::unwritable(&path, &cause))?;
        Ok(SavedImage {
            path: path.display().to_string(),
            start_lsn: record.start,
            xid: record.header.xl_xid,
            relation: self.name_of(locator).identity,
            locator,
            fork,
            block,
            block_fpi_length: reference.image_len() as u16,
            compression: image.and_then(|image| image.compression),
        })
    }
}
