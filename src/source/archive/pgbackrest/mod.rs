//! A pgBackRest backup as an archive: its manifest lists the members, and each is decoded when it is read.

mod blocks;
mod stored;

use std::{
    io,
    sync::{Arc, Mutex, OnceLock},
};

use self::blocks::{BlockFile, GroupCache};
pub use self::stored::StoredBackup;
use super::{
    file_range::FileRange,
    index::{ArchiveIndex, MemberStorage},
    members::{ArchiveMember, MemberData, MemberTree, normalize},
    spool::Spool,
};
use crate::{
    base::finding::{Finding, Journal},
    format::{
        backup::{FileChecksum, FileHasher, wrong_checksum},
        pgbackrest::manifest::path_in_cluster,
    },
    source::{ReadAt, recently_used::RecentlyUsed, sequential::SequentialReader},
};

const KEPT_FILES: usize = 16;
const GROUP_CACHE_LEN: usize = 16 << 20;

/// A member's offset is its index in the manifest's files.
struct BackupStorage {
    backup: Arc<StoredBackup>,
    /// For each file, whether spooling it has been considered.
    considered: Vec<OnceLock<()>>,
    open_files: RecentlyUsed<usize, Arc<dyn ReadAt>>,
    groups: Arc<GroupCache>,
    spool: Arc<Spool>,
    journal: Arc<Journal>,
}

/// Lists the members of a backup. No file is read.
pub fn index(backup: Arc<StoredBackup>, spool: Arc<Spool>, journal: &Arc<Journal>) -> ArchiveIndex {
    let (mut members, manifest) = (MemberTree::default(), &backup.manifest);
    let path_of = |name| normalize(path_in_cluster(name));
    manifest.folders.iter().for_each(|name| members.insert(path_of(name), ArchiveMember::Folder));
    for (offset, file) in (0..).zip(&manifest.files) {
        members.insert(
            path_of(&file.name),
            ArchiveMember::File(MemberData { offset, len: file.size }),
        );
    }
    let storage = BackupStorage {
        considered: manifest.files.iter().map(|_| OnceLock::new()).collect(),
        open_files: RecentlyUsed::new(KEPT_FILES),
        groups: Arc::new(GroupCache::new(GROUP_CACHE_LEN)),
        journal: journal.clone(),
        backup,
        spool,
    };
    ArchiveIndex { members, storage: Box::new(storage) }
}

impl BackupStorage {
    fn decoder(&self, number: usize) -> io::Result<Arc<dyn ReadAt>> {
        let (manifest, file) = (&self.backup.manifest, &self.backup.manifest.files[number]);
        if let Some(layout) = file.blocks {
            return Ok(Arc::new(BlockFile::open(&self.backup, number, layout, &self.groups)?));
        }
        let (holder, start) =
            (manifest.holder_of(file), file.bundle.map_or(0, |(_, offset)| offset));
        let is_raw = file.bundle.is_some() && manifest.has_raw_bundles;
        let decoded = self.backup.decoded(&holder, (start, file.stored_len), is_raw)?;
        Ok(match file.checksum.clone().filter(|_| decoded.is_compressed()) {
            None => Arc::new(decoded),
            Some(checksum) => Arc::new(HashedWhileRead {
                progress: Mutex::new(Some((0, FileHasher::new(checksum.kind)))),
                mismatch: wrong_checksum().in_file(self.backup.describe(file)),
                file: Arc::new(decoded),
                len: file.size,
                checksum,
                journal: self.journal.clone(),
            }),
        })
    }

    fn is_sequential(&self, content: MemberData) -> bool {
        let manifest = &self.backup.manifest;
        content.len > 0
            && manifest.compress_type != "none"
            && manifest.files[content.offset as usize].blocks.is_none()
    }

    fn spool_if_worthwhile(&self, content: MemberData) {
        let number = content.offset as usize;
        self.considered[number].get_or_init(|| {
            if self.spool.is_worth_spooling(&self.backup.manifest.files[number].name, content.len) {
                self.spool(content);
            }
        });
    }
}

impl MemberStorage for BackupStorage {
    fn open(&self, content: MemberData) -> io::Result<Arc<dyn ReadAt>> {
        self.spool_if_worthwhile(content);
        let (number, len) = (content.offset as usize, content.len);
        Ok(match self.spool.open(content) {
            Some(spooled) => Arc::new(spooled),
            // A bundle has no empty file.
            None if len == 0 => Arc::new(Arc::<[u8]>::default()),
            None => {
                let backing = self
                    .open_files
                    .get_or_make(number, || self.decoder(number).map(|file| (file, 1)))?;
                Arc::new(FileRange { backing, start: 0, len, readable_len: len })
            }
        })
    }

    fn is_streamed(&self, content: MemberData) -> bool {
        self.spool_if_worthwhile(content);
        self.is_sequential(content) && !self.spool.holds(content)
    }

    fn spool(&self, content: MemberData) {
        if self.is_sequential(content)
            && !self.spool.holds(content)
            && let Ok(file) = self.decoder(content.offset as usize)
        {
            self.spool.add(content, SequentialReader { file, offset: 0 }).ok();
        }
    }
}

/// Compares a file with its checksum if it is read from its start to its end. A decompressor notices damage only
/// at the end of its stream, or not at all.
struct HashedWhileRead {
    file: Arc<dyn ReadAt>,
    len: u64,
    checksum: FileChecksum,
    /// How many bytes have been hashed. `None` once the checksum has been compared.
    progress: Mutex<Option<(u64, FileHasher)>>,
    mismatch: Finding,
    journal: Arc<Journal>,
}

impl ReadAt for HashedWhileRead {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut progress = self.progress.lock().expect("no holder panics");
        let len = self.file.read_at(buffer, offset)?;
        if let Some((hashed, hasher)) =
            progress.as_mut().filter(|(hashed, _)| (offset..offset + len as u64).contains(hashed))
        {
            hasher.update(&buffer[(*hashed - offset) as usize..len]);
            *hashed = offset + len as u64;
        }
        if progress
            .take_if(|(hashed, _)| *hashed == self.len)
            .is_some_and(|(_, hasher)| hasher.finish() != self.checksum)
        {
            self.journal.report(self.mismatch.clone());
        }
        Ok(len)
    }
}
