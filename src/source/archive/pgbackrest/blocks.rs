//! A file of a block incremental backup. Its blocks lie in several backups, and can be read in any order.

use std::{io, sync::Arc};

use twox_hash::XxHash3_128;

use super::stored::StoredBackup;
use crate::{
    base::finding::defect,
    format::pgbackrest::{block_map::BlockPlaces, manifest::BlockLayout},
    source::{ReadAt, recently_used::RecentlyUsed},
};

/// A map of more bytes than this is garbage in the manifest.
const MAX_MAP_LEN: u64 = 64 << 20;

/// Decoded groups of blocks, by the number of the file and of the group.
pub type GroupCache = RecentlyUsed<(usize, usize), Arc<Vec<u8>>>;

/// One file, whose map has been read.
pub struct BlockFile {
    backup: Arc<StoredBackup>,
    /// An index into the manifest's files.
    number: usize,
    block_len: u64,
    map: BlockPlaces,
    groups: Arc<GroupCache>,
}

impl BlockFile {
    /// Reads the map.
    pub fn open(
        backup: &Arc<StoredBackup>,
        number: usize,
        layout: BlockLayout,
        groups: &Arc<GroupCache>,
    ) -> io::Result<Self> {
        let file = &backup.manifest.files[number];
        let end = file.bundle.map_or(0, |(_, offset)| offset).saturating_add(file.stored_len);
        let len = layout.map_len.min(end).min(MAX_MAP_LEN);
        let mut bytes = vec![0; len as usize];
        let read = backup
            .decrypted(&backup.manifest.holder_of(file), (end - len, len), true)?
            .read_at(&mut bytes, 0)?;
        let map = BlockPlaces::read(&bytes[..read], layout, file.size).map_err(io::Error::other)?;
        Ok(Self {
            backup: backup.clone(),
            number,
            block_len: layout.block_len,
            map,
            groups: groups.clone(),
        })
    }

    fn decode_group(&self, nth: usize) -> io::Result<Arc<Vec<u8>>> {
        self.groups.get_or_make((self.number, nth), || {
            let (manifest, group) = (&self.backup.manifest, self.map.groups[nth]);
            let label = manifest
                .references
                .get(group.reference)
                .ok_or_else(|| io::Error::other("its block map names an unknown backup"))?;
            let holder = manifest.holder_in(&manifest.files[self.number], label, group.bundle);
            let mut bytes = vec![0; group.len as usize];
            let len = self
                .backup
                .decoded(&holder, (group.offset, group.stored_len), true)?
                .read_at(&mut bytes, 0)?;
            bytes.truncate(len);
            // Many small groups must not make the cache long.
            Ok((Arc::new(bytes), len.max(64 << 10)))
        })
    }
}

impl ReadAt for BlockFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut filled = 0;
        while let Some(mapped) = self
            .map
            .block(((offset + filled as u64) / self.block_len) as usize)
            .filter(|_| filled < buffer.len())
        {
            let (group, within) = (
                self.decode_group(mapped.group)?,
                ((offset + filled as u64) % self.block_len) as usize,
            );
            let block = group
                .chunks(self.block_len as usize)
                .nth(mapped.position as usize)
                .unwrap_or_default();
            if !XxHash3_128::oneshot(block).to_be_bytes().starts_with(mapped.checksum) {
                return Err(io::Error::other(defect!(
                    ManifestMismatch,
                    "the block does not match its checksum in the backup's block map"
                )));
            }
            let len = block.len().saturating_sub(within).min(buffer.len() - filled);
            if len == 0 {
                break;
            }
            buffer[filled..][..len].copy_from_slice(&block[within..][..len]);
            filled += len;
        }
        Ok(filled)
    }
}
