//! The first page of a new WAL, which has nothing but a shutdown checkpoint.

use super::{
    Timeline, crc,
    page::{LONG_HEADER_LEN, PAGE_LEN, WalIdentity, WalPageFlags},
    record::HEADER_LEN,
};
use crate::{base::types::Lsn, format::decode::join_fields};

/// `XLR_BLOCK_ID_DATA_SHORT`.
const SHORT_MAIN_DATA: u8 = 255;

/// The start of the page at `address`, where a segment begins. The rest of the segment is zeros.
/// `checkpoint` is the `CheckPoint` struct.
pub fn with_shutdown_checkpoint(
    writer: &WalIdentity,
    timeline: Timeline,
    address: Lsn,
    checkpoint: &[u8],
) -> Vec<u8> {
    let header: [u8; LONG_HEADER_LEN] = join_fields(&[
        &writer.dialect.wal_magic().to_le_bytes(),
        &WalPageFlags::XLP_LONG_HEADER.bits().to_le_bytes(),
        &timeline.to_le_bytes(),
        &address.0.to_le_bytes(),
        &[0; 8],
        &writer.system_identifier.unwrap_or(0).to_le_bytes(),
        &(writer.segment_len as u32).to_le_bytes(),
        &(PAGE_LEN as u32).to_le_bytes(),
    ]);
    // `RM_XLOG_ID` and `XLOG_CHECKPOINT_SHUTDOWN` are both zero, and so are `xl_xid` and `xl_prev`.
    let mut record =
        [&[0; HEADER_LEN][..], &[SHORT_MAIN_DATA, checkpoint.len() as u8], checkpoint].concat();
    let xl_tot_len = record.len() as u32;
    record[..4].copy_from_slice(&xl_tot_len.to_le_bytes());
    let xl_crc = crc::compute(&record);
    record[HEADER_LEN - 4..HEADER_LEN].copy_from_slice(&xl_crc.to_le_bytes());
    [&header[..], &record].concat()
}
