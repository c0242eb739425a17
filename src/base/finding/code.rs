//! The stable code of each kind of finding, with its severity and its advice.

use crate::base::types::named;

/// How serious a finding is. Any error makes the exit code non-zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Warning,
    Error,
}

named!(Severity { Warning => "warning", Error => "error" });

const RESTORE_FILE: &str = "Restore the file from a backup, or from a standby.";
/// A finding with this advice also gets a command that shows the page.
const RESTORE_PAGE: &str = "Restore the relation from a backup or a standby. If you have neither, keep a copy of the files, and export the readable rows with pgstrata rows.";
const RESTORE_TABLE: &str = "Restore the table from a backup or a standby. Do not run VACUUM or REINDEX first: they erase the evidence of which rows are missing.";
const REINDEX: &str =
    "Rebuild the index with REINDEX. Until then, queries that use the index may miss rows.";
const COMPARE_AND_REINDEX: &str = "Compare the table's page with a backup, because the damage may be in the table and not in the index. Then rebuild the index with REINDEX.";
/// A finding with this advice also gets a command that shows the page.
const REPAIR_XID: &str = "Find out whether pg_resetwal was run. Once you have a copy of the files, pg_surgery can freeze or remove the row.";
const RESTORE_UNDO: &str = "The row versions that this undo leads to are lost, and a rollback that needs them will fail. Restore the cluster from a backup.";

const RESTORE_WAL: &str = "Recovery and standbys cannot pass this point. Take the segment from the archive or a standby, or else make a new base backup.";

/// Declares each code with its stable name, its usual severity and its next step.
macro_rules! codes {
    ($($variant:ident, $name:literal, $severity:ident, $next:expr;)+) => {
        /// The kind of a finding. Scripts rely on the names, and `docs/findings.md` lists them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code {
            $($variant),+
        }

        named!(Code { $($variant => $name),+ });

        impl Code {
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$variant),+];

            /// The severity that a new finding with this code starts with.
            pub(super) fn severity(self) -> Severity {
                match self {
                    $(Self::$variant => Severity::$severity),+
                }
            }

            /// The default advice for a finding with this code.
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
    ServerRefused, "server_refused", Warning, "Look for the failed statement in the server's log. Then run the command again, or read the files directly with -D.";
    ServerLost, "server_lost", Warning, "Look at the server's log, and run the command again once it is up.";
    FileMissing, "file_missing", Error, "If this is a copy, copy the file again. Otherwise restore it from a backup.";
    FileShrank, "file_shrank", Warning, "On a running server, VACUUM or TRUNCATE can shorten a file while it is being read. Run the command again.";
    SegmentShort, "segment_short", Error, "If this is a copy, copy the file again. Otherwise restore it from a backup.";
    PartialBlock, "partial_block", Error, "If this is a copy, copy the file again. Otherwise check whether the disk is full, and make room. If rows are missing, restore the table from a backup.";
    ManifestMismatch, "manifest_mismatch", Error, "Do not rely on this backup. If it is a copy, copy it again. Otherwise make a new full backup.";
    ArchiveDamaged, "archive_damaged", Error, "Ask for the archive again.";
    Truncated, "truncated", Error, RESTORE_PAGE;
    ControlDamaged, "control_damaged", Error, RESTORE_FILE;
    FilenodeMapDamaged, "filenode_map_damaged", Error, RESTORE_FILE;
    TwoPhaseDamaged, "twophase_damaged", Error, RESTORE_FILE;
    SlotStateDamaged, "slot_state_damaged", Error, "The server will not start with this file. Find out which standby or subscriber uses the slot: if you move the slot's folder away, that consumer loses its position.";
    OriginStateDamaged, "origin_state_damaged", Error, RESTORE_FILE;
    CatalogRowDamaged, "catalog_row_damaged", Error, RESTORE_PAGE;
    ChecksumMismatch, "checksum_mismatch", Error, RESTORE_PAGE;
    PageHeaderInvalid, "page_header_invalid", Error, RESTORE_PAGE;
    PageTorn, "page_torn", Error, "Restore the relation from a backup or a standby. Then check the settings fsync and full_page_writes, and the disk's write cache.";
    PageLost, "page_lost", Error, RESTORE_TABLE;
    RowsMissing, "rows_missing", Error, RESTORE_TABLE;
    CatalogRowMissing, "catalog_row_missing", Error, "Restore the catalog from a backup or a standby. Until then, do not delete any file or run VACUUM.";
    XactLogDamaged, "xact_log_damaged", Warning, "Restore the file from a backup or a standby before you start a server. The server would treat these transactions as rolled back, and VACUUM would remove their rows.";
    WalNotReplayed, "wal_not_replayed", Error, "If you gave --no-replay, leave it out. Otherwise start a server on a copy of the files, so that it replays the WAL, and stop it cleanly. Then read that copy. On a running server with no writes, a CHECKPOINT is enough.";
    PageNotRebuilt, "page_not_rebuilt", Error, "The page on disk does not fit the WAL, so a server's recovery would fail here too. Restore the file from a backup or a standby. --no-replay reads the page as it is on disk.";
    PageNotInWal, "page_not_in_wal", Error, "Name older WAL with --wal. Or give -D a base backup from before the target, and --wal the WAL since that backup.";
    LsnInFuture, "lsn_in_future", Error, "Find out whether pg_resetwal was run, or whether this file comes from a later copy of the cluster. Then dump and reload the data.";
    PageKindWrong, "page_kind_wrong", Error, RESTORE_PAGE;
    LinePointerInvalid, "line_pointer_invalid", Error, RESTORE_PAGE;
    ItemsOverlap, "items_overlap", Error, RESTORE_PAGE;
    TupleHeaderInvalid, "tuple_header_invalid", Error, RESTORE_PAGE;
    TupleFlagsInvalid, "tuple_flags_invalid", Error, RESTORE_PAGE;
    XidOutOfRange, "xid_out_of_range", Error, REPAIR_XID;
    MultixactOutOfRange, "multixact_out_of_range", Error, REPAIR_XID;
    UpdateChainBroken, "update_chain_broken", Error, "Keep a copy of the files. Then run VACUUM FULL, which rewrites the visible rows and rebuilds the indexes.";
    VisibilityMapWrong, "visibility_map_wrong", Error, "Clear the table's map with pg_truncate_visibility_map, from the pg_visibility extension, and VACUUM the table. Until then, index-only scans may give wrong rows.";
    ValueInvalid, "value_invalid", Error, RESTORE_PAGE;
    RowMalformed, "row_malformed", Error, RESTORE_PAGE;
    ToastChunkMissing, "toast_chunk_missing", Error, "Take the value from a backup or a standby.";
    ToastChunkInvalid, "toast_chunk_invalid", Error, "Take the value from a backup or a standby.";
    TypeUnknown, "type_unknown", Error, "Only a server that has this type can print its values. The other columns are correct. `rows --select` exports only the other columns.";
    TextUnconverted, "text_unconverted", Error, "If you know the text's true encoding, name it with --encoding.";
    TableLeftOut, "table_left_out", Error, "Restore the table's files and its catalog rows from a backup or a standby. If this is a partial copy, copy them too.";
    RowStateUnknown, "row_state_unknown", Error, "Whether a transaction committed is recorded in pg_xact, pg_multixact, pg_twophase and the WAL (on zheap, also in undo). Copy or restore these files, and do not run VACUUM until then.";
    IndexTupleInvalid, "index_tuple_invalid", Error, REINDEX;
    IndexLinkInvalid, "index_link_invalid", Error, REINDEX;
    IndexPageLost, "index_page_lost", Error, REINDEX;
    IndexOrderWrong, "index_order_wrong", Error, REINDEX;
    IndexHighKeyWrong, "index_high_key_wrong", Error, REINDEX;
    IndexBucketWrong, "index_bucket_wrong", Error, REINDEX;
    IndexBitmapWrong, "index_bitmap_wrong", Error, REINDEX;
    IndexEntryDangling, "index_entry_dangling", Error, COMPARE_AND_REINDEX;
    IndexEntryMissing, "index_entry_missing", Error, COMPARE_AND_REINDEX;
    IndexEntryRepeated, "index_entry_repeated", Error, COMPARE_AND_REINDEX;
    IndexKeyWrong, "index_key_wrong", Error, COMPARE_AND_REINDEX;
    IndexSummaryWrong, "index_summary_wrong", Error, COMPARE_AND_REINDEX;
    UniqueViolated, "unique_violated", Error, "List the duplicates without using the index, keep one row for each key, and then rebuild the index with REINDEX.";
    MetapageInvalid, "metapage_invalid", Error, REINDEX;
    SlotInvalid, "slot_invalid", Error, RESTORE_PAGE;
    TpdEntryInvalid, "tpd_entry_invalid", Error, RESTORE_PAGE;
    TpdListBroken, "tpd_list_broken", Error, RESTORE_PAGE;
    UndoCheckpointDamaged, "undo_checkpoint_damaged", Error, RESTORE_FILE;
    UndoSegmentMissing, "undo_segment_missing", Error, "If this is a copy, copy the file again. Otherwise restore the cluster from a backup.";
    UndoRecordTorn, "undo_record_torn", Error, RESTORE_UNDO;
    UndoChainBroken, "undo_chain_broken", Error, RESTORE_UNDO;
    WalRecordDamaged, "wal_record_damaged", Error, RESTORE_WAL;
    WalPageDamaged, "wal_page_damaged", Error, RESTORE_WAL;
    WalSegmentMissing, "wal_segment_missing", Error, RESTORE_WAL;
    WalImageDamaged, "wal_image_damaged", Error, RESTORE_WAL;
    OverThreshold, "over_threshold", Error, "Reclaim the wasted space, or raise the --fail-over limit.";
    MapPageDamaged, "map_page_damaged", Warning, "Run VACUUM (DISABLE_PAGE_SKIPPING) on the table to rebuild its free space map and visibility map.";
}

/// A pgstrata command that the journal adds to a finding's advice.
pub(super) enum SuggestedCommand {
    Page,
    Bloat,
    /// Holds the words that introduce the command, and the options for `rows`.
    Rows(&'static str, &'static [&'static str]),
}

impl Code {
    /// The advice for a finding in an index, if it differs from the code's usual advice.
    pub fn next_step_for_index(self) -> Option<&'static str> {
        match self {
            Self::PartialBlock => Some(
                "If this is a copy, copy the file again. Otherwise check whether the disk is full, and then rebuild the index with REINDEX.",
            ),
            _ => (self.next_step() == RESTORE_PAGE).then_some(REINDEX),
        }
    }

    /// The command that helps with a finding of this code, if there is one.
    pub(super) fn suggested_command(self) -> Option<SuggestedCommand> {
        Some(match self {
            Self::OverThreshold => SuggestedCommand::Bloat,
            Self::RowStateUnknown => SuggestedCommand::Rows("To see every version", &["--all"]),
            Self::ToastChunkMissing => SuggestedCommand::Rows(
                "To search free space and the WAL for the value",
                &["--carve", "--from-wal"],
            ),
            Self::UpdateChainBroken => SuggestedCommand::Page,
            _ if [RESTORE_PAGE, REPAIR_XID].contains(&self.next_step()) => SuggestedCommand::Page,
            _ => return None,
        })
    }

    /// Whether the code means that something could not be read for a reason other than damage: a
    /// permission, a lock or the connection. The data itself may be sound.
    pub fn is_access_failure(self) -> bool {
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
