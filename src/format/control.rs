//! `global/pg_control`: the cluster's state, its last checkpoint and its compile-time options.

use memchr::memmem;

use super::{
    decode::{Reader, Silent, Trace},
    integrity::verify_crc,
    wal::data::xlog::XlCheckPoint,
};
use crate::base::{
    dialect::Dialect,
    finding::{Code, Defect},
    types::{FullXid, Lsn, MultiXactId, Oid, Time, Xid},
};

/// Stored in `floatFormat` by every version.
pub(super) const FLOAT_FORMAT: f64 = 1_234_567.0;

/// The two version numbers, which are at the same offset in `pg_control` in every version and on
/// every architecture.
#[derive(Clone, Copy, Debug)]
pub struct ControlVersions {
    pub pg_control_version: u32,
    pub catalog_version_no: u32,
}

impl ControlVersions {
    /// Reads the version numbers from the start of the file, without checking its CRC.
    pub fn read(file: &[u8]) -> Result<Self, Defect> {
        let mut r = Reader::new(file);
        r.field::<u64>("system_identifier")?;
        Self::read_versions(&mut r)
    }

    fn read_versions(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        Ok(Self {
            pg_control_version: r.field("pg_control_version")?,
            catalog_version_no: r.field("catalog_version_no")?,
        })
    }

    /// Whether some release, supported or not, could have written these numbers.
    pub fn is_plausible(self) -> bool {
        (70..10_000).contains(&self.pg_control_version)
    }

    /// Whether the version is plausible with its bytes swapped, as in a big-endian server's file.
    pub fn is_big_endian(self) -> bool {
        Self { pg_control_version: self.pg_control_version.swap_bytes(), ..self }.is_plausible()
    }
}

/// The two compile-time options that are stored on either side of `floatFormat`.
#[derive(Clone, Copy, Debug)]
pub struct CompileOptions {
    pub max_align: u32,
    pub blcksz: u32,
}

impl CompileOptions {
    /// Finds the options by searching for the value of `floatFormat`, because its offset depends on
    /// how the server was compiled. `None` if the file does not have that value.
    pub fn find(file: &[u8]) -> Option<Self> {
        let float_format = memmem::find(file, &FLOAT_FORMAT.to_le_bytes())?;
        Self::read(&mut Reader::new(&file[float_format.checked_sub(size_of::<u32>())?..])).ok()
    }

    fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        let max_align = r.aligned("maxAlign")?;
        r.field::<f64>("floatFormat")?;
        Ok(Self { max_align, blcksz: r.field("blcksz")? })
    }
}

/// `DBState`: whether the cluster was running, in recovery or shut down. It may be any number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DbState(pub(super) u32);

impl DbState {
    pub const SHUT_DOWN: Self = Self(1);
    pub const SHUT_DOWN_IN_RECOVERY: Self = Self(2);
    pub const IN_ARCHIVE_RECOVERY: Self = Self(5);
    pub const IN_PRODUCTION: Self = Self(6);

    /// The state as `pg_controldata` prints it, or `None` for an unknown number.
    pub fn name(self) -> Option<&'static str> {
        let names = [
            "starting up",
            "shut down",
            "shut down in recovery",
            "shutting down",
            "in crash recovery",
            "in archive recovery",
            "in production",
        ];
        names.get(self.0 as usize).copied()
    }
}

/// The fields of `CheckPoint` that pgstrata uses. Both `pg_control` and a checkpoint record in the
/// WAL hold this struct.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checkpoint {
    pub redo: Lsn,
    pub this_timeline_id: u32,
    pub full_page_writes: bool,
    pub next_xid: FullXid,
    pub next_oid: Oid,
    pub next_multi: MultiXactId,
    pub next_multi_offset: u64,
    pub oldest_xid: Xid,
    pub oldest_multi: MultiXactId,
    pub time: Option<Time>,
    /// Invalid in a shutdown checkpoint, and when `wal_level` is `minimal`.
    pub oldest_active_xid: Xid,
    /// The oldest transaction whose undo is kept. `None` except in the zheap forks.
    pub oldest_xid_having_undo: Option<FullXid>,
}

impl Checkpoint {
    /// Reads the whole struct, including the padding at its end.
    pub fn read(r: &mut Reader<impl Trace>, dialect: Dialect) -> Result<Self, Defect> {
        let all = XlCheckPoint::read(r, dialect)?;
        Ok(Self {
            redo: all.redo,
            this_timeline_id: all.this_timeline_id,
            full_page_writes: all.full_page_writes,
            next_xid: all.next_xid,
            next_oid: all.next_oid,
            next_multi: all.next_multi,
            next_multi_offset: all.next_multi_offset,
            oldest_xid: all.oldest_xid,
            oldest_multi: all.oldest_multi,
            time: all.time.time(),
            oldest_active_xid: all.oldest_active_xid,
            oldest_xid_having_undo: all.oldest_xid_with_epoch_having_undo,
        })
    }
}

/// The fields of `ControlFileData` that pgstrata uses.
#[derive(Clone, Debug)]
pub struct ControlFile {
    pub system_identifier: u64,
    pub signature: ControlVersions,
    pub state: DbState,
    /// The LSN of the last checkpoint record.
    pub check_point: Lsn,
    /// A copy of the last checkpoint record's contents.
    pub checkpoint: Checkpoint,
    /// How far a standby or a backup must replay before its files are consistent.
    pub min_recovery_point: Lsn,
    pub wal_level: u32,
    pub max_prepared_xacts: u32,
    pub track_commit_timestamp: bool,
    pub build: CompileOptions,
    pub relseg_size: u32,
    /// `None` before PostgreSQL 19, which began to record it.
    pub slru_pages_per_segment: Option<u32>,
    pub xlog_blcksz: u32,
    pub xlog_seg_size: u32,
    pub name_data_len: u32,
    pub data_checksum_version: u32,
    pub zheap_page_trans_slots: Option<u32>,
    /// The result of the CRC check. If it failed, use the other fields only for display.
    pub crc: Result<(), Defect>,
}

impl ControlFile {
    /// Fails only if the file is too short. A wrong CRC is reported in the `crc` field.
    pub fn read(file: &[u8], dialect: Dialect) -> Result<Self, Defect> {
        Self::read_traced(file, dialect, Silent)
    }

    /// Like [`Self::read`], and reports each field to `trace`.
    pub(super) fn read_traced(
        file: &[u8],
        dialect: Dialect,
        trace: impl Trace,
    ) -> Result<Self, Defect> {
        let r = &mut Reader::traced(file, trace);
        let system_identifier = r.field("system_identifier")?;
        let signature = ControlVersions::read_versions(r)?;
        let state = DbState(r.field("state")?);
        r.aligned::<i64>("time")?;
        let check_point = r.field("checkPoint")?;
        let checkpoint = Checkpoint::read(r, dialect)?;
        r.field::<Lsn>("unloggedLSN")?;
        let min_recovery_point = r.field("minRecoveryPoint")?;
        r.field::<u32>("minRecoveryPointTLI")?;
        r.aligned::<Lsn>("backupStartPoint")?;
        r.field::<Lsn>("backupEndPoint")?;
        r.field::<bool>("backupEndRequired")?;
        let wal_level = r.aligned("wal_level")?;
        r.field::<bool>("wal_log_hints")?;
        r.aligned::<u32>("MaxConnections")?;
        r.field::<u32>("max_worker_processes")?;
        r.field::<u32>("max_wal_senders")?;
        let max_prepared_xacts = r.field("max_prepared_xacts")?;
        r.field::<u32>("max_locks_per_xact")?;
        let track_commit_timestamp = r.field("track_commit_timestamp")?;
        let build = CompileOptions::read(r)?;
        let relseg_size = r.field("relseg_size")?;
        let slru_pages_per_segment =
            r.field_if(dialect.control_has_slru_segment_size(), "slru_pages_per_segment")?;
        let xlog_blcksz = r.field("xlog_blcksz")?;
        let xlog_seg_size = r.field("xlog_seg_size")?;
        let name_data_len = r.field("nameDataLen")?;
        r.field::<u32>("indexMaxKeys")?;
        r.field::<u32>("toast_max_chunk_size")?;
        r.field::<u32>("loblksize")?;
        r.aligned_if::<bool>(dialect.control_has_float4_by_val(), "float4ByVal")?;
        r.field::<bool>("float8ByVal")?;
        r.aligned_if::<u32>(
            dialect.control_has_initial_checksum_version(),
            "data_checksum_version_init",
        )?;
        let data_checksum_version = r.aligned("data_checksum_version")?;
        let zheap_page_trans_slots = r.aligned_if(dialect.is_zheap(), "zheap_page_trans_slots")?;
        r.aligned_if::<bool>(dialect.control_has_char_signedness(), "default_char_signedness")?;
        r.bytes("mock_authentication_nonce", 32)?;
        Ok(Self {
            system_identifier,
            signature,
            state,
            check_point,
            checkpoint,
            min_recovery_point,
            wal_level,
            max_prepared_xacts,
            track_commit_timestamp,
            build,
            relseg_size,
            slru_pages_per_segment,
            xlog_blcksz,
            xlog_seg_size,
            name_data_len,
            data_checksum_version,
            zheap_page_trans_slots,
            crc: verify_crc(r, file, Code::ControlDamaged),
        })
    }

    /// Moves the redo pointer back to `start`, where a base backup began. `pg_control` is copied
    /// last, so it may describe a checkpoint that happened while the other files were copied.
    pub fn replayed_from(mut self, start: Option<Lsn>) -> Self {
        if let Some(start) = start.filter(|&start| start < self.checkpoint.redo) {
            (self.checkpoint.redo, self.checkpoint.oldest_active_xid) = (start, Xid::INVALID);
        }
        self
    }

    /// The value of the `wal_level` setting, or `None` for an unknown number.
    pub fn wal_level_name(&self) -> Option<&'static str> {
        ["minimal", "replica", "logical"].get(self.wal_level as usize).copied()
    }
}
