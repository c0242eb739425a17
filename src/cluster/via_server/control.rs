//! The contents of `pg_control`, from SQL functions that any role may call.

use serde::Deserialize;

use crate::{
    base::{
        dialect::Dialect,
        types::{FullXid, Lsn, MultiXactId, Oid, Time, Xid, printable},
    },
    datadir::JobError,
    format::{
        control::{Checkpoint, CompileOptions, ControlFile, ControlVersions, DbState},
        page::BLOCK_SIZE,
    },
    server::ReaderPool,
};

/// The last four columns must be evaluated in this order. Then every transaction before `xmin` had
/// ended by `lsn`, and every id from the next xid and the next multixact on was assigned after
/// `lsn`.
const QUERY: &str = "
    SELECT system_identifier, pg_control_version, catalog_version_no,
        max_data_alignment, database_block_size, blocks_per_segment, wal_block_size, bytes_per_wal_segment,
        max_identifier_length, data_page_checksum_version,
        checkpoint_lsn - '0/0' AS checkpoint_lsn, redo_lsn - '0/0' AS redo_lsn, timeline_id,
        full_page_writes, checkpoint_time, next_oid::int8,
        (split_part(next_xid, ':', 1)::int8 << 32) + split_part(next_xid, ':', 2)::int8 AS next_xid,
        next_multixact_id::text::int8, next_multi_offset::text::int8, oldest_xid::text::int8,
        oldest_active_xid::text::int8, oldest_multi_xid::text::int8,
        array_position('{minimal,replica,logical}', current_setting('wal_level')) - 1 AS wal_level,
        current_setting('max_prepared_transactions')::int AS max_prepared_transactions,
        current_setting('track_commit_timestamp')::bool AS track_commit_timestamp,
        current_setting('server_version') AS server_version,
        to_regclass('pg_stat_undo_logs') IS NOT NULL AS is_zheap,
        pg_is_in_recovery() AS is_standby, now(),
        txid_snapshot_xmin(txid_current_snapshot()) AS xmin,
        CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
            ELSE pg_current_wal_insert_lsn() END - '0/0' AS lsn,
        age((txid_snapshot_xmin(txid_current_snapshot()) % 4294967296)::text::xid) AS xmin_age,
        mxid_age(oldest_multi_xid) AS oldest_multi_age
    FROM pg_control_system(), pg_control_init(), pg_control_checkpoint()";

#[derive(Deserialize)]
struct ControlRow {
    system_identifier: i64,
    pg_control_version: u32,
    catalog_version_no: u32,
    max_data_alignment: u32,
    database_block_size: u32,
    blocks_per_segment: u32,
    wal_block_size: u32,
    bytes_per_wal_segment: u32,
    max_identifier_length: u32,
    data_page_checksum_version: u32,
    checkpoint_lsn: u64,
    redo_lsn: u64,
    timeline_id: u32,
    full_page_writes: bool,
    checkpoint_time: Time,
    next_oid: Oid,
    next_xid: u64,
    next_multixact_id: u32,
    next_multi_offset: u64,
    oldest_xid: Xid,
    oldest_active_xid: Xid,
    oldest_multi_xid: u32,
    wal_level: u32,
    max_prepared_transactions: u32,
    track_commit_timestamp: bool,
    server_version: String,
    is_zheap: bool,
    is_standby: bool,
    now: Time,
    xmin: u64,
    lsn: u64,
    xmin_age: i32,
    oldest_multi_age: i32,
}

/// Returns the server's version, its `pg_control`, and what a checkpoint taken now would record.
pub fn query(readers: &ReaderPool) -> Result<(Dialect, ControlFile, Checkpoint), JobError> {
    let (row, path): (ControlRow, _) = (readers.record(QUERY, &[])?, readers.login.to_string());
    let ControlRow { pg_control_version, catalog_version_no, database_block_size: blcksz, .. } =
        row;
    if blcksz as usize != BLOCK_SIZE {
        return Err(JobError::block_size(path, blcksz));
    }
    let version = format!(
        "PostgreSQL {} with catalog version {catalog_version_no}",
        printable(&row.server_version)
    );
    let dialect = Dialect::with_catalog_version(catalog_version_no)
        .find(|dialect| dialect.is_zheap() == row.is_zheap)
        .ok_or(JobError::UnknownVersion { path, version })?;
    let checkpoint = Checkpoint {
        redo: Lsn(row.redo_lsn),
        this_timeline_id: row.timeline_id,
        full_page_writes: row.full_page_writes,
        next_xid: FullXid(row.next_xid),
        next_oid: row.next_oid,
        next_multi: MultiXactId(row.next_multixact_id),
        next_multi_offset: row.next_multi_offset,
        oldest_xid: row.oldest_xid,
        oldest_multi: MultiXactId(row.oldest_multi_xid),
        time: Some(row.checkpoint_time),
        oldest_active_xid: row.oldest_active_xid,
        oldest_xid_having_undo: None,
    };
    let now = Checkpoint {
        redo: Lsn(row.lsn),
        next_xid: FullXid(row.xmin.saturating_add_signed(row.xmin_age.into())),
        next_multi: MultiXactId(row.oldest_multi_xid.wrapping_add_signed(row.oldest_multi_age)),
        time: Some(row.now),
        oldest_active_xid: FullXid(row.xmin).xid(),
        ..checkpoint
    };
    let control = ControlFile {
        system_identifier: row.system_identifier.cast_unsigned(),
        signature: ControlVersions { pg_control_version, catalog_version_no },
        state: if row.is_standby { DbState::IN_ARCHIVE_RECOVERY } else { DbState::IN_PRODUCTION },
        check_point: Lsn(row.checkpoint_lsn),
        checkpoint,
        min_recovery_point: Lsn::default(),
        wal_level: row.wal_level,
        track_commit_timestamp: row.track_commit_timestamp,
        max_prepared_xacts: row.max_prepared_transactions,
        build: CompileOptions { max_align: row.max_data_alignment, blcksz },
        relseg_size: row.blocks_per_segment.max(1),
        slru_pages_per_segment: None,
        xlog_blcksz: row.wal_block_size,
        xlog_seg_size: row.bytes_per_wal_segment,
        name_data_len: row.max_identifier_length,
        data_checksum_version: row.data_page_checksum_version,
        zheap_page_trans_slots: None,
        crc: Ok(()),
    };
    Ok((dialect, control, now))
}
