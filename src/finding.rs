//! Damage as data: what is wrong, where, and what to do next.

use std::{collections::BTreeSet, fmt, io, sync::Mutex};

use schemars::JsonSchema;
use serde::Serialize;

use crate::types::{BlockNumber, Identity, LsnRange, OffsetNumber, named};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Warning,
    Error,
}

named!(Severity { Warning => "warning", Error => "error" });

const RESTORE: &str = "Restore the file from a backup, or from a standby.";
const INSPECT: &str =
    "Look at it with `pgstrata page --hex`, and restore it from a backup or a standby.";

const REINDEX: &str = "REINDEX it. Until then, queries that use it may miss rows.";
const OUT_OF_STEP: &str =
    "Compare the table's page with a backup, in case it is the one that changed. Then REINDEX.";
const XID_WRONG: &str = "Look at it with `pgstrata page`, and find out whether pg_resetwal was run. pg_surgery can freeze or remove the row.";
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

            fn severity(self) -> Severity {
                match self {
                    $(Self::$variant => Severity::$severity),+
                }
            }

            fn next_step(self) -> &'static str {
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
    SlotStateDamaged, "slot_state_damaged", Error, "The server will not start with it. Remove the slot's folder, and make the slot again.";
    OriginStateDamaged, "origin_state_damaged", Error, RESTORE;
    CatalogRowDamaged, "catalog_row_damaged", Error, INSPECT;
    ChecksumMismatch, "checksum_mismatch", Error, INSPECT;
    PageHeaderInvalid, "page_header_invalid", Error, INSPECT;
    PageTorn, "page_torn", Error, "Restore it from a backup or a standby, and look at fsync, full_page_writes and the disk's cache.";
    PageLost, "page_lost", Error, "Restore the table from a backup or a standby. `pgstrata rows` gives the rows that are left.";
    LsnInFuture, "lsn_in_future", Error, "Find out whether pg_resetwal was run, or the file is from a later copy. Then dump and reload the data.";
    PageKindWrong, "page_kind_wrong", Error, INSPECT;
    LinePointerInvalid, "line_pointer_invalid", Error, INSPECT;
    ItemsOverlap, "items_overlap", Error, INSPECT;
    TupleHeaderInvalid, "tuple_header_invalid", Error, INSPECT;
    TupleFlagsInvalid, "tuple_flags_invalid", Error, INSPECT;
    XidOutOfRange, "xid_out_of_range", Error, XID_WRONG;
    MultixactOutOfRange, "multixact_out_of_range", Error, XID_WRONG;
    UpdateChainBroken, "update_chain_broken", Error, "Look at it with `pgstrata page`. VACUUM FULL rewrites the rows that it can see, and their indexes.";
    VisibilityMapWrong, "visibility_map_wrong", Error, "Run pg_truncate_visibility_map() and VACUUM. Until then, index-only scans may give wrong rows.";
    ValueInvalid, "value_invalid", Error, INSPECT;
    RowMalformed, "row_malformed", Error, INSPECT;
    ToastChunkMissing, "toast_chunk_missing", Error, "Try --carve and --from-wal, or take the value from a backup or a standby.";
    ToastChunkInvalid, "toast_chunk_invalid", Error, "Take the value from a backup or a standby.";
    TypeUnknown, "type_unknown", Warning, "Only the type's own code can turn these bytes into its text.";
    TextUnconverted, "text_unconverted", Warning, "If you know the text's true encoding, name it with --encoding.";
    TableLeftOut, "table_left_out", Error, "Export it by itself, with --columns if need be.";
    RowStateUnknown, "row_state_unknown", Warning, "--all shows every version. -D can name the cluster, whose pg_xact tells.";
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
    OverThreshold, "over_threshold", Error, "`pgstrata bloat` with its name, and without --quick, gives the causes and the remedies.";
    MapPageDamaged, "map_page_damaged", Warning, "VACUUM (DISABLE_PAGE_SKIPPING) rebuilds the table's maps.";
}

impl Code {
    /// Whether it says that something could not be looked at, and nothing of what that is like.
    pub fn is_obstacle(self) -> bool {
        matches!(
            self,
            Self::PermissionDenied | Self::RelationLocked | Self::ServerRefused | Self::ServerLost
        )
    }
}

/// A fault in some bytes. The parser that finds it does not know where they came from.
///
/// It is one pointer, so that the optimiser can see through a parser's chain of `Result`s. With the
/// fields inline, the scan of a heap page took twice as long.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Defect(Box<(Code, String)>);

impl Defect {
    #[cold]
    pub fn new(code: Code, message: impl fmt::Display) -> Self {
        Self(Box::new((code, message.to_string())))
    }

    pub fn code(&self) -> Code {
        self.0.0
    }

    pub fn message(&self) -> &str {
        &self.0.1
    }

    /// A file or folder that could not be opened or read.
    pub fn from_io(error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::new(Code::FileMissing, "the file is missing"),
            io::ErrorKind::PermissionDenied => {
                Self::new(Code::PermissionDenied, "permission denied")
            }
            io::ErrorKind::ResourceBusy => {
                Self::new(Code::RelationLocked, "another session has an exclusive lock on it")
            }
            io::ErrorKind::ConnectionRefused => Self::new(Code::ServerRefused, error),
            io::ErrorKind::NotConnected => Self::new(Code::ServerLost, error),
            _ => Self::new(Code::ReadFailed, error),
        }
    }

    /// The same fault under the code of the structure that it ruined.
    pub fn recoded(mut self, code: Code) -> Self {
        self.0.0 = code;
        self
    }

    pub fn in_file(self, path: impl Into<String>) -> Finding {
        let (code, message) = *self.0;
        Finding {
            code,
            severity: code.severity(),
            message,
            next_step: code.next_step(),
            relation: Identity::default(),
            path: Some(path.into()),
            block: None,
            last_block: None,
            lp: None,
            attnum: None,
            lsns: None,
            count: 1,
        }
    }
}

/// Makes a [`Defect`] from a code and a format string.
macro_rules! defect {
    ($code:ident, $($message:tt)+) => {
        $crate::finding::Defect::new($crate::finding::Code::$code, format_args!($($message)+))
    };
}
pub(crate) use defect;

/// A defect with its place.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub message: String,
    pub next_step: &'static str,
    #[serde(flatten)]
    pub relation: Identity,
    pub path: Option<String>,
    pub block: Option<BlockNumber>,
    /// Where repeats were folded into this finding, the block of the last.
    pub last_block: Option<BlockNumber>,
    pub lp: Option<OffsetNumber>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attnum: Option<usize>,
    #[serde(flatten)]
    pub lsns: Option<LsnRange>,
    /// How many faults this stands for. The message describes the first.
    pub count: u64,
}

impl Finding {
    pub fn gravest_first(all: &[Self]) -> impl Iterator<Item = &Self> {
        let of = move |severity| all.iter().filter(move |finding| finding.severity == severity);
        of(Severity::Error).chain(of(Severity::Warning))
    }

    pub fn at_block(self, block: BlockNumber) -> Self {
        Self { block: Some(block), ..self }
    }

    pub fn at_lp(self, lp: Option<OffsetNumber>) -> Self {
        Self { lp, ..self }
    }

    pub fn of(self, relation: &Identity) -> Self {
        Self { relation: relation.clone(), ..self }
    }

    pub fn downgraded(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    fn final_block(&self) -> Option<BlockNumber> {
        self.last_block.or(self.block)
    }

    fn is_same_kind(&self, other: &Self) -> bool {
        (self.code, self.severity) == (other.code, other.severity)
    }

    fn is_continued_by(&self, next: &Self) -> bool {
        let adjacent = match (self.final_block(), next.block) {
            (Some(last), Some(first)) => first.wrapping_sub(last) <= 1,
            _ => false,
        };
        // Each value that is lost must be named.
        adjacent && next.attnum.is_none() && self.is_same_kind(next) && self.path == next.path
    }

    /// As one finding that stands for both.
    pub fn followed_by(mut self, next: Self) -> Self {
        self.absorb(&next);
        self
    }

    fn absorb(&mut self, next: &Self) {
        self.count += next.count;
        self.last_block = next.final_block().filter(|&last| Some(last) != self.block);
    }
}

/// The findings of one relation, in block order, with runs folded and a bound on their number.
#[derive(Clone, Debug, Default)]
pub struct Findings(Vec<Finding>);

impl Findings {
    /// Past this many, a finding is folded into the latest with its code however far away it is.
    const LIMIT: usize = 1000;

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, finding: Finding) {
        let fold_into = if self.0.len() < Self::LIMIT {
            self.0.last_mut().filter(|last| last.is_continued_by(&finding))
        } else {
            self.0.iter_mut().rfind(|earlier| earlier.is_same_kind(&finding))
        };
        match fold_into {
            Some(earlier) => earlier.absorb(&finding),
            None => self.0.push(finding),
        }
    }
}

impl FromIterator<Finding> for Findings {
    fn from_iter<I: IntoIterator<Item = Finding>>(findings: I) -> Self {
        let mut folded = Self::default();
        folded.extend(findings);
        folded
    }
}

impl Extend<Finding> for Findings {
    fn extend<I: IntoIterator<Item = Finding>>(&mut self, findings: I) {
        findings.into_iter().for_each(|finding| self.push(finding));
    }
}

impl IntoIterator for Findings {
    type Item = Finding;
    type IntoIter = std::vec::IntoIter<Finding>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// Collects what one run has to say beside its data: findings, and notes on what it left out.
#[derive(Debug, Default)]
pub struct Journal {
    findings: Mutex<Vec<Finding>>,
    notes: Mutex<BTreeSet<String>>,
}

impl Journal {
    const MOST_NOTES: usize = 200;

    pub fn report(&self, finding: Finding) {
        self.report_all([finding]);
    }

    pub fn report_all(&self, findings: impl IntoIterator<Item = Finding>) {
        self.findings.lock().expect("no holder panics").extend(findings);
    }

    /// Repeats are dropped.
    pub fn note(&self, note: impl Into<String>) {
        let mut notes = self.notes.lock().expect("no holder panics");
        if notes.len() < Self::MOST_NOTES {
            notes.insert(note.into());
        }
    }

    /// In an order that does not depend on which thread came first. A fault that two readers
    /// met, such as a catalog that was both read and measured, is given once.
    pub fn take_findings(&self) -> Vec<Finding> {
        let mut findings = std::mem::take(&mut *self.findings.lock().expect("no holder panics"));
        let place =
            |f: &Finding| (f.path.clone(), f.block, f.lp, f.lsns, f.code, f.message.clone());
        findings.sort_by_cached_key(|f| (place(f), f.relation.name.is_none()));
        findings.dedup_by_key(|f| place(f));
        findings
    }

    pub fn findings(&self) -> Vec<Finding> {
        let findings = self.take_findings();
        self.report_all(findings.iter().cloned());
        findings
    }

    pub fn take_notes(&self) -> BTreeSet<String> {
        std::mem::take(&mut *self.notes.lock().expect("no holder panics"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bad_page(block: BlockNumber) -> Finding {
        defect!(PageHeaderInvalid, "bad").in_file("f").at_block(block)
    }

    #[test]
    fn a_run_of_blocks_is_one_finding() {
        let mut findings = Findings::default();
        findings.extend([4, 5, 6, 9].map(bad_page));
        let folded: Vec<_> =
            findings.into_iter().map(|f| (f.block, f.last_block, f.count)).collect();
        assert_eq!(folded, [(Some(4), Some(6), 3), (Some(9), None, 1)]);
    }

    #[test]
    fn scattered_damage_is_bounded_and_still_counted() {
        let mut findings = Findings::default();
        findings.extend((0..5000).map(|n| bad_page(n * 2)));
        assert_eq!(findings.0.len(), Findings::LIMIT);
        assert_eq!(findings.into_iter().map(|f| f.count).sum::<u64>(), 5000);
    }

    #[test]
    fn the_manual_lists_every_code() {
        let manual = include_str!("../docs/findings.md");
        for code in Code::ALL {
            let row = format!("| `{code}` | {} |", code.severity());
            assert!(manual.contains(&row), "docs/findings.md lacks {row}");
        }
    }
}
