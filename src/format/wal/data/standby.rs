//! What a primary tells its standbys: locks, and the transactions that are running.

use super::{
    layout::layout,
    views::{LeafArray, ReadView},
};
use crate::{
    base::types::{Oid, Xid},
    format::decode::element,
};

element! {
    /// `xl_standby_lock`: an ACCESS EXCLUSIVE lock. `rel` is the relation's OID, not its filenode.
    XlStandbyLock, 12, "xid {xid} db {db} rel {rel}" { 0 xid: Xid, 4 db: Oid, 8 rel: Oid, }
}

layout! {
    /// `xl_standby_locks`: locks that were just taken, or that are held at a checkpoint.
    pub struct XlStandbyLocks<'a> {
        nlocks: u32,
        locks: LeafArray<'a, XlStandbyLock> = view(nlocks),
    }

    /// `xl_running_xacts`: the transactions that are running on the primary.
    pub struct XlRunningXacts<'a> {
        xcnt: u32,
        subxcnt: u32,
        subxid_overflow: bool,
        next_xid as "nextXid": Xid = aligned(),
        oldest_running_xid as "oldestRunningXid": Xid,
        latest_completed_xid as "latestCompletedXid": Xid,
        /// The top-level transactions, including the prepared ones.
        xids: LeafArray<'a, Xid> = view(xcnt),
        subxids: LeafArray<'a, Xid> = view(subxcnt),
    }
}
