//! The records that change `pg_xact`, `pg_multixact` and `pg_commit_ts`.

use std::fmt;

use serde::Serialize;

use super::{
    layout::layout,
    views::{LeafArray, ReadView},
};
use crate::{
    base::{
        dialect::Dialect,
        finding::Defect,
        types::{MultiXactId, Oid, TimestampTz, Xid},
    },
    format::{
        decode::{Leaf, Reader, Trace, leaf_at},
        slru::{self, MemberMode},
    },
};

/// `MultiXactMember`, as a CREATE_ID record lists it.
#[derive(Clone, Copy, Serialize)]
pub struct XlMultixactMember {
    pub xid: Xid,
    /// `None` if the number is no `MultiXactStatus`.
    pub mode: Option<MemberMode>,
}

impl Leaf for XlMultixactMember {
    const LEN: usize = 8;

    fn from_le(bytes: &[u8]) -> Self {
        Self { xid: leaf_at(bytes, 0), mode: MemberMode::from_status(leaf_at(bytes, 4)) }
    }
}

impl fmt::Display for XlMultixactMember {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.xid, self.mode.map_or("unknown", MemberMode::name))
    }
}

layout! {
    /// A page of one of these logs is filled with zeros, before its first use.
    pub struct XlZeroPage(dialect: Dialect) {
        pageno: i64 = self::read_pageno(dialect),
    }

    /// `xl_clog_truncate`: the segments of `pg_xact` before a page are removed.
    pub struct XlClogTruncate(dialect: Dialect) {
        pageno: i64 = self::read_pageno(dialect),
        oldest_xact as "oldestXact": Xid,
        oldest_xact_db as "oldestXactDb": Oid,
    }

    /// `xl_multixact_create`: a new multixact.
    pub struct XlMultixactCreate<'a>(dialect: Dialect) {
        mid: MultiXactId,
        /// The position of its first member in `pg_multixact/members`.
        moff: u64 = slru::read_offset("moff", dialect),
        nmembers: u32,
        members: LeafArray<'a, XlMultixactMember> = view(nmembers),
    }

    /// `xl_multixact_truncate`: the multixacts and the members before these are removed.
    pub struct XlMultixactTruncate {
        oldest_multi_db as "oldestMultiDB": Oid,
        oldest_multi as "oldestMulti": MultiXactId,
        oldest_offset as "oldestOffset": u64,
    }

    /// `xl_multixact_truncate` up to 18, which names the ranges that are removed.
    pub struct XlMultixactOldTruncate {
        oldest_multi_db as "oldestMultiDB": Oid,
        start_trunc_off as "startTruncOff": MultiXactId,
        end_trunc_off as "endTruncOff": MultiXactId,
        start_trunc_memb as "startTruncMemb": u32,
        end_trunc_memb as "endTruncMemb": u32,
    }

    /// `xl_commit_ts_truncate`: the segments of `pg_commit_ts` before a page are removed.
    pub struct XlCommitTsTruncate(dialect: Dialect) {
        pageno: i64 = self::read_pageno(dialect),
        oldest_xid as "oldestXid": Xid,
    }

    /// `xl_commit_ts_set`: the commit time of a transaction and its subtransactions.
    pub struct XlCommitTsSet<'a> {
        timestamp: TimestampTz,
        nodeid: u16,
        mainxid: Xid = aligned(),
        subxacts: LeafArray<'a, Xid> = view_to_end(),
    }
}

fn read_pageno(r: &mut Reader<impl Trace>, dialect: Dialect) -> Result<i64, Defect> {
    match dialect.slru_pages_have_wide_numbers() {
        true => r.field("pageno"),
        false => r.field::<i32>("pageno").map(i64::from),
    }
}
