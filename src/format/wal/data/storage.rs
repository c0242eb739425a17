//! The records that make, shorten and place relation files.

use crate::{
    base::{
        finding::Defect,
        types::{BlockNumber, Locator, Oid},
    },
    format::{
        decode::{Reader, Trace, flags},
        wal::kind::Storage,
    },
};

flags! {
    TruncatedForks: u32 {
        HEAP = 0x0001,
        VM = 0x0002,
        FSM = 0x0004,
    }
}

/// Gives the relation, and the blocks that a truncation keeps.
pub fn read(
    op: Storage,
    r: &mut Reader<impl Trace>,
) -> Result<(Locator, Option<BlockNumber>), Defect> {
    let kept = r.field_if(op == Storage::Truncate, "blkno")?;
    let locator = r.field("locator")?;
    r.field_if::<u32>(op == Storage::Create, "forkNum")?;
    r.field_if::<TruncatedForks>(op == Storage::Truncate, "flags")?;
    Ok((locator, kept))
}

/// Gives a database, and its new `pg_filenode.map`.
pub fn read_map_update<'a>(r: &mut Reader<'a, impl Trace>) -> Result<(Oid, &'a [u8]), Defect> {
    let dbid = r.field("dbid")?;
    r.field::<Oid>("tsid")?;
    let nbytes: u32 = r.field("nbytes")?;
    Ok((dbid, r.bytes("map", nbytes as usize)?))
}
