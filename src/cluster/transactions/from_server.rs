//! Transaction status from a running server, whose logs on disk are older than its shared buffers.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard},
};

use postgres::types::Type;

use crate::{
    base::types::{FullXid, MultiXactId, Xid, XidStatus},
    format::slru::{MemberMode, MultiXactMember},
    server::ReaderPool,
};

/// How many neighbouring xids one query fetches, because they are likely to be needed next.
const BATCH_XIDS: u32 = 512;
const MAX_CACHED: usize = 1 << 20;

/// Asks a server about transactions and multixacts, and caches the status of transactions.
pub struct ServerTransactions {
    readers: Arc<ReaderPool>,
    /// The server's next xid. `txid_status` raises an error for an xid that is not assigned yet.
    next: FullXid,
    cache: Mutex<StatusCache>,
}

#[derive(Default)]
struct StatusCache {
    known: HashMap<Xid, XidStatus>,
    /// During `prefetch_for`, the xids that have been asked about so far.
    wanted: Option<HashSet<Xid>>,
}

impl ServerTransactions {
    /// `next` is the server's next xid. That xid and all later ones count as in progress.
    pub fn new(readers: &Arc<ReaderPool>, next: FullXid) -> Self {
        Self { readers: readers.clone(), next, cache: Mutex::default() }
    }

    /// The status that `txid_status` gives. `Unknown` if the xid is too old, or if the query fails.
    pub fn status(&self, xid: Xid) -> XidStatus {
        if !xid.precedes(self.next.xid()) {
            return XidStatus::InProgress;
        }
        let mut cache = self.cache();
        if let Some(wanted) = &mut cache.wanted {
            wanted.insert(xid);
            return XidStatus::Committed;
        }
        if !cache.known.contains_key(&xid) {
            let first = xid.0 - xid.0 % BATCH_XIDS;
            self.query_statuses((first..=first + (BATCH_XIDS - 1)).map(Xid), &mut cache);
        }
        cache.known.get(&xid).copied().unwrap_or(XidStatus::Unknown)
    }

    /// Runs `work` with made-up answers, only to collect the xids that it asks about. Then fetches
    /// their real status in one query.
    pub fn prefetch_for(&self, work: impl FnOnce()) {
        self.cache().wanted = Some(HashSet::new());
        work();
        let mut cache = self.cache();
        let wanted = cache.wanted.take().unwrap_or_default();
        self.query_statuses(wanted.into_iter(), &mut cache);
    }

    fn query_statuses(&self, xids: impl Iterator<Item = Xid>, cache: &mut StatusCache) {
        let full = |xid: Xid| {
            let behind = self.next.xid().0.wrapping_sub(xid.0);
            let is_past = xid.is_normal() && xid.precedes(self.next.xid());
            self.next.0.checked_sub(behind.into()).filter(|_| is_past).map(u64::cast_signed)
        };
        let xids: Vec<_> = xids.filter_map(full).collect();
        if xids.is_empty() {
            return;
        }
        if cache.known.len() > MAX_CACHED {
            cache.known.clear();
        }
        cache.known.extend(xids.iter().map(|&xid| (Xid(xid as u32), XidStatus::Unknown)));
        let sql = "SELECT xid, txid_status(xid) FROM unnest($1) xid";
        for row in self.readers.query(sql, &[(&xids, Type::INT8_ARRAY)]).unwrap_or_default() {
            let status = match row.get(1) {
                Some("committed") => XidStatus::Committed,
                Some("aborted") => XidStatus::Aborted,
                Some("in progress") => XidStatus::InProgress,
                _ => XidStatus::Unknown,
            };
            cache.known.insert(Xid(row.get::<_, i64>(0) as u32), status);
        }
    }

    /// The members of a multixact. `None` if the query fails, and during [`Self::prefetch_for`].
    pub fn members(&self, multi: MultiXactId) -> Option<Vec<MultiXactMember>> {
        if self.cache().wanted.is_some() {
            return None;
        }
        let sql = "SELECT xid::text::int8, mode FROM pg_get_multixact_members($1::xid)";
        let rows = self.readers.query(sql, &[(&multi.to_string(), Type::TEXT)]).ok()?;
        let member = |row: &postgres::Row| {
            let mut modes = (0..).map_while(MemberMode::from_status);
            let mode = modes.find(|mode| mode.name() == row.get::<_, &str>(1))?;
            Some(MultiXactMember { xid: Xid(row.get::<_, i64>(0) as u32), mode })
        };
        rows.iter().map(member).collect()
    }

    fn cache(&self) -> MutexGuard<'_, StatusCache> {
        self.cache.lock().expect("no holder panics")
    }
}
