//! The records that say when they were written.

use super::{
    transaction::end_time,
    xlog::{XlCheckPoint, XlRestorePoint},
};
use crate::{
    base::types::TimestampTz,
    format::wal::{
        kind::{RecordKind, XlogOp},
        record::WalRecord,
    },
};

/// The time in a commit, an abort, a restore point or a checkpoint. A checkpoint has the second in
/// which it began.
pub fn logged_time(record: &WalRecord) -> Option<TimestampTz> {
    let r = &mut record.main_data();
    match record.record_type.kind {
        RecordKind::Xlog(XlogOp::RestorePoint) => Some(XlRestorePoint::read(r).ok()?.rp_time),
        RecordKind::Xlog(XlogOp::CheckpointOnline | XlogOp::CheckpointShutdown) => {
            Some(XlCheckPoint::read(r, record.dialect).ok()?.time.time()?.into())
        }
        _ => end_time(record),
    }
}
