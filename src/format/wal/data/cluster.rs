//! The records about what lies outside relations: transaction logs, databases, tablespaces and
//! replication.

use std::fmt;

use serde::Serialize;

use crate::{
    base::{
        dialect::Dialect,
        finding::Defect,
        types::{Lsn, MultiXactId, Oid, TimestampTz, Xid},
    },
    format::{
        decode::{Leaf, Reader, Trace, leaf_at},
        slru::MemberMode,
        wal::kind::{Clog, CommitTs, Database, MultiXact, ReplicationOrigin, Tablespace},
    },
};

/// `MultiXactMember`.
#[derive(Clone, Copy, Serialize)]
struct Member {
    xid: Xid,
    mode: Option<MemberMode>,
}

impl Leaf for Member {
    const LEN: usize = 8;

    fn from_le(bytes: &[u8]) -> Self {
        Self { xid: leaf_at(bytes, 0), mode: MemberMode::from_status(leaf_at(bytes, 4)) }
    }
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.xid, self.mode.map_or("unknown", MemberMode::name))
    }
}

fn page_number(r: &mut Reader<impl Trace>, dialect: Dialect) -> Result<(), Defect> {
    match dialect.slru_pages_have_wide_numbers() {
        true => r.each::<i64>(&["pageno"]),
        false => r.each::<i32>(&["pageno"]),
    }
}

pub fn multixact(
    op: MultiXact,
    r: &mut Reader<impl Trace>,
    dialect: Dialect,
) -> Result<(), Defect> {
    match op {
        MultiXact::ZeroOffPage | MultiXact::ZeroMemPage => page_number(r, dialect),
        MultiXact::CreateId => {
            r.field::<MultiXactId>("mid")?;
            r.field::<u32>("moff")?;
            r.counted::<Member>("nmembers", "members")
        }
        MultiXact::TruncateId => {
            r.field::<Oid>("oldestMultiDB")?;
            r.each::<MultiXactId>(&["startTruncOff", "endTruncOff"])?;
            r.each::<u32>(&["startTruncMemb", "endTruncMemb"])
        }
    }
}

pub fn clog(op: Clog, r: &mut Reader<impl Trace>, dialect: Dialect) -> Result<(), Defect> {
    page_number(r, dialect)?;
    r.field_if::<Xid>(op == Clog::Truncate, "oldestXact")?;
    r.field_if::<Oid>(op == Clog::Truncate, "oldestXactDb").map(drop)
}

pub fn commit_ts(op: CommitTs, r: &mut Reader<impl Trace>, dialect: Dialect) -> Result<(), Defect> {
    if op == CommitTs::SetTs {
        r.field::<TimestampTz>("timestamp")?;
        r.field::<u16>("nodeid")?;
        r.aligned::<Xid>("mainxid")?;
        return r.list_to_end::<Xid>("subxacts");
    }
    page_number(r, dialect)?;
    r.field_if::<Xid>(op == CommitTs::Truncate, "oldestXid").map(drop)
}

/// Every record of a database starts with its OID.
pub fn read_database(r: &mut Reader<impl Trace>) -> Result<Oid, Defect> {
    r.field("db_id")
}

pub fn database(op: Database, r: &mut Reader<impl Trace>, dialect: Dialect) -> Result<(), Defect> {
    read_database(r)?;
    match op {
        Database::Create | Database::CreateFileCopy => {
            r.each::<Oid>(&["tablespace_id", "src_db_id", "src_tablespace_id"])
        }
        Database::Drop | Database::OldDrop if dialect.drops_a_database_in_one_record() => {
            r.counted::<Oid>("ntablespaces", "tablespace_ids")
        }
        Database::CreateWalLog | Database::Drop | Database::OldDrop => {
            r.each::<Oid>(&["tablespace_id"])
        }
    }
}

pub fn tablespace(op: Tablespace, r: &mut Reader<impl Trace>) -> Result<(), Defect> {
    r.field::<Oid>("ts_id")?;
    match op {
        Tablespace::Create => r.c_string("ts_path").map(drop),
        Tablespace::Drop => Ok(()),
    }
}

pub fn replication_origin(op: ReplicationOrigin, r: &mut Reader<impl Trace>) -> Result<(), Defect> {
    if op == ReplicationOrigin::Drop {
        return r.each::<u16>(&["node_id"]);
    }
    r.field::<Lsn>("remote_lsn")?;
    r.field::<u16>("node_id")?;
    r.field::<bool>("force")?;
    r.align(8)
}

pub fn logical_message(r: &mut Reader<impl Trace>) -> Result<(), Defect> {
    r.field::<Oid>("dbId")?;
    r.field::<bool>("transactional")?;
    r.each::<u64>(&["prefix_size", "message_size"])?;
    r.c_string("prefix")?;
    r.rest("message");
    Ok(())
}
