//! The bytes that a pgBackRest backup has stored, and how they are decoded.

use std::{io, sync::Arc};

use crate::{
    base::finding::{Defect, defect},
    format::pgbackrest::manifest::{BackedUpFile, BackrestManifest},
    source::{
        Decompressed, ReadAt, Source, archive::file_range::FileRange,
        compressed::StreamCompression, encrypted::Decrypted,
    },
};

/// One backup in the folder of its stanza.
pub struct StoredBackup {
    pub stanza: Arc<dyn Source>,
    pub manifest: BackrestManifest,
}

impl StoredBackup {
    /// The path to show for a file, in the backup that has stored it. A bundle has no such path on disk.
    pub fn describe(&self, file: &BackedUpFile) -> String {
        self.stanza.describe(&self.manifest.holder_in(
            file,
            &self.manifest.references[file.reference],
            None,
        ))
    }

    /// `len` bytes from `start` in the file `holder`, decrypted. Bytes that are `is_raw` have no headers.
    pub(super) fn decrypted(
        &self,
        holder: &str,
        (start, len): (u64, u64),
        is_raw: bool,
    ) -> io::Result<Arc<dyn ReadAt>> {
        let failed = |cause: io::Error| match cause.kind() {
            io::ErrorKind::PermissionDenied => cause,
            _ => io::Error::other(defect!(
                ArchiveDamaged,
                "{}: {}",
                self.stanza.describe(holder),
                Defect::from_io(&cause).message()
            )),
        };
        let readable_len =
            self.stanza.stat(holder).map_err(failed)?.len.saturating_sub(start).min(len);
        let stored = Arc::new(FileRange {
            backing: self.stanza.open(holder).map_err(failed)?,
            start,
            len,
            readable_len,
        });
        Ok(match &self.manifest.passphrase {
            Some(passphrase) => {
                Arc::new(Decrypted::new(stored, len, passphrase, is_raw).map_err(failed)?)
            }
            None => stored,
        })
    }

    /// Like [`Self::decrypted`], and decompressed too.
    pub(super) fn decoded(
        &self,
        holder: &str,
        place: (u64, u64),
        is_raw: bool,
    ) -> io::Result<Decompressed> {
        let compression = match &*self.manifest.compress_type {
            "none" => StreamCompression::Plain,
            "gz" if is_raw => StreamCompression::Zlib,
            _ => StreamCompression::Frames,
        };
        Ok(Decompressed::with_compression(self.decrypted(holder, place, is_raw)?, compression))
    }
}
