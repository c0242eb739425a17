//! The messages that tell other sessions to forget what they cached of the catalogs.

use std::fmt;

use crate::{
    base::{
        finding::Defect,
        types::{Oid, serialize_as_text},
    },
    format::decode::{Leaf, Reader, Trace, leaf_at},
};

/// `SharedInvalidationMessage`. A cache's number is its own id; the other kinds have negative ones.
#[derive(Clone, Copy)]
pub struct Message {
    id: i8,
    database: Oid,
    object: Oid,
}

impl Leaf for Message {
    const LEN: usize = 16;

    fn from_le(bytes: &[u8]) -> Self {
        Self { id: leaf_at(bytes, 0), database: leaf_at(bytes, 4), object: leaf_at(bytes, 8) }
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, database, object } = self;
        match id {
            0.. => write!(f, "catcache {id}"),
            -1 => write!(f, "catalog {object}"),
            -2 => write!(f, "relcache {object}"),
            -3 => write!(f, "smgr"),
            -4 => write!(f, "relmap db {database}"),
            -5 => write!(f, "snapshot {object}"),
            -6 => write!(f, "relsync {object}"),
            _ => write!(f, "unknown {id}"),
        }
    }
}

serialize_as_text!(Message);

pub fn describe_messages(r: &mut Reader<impl Trace>) -> Result<(), Defect> {
    r.counted::<Message>("nmsgs", "msgs")
}

/// The messages of a change that has no commit record to carry them.
pub fn describe_with_database(r: &mut Reader<impl Trace>) -> Result<(), Defect> {
    r.each::<Oid>(&["dbId", "tsId"])?;
    r.field::<bool>("relcacheInitFileInval")?;
    describe_messages(r)
}
