//! The records of logical replication: origins, and messages for decoding.

use super::{
    layout::layout,
    views::{LoggedText, ReadView},
};
use crate::base::types::{Lsn, Oid};

layout! {
    /// `xl_replorigin_set`: how far the changes from a replication origin have been applied.
    pub struct XlReploriginSet {
        remote_lsn: Lsn,
        node_id: u16,
        force: bool => align(8),
    }

    /// `xl_replorigin_drop`: a replication origin is dropped.
    pub struct XlReploriginDrop {
        node_id: u16,
    }

    /// `xl_logical_message`, written by `pg_logical_emit_message()`.
    pub struct XlLogicalMessage<'a> {
        db_id as "dbId": Oid,
        transactional: bool,
        prefix_size: u64 = aligned(),
        message_size: u64,
        prefix: LoggedText<'a> = c_text(),
        message: &'a [u8] = bytes_to_end(),
    }
}
