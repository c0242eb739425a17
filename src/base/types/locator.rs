use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::Serialize;

use super::Oid;

/// `RelFileLocator`: how WAL names a relation's files. The members have pg_walinspect's names.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema,
)]
pub struct Locator {
    pub reltablespace: Oid,
    /// Zero for a catalog that all databases share.
    pub reldatabase: Oid,
    pub relfilenode: Oid,
}

/// A database, which is zero for what all share, and a number in it: an OID or a filenode.
pub type DatabaseKey = (Oid, Oid);

impl Locator {
    /// As `pg_class` names a file in its database's default tablespace.
    pub fn in_default_tablespace(self) -> Self {
        Self { reltablespace: Oid::default(), ..self }
    }

    /// The zheap forks give undo a database of its own, in which each log is a file.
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
