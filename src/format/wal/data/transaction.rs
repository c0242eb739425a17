//! Commits, aborts, and the other records of transactions.

use super::{
    invalidation::XlXactInvals,
    layout::layout,
    views::{LeafArray, LoggedText, ReadView},
};
use crate::{
    base::{
        dialect::Dialect,
        finding::{Code, Defect},
        types::{Locator, Lsn, Oid, TimestampTz, UndoPtr, Xid},
    },
    format::{
        decode::{Reader, Trace, element, flags},
        integrity::read_magic,
        page::MAXALIGN,
        wal::{
            kind::{RecordKind, TransactionOp},
            record::WalRecord,
        },
    },
};

const TWOPHASE_MAGIC: u32 = 0x57F9_4534;

/// zheap keeps undo for permanent, unlogged and temporary tables apart.
const UNDO_PERSISTENCES: u32 = 3;

flags! {
    /// Which optional parts a commit or an abort has, and what a standby must do when it replays it.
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

element! {
    /// `xl_xact_stats_item` in 15 to 17: an object whose statistics are dropped.
    XlXactStatsItem, 12, "{kind}/{dboid}/{objid}" { 0 kind: i32, 4 dboid: Oid, 8 objid: u32, }
}

element! {
    /// `xl_xact_stats_item` from 18 on, where the object's id has 64 bits.
    XlXactWideStatsItem, 16, "{kind}/{dboid}/{objid}" { 0 kind: i32, 4 dboid: Oid, 8 objid: u64, }
}

layout! {
    /// `xl_xact_commit` or `xl_xact_abort`: the part that every commit and abort begins with.
    pub struct XlXactTime {
        xact_time: TimestampTz,
    }

    /// A whole commit or abort, as in `xl_xact_parsed_commit` and `xl_xact_parsed_abort`.
    pub struct XlXactParsed<'a>(record: &WalRecord) {
        time: XlXactTime = XlXactTime::read(),
        xinfo: Option<Xinfo> where record.record_type.has_high_bit(),
        db_id as "dbId": Option<Oid> where has(xinfo, Xinfo::DBINFO),
        ts_id as "tsId": Option<Oid> where has(xinfo, Xinfo::DBINFO),
        subxacts: Option<XlXactSubxacts<'a>> = XlXactSubxacts::read()
            where has(xinfo, Xinfo::SUBXACTS),
        rels: Option<XlXactRelfilelocators<'a>> = XlXactRelfilelocators::read()
            where has(xinfo, Xinfo::RELFILELOCATORS),
        stats: Option<XlXactStatsItems<'a>> = XlXactStatsItems::read(record.dialect)
            where has(xinfo, Xinfo::DROPPED_STATS),
        invals: Option<XlXactInvals<'a>> = XlXactInvals::read() where has(xinfo, Xinfo::INVALS),
        /// The prepared transaction that this record ends.
        twophase_xid: Option<Xid> where has(xinfo, Xinfo::TWOPHASE),
        twophase_gid as "gid": Option<LoggedText<'a>> = c_text() where has(xinfo, Xinfo::GID),
        origin_lsn: Option<Lsn> where has(xinfo, Xinfo::ORIGIN),
        origin_timestamp: Option<TimestampTz> where has(xinfo, Xinfo::ORIGIN),
    }

    /// `xl_xact_subxacts`: a list of subtransactions.
    pub struct XlXactSubxacts<'a> {
        nsubxacts: u32,
        subxacts: LeafArray<'a, Xid> = view(nsubxacts),
    }

    /// `xl_xact_relfilelocators`: the relation files to remove.
    pub struct XlXactRelfilelocators<'a> {
        nrels: u32,
        xlocators as "rels": LeafArray<'a, Locator> = view(nrels),
    }

    /// `xl_xact_stats_items`: the statistics to drop. The version decides which list is present.
    pub struct XlXactStatsItems<'a>(dialect: Dialect) {
        nitems as "nstats": u32,
        items as "stats": Option<LeafArray<'a, XlXactStatsItem>> = view(nitems)
            where !dialect.statistics_have_wide_object_ids(),
        wide_items as "stats": Option<LeafArray<'a, XlXactWideStatsItem>> = view(nitems)
            where dialect.statistics_have_wide_object_ids(),
    }

    /// `xl_xact_assignment`: these subtransactions belong to `xtop`.
    pub struct XlXactAssignment<'a> {
        xtop: Xid,
        xsub: XlXactSubxacts<'a> = XlXactSubxacts::read(),
    }

    /// `xl_xact_prepare`, with the GID and the subtransactions that follow it. A PREPARE record and
    /// a file in `pg_twophase` both begin with this.
    pub struct XlXactPrepare<'a>(dialect: Dialect) {
        magic: u32 = self::read_twophase_magic(),
        total_len: u32,
        xid: Xid,
        database: Oid,
        prepared_at: TimestampTz,
        owner: Oid,
        nsubxacts: u32,
        ncommitrels: u32,
        nabortrels: u32,
        ncommitstats: Option<u32> where dialect.transactions_list_dropped_statistics(),
        nabortstats: Option<u32> where dialect.transactions_list_dropped_statistics(),
        ninvalmsgs: u32,
        initfileinval: bool,
        gidlen: u16 = aligned(),
        origin_lsn: Lsn = aligned(),
        origin_timestamp: i64,
        start_urec_ptr: Option<LeafArray<'a, UndoPtr>> = view(UNDO_PERSISTENCES)
            where dialect.is_zheap(),
        end_urec_ptr: Option<LeafArray<'a, UndoPtr>> = view(UNDO_PERSISTENCES)
            where dialect.is_zheap(),
        gid: LoggedText<'a> = padded_text(gidlen.into()) => align(MAXALIGN),
        subxacts: LeafArray<'a, Xid> = view(nsubxacts),
    }

    /// A PREPARE record. Its main data is the file for `pg_twophase`, without the CRC.
    pub struct PrepareRecord<'a>(dialect: Dialect) {
        header: XlXactPrepare<'a> = XlXactPrepare::read(dialect),
        /// The other lists that the header counts, and then the transaction's locks. The record that
        /// ends the transaction repeats the lists that apply.
        records: &'a [u8] = bytes_to_end(),
    }
}

fn has(xinfo: Option<Xinfo>, part: Xinfo) -> bool {
    xinfo.is_some_and(|xinfo| xinfo.contains(part))
}

fn read_twophase_magic(r: &mut Reader<impl Trace>) -> Result<u32, Defect> {
    read_magic(r, "magic", TWOPHASE_MAGIC, Code::TwoPhaseDamaged)
}

/// How a transaction ended: what analyses need from a commit or an abort.
pub struct Ending<'a> {
    /// The xid in the record's header, or that of the prepared transaction which the record ends.
    pub xid: Xid,
    pub is_commit: bool,
    pub subxacts: LeafArray<'a, Xid>,
    /// The files to remove: those that a committed transaction dropped, or an aborted one created.
    pub dropped: LeafArray<'a, Locator>,
}

impl<'a> Ending<'a> {
    /// `None` if the record is no commit or abort, or is cut short.
    #[inline]
    pub fn of(record: &WalRecord<'a>) -> Option<Self> {
        is_ending(record).then(|| Self::decode(record))?
    }

    fn decode(record: &WalRecord<'a>) -> Option<Self> {
        let XlXactParsed { twophase_xid, subxacts, rels, .. } =
            XlXactParsed::read(&mut record.main_data(), record).ok()?;
        Some(Self {
            xid: twophase_xid.unwrap_or(record.header.xl_xid),
            is_commit: matches!(
                record.record_type.kind,
                RecordKind::Transaction(TransactionOp::Commit | TransactionOp::CommitPrepared)
            ),
            subxacts: subxacts.map(|list| list.subxacts).unwrap_or_default(),
            dropped: rels.map(|list| list.xlocators).unwrap_or_default(),
        })
    }

    /// The subtransactions, and then the transaction itself.
    pub fn xids(&self) -> impl Iterator<Item = Xid> {
        self.subxacts.iter().chain([self.xid])
    }
}

#[inline]
fn is_ending(record: &WalRecord) -> bool {
    use TransactionOp::{Abort, AbortPrepared, Commit, CommitPrepared};
    matches!(
        record.record_type.kind,
        RecordKind::Transaction(Commit | Abort | CommitPrepared | AbortPrepared)
    )
}

/// When the transaction ended, if the record is a commit or an abort.
#[inline]
pub fn end_time(record: &WalRecord) -> Option<TimestampTz> {
    is_ending(record).then(|| Some(XlXactTime::read(&mut record.main_data()).ok()?.xact_time))?
}
