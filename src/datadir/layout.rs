//! Where things lie in a data directory.

use std::path::Path;

use crate::{
    base::{dialect::Dialect, types::Oid},
    source::Source,
};

/// `pg_default`, whose files are in `base`.
pub const DEFAULT_TABLESPACE: Oid = Oid(1663);

/// `pg_global`, whose files are in `global`.
pub const GLOBAL_TABLESPACE: Oid = Oid(1664);

/// The folder that holds a tablespace's files, relative to the data directory.
pub fn tablespace_path(oid: Oid, dialect: Dialect) -> String {
    match oid {
        DEFAULT_TABLESPACE => "base".into(),
        GLOBAL_TABLESPACE => "global".into(),
        _ => format!("pg_tblspc/{oid}/{}", dialect.tablespace_folder()),
    }
}

/// The names in a folder that are numbers, as OIDs. Empty if the folder cannot be listed.
pub fn numbered(source: &dyn Source, folder: &str) -> Vec<Oid> {
    let names = source.list(folder).unwrap_or_default();
    names.iter().filter_map(|name| name.parse().ok().map(Oid)).collect()
}

/// Whether `path` has `global/pg_control`, or both `PG_VERSION` and `global`.
pub fn is_data_directory(path: &Path) -> bool {
    path.join("global/pg_control").exists()
        || path.join("PG_VERSION").is_file() && path.join("global").exists()
}
