//! The messages that tell other sessions to forget what they cached of the catalogs.

use std::fmt;

use super::{
    layout::layout,
    views::{LeafArray, ReadView},
};
use crate::{
    base::types::{Oid, serialize_as_text},
    format::decode::{Leaf, leaf_at},
};

/// The members of the union `SharedInvalidationMessage` that say which cache entry is meant.
#[derive(Clone, Copy)]
pub struct SharedInvalidationMessage {
    /// The number of a catalog cache. Each other kind of message has a negative id.
    id: i8,
    db_id: Oid,
    /// The catalog or the relation, in the kinds of message that name one.
    object: Oid,
}

impl Leaf for SharedInvalidationMessage {
    const LEN: usize = 16;

    fn from_le(bytes: &[u8]) -> Self {
        Self { id: leaf_at(bytes, 0), db_id: leaf_at(bytes, 4), object: leaf_at(bytes, 8) }
    }
}

impl fmt::Display for SharedInvalidationMessage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, db_id, object } = self;
        match id {
            0.. => write!(f, "catcache {id}"),
            -1 => write!(f, "catalog {object}"),
            -2 => write!(f, "relcache {object}"),
            -3 => write!(f, "smgr"),
            -4 => write!(f, "relmap db {db_id}"),
            -5 => write!(f, "snapshot {object}"),
            -6 => write!(f, "relsync {object}"),
            _ => write!(f, "unknown {id}"),
        }
    }
}

serialize_as_text!(SharedInvalidationMessage);

layout! {
    /// `xl_xact_invals`: a list of messages.
    pub struct XlXactInvals<'a> {
        nmsgs: u32 = aligned(),
        msgs: LeafArray<'a, SharedInvalidationMessage> = view(nmsgs),
    }

    /// `xl_invalidations`: the messages of a change that has no commit record to carry them.
    pub struct XlInvalidations<'a> {
        db_id as "dbId": Oid = aligned(),
        ts_id as "tsId": Oid,
        relcache_init_file_inval as "relcacheInitFileInval": bool,
        invals: XlXactInvals<'a> = XlXactInvals::read(),
    }
}
