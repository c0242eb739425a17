//! Where things lie in a data directory.

use std::path::Path;

use crate::{
    base::{dialect::Dialect, types::Oid},
    source::Source,
};

pub const DEFAULT_TABLESPACE: Oid = Oid(1663);

pub const GLOBAL_TABLESPACE: Oid = Oid(1664);

pub fn tablespace_path(oid: Oid, dialect: Dialect) -> String {
    match oid {
        DEFAULT_TABLESPACE => "base".into(),
        GLOBAL_TABLESPACE => "global".into(),
        _ => format!("pg_tblspc/{oid}/{}", dialect.tablespace_folder()),
    }
}

/// The entries of a folder whose names are numbers.
pub fn numbered(source: &dyn Source, folder: &str) -> Vec<Oid> {
    let names = source.list(folder).unwrap_or_default();
    names.iter().filter_map(|name| name.parse().ok().map(Oid)).collect()
}

pub fn is_data_directory(path: &Path) -> bool {
    path.join("global/pg_control").exists()
        || path.join("PG_VERSION").is_file() && path.join("global").exists()
}
