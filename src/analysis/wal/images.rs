//! `wal images`: full-page images as files.

use std::{
    fs::{self, File},
    io::{self, Write},
    ops::ControlFlow,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Component, Path, PathBuf},
};

use serde::Serialize;

use super::Subject;
use crate::{
    cluster::{
        Error,
        wal::{Coverage, restore_image},
    },
    finding::Finding,
    format::{
        page::PageBytes,
        wal::{
            file_name::ImageName,
            record::{BlockRef, Compression, Record},
        },
    },
    types::{BlockNumber, Fork, Identity, Locator, Lsn, LsnRange, Xid},
};

#[derive(Debug, Serialize)]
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
    pub compression: Option<Compression>,
}

impl Subject {
    /// Makes the folder for the images, unless it is within what is being inspected.
    pub fn prepare_folder(&self, folder: &Path) -> Result<(), Error> {
        let cluster = self.cluster.iter().flat_map(|cluster| {
            let root = cluster.context.source.local_root();
            let tablespaces = cluster.shared.tablespaces.values().filter_map(move |tablespace| {
                Some(root?.join(format!("pg_tblspc/{}", tablespace.oid)))
            });
            root.map(PathBuf::from).into_iter().chain(tablespaces)
        });
        let target = resolve(folder).map_err(|cause| unwritable(folder, &cause))?;
        let mut inspected = cluster.chain(self.wal.folders()).flat_map(fs::canonicalize);
        if let Some(inspected) = inspected.find(|inspected| target.starts_with(inspected)) {
            return Err(Error::Unsuitable {
                name: folder.display().to_string(),
                cause: format!("is within {}, which pgstrata only reads", inspected.display()),
                advice: "Name a folder somewhere else.".into(),
            });
        }
        // Pages hold rows, so they are as private as a data directory.
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(target)
            .map_err(|cause| unwritable(folder, &cause))
    }

    /// Gives the number saved.
    pub fn save_images<E: From<Error>>(
        &self,
        folder: &Path,
        limit: Option<u64>,
        mut consume: impl FnMut(&SavedImage) -> Result<(), E>,
    ) -> Result<u64, E> {
        let (mut coverage, mut count) = (Coverage::default(), 0);
        let is_wanted = |record: &Record| record.layout.image_len > 0 && self.filter.passes(record);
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

    fn save(
        &self,
        record: &Record,
        reference: &BlockRef,
        page: &PageBytes,
        folder: &Path,
    ) -> Result<SavedImage, Error> {
        let BlockRef { locator, fork, block, image, .. } = *reference;
        let name = ImageName {
            timeline: self.wal.timeline_at(record.start),
            lsn: record.start,
            locator,
            block,
            fork,
        };
        let path = folder.join(name.to_string());
        match File::options().write(true).create_new(true).mode(0o600).open(&path) {
            // From an earlier run.
            Err(_) if path.is_file() && fs::read(&path).is_ok_and(|bytes| bytes == page) => Ok(()),
            file => file.and_then(|mut file| file.write_all(page)),
        }
        .map_err(|cause| unwritable(&path, &cause))?;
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

/// Where a path leads, though its last parts may not exist yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = fs::canonicalize(&resolved).unwrap_or(resolved);
        }
    }
    Ok(resolved)
}

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::Unsuitable {
        name: path.display().to_string(),
        cause: format!("cannot be written: {cause}"),
        advice: "Name an empty folder, on a disk with room, that you may write to.".into(),
    }
}
