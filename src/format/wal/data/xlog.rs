//! The records of the log itself: checkpoints, backups and settings.

use super::{
    layout::layout,
    views::{LoggedText, ReadView},
};
use crate::{
    base::{
        dialect::Dialect,
        types::{FullXid, Lsn, MultiXactId, Oid, TimestampTz, UnixTime, Xid},
    },
    format::{slru, wal::Timeline},
};

/// `MAXFNAMELEN`.
const NAME_LEN: usize = 64;

layout! {
    /// `CheckPoint`: the data of a checkpoint record, of which `pg_control` keeps a copy.
    pub struct XlCheckPoint(dialect: Dialect) {
        redo: Lsn = aligned(),
        this_timeline_id as "ThisTimeLineID": Timeline,
        prev_timeline_id as "PrevTimeLineID": Timeline,
        full_page_writes as "fullPageWrites": bool,
        wal_level: Option<u32> = aligned() where dialect.checkpoint_has_wal_level(),
        logical_decoding_enabled as "logicalDecodingEnabled": Option<bool>
            where dialect.checkpoint_has_logical_decoding(),
        next_xid as "nextXid": FullXid = aligned(),
        next_oid as "nextOid": Oid,
        next_multi as "nextMulti": MultiXactId,
        next_multi_offset as "nextMultiOffset": u64 = slru::read_offset("nextMultiOffset", dialect),
        oldest_xid as "oldestXid": Xid,
        oldest_xid_db as "oldestXidDB": Oid,
        oldest_multi as "oldestMulti": MultiXactId,
        oldest_multi_db as "oldestMultiDB": Oid,
        time: UnixTime = aligned(),
        oldest_commit_ts_xid as "oldestCommitTsXid": Xid,
        newest_commit_ts_xid as "newestCommitTsXid": Xid,
        oldest_active_xid as "oldestActiveXid": Xid,
        oldest_xid_with_epoch_having_undo as "oldestXidWithEpochHavingUndo": Option<FullXid>
            = aligned() where dialect.is_zheap() => align(8),
    }

    /// CHECKPOINT_REDO, which marks the redo point of an online checkpoint from 17 on.
    pub struct XlCheckpointRedo {
        wal_level: u32,
    }

    /// NEXTOID. The server may hand out the OIDs below this one without logging again.
    pub struct XlNextOid {
        next_oid as "nextOid": Oid,
    }

    /// BACKUP_END. The backup that began at `startpoint` is consistent from this record on.
    pub struct XlBackupEnd {
        startpoint: Lsn,
    }

    /// FPW_CHANGE: the new value of `full_page_writes`.
    pub struct XlFpwChange {
        full_page_writes as "fullPageWrites": bool,
    }

    /// LOGICAL_DECODING_STATUS_CHANGE. From 19 on, the server turns logical decoding on and off by
    /// itself under `wal_level = replica`.
    pub struct XlLogicalDecodingStatusChange {
        enabled: bool,
    }

    /// ASSIGN_LSN, which gives an LSN to an index page whose changes are not logged.
    pub struct XlAssignLsn<'a> {
        /// Zeros. A record must have some data.
        dummy: &'a [u8] = bytes(4),
    }

    /// `xl_parameter_change`: the settings that a standby must know of.
    pub struct XlParameterChange {
        max_connections as "MaxConnections": u32,
        max_worker_processes: u32,
        max_wal_senders: u32,
        max_prepared_xacts: u32,
        max_locks_per_xact: u32,
        wal_level: u32,
        wal_log_hints: bool,
        track_commit_timestamp: bool => align(4),
    }

    /// `xl_restore_point`, written by `pg_create_restore_point()`.
    pub struct XlRestorePoint<'a> {
        rp_time: TimestampTz,
        rp_name: LoggedText<'a> = padded_text(NAME_LEN),
    }

    /// `xl_end_of_recovery`: a standby was promoted.
    pub struct XlEndOfRecovery(dialect: Dialect) {
        end_time: TimestampTz,
        this_timeline_id as "ThisTimeLineID": Timeline,
        prev_timeline_id as "PrevTimeLineID": Timeline,
        wal_level: Option<u32> where dialect.checkpoint_has_wal_level() => align(8),
    }

    /// `xl_overwrite_contrecord`. It takes the place of the rest of a record that a crash cut off.
    pub struct XlOverwriteContrecord {
        overwritten_lsn: Lsn,
        overwrite_time: TimestampTz,
    }
}
