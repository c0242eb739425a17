//! Commits, aborts, and the other records of transactions.

use super::{Data, invalidation};
use crate::{
    base::{
        finding::Defect,
        types::{Locator, Lsn, Oid, TimestampTz, Xid},
    },
    format::{
        decode::{Leaf, Reader, Trace, element, flags},
        twophase::TwoPhaseState,
        wal::{
            kind::{Kind, Transaction},
            record::Record,
        },
    },
};

flags! {
    Xinfo: u32 {
        DBINFO = 1 << 0,
        SUBXACTS = 1 << 1,
        RELFILELOCATORS = 1 << 2,
        INVALS = 1 << 3,
        TWOPHASE = 1 << 4,
        ORIGIN = 1 << 5,
        AE_LOCKS = 1 << 6,
        GID = 1 << 7,
        DROPPED_STATS = 1 << 8,
        APPLY_FEEDBACK = 1 << 29,
        UPDATE_RELCACHE_FILE = 1 << 30,
        FORCE_SYNC_COMMIT = 1 << 31,
    }
}

element!(StatisticsItem, 12, "{kind}/{dboid}/{objid}" { 0 kind: i32, 4 dboid: Oid, 8 objid: u32, });
element!(WideStatisticsItem, 16, "{kind}/{dboid}/{objid}" { 0 kind: i32, 4 dboid: Oid, 8 objid: u64, });

/// A commit or an abort.
pub struct Ending {
    /// The record's own, unless the transaction was prepared.
    pub xid: Xid,
    pub is_commit: bool,
    pub subxacts: Vec<Xid>,
    /// The files that go with it: those dropped by a commit, and those made by an abort.
    pub dropped: Vec<Locator>,
}

#[inline(always)]
fn is_ending(record: &Record) -> bool {
    use Transaction::{Abort, AbortPrepared, Commit, CommitPrepared};
    matches!(
        record.record_type.kind,
        Kind::Transaction(Commit | Abort | CommitPrepared | AbortPrepared)
    )
}

/// When the transaction ended, if this is a commit or an abort.
#[inline(always)]
pub fn end_time(record: &Record) -> Option<TimestampTz> {
    is_ending(record).then(|| read_time(&mut record.main_data()).ok())?
}

#[inline(always)]
fn read_time(r: &mut Reader<impl Trace>) -> Result<TimestampTz, Defect> {
    r.field("xact_time")
}

impl Ending {
    /// With its subtransactions.
    pub fn xids(&self) -> impl Iterator<Item = Xid> {
        self.subxacts.iter().copied().chain([self.xid])
    }

    #[inline]
    pub fn of(record: &Record) -> Option<Self> {
        is_ending(record).then(|| Self::read(&mut record.main_data(), record).ok())?
    }

    fn read(r: &mut Reader<impl Trace>, record: &Record) -> Result<Self, Defect> {
        read_time(r)?;
        let xinfo = r.field_if(record.record_type.has_high_bit(), "xinfo")?;
        let has = |flag| xinfo.is_some_and(|xinfo: Xinfo| xinfo.contains(flag));
        if has(Xinfo::DBINFO) {
            r.each::<Oid>(&["dbId", "tsId"])?;
        }
        let subxacts = read_list(r, has(Xinfo::SUBXACTS), "nsubxacts", "subxacts")?;
        let dropped = read_list(r, has(Xinfo::RELFILELOCATORS), "nrels", "rels")?;
        match (has(Xinfo::DROPPED_STATS), record.dialect.statistics_have_wide_object_ids()) {
            (true, true) => r.counted::<WideStatisticsItem>("nstats", "stats")?,
            (true, false) => r.counted::<StatisticsItem>("nstats", "stats")?,
            (false, _) => {}
        }
        if has(Xinfo::INVALS) {
            invalidation::describe_messages(r)?;
        }
        let prepared = r.field_if(has(Xinfo::TWOPHASE), "twophase_xid")?;
        if has(Xinfo::GID) {
            r.c_string("gid")?;
        }
        r.field_if::<Lsn>(has(Xinfo::ORIGIN), "origin_lsn")?;
        r.field_if::<TimestampTz>(has(Xinfo::ORIGIN), "origin_timestamp")?;
        let is_commit = matches!(
            record.record_type.kind,
            Kind::Transaction(Transaction::Commit | Transaction::CommitPrepared)
        );
        Ok(Self { xid: prepared.unwrap_or(record.header.xl_xid), is_commit, subxacts, dropped })
    }
}

fn read_list<V: Leaf>(
    r: &mut Reader<impl Trace>,
    is_present: bool,
    count_name: &'static str,
    name: &'static str,
) -> Result<Vec<V>, Defect> {
    match r.field_if::<u32>(is_present, count_name)? {
        Some(count) => Ok(r.array(name, count as usize)?.collect()),
        None => Ok(Vec::new()),
    }
}

pub(super) fn describe(op: Transaction, data: &mut Data<impl Trace>) -> Result<(), Defect> {
    let r = &mut data.main;
    match op {
        Transaction::Commit
        | Transaction::Abort
        | Transaction::CommitPrepared
        | Transaction::AbortPrepared => Ending::read(r, data.record).map(drop),
        Transaction::Prepare => {
            TwoPhaseState::read_start(r, data.record.dialect)?;
            r.rest("records");
            Ok(())
        }
        Transaction::Assignment => {
            r.field::<Xid>("xtop")?;
            r.counted::<Xid>("nsubxacts", "subxacts")
        }
        Transaction::Invalidation => invalidation::describe_messages(r),
    }
}
