//! The state file of a prepared transaction, in `pg_twophase`.

use super::{page::MAXALIGN, verify_crc};
use crate::{
    decode::{Leaf, Reader},
    dialect::Dialect,
    finding::{Code, Defect, defect},
    types::{Lsn, Oid, Time, UndoPtr, Xid},
};

const MAGIC: u32 = 0x57F9_4534;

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
        let magic: u32 = r.field("magic")?;
        if magic != MAGIC {
            return Err(defect!(TwoPhaseDamaged, "the magic number is {magic:#x}, not {MAGIC:#x}"));
        }
        r.field::<u32>("total_len")?;
        let xid = r.field("xid")?;
        let database = r.field("database")?;
        let prepared_at = Time::from_postgres(r.field("prepared_at")?);
        r.field::<Oid>("owner")?;
        let nsubxacts: u32 = r.field("nsubxacts")?;
        r.field::<u32>("ncommitrels")?;
        r.field::<u32>("nabortrels")?;
        r.aligned_if::<u32>(dialect.transactions_list_dropped_statistics(), "ncommitstats")?;
        r.aligned_if::<u32>(dialect.transactions_list_dropped_statistics(), "nabortstats")?;
        r.field::<u32>("ninvalmsgs")?;
        r.field::<bool>("initfileinval")?;
        let gidlen: u16 = r.aligned("gidlen")?;
        r.aligned::<Lsn>("origin_lsn")?;
        r.field::<i64>("origin_timestamp")?;
        if dialect.is_zheap() {
            // One of each for permanent, unlogged and temporary undo.
            r.bytes("start_urec_ptr", 3 * UndoPtr::LEN)?;
            r.bytes("end_urec_ptr", 3 * UndoPtr::LEN)?;
        }
        let gid = r.padded_string("gid", gidlen.into())?.to_vec();
        r.align(MAXALIGN)?;
        let subxacts = r.array("subxacts", nsubxacts as usize)?.collect();
        r.bytes("records", r.remaining().len().saturating_sub(size_of::<u32>()))?;
        verify_crc(r, file, Code::TwoPhaseDamaged)?;
        Ok(Self { xid, database, prepared_at, gid, subxacts })
    }
}

/// The xid in a state file's name: 8 hex digits, after 8 of epoch from PostgreSQL 17.
pub fn xid_in_name(name: &str) -> Option<Xid> {
    let full = u64::from_str_radix(name, 16).ok()?;
    matches!(name.len(), 8 | 16).then_some(Xid(full as u32))
}
