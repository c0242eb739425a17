//! The state of a prepared transaction: a file in `pg_twophase`, or the data of a PREPARE record.

use super::{
    decode::{Reader, Trace},
    integrity::{read_magic, verify_crc},
    page::MAXALIGN,
};
use crate::base::{
    dialect::Dialect,
    finding::{Code, Defect},
    types::{Lsn, Oid, Time, TimestampTz, UndoPtr, Xid},
};

const MAGIC: u32 = 0x57F9_4534;

/// A zheap transaction has separate undo for permanent, unlogged and temporary tables.
const UNDO_PERSISTENCES: usize = 3;

/// The fields of `TwoPhaseFileHeader` that pgstrata uses, with the GID and the subtransactions.
#[derive(Clone, Debug)]
pub struct TwoPhaseState {
    pub xid: Xid,
    pub database: Oid,
    pub prepared_at: Option<Time>,
    /// The name given to `PREPARE TRANSACTION`, in the database's encoding.
    pub gid: Vec<u8>,
    pub subxacts: Vec<Xid>,
}

impl TwoPhaseState {
    /// Parses a file in `pg_twophase`. Fails if it is too short, or has a wrong magic number or
    /// CRC.
    pub fn read(file: &[u8], dialect: Dialect) -> Result<Self, Defect> {
        let r = &mut Reader::new(file);
        let state = Self::read_start(r, dialect)?;
        r.bytes("records", r.remaining().len().saturating_sub(size_of::<u32>()))?;
        verify_crc(r, file, Code::TwoPhaseDamaged)?;
        Ok(state)
    }

    /// Reads the header, the GID and the subtransactions, and leaves the reader after them. It
    /// checks no CRC, so it also works on a PREPARE record.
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

/// The xid in the name of a file in `pg_twophase`. The name has 8 hex digits, and from PostgreSQL
/// 17 on, 8 more before them for the epoch.
pub fn xid_in_name(name: &str) -> Option<Xid> {
    let full = u64::from_str_radix(name, 16).ok()?;
    matches!(name.len(), 8 | 16).then_some(Xid(full as u32))
}
