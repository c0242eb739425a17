//! The files that a base backup adds. This file has the two that a server reads: `backup_label` and `tablespace_map`.

mod barman;
mod checksum;
mod incremental;
mod manifest;

use std::collections::BTreeMap;

pub use self::{
    barman::BarmanInfo,
    checksum::{FileChecksum, FileHasher, HashKind, wrong_checksum},
    incremental::{INCREMENTAL_PREFIX, IncrementalHeader},
    manifest::{BackupManifest, MANIFEST, ManifestSummary, UNVERIFIED, is_plain_path},
};
use crate::{
    base::types::{Lsn, Oid},
    format::wal::Timeline,
};

pub const LABEL: &str = "backup_label";
pub const TABLESPACE_MAP: &str = "tablespace_map";

/// The lines of `backup_label` that pgstrata uses.
#[derive(Clone, Copy, Debug)]
pub struct BackupLabel {
    /// Where replay must start. This overrides `pg_control`, which a backup copies last.
    pub start: Option<Lsn>,
    pub is_from_standby: bool,
    pub start_timeline: Option<Timeline>,
    /// For an incremental backup, the start of the backup that it builds on.
    pub incremental_from: Option<(Lsn, Timeline)>,
}

impl BackupLabel {
    /// Parses the file. A line that is missing or malformed gives `None` or false.
    pub fn read(file: &[u8]) -> Self {
        let text = String::from_utf8_lossy(file);
        let first_word = |key: &str| {
            let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
            value?.split_whitespace().next()
        };
        let timeline = |key| first_word(key)?.parse().ok();
        Self {
            start: first_word("START WAL LOCATION").and_then(|lsn| lsn.parse().ok()),
            is_from_standby: first_word("BACKUP FROM") == Some("standby"),
            start_timeline: timeline("START TIMELINE"),
            incremental_from: first_word("INCREMENTAL FROM LSN").map(|lsn| {
                (lsn.parse().unwrap_or_default(), timeline("INCREMENTAL FROM TLI").unwrap_or(0))
            }),
        }
    }
}

/// The `backup_label` of an incremental backup, as it is once the backup has been joined to those before it.
pub fn label_of_full(file: &[u8]) -> Vec<u8> {
    let lines = file.split_inclusive(|&byte| byte == b'\n');
    lines.filter(|line| !line.starts_with(b"INCREMENTAL FROM ")).flatten().copied().collect()
}

/// Parses `tablespace_map`, which has the path of each tablespace on the server that was backed up.
/// Malformed lines are skipped.
pub fn tablespace_locations(file: &[u8]) -> BTreeMap<Oid, String> {
    let (mut lines, mut line) = (Vec::new(), Vec::new());
    let mut bytes = file.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match byte {
            // Before PostgreSQL 14, the backslashes of a Windows path were not doubled.
            b'\\' => line.push(bytes.next_if(|next| b"\\\r\n".contains(next)).unwrap_or(byte)),
            b'\r' | b'\n' => lines.push(std::mem::take(&mut line)),
            _ => line.push(byte),
        }
    }
    let entry = |line: &Vec<u8>| {
        let text = String::from_utf8_lossy(line);
        let (oid, location) = text.split_once(' ')?;
        Some((Oid(oid.parse().ok()?), location.into()))
    };
    lines.iter().chain([&line]).filter_map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locations_keep_their_spaces_and_backslashes() {
        let map = b"1 D:\\pg data\\a\r\n2 D:\\\\pg data\\\\b\n3 /two\\\nlines\nnonsense\n4 /last";
        let locations: Vec<_> = tablespace_locations(map).into_values().collect();
        assert_eq!(locations, ["D:\\pg data\\a", "D:\\pg data\\b", "/two\nlines", "/last"]);
    }
}
