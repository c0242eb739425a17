//! `pg_filenode.map`: the filenodes of the catalogs whose `relfilenode` is zero in `pg_class`.

use std::collections::HashMap;

use super::{
    decode::{Reader, leaf_at},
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

/// The sound map `file` with each filenode replaced by what `replace` gives for an OID and its
/// filenode.
pub fn with_filenodes(file: &[u8], dialect: Dialect, replace: impl Fn(Oid, Oid) -> Oid) -> Vec<u8> {
    let mut file = file.to_vec();
    let (contents, crc) = file.split_at_mut(8 + 8 * dialect.filenode_map_capacity());
    for mapping in contents[8..].as_chunks_mut::<8>().0 {
        let filenode = replace(leaf_at(mapping, 0), leaf_at(mapping, 4));
        mapping[4..].copy_from_slice(&filenode.0.to_le_bytes());
    }
    crc[..4].copy_from_slice(&crc32c::crc32c(contents).to_le_bytes());
    file
}

/// A whole file with these pairs of an OID and its filenode.
pub fn write(mappings: &[(Oid, Oid)], dialect: Dialect) -> Vec<u8> {
    let pairs = mappings.iter().take(dialect.filenode_map_capacity());
    let words = [MAGIC, pairs.len() as u32]
        .into_iter()
        .chain(pairs.flat_map(|(oid, file)| [oid.0, file.0]));
    let mut file: Vec<_> = words.flat_map(u32::to_le_bytes).collect();
    // Before PostgreSQL 16, padding after the CRC fills the file up to one sector.
    file.resize((12 + 8 * dialect.filenode_map_capacity()).max(512), 0);
    with_filenodes(&file, dialect, |_, filenode| filenode)
}
