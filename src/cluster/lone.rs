//! Opening a lone file: a relation file or a saved page image that is in no data directory.

use std::{path::Path, sync::Arc};

use super::{Cluster, Relation, Storage, StoredFile, catalog::RelationFolder};
use crate::{
    base::types::Fork,
    datadir::SEGMENT_BLOCKS,
    datadir::{Checksums, JobError, Trust},
    format::{
        decode::Reader,
        file_name::FileName,
        page::{BLOCK_SIZE, HEADER_LEN, LAYOUT_VERSION, PageHeader},
        wal::{file_name as wal_name, file_name::ImageName},
        zheap::undo_log::UndoSegmentName,
    },
    source::{Source, SourceOptions},
};

/// How much of a file is searched for a sound page header.
const SAMPLE_LEN: u64 = 1 << 20;

/// Opens a file, with the other segments and forks beside it. Returns the relation, and the file
/// that `path` names. If the user named a `cluster`, it gives the version and the transaction
/// status.
pub fn open(
    path: &Path,
    cluster: Option<&Cluster>,
    options: SourceOptions,
) -> Result<(Relation, StoredFile), JobError> {
    let file_name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let other_kind =
        match (UndoSegmentName::parse(file_name), wal_name::WalSegmentName::parse(file_name)) {
            (Some(_), _) => Some(("it is an undo segment", "Read it with `pgstrata undo dump`.")),
            (_, Some(_)) => Some(("it is a WAL segment", "Read it with `pgstrata wal dump`.")),
            _ => None,
        };
    if let Some((cause, advice)) = other_kind {
        return Err(JobError::NotARelationFile { path: path.display().to_string(), cause, advice });
    }
    let image = ImageName::parse(file_name);
    let name = FileName::parse(file_name);
    let (source, file) = match name {
        Some(name) => {
            let folder = options.directory(path.parent().unwrap_or(Path::new("")));
            (folder, StoredFile { fork: name.fork, segment: name.segment, path: name.to_string() })
        }
        None => {
            // A page image is treated as a segment of one block.
            let (fork, segment) = image.map_or((Fork::Main, 0), |image| (image.fork, image.block));
            (options.directory(path), StoredFile { fork, segment, path: String::new() })
        }
    };
    let start = source
        .read_up_to(&file.path, SAMPLE_LEN)
        .map_err(|cause| JobError::from_io(path.display().to_string(), cause))?;
    require_relation_file(&start, name.is_some() || image.is_some(), path)?;
    let (checksums, segment_blocks) = match image {
        // The server copies an image from shared buffers, where checksums are not current.
        Some(_) => (Checksums::Off, 1),
        None => (
            Checksums::sample(&source, &file.path, file.segment.saturating_mul(SEGMENT_BLOCKS)),
            SEGMENT_BLOCKS,
        ),
    };

    let storage = Arc::new(Storage {
        source: Arc::new(source),
        trust: Trust::of_lone_file(checksums),
        dialect: cluster.map(|cluster| cluster.dialect),
        segment_blocks,
        journal: options.journal.clone(),
    });
    let logs = Arc::new(cluster.map(|cluster| cluster.logs.for_lone_file()).unwrap_or_default());
    let siblings = name.and_then(|name| {
        Some(
            RelationFolder::list(&*storage.source, String::new())
                .ok()?
                .relation(&storage, &logs, name.stem),
        )
    });
    Ok((
        siblings.unwrap_or_else(|| {
            Relation::anonymous(&storage, &logs, file.path.clone(), vec![file.clone()])
        }),
        file,
    ))
}

/// Fails unless `start`, the first bytes of a file, looks like pages that pgstrata can read. A file
/// with a relation file's name needs no valid page, because it may be badly damaged.
fn require_relation_file(
    start: &[u8],
    has_relation_name: bool,
    path: &Path,
) -> Result<(), JobError> {
    let path = path.display().to_string();
    let header = |block| PageHeader::read(&mut Reader::new(block)).ok();
    if let Some(first) = header(start) {
        let size = first.page_size();
        if size.is_power_of_two()
            && usize::from(size) != BLOCK_SIZE
            && first.verify(size.into()).is_ok()
        {
            return Err(JobError::block_size(path, size.into()));
        }
        if first.pd_pagesize_version.swap_bytes() == BLOCK_SIZE as u16 | LAYOUT_VERSION {
            return Err(JobError::big_endian(path));
        }
    }
    let has_page =
        start.chunks(BLOCK_SIZE).filter_map(header).any(|header| header.verify(BLOCK_SIZE).is_ok());
    if has_relation_name || has_page || start.iter().all(|&byte| byte == 0) {
        return Ok(());
    }
    Err(JobError::NotARelationFile {
        path,
        cause: if start.len() < HEADER_LEN {
            "it is shorter than a page header"
        } else {
            "its first megabyte has no valid page header"
        },
        advice: "Pass an archive or a data directory with -D. To read a badly damaged relation file anyway, copy it to a name that is a number, such as 16384.",
    })
}
