//! The stable code of each kind of finding, with its severity and its next step.

use crate::base::types::named;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Warning,
    Error,
}

named!(Severity { Warning => "warning", Error => "error" });

const RESTORE: &str = "Restore the file from a backup, or from a standby.";
const INSPECT: &str = "Restore the page from a backup or a standby.";
const LOST: &str = "Restore the table from a backup or a standby. Do not run VACUUM or REINDEX first: they erase the evidence of which rows are missing.";
const REINDEX: &str = "REINDEX it. Until then, queries that use it may miss rows.";
const OUT_OF_STEP: &str =
    "Compare the table's page with a backup, in case it is the one that changed. Then REINDEX.";
const XID_WRONG: &str = "Find out whether pg_resetwal was run. Once you have a copy of the files, pg_surgery can freeze or remove the row.";
const UNDO_LOST: &str = "Older row versions behind it are lost, and a rollback that needs it will fail. Restore from a backup.";

const WAL_LOST: &str = "Recovery and standbys cannot pass this point. Take the segment from the archive or a standby, or else make a new base backup.";

/// Declares each code with its stable name, its usual severity and its next step.
macro_rules! codes {
    ($($variant:ident, $name:literal, $severity:ident, $next:expr;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Code {
            $($variant),+
        }

        named!(Code { $($variant => $name),+ });

        impl Code {
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$variant),+];

            pub(super) fn severity(self) -> Severity {
                match self {
                    $(Self::$variant => Severity::$severity),+
                }
            }

            pub fn next_step(self) -> &'static str {
                match self {
                    $(Self::$variant => $next),+
                }
            }
        }
    };
}

codes! {
    PermissionDenied, "permission_denied", Error, "Run as the owner of the data directory, or as root.";
    ReadFailed, "read_failed", Error, "Check the disk and the kernel's log, and work on a copy.";
    RelationLocked, "relation_locked", Warning, "Run the command again once that session is done, or use --via files, which takes no lock.";
    ServerRefused, "server_refused", Warning, "The server's log has the statement. Run the command again, or on the files with -D.";
    ServerLost, "server_lost", Warning, "Look at the server's log, and run the command again once it is up.";
    FileMissing, "file_missing", Error, "Copy the file again if this is a copy; otherwise restore it from a backup.";
    FileShrank, "file_shrank", Warning, "VACUUM or TRUNCATE does this on a running server. Run the command again.";
    SegmentShort, "segment_short", Error, "Copy the file again if this is a copy; otherwise restore it from a backup.";
    PartialBlock, "partial_block", Error, "Copy the file again if this is a copy; otherwise look for a full disk.";
    ArchiveDamaged, "archive_damaged", Error, "Ask for the archive again.";
    Truncated, "truncated", Error, INSPECT;
    ControlDamaged, "control_damaged", Error, RESTORE;
    FilenodeMapDamaged, "filenode_map_damaged", Error, RESTORE;
    TwoPhaseDamaged, "twophase_damaged", Error, RESTORE;
    SlotStateDamaged, "slot_state_damaged", Error, "The server will not start with this file. Find out which standby or subscriber uses the slot: if you move the slot's folder away, that consumer loses its position.";
    OriginStateDamaged, "origin_state_damaged", Error, RESTORE;
    CatalogRowDamaged, "catalog_row_damaged", Error, INSPECT;
    ChecksumMismatch, "checksum_mismatch", Error, INSPECT;
    PageHeaderInvalid, "page_header_invalid", Error, INSPECT;
    PageTorn, "page_torn", Error, "Restore it from a backup or a standby, and look at fsync, full_page_writes and the disk's cache.";
    PageLost, "page_lost", Error, LOST;
    RowsMissing, "rows_missing", Error, LOST;
    CatalogRowMissing, "catalog_row_missing", Error, "Restore the catalog from a backup or a standby. Until then, do not delete any file or run VACUUM.";
    XactLogDamaged, "xact_log_damaged", Warning, "Restore the file from a backup or a standby before you start a server. The server would treat these transactions as rolled back, and VACUUM would remove their rows.";
    WalNotReplayed, "wal_not_replayed", Error, "Start a server on a copy of the files, so that it replays the WAL, and stop it cleanly. Then read that copy. On a running server with no writes, a CHECKPOINT is enough.";
    LsnInFuture, "lsn_in_future", Error, "Find out whether pg_resetwal was run, or the file is from a later copy. Then dump and reload the data.";
    PageKindWrong, "page_kind_wrong", Error, INSPECT;
    LinePointerInvalid, "line_pointer_invalid", Error, INSPECT;
    ItemsOverlap, "items_overlap", Error, INSPECT;
    TupleHeaderInvalid, "tuple_header_invalid", Error, INSPECT;
    TupleFlagsInvalid, "tuple_flags_invalid", Error, INSPECT;
    XidOutOfRange, "xid_out_of_range", Error, XID_WRONG;
    MultixactOutOfRange, "multixact_out_of_range", Error, XID_WRONG;
    UpdateChainBroken, "update_chain_broken", Error, "Keep a copy of the files. VACUUM FULL then rewrites the rows that it can see, and their indexes.";
    VisibilityMapWrong, "visibility_map_wrong", Error, "Clear the table's map with pg_truncate_visibility_map, from the pg_visibility extension, and VACUUM the table. Until then, index-only scans may give wrong rows.";
    ValueInvalid, "value_invalid", Error, INSPECT;
    RowMalformed, "row_malformed", Error, INSPECT;
    ToastChunkMissing, "toast_chunk_missing", Error, "Take the value from a backup or a standby.";
    ToastChunkInvalid, "toast_chunk_invalid", Error, "Take the value from a backup or a standby.";
    TypeUnknown, "type_unknown", Error, "Only a server that has this type can print its values. The other columns are right, and --select exports only those.";
    TextUnconverted, "text_unconverted", Error, "If you know the text's true encoding, name it with --encoding.";
    TableLeftOut, "table_left_out", Error, "Restore the table's files and its catalog rows from a backup or a standby. If this is a partial copy, copy them too.";
    RowStateUnknown, "row_state_unknown", Error, "Only the cluster's pg_xact, pg_multixact, pg_twophase and WAL (on zheap, also its undo) can tell. Copy or restore them, and do not run VACUUM until then.";
    IndexTupleInvalid, "index_tuple_invalid", Error, REINDEX;
    IndexLinkInvalid, "index_link_invalid", Error, REINDEX;
    IndexPageLost, "index_page_lost", Error, REINDEX;
    IndexOrderWrong, "index_order_wrong", Error, REINDEX;
    IndexHighKeyWrong, "index_high_key_wrong", Error, REINDEX;
    IndexBucketWrong, "index_bucket_wrong", Error, REINDEX;
    IndexBitmapWrong, "index_bitmap_wrong", Error, REINDEX;
    IndexEntryDangling, "index_entry_dangling", Error, OUT_OF_STEP;
    IndexEntryMissing, "index_entry_missing", Error, OUT_OF_STEP;
    IndexEntryRepeated, "index_entry_repeated", Error, OUT_OF_STEP;
    IndexKeyWrong, "index_key_wrong", Error, OUT_OF_STEP;
    MetapageInvalid, "metapage_invalid", Error, REINDEX;
    SlotInvalid, "slot_invalid", Error, INSPECT;
    TpdEntryInvalid, "tpd_entry_invalid", Error, INSPECT;
    TpdListBroken, "tpd_list_broken", Error, INSPECT;
    UndoCheckpointDamaged, "undo_checkpoint_damaged", Error, RESTORE;
    UndoSegmentMissing, "undo_segment_missing", Error, "Copy the file again if this is a copy; otherwise restore the cluster from a backup.";
    UndoRecordTorn, "undo_record_torn", Error, UNDO_LOST;
    UndoChainBroken, "undo_chain_broken", Error, UNDO_LOST;
    WalRecordDamaged, "wal_record_damaged", Error, WAL_LOST;
    WalPageDamaged, "wal_page_damaged", Error, WAL_LOST;
    WalSegmentMissing, "wal_segment_missing", Error, WAL_LOST;
    WalImageDamaged, "wal_image_damaged", Error, WAL_LOST;
    OverThreshold, "over_threshold", Error, "Give the space back, or raise the limit.";
    MapPageDamaged, "map_page_damaged", Warning, "VACUUM (DISABLE_PAGE_SKIPPING) rebuilds the table's maps.";
}

/// A command that helps with a finding.
pub(super) enum Command {
    Page,
    Bloat,
    /// What it is for, and its options.
    Rows(&'static str, &'static [&'static str]),
}

impl Code {
    pub(super) fn command(self) -> Option<Command> {
        Some(match self {
            Self::OverThreshold => Command::Bloat,
            Self::RowStateUnknown => Command::Rows("To see every version", &["--all"]),
            Self::ToastChunkMissing => {
                Command::Rows("To search free space and the WAL for it", &["--carve", "--from-wal"])
            }
            Self::UpdateChainBroken => Command::Page,
            _ if [INSPECT, XID_WRONG].contains(&self.next_step()) => Command::Page,
            _ => return None,
        })
    }

    /// Whether it says that something could not be looked at, and nothing of what that is like.
    pub fn is_obstacle(self) -> bool {
        matches!(
            self,
            Self::PermissionDenied | Self::RelationLocked | Self::ServerRefused | Self::ServerLost
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_code() {
        let manual = include_str!("../../../docs/findings.md");
        for code in Code::ALL {
            let row = format!("| `{code}` | {} |", code.severity());
            assert!(manual.contains(&row), "docs/findings.md lacks {row}");
        }
    }
}
