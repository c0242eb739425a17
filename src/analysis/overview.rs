//! `info`: a cluster's version and state, its databases, tablespaces and prepared transactions.

use serde::Serialize;

use super::disk::DiskUsage;
use crate::{
    base::{
        parallel,
        types::{Lsn, MultiXactId, Oid, Time, Xid},
    },
    cluster::{Cluster, DatabaseEntry, Input, ReachableSpan, Tablespace, Via},
    datadir::{Activity, JobError, Unfinished, repository::BackupEntry},
    format::twophase::TwoPhaseState,
    recovery::{ReplaySummary, WalPast},
    source::Source,
    wal::WalReach,
};

/// A cluster's version and state. `control_crc_valid` and most other fields that can be `None` come
/// from `pg_control`, and are `None` without that file.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ClusterSummary {
    pub path: String,
    pub version: u8,
    /// `zheap`, or `None` for stock PostgreSQL.
    pub fork: Option<&'static str>,
    /// The version in words.
    pub server: String,
    pub activity: Activity,
    /// How transactions without an outcome were read.
    pub unfinished: Option<Unfinished>,
    /// The WAL that was replayed. `None` if the files were read as they are on disk.
    pub replay: Option<ReplaySummary>,
    /// Whether the report shows a moment that `--at` named.
    #[serde(skip)]
    pub is_in_past: bool,
    /// The label of the backup that was read, if `-D` names a repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<String>,
    /// The WAL in which `--at` can find a moment. Only `info` has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wal_range: Option<WalReach>,
    /// How the pages were fetched, if the cluster was read through its server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<Via>,
    /// The server's time when it was read, if it was read through pageinspect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_time: Option<Time>,
    pub control_crc_valid: Option<bool>,
    /// A string, because a JSON number would lose the last digits.
    pub system_identifier: Option<String>,
    pub pg_control_version: Option<u32>,
    pub catalog_version_no: Option<u32>,
    pub state: Option<&'static str>,
    pub checksums: Option<bool>,
    pub block_size: Option<u32>,
    pub blocks_per_segment: Option<u32>,
    pub wal_segment_size: Option<u32>,
    pub wal_level: Option<&'static str>,
    pub checkpoint_lsn: Option<Lsn>,
    pub checkpoint_time: Option<Time>,
    pub redo_lsn: Option<Lsn>,
    pub timeline_id: Option<u32>,
    pub full_page_writes: Option<bool>,
    pub next_xid: Option<Xid>,
    pub next_xid_epoch: Option<u32>,
    pub oldest_xid: Option<Xid>,
    pub oldest_active_xid: Option<Xid>,
    pub next_oid: Option<Oid>,
    pub next_multixact_id: Option<MultiXactId>,
    pub oldest_multi_xid: Option<MultiXactId>,
    pub zheap_page_trans_slots: Option<u32>,
    pub oldest_xid_having_undo: Option<Xid>,
}

impl ClusterSummary {
    /// The moment that a report of the cluster shows.
    pub fn moment(&self) -> Option<Time> {
        self.read_time.or(self.replay.and_then(|replay| replay.end_time)).or(self.checkpoint_time)
    }

    /// Copies the fields from `pg_control`, even if its CRC is wrong.
    pub fn of(cluster: &Cluster) -> Self {
        let control = cluster.directory.control.as_ref();
        let checkpoint = control.map(|control| control.checkpoint);
        Self {
            path: cluster.location(),
            version: cluster.dialect.major(),
            fork: cluster.dialect.is_zheap().then_some("zheap"),
            server: cluster.dialect.to_string(),
            activity: cluster.trust().activity(),
            unfinished: cluster.logs.transactions.unfinished,
            replay: cluster.logs.wal.replay().map(|replay| replay.summary),
            is_in_past: cluster.trust().is_in_past(),
            backup: cluster.backup.as_ref().map(|chosen| chosen.backup.label.clone()),
            wal_range: None,
            via: cluster.via(),
            read_time: cluster
                .logs
                .transactions
                .checkpoint_time()
                .filter(|_| cluster.trust().has_current_pages()),
            control_crc_valid: control.map(|c| c.crc.is_ok()),
            system_identifier: control.map(|c| c.system_identifier.to_string()),
            pg_control_version: control.map(|c| c.signature.pg_control_version),
            catalog_version_no: control.map(|c| c.signature.catalog_version_no),
            state: control.and_then(|c| c.state.name()),
            checksums: control.map(|c| c.data_checksum_version != 0),
            block_size: control.map(|c| c.build.blcksz),
            blocks_per_segment: control.map(|c| c.relseg_size),
            wal_segment_size: control.map(|c| c.xlog_seg_size),
            wal_level: control.and_then(|c| c.wal_level_name()),
            checkpoint_lsn: control.map(|c| c.check_point),
            checkpoint_time: checkpoint.and_then(|c| c.time),
            redo_lsn: checkpoint.map(|c| c.redo),
            timeline_id: checkpoint.map(|c| c.this_timeline_id),
            full_page_writes: checkpoint.map(|c| c.full_page_writes),
            next_xid: checkpoint.map(|c| c.next_xid.xid()),
            next_xid_epoch: checkpoint.map(|c| c.next_xid.epoch()),
            oldest_xid: checkpoint.map(|c| c.oldest_xid),
            oldest_active_xid: checkpoint.and_then(|c| c.oldest_active_xid.valid()),
            next_oid: checkpoint.map(|c| c.next_oid),
            next_multixact_id: checkpoint.map(|c| c.next_multi),
            oldest_multi_xid: checkpoint.map(|c| c.oldest_multi),
            zheap_page_trans_slots: control.and_then(|c| c.zheap_page_trans_slots),
            oldest_xid_having_undo: checkpoint
                .and_then(|c| c.oldest_xid_having_undo?.xid().valid()),
        }
    }
}

/// One database of the cluster.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DatabaseSummary {
    pub name: Option<String>,
    pub oid: Oid,
    pub encoding: Option<&'static str>,
    pub tablespace: Option<String>,
    pub path: String,
    pub present: bool,
    /// The bytes in its files, in all the tablespaces that are present.
    pub size: Option<u64>,
    pub datfrozenxid: Option<Xid>,
    /// The number of transactions from `datfrozenxid` to the last checkpoint.
    pub xid_age: Option<u32>,
}

/// One tablespace of the cluster.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TablespaceSummary {
    pub name: Option<String>,
    pub oid: Oid,
    pub path: String,
    pub location: Option<String>,
    pub present: bool,
    pub size: Option<u64>,
}

/// One prepared transaction.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PreparedSummary {
    pub gid: String,
    pub xid: Xid,
    pub database: Option<String>,
    pub prepared: Option<Time>,
    /// The number of its subtransactions. `None` through pageinspect, because the server does not
    /// list them.
    pub subtransactions: Option<usize>,
}

/// The backups of a repository, and the moments that they reach.
pub struct RepositoryOverview {
    pub backups: Vec<BackupEntry>,
    pub spans: Vec<ReachableSpan>,
}

impl RepositoryOverview {
    /// `None` unless `-D` names a repository. No backup is opened, so one that is broken is listed too.
    pub fn of(input: &Input) -> Result<Option<Self>, JobError> {
        let Some(path) = input.named_path().ok().filter(|_| input.server.is_none()) else {
            return Ok(None);
        };
        Ok(input.find_repository(path)?.map(|repository| Self {
            spans: input.reachable_spans(&repository),
            backups: repository.backups,
        }))
    }
}

/// Everything that `info` shows of a cluster.
pub struct ClusterOverview {
    pub cluster: ClusterSummary,
    pub databases: Vec<DatabaseSummary>,
    pub tablespaces: Vec<TablespaceSummary>,
    pub prepared: Vec<PreparedSummary>,
    /// `None` if a server refuses to list its files.
    pub disk: Option<DiskUsage>,
}

impl ClusterOverview {
    /// Describes the cluster and `databases`, and measures the size of their folders.
    pub fn of(cluster: &Cluster, databases: &[&DatabaseEntry], input: &Input) -> Self {
        let replay = input.replay.as_ref().filter(|_| !cluster.trust().has_only_pages());
        let reach = |replay| WalPast::reach_of(cluster.on_disk(), replay, input.source_options());
        let summary =
            ClusterSummary { wal_range: replay.and_then(reach), ..ClusterSummary::of(cluster) };
        Self {
            databases: parallel::map(databases.iter().copied(), |entry| database(cluster, entry)),
            tablespaces: cluster
                .shared
                .tablespaces
                .values()
                .map(|entry| tablespace(&*cluster.storage.source, entry))
                .collect(),
            prepared: cluster
                .logs
                .transactions
                .prepared()
                .iter()
                .map(|state| prepared(cluster, state))
                .collect(),
            disk: DiskUsage::of_cluster(cluster, input),
            cluster: summary,
        }
    }
}

fn database(cluster: &Cluster, entry: &DatabaseEntry) -> DatabaseSummary {
    let tablespaces = &cluster.shared.tablespaces;
    let elsewhere = tablespaces
        .values()
        .filter(|tablespace| tablespace.oid != entry.tablespace && tablespace.holds_databases());
    let size_elsewhere: u64 = elsewhere
        .filter_map(|tablespace| cluster.storage.source.size_of(&tablespace.folder_of(entry.oid)))
        .sum();
    DatabaseSummary {
        name: entry.name.clone(),
        oid: entry.oid,
        encoding: entry.encoding.and_then(|encoding| encoding.name()),
        tablespace: tablespaces
            .get(&entry.tablespace)
            .and_then(|tablespace| tablespace.name.clone()),
        path: entry.path.clone(),
        present: entry.is_present,
        size: cluster.storage.source.size_of(&entry.path).map(|size| size + size_elsewhere),
        datfrozenxid: entry.datfrozenxid,
        xid_age: entry.datfrozenxid.and_then(|xid| cluster.logs.transactions.age_of(xid)),
    }
}

fn tablespace(source: &dyn Source, entry: &Tablespace) -> TablespaceSummary {
    let Tablespace { oid, name, path, location, is_present } = entry.clone();
    TablespaceSummary {
        name,
        oid,
        size: source.size_of(&path),
        path,
        location,
        present: is_present,
    }
}

fn prepared(cluster: &Cluster, state: &TwoPhaseState) -> PreparedSummary {
    let database = cluster.database(state.database);
    PreparedSummary {
        gid: cluster.gid_of(state),
        xid: state.xid,
        database: database.and_then(|database| database.name.clone()),
        prepared: state.prepared_at,
        subtransactions: (!cluster.trust().has_only_pages()).then_some(state.subxacts.len()),
    }
}
