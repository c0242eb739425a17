//! `backup_manifest`: the JSON file in which `pg_basebackup` lists each file with its checksum.

use std::borrow::Cow;

use serde::Deserialize;

use super::checksum::{FileChecksum, HashKind};
use crate::base::{
    finding::{Defect, defect},
    types::{Lsn, Time, TypedTime},
};

pub const MANIFEST: &str = "backup_manifest";

/// The names that `pg_verifybackup` leaves out, because they are added or changed after a backup.
pub const UNVERIFIED: [&str; 5] =
    [MANIFEST, "pg_wal", "postgresql.auto.conf", "recovery.signal", "standby.signal"];

/// Whether a path from a manifest stays within the folder that it is joined to.
pub fn is_plain_path(path: &str) -> bool {
    path.len() <= 4096 && path.split('/').all(|part| !["", ".", ".."].contains(&part))
}

/// A whole manifest.
#[derive(Deserialize)]
pub struct BackupManifest<'a> {
    #[serde(rename = "PostgreSQL-Backup-Manifest-Version")]
    version: u32,
    /// Since PostgreSQL 17.
    #[serde(rename = "System-Identifier")]
    pub system_identifier: Option<u64>,
    #[serde(rename = "Files", borrow)]
    pub files: Vec<ManifestEntry<'a>>,
    #[serde(rename = "Manifest-Checksum")]
    checksum: &'a str,
}

/// One file of a [`BackupManifest`].
#[derive(Deserialize)]
pub struct ManifestEntry<'a> {
    #[serde(rename = "Path", borrow)]
    path: Option<Cow<'a, str>>,
    /// In hex, for a path that is not UTF-8.
    #[serde(rename = "Encoded-Path")]
    encoded_path: Option<&'a str>,
    #[serde(rename = "Size")]
    pub size: u64,
    #[serde(rename = "Checksum-Algorithm")]
    algorithm: Option<&'a str>,
    #[serde(rename = "Checksum")]
    checksum: Option<&'a str>,
}

impl<'a> BackupManifest<'a> {
    /// Fails unless the file is JSON of a known version.
    pub fn read(file: &'a [u8]) -> Result<Self, Defect> {
        let manifest: Self = serde_json::from_slice(file)
            .map_err(|cause| defect!(ManifestMismatch, "the manifest cannot be read: {cause}"))?;
        match manifest.version {
            1 | 2 => Ok(manifest),
            version => {
                Err(defect!(ManifestMismatch, "the manifest has the unknown version {version}"))
            }
        }
    }

    /// Whether the checksum in the last line of `file` is that of the lines before it.
    pub fn is_unchanged(&self, file: &[u8]) -> bool {
        let last_line = memchr::memrchr(b'\n', file.trim_ascii_end()).map_or(0, |end| end + 1);
        self.checksum
            .eq_ignore_ascii_case(&const_hex::encode(openssl::sha::sha256(&file[..last_line])))
    }
}

impl ManifestEntry<'_> {
    /// Relative to the data directory.
    pub fn path(&self) -> Result<String, Defect> {
        let decoded =
            || Some(String::from_utf8_lossy(&const_hex::decode(self.encoded_path?).ok()?).into());
        self.path
            .as_deref()
            .map(String::from)
            .or_else(decoded)
            .ok_or(defect!(ManifestMismatch, "the manifest has a file without a path"))
    }

    /// `None` if the backup was made without checksums.
    pub fn checksum(&self) -> Result<Option<FileChecksum>, Defect> {
        let kind = match self.algorithm.map(str::to_ascii_uppercase).as_deref() {
            None | Some("NONE") => return Ok(None),
            Some("CRC32C") => Some(HashKind::Crc32c),
            Some("SHA224") => Some(HashKind::Sha224),
            Some("SHA256") => Some(HashKind::Sha256),
            Some("SHA384") => Some(HashKind::Sha384),
            Some("SHA512") => Some(HashKind::Sha512),
            Some(_) => None,
        };
        let checksum =
            kind.zip(self.checksum).and_then(|(kind, hex)| FileChecksum::from_hex(kind, hex));
        checksum
            .map(Some)
            .ok_or(defect!(ManifestMismatch, "the manifest has a checksum of an unknown form"))
    }
}

/// What the two ends of a manifest tell, without its list of files.
#[derive(Default)]
pub struct ManifestSummary {
    pub system_identifier: Option<u64>,
    /// Where the WAL that the backup needs ends.
    pub end_lsn: Option<Lsn>,
    /// When the last file, `pg_control`, was changed. That is the checkpoint with which the backup began.
    pub time: Option<Time>,
}

impl ManifestSummary {
    /// This many bytes of each end are enough.
    pub const END_LEN: u64 = 16 << 10;

    /// What cannot be found is `None`.
    pub fn read(head: &[u8], tail: &[u8]) -> Self {
        let [head, tail] = [head, tail].map(String::from_utf8_lossy);
        fn values<'t>(text: &'t str, key: &'t str) -> impl Iterator<Item = &'t str> {
            text.split(key).skip(1).filter_map(|rest| {
                rest.trim_start_matches([':', ' ', '"']).split(['"', ',']).next()
            })
        }
        let time = |text: &str| TypedTime::moment_in(text.get(..19)?);
        Self {
            system_identifier: values(&head, "\"System-Identifier\"")
                .find_map(|text| text.parse().ok()),
            end_lsn: values(&tail, "\"End-LSN\"").filter_map(|text| text.parse().ok()).max(),
            time: values(&tail, "\"Last-Modified\"").filter_map(time).max(),
        }
    }
}
