//! A table's definition at one moment of the WAL.

use std::iter;

use super::{
    Column, MAX_ANCESTORS,
    tracked::TrackedDatabase,
    types::{TypeResolver, TypeSource},
};
use crate::{
    base::types::{Identity, Locator, Oid},
    cluster::{Persistence, RelationKind},
    datum::{Attribute, Encoding},
};

/// Who may give a column its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ColumnOrigin {
    Plain,
    /// `GENERATED ALWAYS AS IDENTITY`. An INSERT can override it, but an UPDATE cannot.
    Identity,
    /// The server computes it from the other columns.
    Generated,
}

/// All that is needed to read a table's rows, and to write them back.
pub struct TableDefinition {
    pub identity: Identity,
    pub kind: RelationKind,
    pub is_logged: bool,
    pub encoding: Encoding,
    /// The columns in stored order, including dropped columns.
    pub attributes: Vec<Attribute>,
    /// One for each of `attributes`.
    pub origins: Vec<ColumnOrigin>,
    /// Whether `attributes` has all the columns.
    pub is_whole: bool,
    /// The indexes into `attributes` of the primary key. Empty if there is none.
    pub key: Vec<usize>,
    pub file: Locator,
    pub toast_file: Option<Locator>,
}

impl TrackedDatabase {
    /// The definition that a table has now. `None` if there is no such relation.
    pub fn definition(&self, oid: Oid) -> Option<TableDefinition> {
        let class = self.classes.get(&oid)?;
        let attributes =
            TypeResolver::new(self, self.encoding()).attributes(oid, 0).unwrap_or_default();
        let origin = |column: Column| match (column.attgenerated, column.attidentity) {
            (0, b'a') => ColumnOrigin::Identity,
            (0, _) => ColumnOrigin::Plain,
            _ => ColumnOrigin::Generated,
        };
        let key = self
            .keys
            .get(&oid)
            .into_iter()
            .flatten()
            .map(|&attnum| (attnum as usize).wrapping_sub(1));
        Some(TableDefinition {
            identity: self.name_of(oid)?,
            kind: class.relkind,
            is_logged: class.relpersistence == Persistence::Permanent,
            encoding: self.encoding(),
            origins: self.columns(oid).unwrap_or_default().into_iter().map(origin).collect(),
            is_whole: attributes.len() == usize::from(class.relnatts),
            key: key.filter(|&nth| nth < attributes.len()).collect(),
            attributes,
            file: self.file_of(class),
            toast_file: self.classes.get(&class.reltoastrelid).map(|toast| self.file_of(toast)),
        })
    }

    /// A table, and then each partitioned table that it is a partition of.
    pub fn with_ancestors(&self, oid: Oid) -> impl Iterator<Item = Oid> {
        let parent = |oid: &Oid| {
            self.parents
                .get(oid)
                .copied()
                .filter(|_| self.classes.get(oid).is_some_and(|class| class.relispartition))
        };
        iter::successors(Some(oid), parent).take(MAX_ANCESTORS)
    }
}
