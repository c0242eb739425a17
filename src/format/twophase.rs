//! The state of a prepared transaction: a file in `pg_twophase`, or the data of a PREPARE record.

use super::{decode::Reader, integrity::verify_crc, wal::data::transaction::XlXactPrepare};
use crate::base::{
    dialect::Dialect,
    finding::{Code, Defect},
    types::{FullXid, Oid, Time, Xid},
};

/// The folder of the state files.
pub const FOLDER: &str = "pg_twophase";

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
        let XlXactPrepare { xid, database, prepared_at, gid, subxacts, .. } =
            XlXactPrepare::read(r, dialect)?;
        r.bytes("records", r.remaining().len().saturating_sub(size_of::<u32>()))?;
        verify_crc(r, file, Code::TwoPhaseDamaged)?;
        Ok(Self {
            xid,
            database,
            prepared_at: prepared_at.time(),
            gid: gid.0.to_vec(),
            subxacts: subxacts.iter().collect(),
        })
    }
}

/// The xid in the name of a file in `pg_twophase`. The name has 8 hex digits, and from PostgreSQL
/// 17 on, 8 more before them for the epoch.
pub fn xid_in_name(name: &str) -> Option<Xid> {
    let full = u64::from_str_radix(name, 16).ok()?;
    matches!(name.len(), 8 | 16).then_some(Xid(full as u32))
}

/// The name of a transaction's file in `pg_twophase`.
pub fn file_name(xid: FullXid, dialect: Dialect) -> String {
    match dialect.names_two_phase_files_with_epoch() {
        true => format!("{:016X}", xid.0),
        false => format!("{:08X}", xid.xid().0),
    }
}

/// The file in `pg_twophase` for the main data of a PREPARE record.
pub fn file_with(state: &[u8]) -> Vec<u8> {
    [state, &crc32c::crc32c(state).to_le_bytes()].concat()
}
