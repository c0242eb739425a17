//! The two text files that a base backup adds: `backup_label` and `tablespace_map`.

use std::collections::BTreeMap;

use crate::base::types::{Lsn, Oid};

pub const LABEL: &str = "backup_label";
pub const TABLESPACE_MAP: &str = "tablespace_map";

/// The lines of `backup_label` that pgstrata uses.
#[derive(Clone, Copy, Debug)]
pub struct BackupLabel {
    /// Where replay must start. This overrides `pg_control`, which a backup copies last.
    pub start: Option<Lsn>,
    pub is_from_standby: bool,
    pub is_incremental: bool,
}

impl BackupLabel {
    /// Parses the file. A line that is missing or malformed gives `None` or false.
    pub fn read(file: &[u8]) -> Self {
        let text = String::from_utf8_lossy(file);
        let first_word = |key: &str| {
            let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
            value?.split_whitespace().next()
        };
        Self {
            start: first_word("START WAL LOCATION").and_then(|lsn| lsn.parse().ok()),
            is_from_standby: first_word("BACKUP FROM") == Some("standby"),
            is_incremental: first_word("INCREMENTAL FROM LSN").is_some(),
        }
    }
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
