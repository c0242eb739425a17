//! The numbers that identify a relation's files.

use std::{fmt, str::FromStr};

use serde::Serialize;

use super::Oid;

/// `RelFileLocator`: how the WAL identifies a relation's files. The fields are named as in
/// pg_walinspect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Locator {
    pub reltablespace: Oid,
    /// Zero for a catalog that all databases share.
    pub reldatabase: Oid,
    pub relfilenode: Oid,
}

/// A database's OID (zero for the shared catalogs), and an OID or a filenode in that database.
pub type DatabaseKey = (Oid, Oid);

impl Locator {
    /// Sets the tablespace to zero, which in `pg_class` means the database's default tablespace.
    pub fn in_default_tablespace(self) -> Self {
        Self { reltablespace: Oid::default(), ..self }
    }

    /// Whether this names an undo log. The zheap forks treat each log as a relation in database 9.
    pub fn is_undo(self) -> bool {
        self.reldatabase == Oid(9)
    }
}

impl fmt::Display for Locator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.reltablespace, self.reldatabase, self.relfilenode)
    }
}

impl FromStr for Locator {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let numbers: Result<Vec<_>, _> =
            text.split('/').map(|part| part.parse().map(Oid)).collect();
        let [reltablespace, reldatabase, relfilenode] =
            numbers.map_err(drop)?.try_into().map_err(drop)?;
        Ok(Self { reltablespace, reldatabase, relfilenode })
    }
}
