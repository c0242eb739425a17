//! What a primary tells its standbys: locks, and the transactions that are running.

use super::invalidation;
use crate::{
    base::{
        finding::Defect,
        types::{DatabaseKey, Oid, Xid},
    },
    format::{
        decode::{Reader, Trace, element},
        wal::kind::Standby,
    },
};

element! {
    /// An ACCESS EXCLUSIVE lock. `rel` is an OID, and not the number of a file.
    Lock, 12, "xid {xid} db {db} rel {rel}" { 0 xid: Xid, 4 db: Oid, 8 rel: Oid, }
}

pub fn describe(op: Standby, r: &mut Reader<impl Trace>) -> Result<(), Defect> {
    match op {
        Standby::Lock => r.counted::<Lock>("nlocks", "locks"),
        Standby::Invalidations => invalidation::describe_with_database(r),
        Standby::RunningXacts => RunningXacts::read(r).map(drop),
    }
}

/// The database and the OID of each relation that `xl_standby_locks` names.
pub fn locked_relations(r: &mut Reader) -> Result<Vec<DatabaseKey>, Defect> {
    let nlocks: u32 = r.field("nlocks")?;
    Ok(r.array::<Lock>("locks", nlocks as usize)?.map(|lock| (lock.db, lock.rel)).collect())
}

#[derive(Default)]
pub struct RunningXacts {
    pub next_xid: Xid,
    /// The prepared ones too.
    pub xids: Vec<Xid>,
}

impl RunningXacts {
    pub fn read(r: &mut Reader<impl Trace>) -> Result<Self, Defect> {
        let (xcnt, subxcnt): (u32, u32) = (r.field("xcnt")?, r.field("subxcnt")?);
        r.field::<bool>("subxid_overflow")?;
        let next_xid = r.aligned("nextXid")?;
        r.each::<Xid>(&["oldestRunningXid", "latestCompletedXid"])?;
        let xids = r.array("xids", xcnt as usize)?.collect();
        r.list::<Xid>("subxids", subxcnt as usize).map(|()| Self { next_xid, xids })
    }
}
