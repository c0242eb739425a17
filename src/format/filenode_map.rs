//! `pg_filenode.map`: the filenodes of the catalogs whose `relfilenode` is zero in `pg_class`.

use std::collections::HashMap;

use super::{
    decode::Reader,
    integrity::{read_magic, verify_crc},
};
use crate::base::{
    dialect::Dialect,
    finding::{Code, Defect},
    types::Oid,
};

pub const NAME: &str = "pg_filenode.map";

const MAGIC: u32 = 0x0059_2717;

/// Maps a catalog's OID to its filenode.
pub type FilenodeMap = HashMap<Oid, Oid>;

/// Parses the file (`RelMapFile`). Fails if it is too short, or has a wrong magic number or CRC.
pub fn read(file: &[u8], dialect: Dialect) -> Result<FilenodeMap, Defect> {
    let r = &mut Reader::new(file);
    read_magic(r, "magic", MAGIC, Code::FilenodeMapDamaged)?;
    let num_mappings: u32 = r.field("num_mappings")?;
    let mut map = FilenodeMap::new();
    for slot in 0..dialect.filenode_map_capacity() {
        let (mapoid, mapfilenumber) = (r.field("mapoid")?, r.field("mapfilenumber")?);
        if slot < num_mappings as usize {
            map.insert(mapoid, mapfilenumber);
        }
    }
    verify_crc(r, file, Code::FilenodeMapDamaged)?;
    Ok(map)
}
