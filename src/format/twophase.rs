//! The state of a prepared transaction: a file in `pg_twophase`, or the data of a PREPARE record.

use super::{
    decode::{Reader, Trace},
    page::MAXALIGN,
    read_magic, verify_crc,
};
use crate::base::{
    dialect::Dialect,
    finding::{Code, Defect},
    types::{Lsn, Oid, Time, TimestampTz, UndoPtr, Xid},
};

const MAGIC: u32 = 0x57F9_4534;

/// Permanent, unlogged and temporary.
const UNDO_PERSISTENCES: usize = 3;

#[derive(Clone, Debug)]
pub struct TwoPhaseState {
    pub xid: Xid,
    pub database: Oid,
    pub prepared_at: Option<Time>,
    /// In the database's encoding.
    pub gid: Vec<u8>,
    pub subxacts: Vec<Xid>,
}

impl TwoPhaseState {
    pub fn read(file: &[u8], dialect: Dialect) -> Result<Self, Defect> {
        let r = &mut Reader::new(file);
        let state = Self::read_start(r, dialect)?;
        r.bytes("records", r.remaining().len().saturating_sub(size_of::<u32>()))?;
        verify_crc(r, file, Code::TwoPhaseDamaged)?;
        Ok(state)
    }

    /// Up to the end of the subtransactions.
    pub fn read_start(r: &mut Reader<impl Trace>, dialect: Dialect) -> Result<Self, Defect> {
        read_magic(r, "magic", MAGIC, Code::TwoPhaseDamaged)?;
        r.field::<u32>("total_len")?;
        let xid = r.field("xid")?;
        let database = r.field("database")?;
        let prepared_at = r.field::<TimestampTz>("prepared_at")?.time();
        r.field::<Oid>("owner")?;
        let nsubxacts: u32 = r.field("nsubxacts")?;
        r.each::<u32>(&["ncommitrels", "nabortrels"])?;
        if dialect.transactions_list_dropped_statistics() {
            r.each::<u32>(&["ncommitstats", "nabortstats"])?;
        }
        r.field::<u32>("ninvalmsgs")?;
        r.field::<bool>("initfileinval")?;
        let gidlen: u16 = r.aligned("gidlen")?;
        r.aligned::<Lsn>("origin_lsn")?;
        r.field::<i64>("origin_timestamp")?;
        if dialect.is_zheap() {
            r.list::<UndoPtr>("start_urec_ptr", UNDO_PERSISTENCES)?;
            r.list::<UndoPtr>("end_urec_ptr", UNDO_PERSISTENCES)?;
        }
        let gid = r.padded_string("gid", gidlen.into())?.to_vec();
        r.align(MAXALIGN)?;
        let subxacts = r.array("subxacts", nsubxacts as usize)?.collect();
        Ok(Self { xid, database, prepared_at, gid, subxacts })
    }
}

/// The xid in a state file's name: 8 hex digits, after 8 of epoch from PostgreSQL 17.
pub fn xid_in_name(name: &str) -> Option<Xid> {
    let full = u64::from_str_radix(name, 16).ok()?;
    matches!(name.len(), 8 | 16).then_some(Xid(full as u32))
}
