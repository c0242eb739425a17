//! The records of the log itself: checkpoints, backups and settings.

use crate::{
    base::{
        dialect::Dialect,
        finding::Defect,
        types::{Lsn, Oid, TimestampTz},
    },
    format::{
        control::Checkpoint,
        decode::{Reader, Trace},
        wal::kind::Xlog,
    },
};

/// `MAXFNAMELEN`.
const NAME_LEN: usize = 64;

pub fn describe(op: Xlog, r: &mut Reader<impl Trace>, dialect: Dialect) -> Result<(), Defect> {
    match op {
        Xlog::CheckpointShutdown | Xlog::CheckpointOnline => Checkpoint::read(r, dialect).map(drop),
        Xlog::CheckpointRedo => r.each::<u32>(&["wal_level"]),
        Xlog::NextOid => r.each::<Oid>(&["nextOid"]),
        Xlog::BackupEnd => r.each::<Lsn>(&["startpoint"]),
        Xlog::FpwChange => r.each::<bool>(&["fullPageWrites"]),
        Xlog::ParameterChange => {
            r.each::<u32>(&["MaxConnections", "max_worker_processes", "max_wal_senders"])?;
            r.each::<u32>(&["max_prepared_xacts", "max_locks_per_xact", "wal_level"])?;
            r.each::<bool>(&["wal_log_hints", "track_commit_timestamp"])?;
            r.align(4)
        }
        Xlog::RestorePoint => {
            r.field::<TimestampTz>("rp_time")?;
            r.padded_string("rp_name", NAME_LEN).map(drop)
        }
        Xlog::EndOfRecovery => {
            r.field::<TimestampTz>("end_time")?;
            r.each::<u32>(&["ThisTimeLineID", "PrevTimeLineID"])?;
            r.field_if::<u32>(dialect.checkpoint_has_wal_level(), "wal_level")?;
            r.align(8)
        }
        Xlog::OverwriteContrecord => {
            r.field::<Lsn>("overwritten_lsn")?;
            r.each::<TimestampTz>(&["overwrite_time"])
        }
        Xlog::Noop | Xlog::Switch | Xlog::Fpi | Xlog::FpiForHint => Ok(()),
    }
}
