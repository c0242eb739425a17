//! Barman's `backup.info`, which has one `name=value` on each line.

use crate::{
    base::types::{Lsn, Time, TypedTime},
    format::wal::{Timeline, file_name::WalSegmentName},
};

/// The fields that pgstrata uses. One that is missing, malformed or `None` is `None`.
pub struct BarmanInfo {
    /// `DONE`, `WAITING_FOR_WALS`, `STARTED`, `FAILED` and others.
    pub status: String,
    /// Whether `pg_basebackup` made it, and not rsync.
    pub is_from_basebackup: bool,
    pub begin_xlog: Option<Lsn>,
    pub end_xlog: Option<Lsn>,
    pub begin_wal: Option<WalSegmentName>,
    pub end_time: Option<Time>,
    pub timeline: Option<Timeline>,
    pub parent_backup_id: Option<String>,
    pub is_encrypted: bool,
    /// Whether it is a snapshot of a cloud disk, of which the folder has no files.
    pub is_snapshot: bool,
}

impl BarmanInfo {
    /// Never fails.
    pub fn read(file: &[u8]) -> Self {
        let text = String::from_utf8_lossy(file);
        let field = |name: &str| {
            let value = text
                .lines()
                .find_map(|line| line.strip_prefix(name)?.trim_start().strip_prefix('='));
            value.map(str::trim).filter(|&value| value != "None")
        };
        let lsn = |name| field(name)?.parse().ok();
        Self {
            status: field("status").unwrap_or("EMPTY").into(),
            is_from_basebackup: field("mode") == Some("postgres"),
            begin_xlog: lsn("begin_xlog"),
            end_xlog: lsn("end_xlog"),
            begin_wal: field("begin_wal").and_then(WalSegmentName::parse).map(|(name, _)| name),
            end_time: field("end_time").and_then(TypedTime::moment_in),
            timeline: field("timeline").and_then(|text| text.parse().ok()),
            parent_backup_id: field("parent_backup_id").map(String::from),
            is_encrypted: field("encryption").is_some(),
            is_snapshot: field("snapshots_info").is_some(),
        }
    }
}
