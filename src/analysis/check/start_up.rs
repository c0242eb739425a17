//! Checks the folders, transaction logs and WAL that a server needs in order to start.

use std::ops::Range;

use super::run::CheckRun;
use crate::{
    access::shared::check::Aspect,
    base::finding::Code,
    base::{
        finding::{Defect, defect},
        types::{Count, MultiXactId, Xid},
    },
    cluster::Cluster,
    datadir::JobError,
    format::{filenode_map, slru, slru::SlruFolder, zheap::undo_log},
    recovery::ChangesSinceCheckpoint,
    source::join,
};

/// If one of these folders is missing, a server cannot start, or cannot recover from a crash. It
/// does not need the other folders that `initdb` creates, or creates them again.
const REQUIRED_FOLDERS: [&str; 12] = [
    "pg_commit_ts",
    "pg_logical/mappings",
    "pg_logical/snapshots",
    "pg_multixact/members",
    "pg_multixact/offsets",
    "pg_notify",
    "pg_replslot",
    "pg_subtrans",
    "pg_tblspc",
    "pg_twophase",
    "pg_wal",
    "pg_xact",
];

/// Gives the page of a transaction log that has the entry for an id.
type PageOfId<'a> = &'a dyn Fn(u64) -> u64;

/// More segments than any real log has. Only a damaged 64-bit offset can ask for more.
const MAX_SEGMENTS: usize = 1 << 20;

/// For each log. One wrong offset can ask for thousands of files.
const MAX_FINDINGS: usize = 10;

impl CheckRun<'_> {
    /// Reports the folders and small files that a server needs, if they are missing.
    pub(super) fn check_required_files(&self, cluster: &Cluster) {
        let (source, journal) = (&cluster.storage.source, &self.input.journal);
        let statistics =
            cluster.dialect.has_statistics_collector().then_some(["pg_stat", "pg_stat_tmp"]);
        let undo = cluster.dialect.is_zheap().then_some(["base/undo", undo_log::CHECKPOINT_FOLDER]);
        let folders =
            REQUIRED_FOLDERS.into_iter().chain([statistics, undo].into_iter().flatten().flatten());
        for folder in folders.filter(|folder| !source.exists(folder)) {
            let finding = defect!(FileMissing, "the folder is missing, and a server needs it")
                .in_file(source.describe(folder));
            let advice = "Copy the folder again. Some tools leave out empty folders: if the original is empty, create the folder with mkdir.";
            journal.report(finding.with_next_step(advice));
        }
        // A running server replaces this file at each checkpoint.
        let undo_checkpoint = (cluster.directory.recovery_control.as_ref())
            .filter(|_| {
                undo.is_some()
                    && source.exists(undo_log::CHECKPOINT_FOLDER)
                    && !cluster.trust().is_being_written()
            })
            .map(|control| {
                join(
                    undo_log::CHECKPOINT_FOLDER,
                    &undo_log::checkpoint_name(control.checkpoint.redo),
                )
            });
        for path in ["PG_VERSION".into(), join("global", filenode_map::NAME)]
            .into_iter()
            .chain(undo_checkpoint)
        {
            if !source.exists(&path) {
                journal.report(
                    defect!(FileMissing, "the file is missing, and a server needs it")
                        .in_file(source.describe(&path)),
                );
            }
        }
    }

    /// Checks that `pg_xact` and `pg_multixact` have every page from the oldest id in use to the
    /// newest.
    pub(super) fn check_transaction_logs(&self, cluster: &Cluster) {
        let storage = &cluster.storage;
        let transactions = &cluster.logs.transactions;
        let Some(at) = transactions.checkpoint() else { return };
        // Some releases of pg_upgrade set `oldestXid` two billion xids back, where no segment ever
        // existed. So the oldest `datfrozenxid` is used if it is newer.
        let frozen = cluster.shared.databases.iter().map(|database| database.datfrozenxid);
        let frozen =
            frozen.collect::<Option<Vec<_>>>().filter(|_| cluster.shared.knows_every_database);
        let frozen = frozen
            .into_iter()
            .flatten()
            .reduce(Xid::older)
            .filter(|xid| !at.next_xid.xid().precedes(*xid));
        let oldest = frozen.map_or(at.oldest_xid, |frozen| frozen.newer(at.oldest_xid));
        transactions.find_zeroed_outcomes(oldest);

        // If no multixact is in use, the oldest id is the next id. Any members that it has were
        // added after the checkpoint.
        let dialect = cluster.dialect;
        let oldest_multi = Some(at.oldest_multi).filter(|&oldest| oldest != at.next_multi);
        let first_member = oldest_multi
            .and_then(|oldest| transactions.reader().first_member_of(oldest))
            // An offset that cannot wrap around is damaged if it lies beyond the next offset.
            .filter(|&first| first <= at.next_multi_offset || !dialect.has_wide_multixact_offsets())
            .unwrap_or(at.next_multi_offset);
        let xids = oldest.0.into()..at.next_xid.xid().0.into();
        let multis = at.oldest_multi.0.into()..at.next_multi.0.into();
        let members = first_member..at.next_multi_offset;
        let offset_page = |id| slru::offset_page(MultiXactId(id as u32), dialect);
        let logs: [(_, _, PageOfId); 3] = [
            (SlruFolder::XACT, xids, &|id| slru::status_page(Xid(id as u32))),
            (SlruFolder::OFFSETS, multis, &offset_page),
            (SlruFolder::members(dialect), members, &slru::member_page),
        ];
        // A backup's `pg_control` is copied last, so it may be from a later checkpoint than the
        // logs.
        let is_later = cluster
            .directory
            .control
            .as_ref()
            .is_some_and(|control| control.checkpoint.redo != at.redo);
        for (folder, ids, page_of) in logs {
            let mut needed = segments_of(folder, ids, page_of);
            if is_later && !storage.source.list(folder.path).unwrap_or_default().is_empty() {
                needed.truncate(needed.len().saturating_sub(1).min(1));
            }
            let mut findings = Vec::new();
            for (path, len) in needed {
                let defect = match storage.source.stat(&path) {
                    Ok(stat) if stat.len >= len => continue,
                    Ok(stat) => defect!(
                        SegmentShort,
                        "the file has {} bytes, but needs {len} to hold the ids that are in use according to pg_control",
                        stat.len
                    ),
                    Err(_)
                        if self.changes.with_wal(|wal| {
                            wal.is_some_and(ChangesSinceCheckpoint::truncates_logs)
                        }) =>
                    {
                        continue;
                    }
                    Err(error) => Defect::from_io(&error),
                };
                findings.push(defect.in_file(storage.source.describe(&path)));
            }
            if let Some(more) = findings.len().checked_sub(MAX_FINDINGS).filter(|&more| more > 0) {
                findings.truncate(MAX_FINDINGS);
                let last = &mut findings[MAX_FINDINGS - 1];
                last.message += &format!(
                    "; {} of this log are missing or short too",
                    Count(more, "later file")
                );
            }
            storage.journal.report_all(findings);
        }
    }

    /// Checks the WAL from the redo point on, which a server needs in order to start.
    pub(super) fn check_wal(&self, cluster: &Cluster) {
        let (storage, logs) = (&cluster.storage, &cluster.logs);
        let missing = |defect: Defect| {
            let advice = "Copy pg_wal again, or restore its files from the WAL archive. Do not run pg_resetwal: it loses the changes that are only in the WAL.";
            storage
                .journal
                .report(defect.in_file(storage.source.describe("pg_wal")).with_next_step(advice))
        };
        let why_not = match (storage.trust.is_being_written(), storage.trust.redo()) {
            (true, _) => Some("a running server is writing the WAL"),
            (false, None) => {
                Some("pg_control is missing or damaged, so the start of recovery is unknown")
            }
            (false, Some(redo)) => logs.wal.with_changes(self.input.progress, |changes| {
                match changes {
                    Err(JobError::WalBlockSize { .. }) => {
                        return Some("pgstrata reads WAL only if wal_block_size is 8192");
                    }
                    Err(error @ JobError::PermissionDenied { .. }) => {
                        missing(defect!(PermissionDenied, "{}", error.cause()))
                    }
                    Err(error) => missing(defect!(
                        WalSegmentMissing,
                        "a server needs the WAL from {redo} to start, but {}",
                        error.cause()
                    )),
                    Ok(changes) if changes.findings.is_empty() && !changes.is_complete() => {
                        missing(defect!(
                            WalSegmentMissing,
                            "the WAL ends before the end of the backup, so a restore needs more WAL"
                        ))
                    }
                    Ok(changes) => {
                        // A replay has reported its gaps.
                        if logs.wal.replay().is_none_or(|replay| replay.gaps.is_empty()) {
                            storage.journal.report_all(changes.findings.iter().cloned());
                        }
                        let last = logs
                            .wal
                            .replay()
                            .and_then(|replay| replay.last_segment_defect(Code::WalSegmentMissing));
                        last.into_iter().for_each(missing);
                        self.coverage.mark_checked(Aspect::Wal);
                    }
                }
                None
            }),
        };
        why_not.into_iter().for_each(|reason| self.coverage.omit(Aspect::Wal, None, reason));
    }
}

/// The segments that hold `ids`, oldest first, each with its path and the length that it must have.
/// Ids of 32 bits may wrap around.
fn segments_of(folder: SlruFolder, ids: Range<u64>, page_of: PageOfId) -> Vec<(String, u64)> {
    let parts = match ids.start <= ids.end {
        true => [ids, 0..0],
        false => [ids.start..1 << 32, 0..ids.end],
    };
    let parts = parts.into_iter().filter(|part| !part.is_empty());
    let files = parts.flat_map(|part| folder.files_of(page_of(part.start)..=page_of(part.end - 1)));
    files.take(MAX_SEGMENTS).collect()
}
