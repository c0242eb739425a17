//! Checks that the transaction ids and multixact ids in a table's tuples are in the possible range.

use crate::{
    base::{
        finding::{Defect, defect},
        types::{MultiXactId, Xid},
    },
    cluster::{Relation, StatusReader},
    format::heap::{Infomask, TupleHeader},
};

/// The ids from `oldest` up to but not including `next`. The range may wrap around.
#[derive(Clone, Copy)]
struct IdRange {
    oldest: u32,
    /// Where `oldest` and `next` come from, for messages.
    names: (&'static str, &'static str),
    next: u32,
}

impl IdRange {
    /// Each argument is an id with its name. The table's `own` oldest id is the tighter limit, so
    /// it is used unless it is zero or after `next`.
    fn new(
        own: (u32, &'static str),
        cluster: (u32, &'static str),
        next: (u32, &'static str),
    ) -> Self {
        let is_sound = own.0 != 0 && next.0.wrapping_sub(own.0).cast_signed() >= 0;
        let (oldest, name) = if is_sound { own } else { cluster };
        Self { oldest, names: (name, next.1), next: next.0 }
    }

    /// Whether `id` is in the range. A recent page may have ids that were assigned after the
    /// checkpoint, so only the lower limit applies to it.
    #[inline]
    fn contains(self, id: u32, is_recent: bool) -> bool {
        let width = if is_recent { i32::MAX as u32 } else { self.next.wrapping_sub(self.oldest) };
        id.wrapping_sub(self.oldest) < width
    }

    /// The message for an `id` that is outside the range.
    #[cold]
    fn describe_outside(self, field: &str, id: u32) -> String {
        match id.wrapping_sub(self.next).cast_signed() >= 0 {
            true => {
                format!("{field} is {id}, but must be older than {} {}", self.names.1, self.next)
            }
            false => {
                format!("{field} is {id}, which is older than {} {}", self.names.0, self.oldest)
            }
        }
    }
}

/// The ranges of transaction ids and multixact ids that one table's tuples can have.
#[derive(Clone, Copy)]
pub struct XidLimits {
    xids: IdRange,
    multis: IdRange,
}

impl XidLimits {
    /// The limits from `pg_class` and the last checkpoint. `None` if `pg_control` is missing or
    /// damaged.
    pub fn of(table: &Relation) -> Option<Self> {
        let (checkpoint, own) = (table.logs.transactions.checkpoint()?, table.statistics);
        Some(Self {
            xids: IdRange::new(
                (own.relfrozenxid.0, "the table's relfrozenxid"),
                (checkpoint.oldest_xid.0, "the cluster's oldest xid"),
                (checkpoint.next_xid.xid().0, "the cluster's next xid"),
            ),
            multis: IdRange::new(
                (own.relminmxid.0, "the table's relminmxid"),
                (checkpoint.oldest_multi.0, "the cluster's oldest multixact"),
                (checkpoint.next_multi.0, "the cluster's next multixact"),
            ),
        })
    }

    #[inline]
    fn check_xid(&self, field: &str, xid: Xid, is_recent: bool) -> Result<(), Defect> {
        if self.xids.contains(xid.0, is_recent) || !xid.is_normal() {
            return Ok(());
        }
        Err(defect!(XidOutOfRange, "{}", self.xids.describe_outside(field, xid.0)))
    }

    /// Fails if an id in a heap tuple's header is out of range. `is_recent` says whether its page
    /// was written after the redo point.
    #[inline]
    pub fn check(
        &self,
        header: &TupleHeader,
        is_recent: bool,
        statuses: &mut StatusReader,
    ) -> Result<(), Defect> {
        let has = |flags| header.t_infomask.intersects(flags);
        if !header.is_frozen() {
            self.check_xid("t_xmin", header.t_xmin, is_recent)?;
        }
        let is_unhinted = !has(Infomask::HEAP_XMIN_COMMITTED | Infomask::HEAP_XMIN_INVALID);
        if is_unhinted && has(Infomask::HEAP_MOVED_OFF | Infomask::HEAP_MOVED_IN) {
            if header.t_field3 == 0 {
                return Err(defect!(
                    XidOutOfRange,
                    "the tuple has HEAP_MOVED_OFF or HEAP_MOVED_IN set, but t_xvac is 0"
                ));
            }
            self.check_xid("t_xvac", Xid(header.t_field3), is_recent)?;
        }
        match has(Infomask::HEAP_XMAX_IS_MULTI) {
            true => self.check_multixact(header, is_recent, statuses),
            false if header.is_changed() => self.check_xid("t_xmax", header.t_xmax, is_recent),
            false => Ok(()),
        }
    }

    /// Checks the multixact in `t_xmax`. It does so even if the hint bits say that `t_xmax` is
    /// invalid, because freezing ignores those bits.
    fn check_multixact(
        &self,
        header: &TupleHeader,
        is_recent: bool,
        statuses: &mut StatusReader,
    ) -> Result<(), Defect> {
        let multi = MultiXactId(header.t_xmax.0);
        let lock_modes = Infomask::HEAP_XMAX_EXCL_LOCK | Infomask::HEAP_XMAX_KEYSHR_LOCK;
        // `HEAP_LOCKED_UPGRADED`: a share lock from before 9.3, whose multixact pg_upgrade dropped.
        if header.xmax_only_locks() && !header.t_infomask.intersects(lock_modes) {
            return Ok(());
        }
        if multi.0 == 0 || !self.multis.contains(multi.0, is_recent) {
            return Err(defect!(
                MultixactOutOfRange,
                "{}",
                self.multis.describe_outside("the multixact in t_xmax", multi.0)
            ));
        }
        match (header.is_changed() && !is_recent).then(|| statuses.updater(multi)).flatten() {
            Some(Xid::INVALID) => Err(defect!(
                MultixactOutOfRange,
                "the tuple is marked as updated or deleted, but multixact {multi} in its t_xmax has only lockers"
            )),
            Some(updater) => self.check_xid("the multixact's updating xid", updater, is_recent),
            None => Ok(()),
        }
    }

    /// Fails if the xid in a zheap transaction slot is in the future. There is no lower limit,
    /// because zheap does not freeze.
    pub fn check_slot(&self, slot: u32, xid: Xid) -> Result<(), Defect> {
        if xid.precedes(Xid(self.xids.next)) {
            return Ok(());
        }
        Err(defect!(
            XidOutOfRange,
            "in transaction slot {slot}, {}",
            self.xids.describe_outside("the xid", xid.0)
        ))
    }
}
