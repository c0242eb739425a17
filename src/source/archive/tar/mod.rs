//! A tar, plain or compressed, in any form that GNU tar writes.
//!
//! The tar library decodes the headers. Its own walk is not used, since it stops at a volume label
//! and at damage, and does not give the map of a sparse member.

mod extensions;
mod lister;
mod reader;
mod sparse;

use std::{
    collections::HashMap,
    io::{self, Read},
    sync::Arc,
};

pub use self::reader::{BLOCK_LEN, is_header};
use self::{
    lister::TarLister,
    reader::TarReader,
    sparse::{SparseFile, SparseMap},
};
use super::{
    ArchiveError,
    damage::DamageLog,
    file_range::FileRange,
    index::{ArchiveIndex, MemberStorage},
    members::MemberData,
    spool::Spool,
};
use crate::{
    base::progress::Progress,
    source::{Decompressed, ReadAt, sequential::SequentialReader},
};

/// The first member of a tar, if it is a small file with this name. The rest of the tar is not read.
pub fn first_in_tar(file: Arc<dyn ReadAt>, name: &str) -> Option<Vec<u8>> {
    let file = Arc::new(Decompressed::new(file).ok()?);
    let (mut archive, mut bytes) =
        (tar::Archive::new(SequentialReader { file, offset: 0 }), Vec::new());
    let first = archive
        .entries()
        .ok()?
        .raw(true)
        .next()?
        .ok()
        .filter(|entry| *entry.path_bytes() == *name.as_bytes())?;
    first.take(1 << 20).read_to_end(&mut bytes).ok().map(|_| bytes)
}

/// Lists the members, and spools the small ones if the tar is compressed.
pub fn index(
    file: Arc<dyn ReadAt>,
    file_len: u64,
    spool: Arc<Spool>,
    damage: &DamageLog,
    progress: &dyn Progress,
) -> Result<ArchiveIndex, ArchiveError> {
    let stream = Arc::new(Decompressed::new(file.clone())?);
    let file = SequentialReader { file, offset: 0 };
    let reader = if stream.is_compressed() {
        progress.begin("Listing the archive", file_len);
        let decoder = stream.decompress(ProgressReader { file, progress });
        TarReader::decoded(
            decoder.map_err(|cause| ArchiveError::DamagedAtStart(cause.to_string()))?,
        )
    } else {
        TarReader::plain(file, file_len)
    };
    let mut lister = TarLister::new(reader, stream.is_compressed().then_some(&*spool), damage);
    lister.list()?;
    let readable_len = if stream.is_compressed() { lister.reader.position } else { file_len };
    let TarLister { members, sparse_maps, .. } = lister;
    let storage = Box::new(TarStorage { stream, readable_len, sparse_maps, spool: spool.clone() });
    Ok(ArchiveIndex { members, storage })
}

/// Reports each read of the compressed file as progress.
struct ProgressReader<'a> {
    file: SequentialReader,
    progress: &'a dyn Progress,
}

impl Read for ProgressReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).inspect(|&len| self.progress.advance(len as u64))
    }
}

struct TarStorage {
    stream: Arc<Decompressed>,
    /// How much of the stream could be read. It falls short only in a damaged archive.
    readable_len: u64,
    /// By the offset of the member.
    sparse_maps: HashMap<u64, Arc<SparseMap>>,
    spool: Arc<Spool>,
}

impl TarStorage {
    /// The part of a file that the tar stores. For a sparse file, that excludes the holes.
    fn stored(&self, content: MemberData) -> MemberData {
        let map = self.sparse_maps.get(&content.offset);
        MemberData { len: map.map_or(content.len, |map| map.stored_len), ..content }
    }

    fn in_stream(&self, stored: MemberData) -> FileRange {
        FileRange {
            backing: self.stream.clone(),
            start: stored.offset,
            len: stored.len,
            readable_len: self.readable_len.saturating_sub(stored.offset),
        }
    }
}

impl MemberStorage for TarStorage {
    fn open(&self, content: MemberData) -> io::Result<Arc<dyn ReadAt>> {
        let stored = self.stored(content);
        let stored = self.spool.open(stored).unwrap_or_else(|| self.in_stream(stored));
        Ok(match self.sparse_maps.get(&content.offset) {
            Some(map) => Arc::new(SparseFile { stored, map: map.clone(), len: content.len }),
            None => Arc::new(stored),
        })
    }

    fn is_streamed(&self, content: MemberData) -> bool {
        self.stream.is_compressed() && self.stored(content).len > 0 && !self.spool.holds(content)
    }

    fn spool(&self, content: MemberData) {
        let stored = self.stored(content);
        if stored.offset.saturating_add(stored.len) <= self.readable_len {
            let bytes = SequentialReader { file: self.stream.clone(), offset: stored.offset };
            self.spool.add(stored, bytes).ok();
        }
    }
}
