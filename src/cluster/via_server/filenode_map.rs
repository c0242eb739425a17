//! The filenodes of the mapped catalogs, from a running server.

use serde::Deserialize;

use crate::{
    base::types::Oid,
    format::filenode_map::FilenodeMap,
    server::{ReaderPool, ServerError},
};

/// The entries of the shared `pg_filenode.map`, and of the one in the connected database.
pub fn filenode_map(readers: &ReaderPool) -> Result<FilenodeMap, ServerError> {
    #[derive(Deserialize)]
    struct Mapping {
        oid: Oid,
        filenode: Oid,
    }
    let mappings: Vec<Mapping> = readers.records(
        "SELECT oid::int8, pg_relation_filenode(oid)::int8 AS filenode FROM pg_class
         WHERE relfilenode = 0 AND pg_relation_filenode(oid) IS NOT NULL",
        &[],
    )?;
    Ok(mappings.into_iter().map(|mapping| (mapping.oid, mapping.filenode)).collect())
}
