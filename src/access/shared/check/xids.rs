//! The transaction and multixact ids that a table's tuples can hold.

use crate::{
    base::{
        finding::{Defect, defect},
        types::{MultiXactId, Xid},
    },
    cluster::{Relation, StatusReader},
    format::heap::{Infomask, TupleHeader},
};

/// Ids from `oldest`, up to but not including `next`, around the circle.
#[derive(Clone, Copy)]
struct Window {
    oldest: u32,
    /// What gives the oldest, and the next.
    names: (&'static str, &'static str),
    next: u32,
}

impl Window {
    /// A table's own limit is the tighter, if it can be right.
    fn new(
        own: (u32, &'static str),
        cluster: (u32, &'static str),
        next: (u32, &'static str),
    ) -> Self {
        let is_sound = own.0 != 0 && next.0.wrapping_sub(own.0).cast_signed() >= 0;
        let (oldest, name) = if is_sound { own } else { cluster };
        Self { oldest, names: (name, next.1), next: next.0 }
    }

    /// A page written since the checkpoint has later ids than it knows.
    #[inline(always)]
    fn holds(self, id: u32, is_recent: bool) -> bool {
        let width = if is_recent { i32::MAX as u32 } else { self.next.wrapping_sub(self.oldest) };
        id.wrapping_sub(self.oldest) < width
    }

    #[cold]
    fn breach(self, field: &str, id: u32) -> String {
        match id.wrapping_sub(self.next).cast_signed() >= 0 {
            true => format!("{field} {id} is not below {} {}", self.names.1, self.next),
            false => format!("{field} {id} is older than {} {}", self.names.0, self.oldest),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Limits {
    xids: Window,
    multis: Window,
}

impl Limits {
    /// `None` without a sound `pg_control`.
    pub fn of(table: &Relation) -> Option<Self> {
        let (checkpoint, own) = (table.logs.transactions.checkpoint()?, table.statistics);
        Some(Self {
            xids: Window::new(
                (own.relfrozenxid.0, "the table's relfrozenxid"),
                (checkpoint.oldest_xid.0, "the cluster's oldest xid"),
                (checkpoint.next_xid.xid().0, "the cluster's next xid"),
            ),
            multis: Window::new(
                (own.relminmxid.0, "the table's relminmxid"),
                (checkpoint.oldest_multi.0, "the cluster's oldest multixact"),
                (checkpoint.next_multi.0, "the cluster's next multixact"),
            ),
        })
    }

    #[inline(always)]
    fn xid(&self, field: &str, xid: Xid, is_recent: bool) -> Result<(), Defect> {
        if self.xids.holds(xid.0, is_recent) || !xid.is_normal() {
            return Ok(());
        }
        Err(defect!(XidOutOfRange, "{}", self.xids.breach(field, xid.0)))
    }

    #[inline(always)]
    pub fn check(
        &self,
        header: &TupleHeader,
        is_recent: bool,
        statuses: &mut StatusReader,
    ) -> Result<(), Defect> {
        let has = |flags| header.t_infomask.intersects(flags);
        if !header.is_frozen() {
            self.xid("t_xmin", header.t_xmin, is_recent)?;
        }
        let is_unhinted = !has(Infomask::HEAP_XMIN_COMMITTED | Infomask::HEAP_XMIN_INVALID);
        if is_unhinted && has(Infomask::HEAP_MOVED_OFF | Infomask::HEAP_MOVED_IN) {
            if header.t_field3 == 0 {
                return Err(defect!(XidOutOfRange, "it is marked as moved, and t_xvac is 0"));
            }
            self.xid("t_xvac", Xid(header.t_field3), is_recent)?;
        }
        match has(Infomask::HEAP_XMAX_IS_MULTI) {
            true => self.multi(header, is_recent, statuses),
            false if header.is_changed() => self.xid("t_xmax", header.t_xmax, is_recent),
            false => Ok(()),
        }
    }

    /// Whatever the hints say, since freezing ignores them.
    fn multi(
        &self,
        header: &TupleHeader,
        is_recent: bool,
        statuses: &mut StatusReader,
    ) -> Result<(), Defect> {
        let multi = MultiXactId(header.t_xmax.0);
        let lock_modes = Infomask::HEAP_XMAX_EXCL_LOCK | Infomask::HEAP_XMAX_KEYSHR_LOCK;
        // A share lock from before 9.3, whose multixact pg_upgrade left behind.
        if header.xmax_only_locks() && !header.t_infomask.intersects(lock_modes) {
            return Ok(());
        }
        if multi.0 == 0 || !self.multis.holds(multi.0, is_recent) {
            return Err(defect!(
                MultixactOutOfRange,
                "{}",
                self.multis.breach("multixact", multi.0)
            ));
        }
        match (header.is_changed() && !is_recent).then(|| statuses.updater(multi)).flatten() {
            Some(Xid::INVALID) => Err(defect!(
                MultixactOutOfRange,
                "it is marked as changed, and multixact {multi} has only lockers"
            )),
            Some(updater) => self.xid("the updater", updater, is_recent),
            None => Ok(()),
        }
    }

    /// zheap freezes nothing, so its slots have only an upper limit.
    pub fn check_slot(&self, slot: u32, xid: Xid) -> Result<(), Defect> {
        if xid.precedes(Xid(self.xids.next)) {
            return Ok(());
        }
        Err(defect!(XidOutOfRange, "in slot {slot}, {}", self.xids.breach("xid", xid.0)))
    }
}
